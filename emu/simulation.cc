#include "emu/simulation.h"

#include <utility>

#include "emu/fabric.h"
#include "emu/process_emulator.h"
#include "emu/wait.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Simulation>> Simulation::Start(const Settings& settings) {
  if (!settings.fabric.empty()) return ErrnoError(EINVAL, "a simulation cannot be shared");
  std::shared_ptr<Emulator> emulator(new Emulator);
  FAUX_RETURN_IF_ERROR(emulator->Assemble(settings, /*simulated=*/true));
  auto driver = std::make_unique<Simulator>(emulator->fabric_->engine(), emulator->mutex_,
                                            emulator->virtual_clock_);
  Simulator& simulator = *driver;
  emulator->driver_ = std::move(driver);
  emulator->self_ = emulator;
  return std::unique_ptr<Simulation>(new Simulation(std::move(emulator), simulator));
}

Simulation::Simulation(std::shared_ptr<Emulator> emulator, Simulator& simulator)
    : emulator_(std::move(emulator)),
      simulator_(simulator),
      outer_(ProcessEmulator::Substitute(emulator_.get())) {}

Simulation::~Simulation() {
  ProcessEmulator::Substitute(outer_);
  emulator_->End();
}

absl::Status Simulation::UseHost(absl::string_view name) {
  FAUX_ASSIGN_OR_RETURN(const HostIndex host, emulator_->topology().FindHost(name));
  emulator_->node().set_current_host(host);
  return absl::OkStatus();
}

absl::Status Simulation::RunUntil(const std::function<bool()>& done, Time timeout) {
  return WaitUntil(*emulator_, done, timeout);
}

}  // namespace fauxband::emu

#include "emu/simulation.h"

#include "emu/hca/guarded_memory.h"
#include "emu/process_emulator.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Simulation>> Simulation::Start(const Settings& settings) {
  if (!settings.fabric.empty()) return ErrnoError(EINVAL, "a simulation cannot be shared");
  std::unique_ptr<Emulator> emulator(new Emulator);
  FAUX_ASSIGN_OR_RETURN(emulator->fabric_, Fabric::Create(settings, &emulator->virtual_clock_));
  FAUX_RETURN_IF_ERROR(emulator->StartDiagnostics(settings, /*simulated=*/true));
  if (settings.memory_guard) InstallMemoryGuard();
  auto simulator =
      std::make_unique<Simulator>(*emulator->fabric_, emulator->mutex_, emulator->virtual_clock_);
  emulator->simulator_ = simulator.get();
  emulator->driver_ = std::move(simulator);
  return std::unique_ptr<Simulation>(new Simulation(std::move(emulator)));
}

Simulation::Simulation(std::unique_ptr<Emulator> emulator)
    : emulator_(std::move(emulator)), outer_(ProcessEmulator::Substitute(emulator_.get())) {}

Simulation::~Simulation() { ProcessEmulator::Substitute(outer_); }

absl::Status Simulation::RunUntil(const std::function<bool()>& done, Time timeout) {
  return emulator_->simulator()->Wait(done, timeout);
}

}  // namespace fauxband::emu

#include "emu/simulation.h"

#include <map>
#include <mutex>

#include "emu/checks/diagnostics.h"
#include "emu/hca/guarded_memory.h"
#include "emu/process_emulator.h"

namespace fauxband::emu {
namespace {

// The emulators of simulations, ended or not. Never destroyed, since a program's static objects may
// close what they hold.
struct Simulated {
  std::mutex mutex;
  std::map<const Emulator*, std::weak_ptr<void>> holds;
};

Simulated& AllSimulated() {
  static auto* const all = new Simulated;
  return *all;
}

}  // namespace

struct Simulation::Remains {
  ~Remains() {
    const std::lock_guard lock(AllSimulated().mutex);
    AllSimulated().holds.erase(emulator.get());
  }

  std::unique_ptr<Emulator> emulator;
  // Once they have finished. What was made before then may still refer to their checker.
  std::unique_ptr<Diagnostics> diagnostics;
};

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
    : emulator_(emulator.get()),
      remains_(std::make_shared<Remains>()),
      outer_(ProcessEmulator::Substitute(emulator_)) {
  remains_->emulator = std::move(emulator);
  const std::lock_guard lock(AllSimulated().mutex);
  AllSimulated().holds[emulator_] = remains_;
}

Simulation::~Simulation() {
  ProcessEmulator::Substitute(outer_);
  emulator_->diagnostics_->Finish();
  emulator_->checker_ = nullptr;
  remains_->diagnostics = std::move(emulator_->diagnostics_);
}

std::shared_ptr<void> Simulation::Hold(Emulator& emulator) {
  if (emulator.simulator() == nullptr) return nullptr;
  const std::lock_guard lock(AllSimulated().mutex);
  return AllSimulated().holds[&emulator].lock();
}

absl::Status Simulation::RunUntil(const std::function<bool()>& done, Time timeout) {
  return emulator_->simulator()->Wait(done, timeout);
}

}  // namespace fauxband::emu

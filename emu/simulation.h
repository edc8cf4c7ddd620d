// An emulator in virtual time, for one single-threaded test. While it exists it is
// Emulator::Current(), so DAT and verbs code that the test calls runs on it too.

#pragma once

#include <functional>
#include <memory>

#include "base/status.h"
#include "base/time.h"
#include "emu/drive/simulator.h"
#include "emu/emulator.h"
#include "emu/settings.h"

namespace fauxband::emu {

class Simulation {
 public:
  // Reads no environment variable but those of emu/checks/options.h. `settings` must name no
  // shared fabric.
  static absl::StatusOr<std::unique_ptr<Simulation>> Start(const Settings& settings = {});

  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  // All objects made from its emulator must be gone, unless their owner has an Emulator::Hold.
  ~Simulation();

  Emulator& emulator() { return *emulator_; }
  Time Now() const { return emulator_->Now(); }

  // It has the devices of all hosts. From now on the test is on this one: it finds that host's
  // devices, and makes its rdma_cm ids there. What it has already opened stays where it is.
  absl::Status UseHost(absl::string_view name);

  // Lets time pass until `done` holds. DEADLINE_EXCEEDED after `timeout`, and FAILED_PRECONDITION
  // if nothing is left that could make it hold.
  absl::Status RunUntil(const std::function<bool()>& done, Time timeout = kNever);
  void RunFor(Time duration) { simulator_.RunFor(duration); }
  // Until no packet is on its way. Timers that lie further ahead stay pending.
  void Settle() { simulator_.Settle(); }

 private:
  Simulation(std::shared_ptr<Emulator> emulator, Simulator& simulator);

  const std::shared_ptr<Emulator> emulator_;
  Simulator& simulator_;
  Emulator* const outer_;
};

}  // namespace fauxband::emu

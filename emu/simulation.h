// An emulator in virtual time, for one single-threaded test. While it exists it is
// Emulator::Current(), so DAT and verbs code that the test calls runs on it too.

#pragma once

#include <functional>
#include <memory>

#include "base/status.h"
#include "base/time.h"
#include "emu/emulator.h"
#include "emu/fabric/simulator.h"
#include "emu/profile/settings.h"

namespace fauxband::emu {

class Simulation {
 public:
  // Reads no environment variable but those of emu/checks/options.h. `settings` must name no
  // shared fabric.
  static absl::StatusOr<std::unique_ptr<Simulation>> Start(const Settings& settings = {});

  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  // All objects made from its emulator must be gone, unless their owner has a Hold.
  ~Simulation();

  // Keeps `emulator` in being after its simulation has ended, for what a program may close only
  // then. Null for one on the real clock. Must not be dropped within a Call.
  static std::shared_ptr<void> Hold(Emulator& emulator);

  Emulator& emulator() { return *emulator_; }
  Time Now() const { return emulator_->Now(); }

  // Lets time pass until `done` holds. DEADLINE_EXCEEDED after `timeout`, and FAILED_PRECONDITION
  // if nothing is left that could make it hold.
  absl::Status RunUntil(const std::function<bool()>& done, Time timeout = kNever);
  void RunFor(Time duration) { emulator_->simulator()->RunFor(duration); }
  // Until no packet is on its way. Timers that lie further ahead stay pending.
  void Settle() { emulator_->simulator()->Settle(); }

 private:
  struct Remains;

  explicit Simulation(std::unique_ptr<Emulator> emulator);

  Emulator* const emulator_;
  const std::shared_ptr<Remains> remains_;
  Emulator* const outer_;
};

}  // namespace fauxband::emu

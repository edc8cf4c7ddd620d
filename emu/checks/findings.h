#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/environment.h"
#include "base/explain.h"
#include "emu/checks/check.h"
#include "emu/checks/exit_status.h"

namespace fauxband::emu {

// Where the checks of one emulator report. Thread-safe.
class Findings {
 public:
  Findings(Checks enabled, bool fail_the_run) : enabled_(enabled), fail_the_run_(fail_the_run) {}

  bool wants(Check check) const { return enabled_[IndexOf(check)]; }
  Checks found() const { return found_.load(); }

  // False, with nothing done, if the check is off.
  bool Add(Check check, absl::string_view message);

 private:
  const Checks enabled_;
  const bool fail_the_run_;
  // Read now, since our own thread must not read the environment while the program changes it.
  const std::string run_folder_ = Variable(kRunFolderVariable);
  std::atomic<uint64_t> found_ = 0;
  FoldingReporter reporter_;
};

}  // namespace fauxband::emu

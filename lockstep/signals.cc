#include "lockstep/signals.h"

#include <string>

#include "lockstep/proc_file.h"

namespace fauxband::lockstep {

Signals Signals::Of(const Thread& thread) {
  const std::string status = ProcFile(thread.tracee.tid(), "status");
  const auto field = [&status](const char* label) { return FieldOf(status, label, 16); };
  return {field("SigPnd:") | field("ShdPnd:"), field("SigBlk:"), field("SigIgn:"),
          field("SigCgt:")};
}

bool Signals::has_one_that_acts() const {
  constexpr uint64_t kIgnoredByDefault = Bit(SIGCHLD) | Bit(SIGCONT) | Bit(SIGURG) | Bit(SIGWINCH);
  return (pending & ~blocked & ~ignored & (caught | ~kIgnoredByDefault)) != 0;
}

}  // namespace fauxband::lockstep

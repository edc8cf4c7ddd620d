#include "emu/faults/ending.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/crash_signals.h"

namespace fauxband::emu {
namespace {

constinit std::atomic<Tally::Ending*> watched_ending = nullptr;

// Null in a forked child.
Tally::Ending* OwnEnding() {
  Tally::Ending* const ending = watched_ending;
  return ending != nullptr && ending->pid == getpid() ? ending : nullptr;
}

// The memory guard calls this too, and so it cannot count on SA_RESETHAND.
void NoteCrash(int signal) {
  if (Tally::Ending* ending = OwnEnding()) ending->signal = signal;
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

}  // namespace

void WatchEnding(const std::shared_ptr<Tally>& tally, uint32_t process) {
  Tally::Ending* const ending = tally->EndingOf(process);
  if (!tally->wants_endings || ending == nullptr) return;
  // The handler needs the mapping until the process has gone.
  static auto& kept = *new std::vector<std::shared_ptr<Tally>>;
  kept.push_back(tally);
  ending->pid = getpid();
  absl::SNPrintF(ending->program.data(), ending->program.size(), "%s",
                 program_invocation_short_name);
  watched_ending = ending;
  for (const int signal : kCrashSignals) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = NoteCrash;
    sigaction(signal, &action, nullptr);
  }
}

void NoteExit() {
  if (Tally::Ending* ending = OwnEnding()) ending->has_exited = true;
}

}  // namespace fauxband::emu

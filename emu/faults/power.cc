#include "emu/faults/power.h"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>

#include "base/os.h"
#include "base/status.h"

namespace fauxband::emu {

void LosePower(const std::string& host, const std::string& rule) {
  Report(absl::StrFormat("%s has lost power by fault rule \"%s\"; killing %s (pid %d)", host, rule,
                         program_invocation_short_name, getpid()));
  (void)std::raise(SIGKILL);
  // The first process of a PID namespace cannot kill itself.
  _exit(128 + SIGKILL);
}

void PauseUntil(Time end) {
  sigevent event = {.sigev_signo = SIGCONT, .sigev_notify = SIGEV_SIGNAL};
  timer_t timer = {};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
    return Report(LastSystemError("cannot pause this process").message());
  }
  // It repeats, in case the first signal comes before the stop.
  const itimerspec when = {.it_interval = ToTimespec(std::chrono::milliseconds(10)),
                           .it_value = ToTimespec(end)};
  if (timer_settime(timer, TIMER_ABSTIME, &when, nullptr) == 0) (void)std::raise(SIGSTOP);
  timer_delete(timer);
}

}  // namespace fauxband::emu

#include "emu/faults/power.h"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <sstream>

#include "base/file.h"
#include "base/os.h"

namespace fauxband::emu {

void LosePower(const std::string& host, const std::string& rule, bool awaits_run) {
  Report(absl::StrFormat("%s has lost power by fault rule \"%s\"; killing %s (pid %d)", host, rule,
                         program_invocation_short_name, getpid()));
  // The run may have been killed, or may have no right to signal this process.
  const Time deadline = MonotonicNow() + std::chrono::seconds(1);
  if (awaits_run) PauseUntil(deadline);
  (void)std::raise(SIGKILL);
  // The first process of a PID namespace cannot kill itself.
  _exit(128 + SIGKILL);
}

absl::Status RecordCrash(const std::string& fabric, HostIndex host, Time time) {
  return AppendLine(fabric + "/" + kCrashesName, absl::StrFormat("%d %d", host, time.count()));
}

std::map<HostIndex, Time> ReadCrashes(const std::string& fabric) {
  constexpr size_t kMaxFileSize = 64 << 20;
  std::map<HostIndex, Time> crashes;
  std::istringstream text(ReadSmallFile(fabric + "/" + kCrashesName, kMaxFileSize).value_or(""));
  HostIndex host = 0;
  for (int64_t time = 0; text >> host >> time;) crashes[host] = std::max(crashes[host], Time(time));
  return crashes;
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

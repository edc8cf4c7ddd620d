#include "lockstep/ticker.h"

#include <atomic>
#include <chrono>

#include "base/time.h"

namespace fauxband::lockstep {
namespace {

constexpr Time kTick = std::chrono::microseconds(500);

constinit std::atomic<uint64_t> tick_count = 0;

}  // namespace

Ticker::Ticker() {
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { ++tick_count; };
  sigaction(SIGRTMIN, &action, nullptr);
  sigaddset(&action.sa_mask, SIGRTMIN);
  sigprocmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
  sigevent event = {.sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_SIGNAL};
  timer_create(CLOCK_MONOTONIC, &event, &timer_);
}

uint64_t Ticker::ticks() { return tick_count; }

void Ticker::Set(bool runs) {
  is_running_ = runs;
  const timespec interval = ToTimespec(runs ? kTick : Time());
  const itimerspec setting = {interval, interval};
  timer_settime(timer_, 0, &setting, nullptr);
}

}  // namespace fauxband::lockstep

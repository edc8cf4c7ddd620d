// What each system call that may wait would be waiting for.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lockstep/thread.h"
#include "lockstep/waits.h"

namespace fauxband::lockstep {

struct WaitingCall {
  enum class For : uint8_t {
    // These two are about the descriptor in the first argument.
    kInput,
    kOutput,
    kPollSet,
    kSelectSets,
    kEpoll,
    kFutex,
    // Or a child, whose end is a signal too.
    kSignal,
    // Only its timeout, or a signal.
    kTime,
    // Something that we cannot watch.
    kLock,
  };
  enum class Timeout : uint8_t {
    kNone,
    kMilliseconds,
    kTimespec,
    // The kernel writes to these how much of the time is left.
    kUpdatedTimespec,
    kUpdatedTimeval,
    // A reading of a clock.
    kDeadline,
  };

  // Nothing for a call that never waits.
  static std::optional<WaitingCall> Of(const Call& call);

  const char* name;
  For what;
  Timeout timeout = Timeout::kNone;
  uint8_t timeout_argument = 0;
  int64_t result_at_deadline = 0;
  // That of a kDeadline.
  int clock = CLOCK_REALTIME;
};

// The MSG_* flags of a send or a receive, and otherwise 0.
int FlagsOf(const Call& call);

// Whether its arguments show that it will neither wait nor need our help.
bool ReturnsAtOnce(const Call& call);

Waits::FutexKey KeyOfFutex(const Thread& thread, const Call& call, uint64_t address);

Waits::Causes CausesOf(const Thread& thread, const WaitingCall& traits, const Call& call);

// Of a call that moves bytes: where they are, in order.
std::vector<iovec> PiecesOf(const Thread& thread, const Call& call);

}  // namespace fauxband::lockstep

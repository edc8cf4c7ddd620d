// Makes the calls that may wait, so that they never do. The kernel tries each one, and so still
// decides every result. One that would wait is parked, and tried again when it might succeed.

#pragma once

#include <cstdint>
#include <optional>

#include "lockstep/clocks.h"
#include "lockstep/outside.h"
#include "lockstep/sockets.h"
#include "lockstep/thread.h"
#include "lockstep/timeline.h"
#include "lockstep/waiting_calls.h"
#include "lockstep/waits.h"

namespace fauxband::lockstep {

class Blocking {
 public:
  Blocking(Timeline& timeline, Waits& waits, Clocks& clocks, Sockets& sockets, Outside& outside)
      : timeline_(timeline), waits_(waits), clocks_(clocks), sockets_(sockets), outside_(outside) {}

  // Whether the call that the thread is entering is the one that it was parked in.
  static bool IsRestart(Thread& thread);
  // For a thread at the entry. `file` is that of a call for input or output.
  Effect Make(Thread& thread, const WaitingCall& traits, const OpenFile& file);
  // For a thread that has been woken. kNone if the kernel is to restart its call.
  Effect Resume(Thread& thread);
  // For the operations on a futex that do not wait.
  Effect WakeFutex(Thread& thread, const Call& call);

 private:
  // Nothing if the kernel would refuse it.
  std::optional<Time> DeadlineOf(const Thread& thread, const WaitingCall& traits, const Call& call,
                                 const OpenFile& file) const;
  void TellTimeLeft(const Thread& thread, const WaitingCall& traits) const;
  Effect Park(Thread& thread, const WaitingCall& traits, bool was_parked);
  Effect Complete(Thread& thread, const WaitingCall& traits, const OpenFile& file, int64_t result);
  static bool StartRest(Thread& thread, const WaitingCall& traits, int64_t done);
  Effect TransferRest(Thread& thread, const WaitingCall& traits, bool was_parked);

  Timeline& timeline_;
  Waits& waits_;
  Clocks& clocks_;
  Sockets& sockets_;
  Outside& outside_;
};

}  // namespace fauxband::lockstep

#include "lockstep/blocking.h"

#include <linux/futex.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <climits>

#include "lockstep/call_numbers.h"
#include "lockstep/signals.h"

namespace fauxband::lockstep {
namespace {

using Timeout = WaitingCall::Timeout;
using For = WaitingCall::For;

// As Linux's timer slack. Otherwise a loop of the shortest sleeps would hardly get anywhere.
constexpr Time kShortestSleep = std::chrono::microseconds(50);

bool MovesBytes(const WaitingCall& traits) {
  return traits.what == For::kInput || traits.what == For::kOutput;
}

Call WithoutTimeout(Call call, const WaitingCall& traits) {
  if (traits.what == For::kTime) return Call::Of(SYS_pause);
  if (traits.timeout != Timeout::kNone)
    call.arguments[traits.timeout_argument] = traits.timeout == Timeout::kMilliseconds ? -1 : 0;
  return call;
}

void Consume(Wait& wait, size_t size) {
  wait.transferred += static_cast<int64_t>(size);
  for (; !wait.rest.empty() && wait.rest.front().iov_len <= size; wait.rest.pop_front())
    size -= wait.rest.front().iov_len;
  if (wait.rest.empty()) return;
  iovec& piece = wait.rest.front();
  piece = {static_cast<char*>(piece.iov_base) + size, piece.iov_len - size};
}

bool HasFoundNothing(const Thread& thread, const Call& call, int64_t result) {
  if (call.number == SYS_wait4) return result == 0;
  if (call.number == SYS_waitid) {
    return result == 0 && call[2] != 0 &&
           thread.memory().Get<siginfo_t>(call[2]).value_or(siginfo_t{}).si_pid == 0;
  }
  return result == -EAGAIN && call.number != SYS_futex;
}

// What a child has used of the real machine.
void HideUsageOfChild(const Thread& thread, const Call& call) {
  const uint64_t usage = call.number == SYS_wait4    ? call[3]
                         : call.number == SYS_waitid ? call[4]
                                                     : 0;
  if (usage != 0) thread.memory().Put(usage, rusage{});
}

}  // namespace

bool Blocking::IsRestart(Thread& thread) {
  const Registers& now = thread.tracee.registers();
  return thread.wait.has_value() && thread.wait->return_address == now.rip &&
         thread.wait->stack_pointer == now.rsp &&
         thread.wait->call.number == thread.tracee.call().number;
}

std::optional<Time> Blocking::DeadlineOf(const Thread& thread, const WaitingCall& traits,
                                         const Call& call, const OpenFile& file) const {
  if (MovesBytes(traits)) {
    return timeline_.After(
        sockets_.TimeoutOf(file.id, traits.what == For::kInput ? SO_RCVTIMEO : SO_SNDTIMEO));
  }
  const uint64_t given = call[traits.timeout_argument];
  if (traits.timeout == Timeout::kMilliseconds) {
    const int milliseconds = static_cast<int>(given);
    return milliseconds < 0 ? kNever : timeline_.After(std::chrono::milliseconds(milliseconds));
  }
  if (traits.timeout == Timeout::kNone || (given == 0 && traits.what != For::kTime)) return kNever;
  constexpr int kInvalid = -1;
  const std::optional<Time> time =
      traits.timeout == Timeout::kUpdatedTimeval
          ? TimeOf(thread.memory().Get<timeval>(given).value_or(timeval{kInvalid}))
          : TimeOf(thread.memory().Get<timespec>(given).value_or(timespec{kInvalid}));
  if (!time.has_value()) return std::nullopt;
  return traits.timeout == Timeout::kDeadline ? clocks_.WhenReads(thread, traits.clock, *time)
                                              : timeline_.After(*time);
}

void Blocking::TellTimeLeft(const Thread& thread, const WaitingCall& traits) const {
  const Wait& wait = *thread.wait;
  if (wait.deadline == kNever) return;
  const Time left = std::max(wait.deadline - timeline_.now(), Time());
  const uint64_t timeout = wait.call[traits.timeout_argument];
  if (traits.timeout == Timeout::kUpdatedTimeval) thread.memory().Put(timeout, ToTimeval(left));
  if (traits.timeout == Timeout::kUpdatedTimespec) thread.memory().Put(timeout, ToTimespec(left));
  if (traits.what != For::kTime || traits.timeout == Timeout::kDeadline) return;
  const uint64_t remainder = wait.call[traits.timeout_argument + 1];
  if (remainder != 0) thread.memory().Put(remainder, ToTimespec(left));
}

Effect Blocking::Make(Thread& thread, const WaitingCall& traits, const OpenFile& file) {
  Tracee& tracee = thread.tracee;
  const Call call = tracee.call();
  const bool was_parked = IsRestart(thread);
  if (!was_parked) {
    std::optional<Time> deadline = DeadlineOf(thread, traits, call, file);
    if (!deadline.has_value()) {
      thread.wait.reset();
      tracee.Finish();
      return Effect::kNone;
    }
    if (*deadline > timeline_.now() && !thread.is_hardware)
      deadline = std::max(*deadline, timeline_.After(kShortestSleep));
    thread.wait = {call, tracee.registers().rip, tracee.registers().rsp, *deadline,
                   traits.result_at_deadline};
    if (MovesBytes(traits))
      thread.wait->result_at_deadline = call.number == SYS_connect ? -EINPROGRESS : -EAGAIN;
    sockets_.Before(thread, call);
  }

  const int64_t result = tracee.Try(WithoutTimeout(call, traits));
  if (!WouldWait(result)) return Complete(thread, traits, file, result);
  if (thread.wait->deadline > timeline_.now()) {
    // Only the first of these lets SA_RESTART have its say, and no call with a timeout does.
    const bool has_timeout = thread.wait->deadline != kNever;
    if (result != kRestartIfAsked || has_timeout) tracee.SetResult(kRestartIfUnhandled);
    return Park(thread, traits, was_parked);
  }
  if (traits.what == For::kSelectSets) {
    for (const uint64_t set : {call[1], call[2], call[3]}) {
      if (set != 0) thread.memory().Write(set, std::string((call.Int(0) + 63) / 64 * 8, '\0'));
    }
  }
  TellTimeLeft(thread, traits);
  tracee.SetResult(std::exchange(thread.wait, std::nullopt)->result_at_deadline);
  return was_parked ? Effect::kProgress : Effect::kInVain;
}

Effect Blocking::Park(Thread& thread, const WaitingCall& traits, bool was_parked) {
  if (thread.was_signalled) {
    const Signals signals = Signals::Of(thread);
    thread.was_signalled = signals.pending != 0;
    const bool is_partly_done = !thread.wait->rest.empty();
    if (is_partly_done && signals.has_one_that_acts()) {
      thread.wait.reset();
      return Effect::kProgress;
    }
    if (!is_partly_done && signals.has_deliverable()) return Resume(thread);
  }
  Waits::Causes causes = CausesOf(thread, traits, thread.wait->call);
  const auto is_inherited = [&](const pollfd& each) {
    return outside_.Identify(thread, each.fd).kind == OpenFile::Kind::kInherited;
  };
  causes.is_for_outside =
      !thread.is_hardware && ((traits.what == For::kEpoll && thread.process->listens_outside) ||
                              std::ranges::any_of(causes.descriptors, is_inherited));
  waits_.Park(thread, causes);
  return was_parked ? Effect::kStillSuspended : Effect::kSuspended;
}

Effect Blocking::Resume(Thread& thread) {
  const WaitingCall traits = *WaitingCall::Of(thread.wait->call);
  if (!thread.wait->rest.empty()) return TransferRest(thread, traits, /*was_parked=*/true);
  if (!thread.wait->result.has_value()) {
    // In case a handler runs, and so the call returns.
    TellTimeLeft(thread, traits);
    return Effect::kNone;
  }
  thread.tracee.SetResult(*std::exchange(thread.wait, std::nullopt)->result);
  return Effect::kProgress;
}

Effect Blocking::Complete(Thread& thread, const WaitingCall& traits, const OpenFile& file,
                          int64_t result) {
  const Call call = thread.wait->call;
  TellTimeLeft(thread, traits);
  if (result > 0 && MovesBytes(traits) && StartRest(thread, traits, result))
    return TransferRest(thread, traits, /*was_parked=*/false);
  thread.wait.reset();
  if (HasFoundNothing(thread, call, result)) return Effect::kInVain;
  sockets_.After(thread, call, result);
  if (result >= 0) HideUsageOfChild(thread, call);
  if (call.number == SYS_read && result > 0) clocks_.AfterRead(thread, file, call[1]);
  if (file.kind == OpenFile::Kind::kInherited && result >= 0)
    outside_.NoteChance(thread, "read from a pipe or a terminal that is fed from outside the run");
  return Effect::kProgress;
}

// A write, or a receive with MSG_WAITALL, returns early here where it would have waited for the
// rest.
bool Blocking::StartRest(Thread& thread, const WaitingCall& traits, int64_t done) {
  Wait& wait = *thread.wait;
  const bool is_input = traits.what == For::kInput;
  if (is_input && (FlagsOf(wait.call) & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL) return false;
  const std::vector<iovec> pieces = PiecesOf(thread, wait.call);
  wait.rest = {pieces.begin(), pieces.end()};
  Consume(wait, done);
  return !wait.rest.empty() &&
         (!is_input || Sockets::OptionOf(thread, wait.call.Int(0), SO_TYPE) == SOCK_STREAM);
}

Effect Blocking::TransferRest(Thread& thread, const WaitingCall& traits, bool was_parked) {
  Wait& wait = *thread.wait;
  const bool is_write = wait.call.number == SYS_write || wait.call.number == SYS_writev;
  const int64_t number = is_write                     ? SYS_write
                         : traits.what == For::kInput ? SYS_recvfrom
                                                      : SYS_sendto;
  while (!wait.rest.empty()) {
    const auto [start, size] = wait.rest.front();
    const Call next =
        Call::Of(number, wait.call[0], reinterpret_cast<uint64_t>(start), size, FlagsOf(wait.call));
    const int64_t result = thread.tracee.Inject(thread.memory(), next, /*may_wait=*/false);
    if (WouldWait(result) && wait.deadline > timeline_.now())
      return Park(thread, traits, was_parked);
    if (result <= 0) break;
    Consume(wait, result);
    thread.tracee.SetResult(wait.transferred);
    was_parked = false;
  }
  thread.wait.reset();
  return Effect::kProgress;
}

// The kernel, which knows of no waiter, does any comparison or change. Where it would wake only
// some and move or leave the others, we wake all.
Effect Blocking::WakeFutex(Thread& thread, const Call& call) {
  thread.tracee.Finish();
  const int operation = call.Int(1) & FUTEX_CMD_MASK;
  const bool has_two =
      operation == FUTEX_REQUEUE || operation == FUTEX_CMP_REQUEUE || operation == FUTEX_WAKE_OP;
  if (thread.tracee.result() != 0 ||
      (operation != FUTEX_WAKE && operation != FUTEX_WAKE_BITSET && !has_two))
    return Effect::kNone;
  const bool is_exact = operation == FUTEX_WAKE && (call[1] & FUTEX_PRIVATE_FLAG) != 0;
  const int wanted = std::max(call.Int(2), 1);
  int woken = waits_.WakeFutex(KeyOfFutex(thread, call, call[0]), is_exact ? wanted : INT_MAX);
  if (operation == FUTEX_WAKE_OP)
    woken += waits_.WakeFutex(KeyOfFutex(thread, call, call[4]), INT_MAX);
  if (woken == 0) return Effect::kNone;
  thread.tracee.SetResult(has_two ? woken : std::min(woken, wanted));
  return Effect::kProgress;
}

}  // namespace fauxband::lockstep

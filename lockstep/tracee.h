// One thread under ptrace, on x86-64. Unless it has been resumed and not yet awaited, it is
// stopped.
//
// It may be killed at any time. From then on is_dying() holds, and the rest does nothing.

#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>

#include "lockstep/address_space.h"

namespace fauxband::lockstep {

using Registers = user_regs_struct;

struct Call {
  template <typename... Arguments>
  static Call Of(int64_t number, Arguments... arguments) {
    return {number, {static_cast<uint64_t>(arguments)...}};
  }

  uint64_t operator[](size_t index) const { return arguments[index]; }
  // An argument of type int, whose register may have anything in its upper half.
  int Int(size_t index) const { return static_cast<int>(arguments[index]); }

  int64_t number;
  std::array<uint64_t, 6> arguments;
};

// What a call returns inside the kernel when a signal ends its wait. The kernel makes it again,
// unless a handler runs: for the first, one without SA_RESTART, and for the second, any.
inline constexpr int64_t kRestartIfAsked = -512;
inline constexpr int64_t kRestartIfUnhandled = -514;

// Whether a call that Tracee::Try made would have waited.
bool WouldWait(int64_t result);

class Tracee {
 public:
  enum class Event : uint8_t {
    // The entry to a system call, or the exit from it.
    kCall,
    kSignal,
    kGroupStop,
    kInterrupt,
    kNewChild,
    kExec,
    kExiting,
    kDeath,
  };

  Tracee(pid_t tid, bool is_filtered) : tid_(tid), is_filtered_(is_filtered) {}

  // Traces a child that has stopped itself. If false, errno says why.
  bool Seize();

  pid_t tid() const { return tid_; }
  // A thread that calls exec takes the id of its process.
  void set_tid(pid_t tid) { tid_ = tid; }
  // By InstallFilter.
  bool is_filtered() const { return is_filtered_; }
  bool is_in_call() const { return is_in_call_; }
  bool is_at_entry() const { return is_in_call_ && event_ == Event::kCall; }
  bool is_dying() const { return event_ == Event::kExiting || event_ == Event::kDeath; }
  bool is_dead() const { return event_ == Event::kDeath; }
  // Of the last stop, or of its death.
  int wait_status() const { return wait_status_; }
  // Whether it has taken part in a stop of its process, since this was last cleared.
  bool& has_stopped() { return has_stopped_; }

  const Registers& registers();
  void SetRegisters(const Registers& registers);
  // Memory below its stack, for the arguments of injected calls.
  static constexpr size_t kScratchSize = 192;
  uint64_t scratch();

  // Until its next stop. It gets the signal that it has stopped for, unless that is suppressed.
  void Resume();
  void Interrupt() const;
  // Nothing if a signal of our own comes first.
  std::optional<Event> AwaitBriefly();
  Event Await();
  // Takes a stop that has happened already.
  std::optional<Event> Look();
  // For what a wait for any child has reaped.
  void Notify(int wait_status) { unseen_status_ = wait_status; }
  // Executes one instruction. False if it has stopped for something else, which the next Resume and
  // Await will then give.
  bool Step();
  // Lets it die, and waits for that. A leader is reaped only after its other threads.
  void Bury();
  void Detach();
  // Its state in /proc: 'S' while it sleeps, and so on.
  char KernelState() const;
  bool IsAsleep() const;

  // At kSignal.
  int signal() const { return signal_; }
  siginfo_t signal_info() const;
  void SuppressSignal() { signal_ = 0; }
  // At kNewChild.
  pid_t child() const;
  uint64_t SwapSignalMask(uint64_t mask) const;

  // At the entry to a call. Each of the others leaves it at the exit.
  Call call();
  void Finish();
  // Makes `attempt` in its place, as if a signal were pending, so that it does not wait.
  int64_t Try(const Call& attempt);
  void Answer(int64_t result);
  // As Finish, for a call that need not have been made until the thread is resumed.
  void LetGo();
  // It will make the call anew when it is resumed.
  void Rewind();

  // At the exit.
  int64_t result() { return is_dying() ? -ESRCH : static_cast<int64_t>(registers().rax); }
  void SetResult(int64_t result);

  // Makes a call of ours, at any stop but one within a call, and leaves the thread as it was.
  int64_t Inject(const AddressSpace& memory, const Call& call, bool may_wait = true);

 private:
  Event Decode(int wait_status);
  void Continue(bool stops_at_any_call);
  void Load(const Call& call);
  void Enter(uint64_t instruction, const Call& call);

  pid_t tid_;
  bool is_filtered_;
  // It counts as being at the exit from a call, but the kernel has yet to take it there.
  bool is_before_exit_ = false;
  Event event_ = Event::kInterrupt;
  int wait_status_ = 0;
  std::optional<int> unseen_status_;
  int signal_ = 0;
  bool is_in_call_ = false;
  bool has_stopped_ = false;
  std::optional<Registers> registers_;
  bool has_new_registers_ = false;
};

}  // namespace fauxband::lockstep

#include "lockstep/tracee.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <utility>

#include "lockstep/call_numbers.h"
#include "lockstep/filter.h"
#include "lockstep/proc_file.h"

namespace fauxband::lockstep {
namespace {

constexpr int64_t kNoCall = -1;
constexpr uint16_t kSyscallInstruction = 0x050f;
constexpr uint64_t kRedZone = 128;
constexpr int kCallStop = SIGTRAP | 0x80;

constexpr int EventStatus(int event) { return W_STOPCODE(SIGTRAP) | event << 16; }

}  // namespace

bool WouldWait(int64_t result) {
  constexpr int64_t kLastRestartCode = -516;
  return result == -EINTR || (result <= kRestartIfAsked && result >= kLastRestartCode);
}

bool Tracee::Seize() {
  constexpr int kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                           PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                           PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, tid_, 0, kOptions) != 0) return false;
  Await();
  has_stopped_ = false;
  return kill(tid_, SIGCONT) == 0;
}

const Registers& Tracee::registers() {
  if (!registers_.has_value()) ptrace(PTRACE_GETREGS, tid_, 0, &registers_.emplace());
  return *registers_;
}

void Tracee::SetRegisters(const Registers& registers) {
  registers_ = registers;
  has_new_registers_ = true;
}

uint64_t Tracee::scratch() { return (registers().rsp - kRedZone - kScratchSize) & ~uint64_t{15}; }

// Stops

void Tracee::Resume() { Continue(is_in_call_ || !is_filtered_); }

void Tracee::Continue(bool stops_at_any_call) {
  if (is_dying() || unseen_status_.has_value()) return;
  if (std::exchange(has_new_registers_, false)) ptrace(PTRACE_SETREGS, tid_, 0, &*registers_);
  registers_.reset();
  is_before_exit_ = false;
  ptrace(stops_at_any_call ? PTRACE_SYSCALL : PTRACE_CONT, tid_, 0, std::exchange(signal_, 0));
}

void Tracee::Interrupt() const { ptrace(PTRACE_INTERRUPT, tid_, 0, 0); }

Tracee::Event Tracee::Decode(int wait_status) {
  using enum Event;
  wait_status_ = wait_status;
  if (!WIFSTOPPED(wait_status)) return event_ = kDeath;
  const int signal = WSTOPSIG(wait_status);
  switch (wait_status >> 16) {
    case 0:
      if (signal == kCallStop) {
        is_in_call_ = !is_in_call_;
        return event_ = kCall;
      }
      signal_ = signal;
      return event_ = kSignal;
    case PTRACE_EVENT_SECCOMP:
      is_in_call_ = true;
      return event_ = kCall;
    case PTRACE_EVENT_STOP:
      has_stopped_ |= signal != SIGTRAP;
      return event_ = signal == SIGTRAP ? kInterrupt : kGroupStop;
    case PTRACE_EVENT_EXEC:
      return event_ = kExec;
    case PTRACE_EVENT_EXIT:
      return event_ = kExiting;
    default:
      return event_ = kNewChild;
  }
}

std::optional<Tracee::Event> Tracee::AwaitBriefly() {
  if (is_dying()) return event_;
  if (unseen_status_.has_value()) return Decode(*std::exchange(unseen_status_, std::nullopt));
  int status = 0;
  if (waitpid(tid_, &status, __WALL) == tid_) return Decode(status);
  return errno == EINTR ? std::nullopt : std::optional(Decode(SIGKILL));
}

Tracee::Event Tracee::Await() {
  for (int ticks = 1;; ++ticks) {
    if (const std::optional<Event> event = AwaitBriefly()) return *event;
    // The death of a leader that was killed from outside is not told while it has other threads.
    if (ticks % 64 == 0 && KernelState() == 'Z') return Decode(EventStatus(PTRACE_EVENT_EXIT));
  }
}

std::optional<Tracee::Event> Tracee::Look() {
  if (int status = 0; waitpid(tid_, &status, __WALL | WNOHANG) == tid_) unseen_status_ = status;
  return unseen_status_.has_value() ? AwaitBriefly() : std::nullopt;
}

bool Tracee::Step() {
  if (is_dying() || unseen_status_.has_value()) return false;
  registers_.reset();
  ptrace(PTRACE_SINGLESTEP, tid_, 0, 0);
  const bool has_stepped =
      Await() == Event::kSignal && signal_ == SIGTRAP && signal_info().si_code == TRAP_TRACE;
  signal_ = 0;
  if (!has_stepped && !is_dying()) unseen_status_ = wait_status_;
  return has_stepped;
}

void Tracee::Bury() {
  if (unseen_status_.has_value()) Decode(*std::exchange(unseen_status_, std::nullopt));
  while (!is_dead()) {
    ptrace(PTRACE_CONT, tid_, 0, 0);
    int status = 0;
    if (waitpid(tid_, &status, __WALL) == tid_) {
      Decode(status);
    } else if (errno != EINTR) {
      Decode(SIGKILL);
    }
  }
}

void Tracee::Detach() {
  if (std::exchange(has_new_registers_, false)) ptrace(PTRACE_SETREGS, tid_, 0, &*registers_);
  ptrace(PTRACE_DETACH, tid_, 0, 0);
}

char Tracee::KernelState() const {
  const std::string stat = ProcFile(tid_, "stat");
  const size_t end_of_name = stat.rfind(')');
  return end_of_name != std::string::npos && end_of_name + 2 < stat.size() ? stat[end_of_name + 2]
                                                                           : 'X';
}

// A thread sets its state before it looks whether it needs to sleep.
bool Tracee::IsAsleep() const {
  return KernelState() == 'S' && !ProcFile(tid_, "syscall").starts_with("running") &&
         KernelState() == 'S';
}

siginfo_t Tracee::signal_info() const {
  siginfo_t info = {};
  ptrace(PTRACE_GETSIGINFO, tid_, 0, &info);
  return info;
}

pid_t Tracee::child() const {
  uint64_t message = 0;
  ptrace(PTRACE_GETEVENTMSG, tid_, 0, &message);
  return static_cast<pid_t>(message);
}

uint64_t Tracee::SwapSignalMask(uint64_t mask) const {
  uint64_t previous = 0;
  ptrace(PTRACE_GETSIGMASK, tid_, sizeof previous, &previous);
  ptrace(PTRACE_SETSIGMASK, tid_, sizeof mask, &mask);
  return previous;
}

// Calls

Call Tracee::call() {
  const Registers& now = registers();
  return Call::Of(static_cast<int>(now.orig_rax), now.rdi, now.rsi, now.rdx, now.r10, now.r8,
                  now.r9);
}

void Tracee::Load(const Call& call) {
  Registers changed = registers();
  changed.orig_rax = call.number;
  changed.rdi = call[0];
  changed.rsi = call[1];
  changed.rdx = call[2];
  changed.r10 = call[3];
  changed.r8 = call[4];
  changed.r9 = call[5];
  SetRegisters(changed);
}

void Tracee::Finish() {
  while (is_in_call_ && !is_dying()) {
    Resume();
    Await();
  }
}

// An interrupt counts as a pending signal, and the stop at the exit cancels it.
int64_t Tracee::Try(const Call& attempt) {
  const Call original = call();
  const bool is_changed =
      attempt.number != original.number || attempt.arguments != original.arguments;
  if (is_changed) Load(attempt);
  Interrupt();
  Finish();
  if (is_changed) Load(original);
  return result();
}

void Tracee::Answer(int64_t result) {
  Registers skipping = registers();
  skipping.orig_rax = kNoCall;
  skipping.rax = result;
  SetRegisters(skipping);
  LetGo();
}

void Tracee::LetGo() {
  if (!is_filtered_) return Finish();
  is_in_call_ = false;
  is_before_exit_ = true;
}

void Tracee::Rewind() {
  Registers before = registers();
  Answer(0);
  before.rax = std::exchange(before.orig_rax, kNoCall);
  before.rip -= sizeof kSyscallInstruction;
  SetRegisters(before);
}

void Tracee::SetResult(int64_t result) {
  Registers changed = registers();
  changed.rax = result;
  SetRegisters(changed);
}

// Leaves the thread at the entry to `call`. All signals that can be blocked are.
void Tracee::Enter(uint64_t instruction, const Call& call) {
  Load(call);
  Registers before = registers();
  before.rax = std::exchange(before.orig_rax, kNoCall);
  before.rip = instruction;
  SetRegisters(before);
  bool has_lost_stop = false;
  do {
    SuppressSignal();
    Continue(!is_filtered_ || PassesFilter(call));
    has_lost_stop |= Await() == Event::kSignal && signal_ == SIGSTOP;
  } while (!is_in_call_ && !is_dying());
  if (has_lost_stop) syscall(SYS_tkill, tid_, SIGSTOP);
}

int64_t Tracee::Inject(const AddressSpace& memory, const Call& call, bool may_wait) {
  if (is_before_exit_) {
    is_in_call_ = true;
    Finish();
  }
  const Registers saved = registers();
  const std::optional<Call> entered = is_at_entry() ? std::optional(this->call()) : std::nullopt;
  const uint64_t mask = SwapSignalMask(~uint64_t{0});
  uint64_t instruction = saved.rip - sizeof kSyscallInstruction;
  std::optional<uint16_t> overwritten;
  if (memory.Get<uint16_t>(instruction) != kSyscallInstruction) {
    overwritten = memory.Get<uint16_t>(instruction = saved.rip);
    if (!memory.Put(instruction, kSyscallInstruction)) {
      SwapSignalMask(mask);
      return -EFAULT;
    }
  }
  entered.has_value() ? Load(call) : Enter(instruction, call);
  if (!may_wait) Interrupt();
  Finish();
  const int64_t answer = result();
  if (entered.has_value()) Enter(instruction, *entered);
  if (overwritten.has_value()) memory.Put(instruction, *overwritten);
  SetRegisters(saved);
  SwapSignalMask(mask);
  return answer;
}

}  // namespace fauxband::lockstep

#include "lockstep/family.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "lockstep/call_numbers.h"
#include "lockstep/proc_file.h"

namespace fauxband::lockstep {
namespace {

using Event = Tracee::Event;

pid_t ParentOf(pid_t pid) { return static_cast<pid_t>(FieldOf(ProcFile(pid, "status"), "PPid:")); }

uint64_t CloneFlagsOf(const Thread& thread, const Call& call) {
  if (call.number == SYS_clone3) return thread.memory().Get<uint64_t>(call[0]).value_or(0);
  if (call.number == SYS_clone) return call[0];
  return call.number == SYS_vfork ? CLONE_VFORK : 0;
}

std::vector<Thread*> ThreadsOf(const Process& process) {
  std::vector<Thread*> threads;
  threads.reserve(process.threads.size());
  for (const auto& [serial, thread] : process.threads) threads.push_back(thread);
  return threads;
}

}  // namespace

Thread* Family::FindThread(pid_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() ? found->second.get() : nullptr;
}

Process* Family::FindProcess(pid_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() ? found->second.get() : nullptr;
}

std::vector<Process*> Family::processes() const {
  std::vector<Process*> all;
  all.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) all.push_back(process.get());
  // Outside a namespace, pids wrap round at a time that differs between runs.
  std::ranges::stable_sort(all, {}, &Process::birth);
  return all;
}

std::optional<Time> Family::BirthOf(pid_t pid) const {
  const auto found = births_.find(pid);
  return found != births_.end() ? std::optional(found->second) : std::nullopt;
}

// Births

std::shared_ptr<Process> Family::AddProcess(pid_t pid) {
  births_[pid] = timeline_.now();
  return processes_[pid] = std::make_shared<Process>(pid, timeline_.now());
}

Thread& Family::Add(const Tracee& tracee, std::shared_ptr<Process> process, std::string name,
                    uint64_t series) {
  Thread& thread =
      *(threads_[tracee.tid()] = std::make_unique<Thread>(
            tracee, std::move(process), std::move(name), seed_, Mix(series), timeline_));
  thread.serial = ++threads_started_;
  thread.process->threads[thread.serial] = &thread;
  scheduler_.MakeReady(thread);
  return thread;
}

Thread* Family::Adopt(pid_t child, bool is_filtered) {
  Tracee tracee(child, is_filtered);
  if (!tracee.Seize()) return nullptr;
  adopted_[child] = std::nullopt;
  return &Add(tracee, AddProcess(child), absl::StrCat(adopted_.size()), adopted_.size());
}

Effect Family::Clone(Thread& parent, const Call& call) {
  const uint64_t flags = CloneFlagsOf(parent, call);
  // One would escape us, and the other would name processes in a way that we cannot follow.
  if ((flags & (CLONE_UNTRACED | CLONE_NEWPID)) != 0) {
    parent.tracee.Answer(-EPERM);
    return Effect::kNone;
  }
  parent.tracee.Resume();
  if (parent.tracee.Await() != Event::kNewChild) return Effect::kNone;
  const pid_t tid = parent.tracee.child();
  const bool is_thread = (flags & CLONE_THREAD) != 0;
  ++parent.children;
  Thread& child =
      Add(Tracee(tid, parent.tracee.is_filtered()), is_thread ? parent.process : AddProcess(tid),
          absl::StrCat(parent.name, ".", parent.children), parent.series + parent.children);
  child.affinity = parent.affinity;
  child.was_signalled = is_thread && parent.was_signalled;
  child.tracee.Await();
  if (!is_thread) {
    child.process->parent_thread = parent.tracee.tid();
    child.process->listens_outside = parent.process->listens_outside;
  }
  if (is_thread || (flags & CLONE_VFORK) == 0) {
    parent.tracee.Finish();
    return Effect::kProgress;
  }
  child.process->vfork_parent = parent.tracee.tid();
  parent.state = Thread::State::kInVfork;
  return Effect::kSuspended;
}

void Family::EndVfork(Process& process) {
  Thread* const parent = FindThread(std::exchange(process.vfork_parent, 0));
  if (parent != nullptr) scheduler_.MakeReady(*parent);
}

// The call waits for the other threads to die, which they cannot without our help.
bool Family::Exec(Thread& thread) {
  Process& process = *thread.process;
  thread.tracee.Resume();
  for (int status = 0;;) {
    const pid_t tid = waitpid(-1, &status, __WALL);
    if (tid < 0 && errno == EINTR) continue;
    const bool is_exec = tid == process.pid && status >> 16 == PTRACE_EVENT_EXEC;
    if (tid < 0 || is_exec || tid == thread.tracee.tid()) {
      thread.tracee.Notify(tid < 0 ? SIGKILL : status);
      break;
    }
    Thread* const other = FindThread(tid);
    if (other != nullptr && other->process.get() == &process && WIFSTOPPED(status)) {
      ptrace(PTRACE_CONT, tid, 0, 0);
    } else if (other != nullptr) {
      other->tracee.Notify(status);
    }
  }
  if (thread.tracee.Await() != Event::kExec) return false;

  for (Thread* other : ThreadsOf(process)) {
    if (other != &thread) Remove(*other);
  }
  auto entry = threads_.extract(thread.tracee.tid());
  thread.tracee.set_tid(entry.key() = process.pid);
  threads_.insert(std::move(entry));
  process.zombie_leader.reset();
  process.memory = AddressSpace(process.pid);
  std::erase_if(process.timers, [](const auto& timer) { return timer.first >= 0; });
  thread.is_in_library = process.has_hardware = false;
  thread.visits.clear();
  thread.tracee.Finish();
  EndVfork(process);
  waits_.RetrySharedFutexes();
  return true;
}

// Deaths

void Family::Remove(Thread& thread) {
  const pid_t tid = thread.tracee.tid();
  waits_.Remove(thread);
  scheduler_.Remove(thread);
  thread.state = Thread::State::kGone;
  thread.process->threads.erase(thread.serial);
  dead_.push_back(std::move(threads_.extract(tid).mapped()));
  for (Process* child : processes()) {
    const bool is_told = child->parent_thread == tid && child->parent_death_signal != 0;
    if (is_told && FindProcess(child->pid) != nullptr)
      AfterSignal(*child, std::exchange(child->parent_death_signal, 0));
  }
}

Effect Family::ExitThread(Thread& thread) {
  Process& process = *thread.process;
  thread.tracee.Finish();
  if (process.threads.size() == 1) return Effect::kNone;
  if (thread.tracee.tid() != process.pid) {
    thread.tracee.Bury();
  } else {
    process.zombie_leader = thread.tracee;
    ptrace(PTRACE_CONT, process.pid, 0, 0);
    while (thread.tracee.KernelState() != 'Z' && thread.tracee.KernelState() != 'X') sched_yield();
  }
  Remove(thread);
  waits_.RetrySharedFutexes();
  return Effect::kSuspended;
}

void Family::Bury(Process& process) {
  auto owner = processes_.extract(process.pid);
  if (owner.empty()) return;
  const pid_t parent = ParentOf(process.pid);
  Thread* const leader = FindThread(process.pid);
  const std::vector<Thread*> threads = ThreadsOf(process);
  for (Thread* thread : threads) {
    if (thread != leader) thread->tracee.Bury();
  }
  Tracee& last = leader != nullptr ? leader->tracee : *process.zombie_leader;
  last.Bury();
  if (adopted_.contains(process.pid)) adopted_[process.pid] = last.wait_status();
  process.timers.clear();
  for (Thread* thread : threads) Remove(*thread);
  EndVfork(process);
  waits_.RetrySharedFutexes();
  if (Process* known = FindProcess(parent)) Rouse(*known);
  may_have_orphans_ = true;
}

bool Family::Sweep() {
  bool has_found_one = false;
  may_have_orphans_ = false;
  int status = 0;
  for (pid_t tid = 0; (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;) {
    Thread* const thread = FindThread(tid);
    if (thread == nullptr) continue;
    thread->tracee.Notify(status);
    if (WIFSTOPPED(status) && status >> 16 != PTRACE_EVENT_EXIT) continue;
    Bury(*thread->process);
    has_found_one = true;
  }
  return has_found_one;
}

// Signals

// Each thread that waits tries its call again, and so meets the signal as it would in the kernel.
void Family::RetryWaitsOf(const Process& process) {
  for (const auto& [serial, thread] : process.threads) {
    thread->was_signalled = true;
    waits_.Wake(*thread);
  }
}

void Family::Rouse(Process& process) {
  RetryWaitsOf(process);
  scheduler_.NoteProgress();
}

void Family::RetryAll() {
  for (const Process* process : processes()) RetryWaitsOf(*process);
  scheduler_.WakeDormant();
}

void Family::RouseParentOf(pid_t pid) {
  if (Process* parent = FindProcess(ParentOf(pid))) Rouse(*parent);
}

void Family::AfterSignal(Process& process, int signal) {
  if (signal == SIGKILL) return Bury(process);
  Rouse(process);
  if (signal != SIGCONT) return;
  for (const auto& [serial, thread] : process.threads) {
    thread->tracee.has_stopped() = false;
    if (thread->state == Thread::State::kStopped) scheduler_.MakeReady(*thread);
  }
  // The process itself tells its parent, when it next runs.
  if (std::exchange(process.is_stopped, false)) RouseParentOf(process.pid);
}

void Family::Signal(pid_t pid, int signal) {
  Process* const process = FindProcess(pid);
  if (process != nullptr && kill(pid, signal) == 0) AfterSignal(*process, signal);
}

void Family::Stop(Thread& thread) {
  thread.state = Thread::State::kStopped;
  if (!std::exchange(thread.process->is_stopped, true)) Rouse(*thread.process);
  RouseParentOf(thread.process->pid);
}

std::vector<Process*> Family::TargetsOf(Thread& sender, const Call& call) const {
  pid_t id = call.Int(0);
  if (call.number == SYS_pidfd_send_signal)
    id = static_cast<pid_t>(
        FieldOf(ProcFile(sender.tracee.tid(), absl::StrCat("fdinfo/", id)), "Pid:"));
  if (id > 0 || call.number != SYS_kill) {
    const Thread* const thread = FindThread(id);
    Process* const process = thread != nullptr ? thread->process.get() : FindProcess(id);
    return process != nullptr ? std::vector{process} : std::vector<Process*>();
  }
  const pid_t group = id == 0 ? getpgid(sender.process->pid) : -id;
  std::vector<Process*> targets = processes();
  std::erase_if(targets, [&](const Process* each) {
    return id == -1 ? each == sender.process.get() : getpgid(each->pid) != group;
  });
  return targets;
}

Effect Family::SendSignal(Thread& thread, const Call& call) {
  const bool names_thread = call.number == SYS_tgkill || call.number == SYS_rt_tgsigqueueinfo;
  const int signal = call.Int(names_thread ? 2 : 1);
  const std::vector<Process*> targets = TargetsOf(thread, call);
  thread.tracee.Finish();
  if (thread.tracee.result() != 0 && !thread.tracee.is_dying()) return Effect::kNone;
  if (signal == 0) return Effect::kInVain;
  for (Process* target : targets) {
    // One of another user's has not had it. The dead stay valid meanwhile.
    if (FindProcess(target->pid) != nullptr && kill(target->pid, 0) == 0)
      AfterSignal(*target, signal);
  }
  return thread.state == Thread::State::kGone ? Effect::kSuspended : Effect::kProgress;
}

void Family::Release(Process& process) {
  const std::vector<Thread*> threads = ThreadsOf(process);
  syscall(SYS_tgkill, process.pid, threads.front()->tracee.tid(), SIGSTOP);
  for (Thread* thread : threads) {
    Tracee& tracee = thread->tracee;
    // One that waits in vfork cannot stop.
    while (!tracee.is_in_call() && !tracee.has_stopped() && !tracee.is_dying()) {
      if (tracee.signal() != SIGSTOP) tracee.SuppressSignal();
      tracee.Resume();
      tracee.Await();
    }
  }
  processes_.erase(process.pid);
  process.timers.clear();
  for (Thread* thread : threads) {
    thread->tracee.Detach();
    waits_.Remove(*thread);
    scheduler_.Remove(*thread);
    dead_.push_back(std::move(threads_.extract(thread->tracee.tid()).mapped()));
  }
}

}  // namespace fauxband::lockstep

// The run's threads and processes: how they start, signal each other and end.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lockstep/scheduler.h"
#include "lockstep/thread.h"
#include "lockstep/timeline.h"
#include "lockstep/waits.h"

namespace fauxband::lockstep {

class Family {
 public:
  using Processes = std::map<pid_t, std::shared_ptr<Process>>;

  Family(Timeline& timeline, Scheduler& scheduler, Waits& waits, uint64_t seed)
      : timeline_(timeline), scheduler_(scheduler), waits_(waits), seed_(seed) {}

  // A child of ours that has stopped itself. If null, errno says why it cannot be traced.
  Thread* Adopt(pid_t child, bool is_filtered);
  // Its wait status, once it has ended.
  std::optional<int> StatusOf(pid_t adopted) const { return adopted_.at(adopted); }

  Thread* FindThread(pid_t tid) const;
  Process* FindProcess(pid_t pid) const;
  // Those that live, in the order of their births.
  std::vector<Process*> processes() const;
  // Nothing if the run has never had it.
  std::optional<Time> BirthOf(pid_t pid) const;

  // Each is for a thread at the entry to such a call.
  Effect Clone(Thread& parent, const Call& call);
  // True if it has succeeded.
  bool Exec(Thread& thread);
  Effect ExitThread(Thread& thread);
  Effect SendSignal(Thread& thread, const Call& call);

  // For one that is dying, or that has been sent SIGKILL.
  void Bury(Process& process);
  // A thread has taken part in a stop of its process.
  void Stop(Thread& thread);
  void Signal(pid_t pid, int signal);
  // It has been sent one.
  void AfterSignal(Process& process, int signal);
  // Has each thread that waits look once more, which is no progress.
  void RetryAll();
  // Finds those that were killed from outside, which it returns, and reaps orphans.
  bool Sweep();
  // Leaves a process stopped and untraced.
  void Release(Process& process);
  // After each step. A thread that has ended stays valid until this.
  void ForgetTheDead() {
    if (may_have_orphans_) Sweep();
    dead_.clear();
  }

 private:
  Thread& Add(const Tracee& tracee, std::shared_ptr<Process> process, std::string name,
              uint64_t series);
  std::shared_ptr<Process> AddProcess(pid_t pid);
  void Remove(Thread& thread);
  void RetryWaitsOf(const Process& process);
  void Rouse(Process& process);
  void RouseParentOf(pid_t pid);
  void EndVfork(Process& process);
  std::vector<Process*> TargetsOf(Thread& sender, const Call& call) const;

  Timeline& timeline_;
  Scheduler& scheduler_;
  Waits& waits_;
  const uint64_t seed_;
  uint64_t threads_started_ = 0;
  std::map<pid_t, std::unique_ptr<Thread>> threads_;
  Processes processes_;
  std::map<pid_t, Time> births_;
  std::map<pid_t, std::optional<int>> adopted_;
  std::vector<std::unique_ptr<Thread>> dead_;
  // The zombie children of a process that ends become ours.
  bool may_have_orphans_ = false;
};

}  // namespace fauxband::lockstep

#include "emu/drive/simulator.h"

#include <algorithm>

#include "base/os.h"

namespace fauxband::emu {
namespace {

constexpr Time kHop = std::chrono::microseconds(1);
// Some things go on for ever, such as a send that finds no receive and has rnr_retry 7.
constexpr int kMaxTimeoutsInOneWait = 200'000;
// An empty poll lets twice as much time pass as the one before, up to kHop times 2 to this power.
constexpr unsigned kMaxStrideDoublings = 16;
constexpr unsigned kPollsBeforeReport = 1'000'000;

}  // namespace

Simulator::Task::Task(Simulator& simulator, ServiceFunction function)
    : simulator_(simulator), function_(std::move(function)) {
  simulator_.tasks_.push_back(this);
}

Simulator::Task::~Task() {
  simulator_.tasks_.remove(this);
  if (destroyed_ != nullptr) *destroyed_ = true;
}

Wakeup Simulator::RunUntil(absl::FunctionRef<bool()> done, Time deadline) {
  for (int timeouts = 0; !done();) {
    if (!is_moving() && deadline == kNever && ++timeouts > kMaxTimeoutsInOneWait) {
      Report(
          absl::StrFormat("simulation: this wait has not ended after %d timeouts; is a send "
                          "being retried for ever?",
                          kMaxTimeoutsInOneWait));
      return Wakeup::kStuck;
    }
    if (Step(deadline)) continue;
    if (deadline != kNever) return Wakeup::kTimedOut;
    Report("simulation: this wait cannot end: no packet is on its way and no timer is running");
    return Wakeup::kStuck;
  }
  return Wakeup::kNotified;
}

void Simulator::RunFor(Time duration) {
  RunUntil([] { return false; }, now() + duration);
}

void Simulator::Settle() {
  while (is_moving()) Step(kNever);
}

bool Simulator::Idle(unsigned streak) {
  Step(now() + kHop * (1 << std::min(streak, kMaxStrideDoublings)));
  if (streak == kPollsBeforeReport) {
    Report(absl::StrFormat("simulation: %d polls in a row have found nothing", streak));
  }
  return true;
}

bool Simulator::Step(Time limit) {
  Task* const task = NextTask();
  const Time task_due = task != nullptr ? task->due_ : kNever;
  if (task != nullptr && task_due <= now()) {
    RunTask(*task);
    return true;
  }
  // Frames move on whole microseconds only, so a timer in between cannot hurry or delay them.
  const Time hop = is_moving() ? (now() / kHop + 1) * kHop : kNever;
  const Time next = std::min({hop, task_due, engine_.NextDeadline()});
  if (next == kNever || next > limit) {
    if (limit != kNever) clock_.AdvanceTo(limit);
    return false;
  }
  clock_.AdvanceTo(next);
  const MutexLock lock(mutex());
  if (next == hop) {
    engine_.Pump();
  } else {
    engine_.ExpireTimers();
  }
  return true;
}

Simulator::Task* Simulator::NextTask() const {
  Task* next = nullptr;
  for (Task* task : tasks_) {
    if (task->destroyed_ == nullptr && (next == nullptr || task->due_ < next->due_)) next = task;
  }
  return next;
}

void Simulator::RunTask(Task& task) {
  bool destroyed = false;
  task.destroyed_ = &destroyed;
  task.due_ = kNever;
  const ServiceFunction function = task.function_;
  const Time due = function();
  if (destroyed) return;
  task.destroyed_ = nullptr;
  task.due_ = std::min(task.due_, due);
}

bool Simulator::is_moving() const {
  const Task* task = NextTask();
  return engine_.link().has_local_frames() || engine_.has_scheduled_qps() ||
         (task != nullptr && task->due_ <= now());
}

}  // namespace fauxband::emu

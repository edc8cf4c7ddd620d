#include "emu/drive/cooperation.h"

#include <string>
#include <utility>

#include "base/environment.h"
#include "base/mapped_file.h"

namespace fauxband::emu::cooperation {
namespace {

struct Caller {
  int depth;
  // Whether the supervisor has been told of the call that is under way.
  bool has_entered;
  bool has_worked;
  // A loop of empty polls has no switch points but Idle. So it costs few system calls, and how long
  // it waits does not change the numbers of the thread's later switch points.
  bool is_polling;
  int64_t polls_left;
};

constinit thread_local Caller caller = {};

}  // namespace

void EnterCall() {
  ++caller.depth;
  if (!caller.is_polling && !std::exchange(caller.has_entered, true)) GiveHint(Hint::kEnterLibrary);
}

void LeaveCall() {
  if (--caller.depth > 0) return;
  caller.has_worked = false;
  if (std::exchange(caller.has_entered, false) || !caller.is_polling)
    GiveHint(caller.is_polling ? Hint::kLeaveInVain : Hint::kLeaveLibrary);
}

void NoteWork() {
  caller.has_worked = true;
  caller.is_polling = false;
  caller.polls_left = 0;
}

void NoteEmptyPoll() { caller.is_polling = !caller.has_worked; }

bool Idle() {
  if (--caller.polls_left >= 0) return false;
  caller.polls_left = GiveHint(Hint::kIdle);
  return true;
}

std::unique_ptr<SupervisedClock> SupervisedClock::Open() {
  const std::string path = Variable(kVirtualTimeVariable);
  if (path.empty()) return nullptr;
  std::shared_ptr<VirtualTime> time = MapFile<VirtualTime>(path, 0).value_or(nullptr);
  return std::unique_ptr<SupervisedClock>(time != nullptr ? new SupervisedClock(time) : nullptr);
}

}  // namespace fauxband::emu::cooperation

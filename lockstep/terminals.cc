#include "lockstep/terminals.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <chrono>
#include <optional>

namespace fauxband::lockstep {
namespace {

constexpr unsigned kSlaveDevices = 136;
constexpr int kRoomOfMaster = 4095;
constexpr Time kPatienceWithKernel = std::chrono::seconds(1);

std::optional<unsigned> NumberOfTerminal(const UniqueFd& master) {
  unsigned number = 0;
  return ioctl(master.get(), TIOCGPTN, &number) == 0 ? std::optional(number) : std::nullopt;
}

int UnreadIn(const UniqueFd& master) {
  int count = 0;
  ioctl(master.get(), FIONREAD, &count);
  return count;
}

}  // namespace

void Terminals::BeforeControl(Thread& thread, const Call& call) {
  if (static_cast<unsigned>(call[1]) != TIOCSPTLCK) return;
  if (const auto number = NumberOfTerminal(thread.process->Borrow(call.Int(0))))
    masters_[*number] = {thread.process->pid, call.Int(0)};
}

void Terminals::Write(Thread& thread, const OpenFile& file, const std::function<bool()>& write) {
  UniqueFd master;
  const auto known = masters_.find(minor(file.device));
  if (major(file.device) == kSlaveDevices && known != masters_.end()) {
    Process* const owner = family_.FindProcess(known->second.first);
    if (owner != nullptr) master = owner->Borrow(known->second.second);
  }
  const bool is_known = NumberOfTerminal(master) == minor(file.device);
  int unread = UnreadIn(master);
  if (!write()) return;
  // The kernel hands over what it processes, such as the end of a line, in pieces.
  const Time deadline = MonotonicNow() + kPatienceWithKernel;
  const int wanted =
      unread + static_cast<int>(std::min<int64_t>(thread.tracee.result(), kRoomOfMaster));
  while (is_known && unread < std::min(wanted, kRoomOfMaster) && MonotonicNow() < deadline) {
    sched_yield();
    unread = UnreadIn(master);
  }
  if (!is_known || unread < wanted)
    outside_.NoteChance(thread, "wrote to a terminal, which the kernel serves in its own time");
}

}  // namespace fauxband::lockstep

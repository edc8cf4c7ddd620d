#include "emu/drive/yielder.h"

#include <sched.h>

#include <algorithm>
#include <chrono>

#include "base/guest_scope.h"

namespace fauxband::emu {
namespace {

// A yield that takes longer has let another thread run.
constexpr Time kFruitlessYield = std::chrono::microseconds(2);
// One that takes longer than this has met a thread that does not yield in turn.
constexpr Time kLongestTurn = std::chrono::microseconds(50);
constexpr Time kShortestPause = std::chrono::microseconds(100);
constexpr Time kLongestPause = std::chrono::milliseconds(200);

}  // namespace

void Yielder::Yield() {
  const Time before = MonotonicNow();
  sched_yield();
  const Time now = MonotonicNow();
  const bool is_crowded = now - before > kFruitlessYield;
  is_crowded_.store(is_crowded, std::memory_order_relaxed);
  const bool is_turn = is_crowded && now - before < kLongestTurn;
  if (is_turn && --turns_left_ > 0) return;
  // By chance, or both would step aside at once and meet again.
  turns_left_ = 4 + static_cast<int>(now.count() % 29);
  const Time pause = pause_;
  const Time since = now - last_try_.load();
  if (!is_turn || since < pause) return;
  pause_ = since > 2 * kLongestPause ? kShortestPause : std::min(2 * pause, kLongestPause);
  last_try_ = now;
  MoveToAnotherCore();
}

bool MoveToAnotherCore() {
  const GuestScope guest;
  cpu_set_t allowed;
  const int core = sched_getcpu();
  if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
    return false;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) != 0) return false;
  // Unless someone has pinned the thread meanwhile.
  cpu_set_t now;
  if (sched_getaffinity(0, sizeof now, &now) != 0 || CPU_EQUAL(&now, &others)) {
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
  return true;
}

}  // namespace fauxband::emu

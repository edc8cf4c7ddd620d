#include "emu/checks/memory_watch.h"

#include <pthread.h>

#include <utility>

#include "base/futex_lock.h"
#include "base/guest_scope.h"
#include "base/libc_hooks.h"
#include "emu/checks/stacks.h"

namespace fauxband::emu {
namespace {

// A program that frees more than this between two of our calls has the rest go unseen.
constexpr size_t kMostEvents = 4096;

struct WatchedRegions {
  FutexLock mutex;
  RangeIndex<MemoryWatch> index;
  // The parent's, whose lock may be held for ever in a forked child.
  WatchedRegions* inherited = nullptr;
};

std::atomic<WatchedRegions*> watched_regions = nullptr;
// The holder of the lock frees memory too.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool holds_watch_lock = false;
std::atomic<uint64_t> registrations_without_hooks = 0;

class WatchLock {
 public:
  WatchLock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    holds_watch_lock = true;
    regions_.mutex.lock();
  }
  WatchLock(const WatchLock&) = delete;
  WatchLock& operator=(const WatchLock&) = delete;
  ~WatchLock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    regions_.mutex.unlock();
    holds_watch_lock = false;
  }

  RangeIndex<MemoryWatch>& index() const { return regions_.index; }

 private:
  WatchedRegions& regions_ = *watched_regions;
};

bool HasHooks() { return &fauxband_hooks != nullptr; }

}  // namespace

MemoryWatch::~MemoryWatch() {
  while (!watched_.empty()) Unwatch(Range(watched_.begin()->second), watched_.begin()->first);
}

uint64_t MemoryWatch::Watch(const Range& region) {
  if (!HasHooks()) return ++registrations_without_hooks;
  [[maybe_unused]] static const bool is_hooked = [] {
    watched_regions = new WatchedRegions;
    pthread_atfork(nullptr, nullptr,
                   [] { watched_regions = new WatchedRegions{.inherited = watched_regions}; });
    fauxband_hooks.on_free = [](const void* start, size_t size) {
      return Post({MemoryEvent::Kind::kGivenUp, Range::Of(start, size), nullptr, UINT64_MAX});
    };
    fauxband_hooks.on_unmapped = [](const void* start, size_t size, uint64_t registrations) {
      Post({MemoryEvent::Kind::kUnmapped, Range::Of(start, size), nullptr, registrations});
    };
    return true;
  }();
  const uint64_t serial = ++fauxband_hooks.registrations;
  const WatchLock lock;
  watched_[serial] = region;
  lock.index().Add(region, serial, *this);
  return serial;
}

void MemoryWatch::Unwatch(const Range& region, uint64_t serial) {
  if (!HasHooks()) return;
  const WatchLock lock;
  watched_.erase(serial);
  lock.index().Remove(region, serial);
}

std::vector<MemoryEvent> MemoryWatch::TakeEvents() {
  const WatchLock lock;
  has_events_ = false;
  return std::exchange(events_, {});
}

bool MemoryWatch::Post(MemoryEvent event) {
  if (holds_watch_lock) return false;
  try {
    if (const WatchLock lock; lock.index().Overlapping(event.range).empty()) return false;
    const GuestScope guest;
    event.stack = CurrentCallStack();
    const WatchLock lock;
    const MemoryWatch* last = nullptr;
    for (MemoryWatch* watch : lock.index().Overlapping(event.range)) {
      if (std::exchange(last, watch) == watch || watch->events_.size() == kMostEvents) continue;
      watch->events_.push_back(event);
      watch->has_events_ = true;
    }
  } catch (const std::bad_alloc&) {
    // The program's call must not fail for us.
  }
  return true;
}

}  // namespace fauxband::emu

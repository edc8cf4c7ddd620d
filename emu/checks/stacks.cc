#include "emu/checks/stacks.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_set.h"
#include "base/futex_lock.h"
#include "base/mutex.h"

namespace fauxband::emu {
namespace {

// At the first, all paths are forgotten. Past the second, new stacks are taken for empty.
constexpr size_t kMostPaths = 4096;
constexpr size_t kMostStacks = 16384;

// Where on the thread's stack a return address lies, and that address.
struct ReturnSlot {
  const uintptr_t* place;
  uintptr_t value;
};

struct KnownPath {
  // From the innermost. Each one that still holds shows that the frame of the next is there.
  std::vector<ReturnSlot> slots;
  const CallStack* stack;
};

struct StackCache {
  FutexLock mutex;
  // By the depth of the thread's stack.
  absl::flat_hash_map<const void*, std::vector<KnownPath>> paths ABSL_GUARDED_BY(mutex);
  size_t path_count ABSL_GUARDED_BY(mutex) = 0;
  absl::node_hash_set<CallStack> stacks ABSL_GUARDED_BY(mutex);
  const CallStack none;
  // The parent's, whose lock may be held for ever in a forked child.
  StackCache* inherited = nullptr;
};

std::atomic<StackCache*>& CacheOfProcess() {
  static std::atomic<StackCache*> cache = [] {
    pthread_atfork(nullptr, nullptr,
                   [] { CacheOfProcess() = new StackCache{.inherited = CacheOfProcess()}; });
    return new StackCache;
  }();
  return cache;
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] bool StillHolds(const KnownPath& path) {
  for (const ReturnSlot& slot : path.slots) {
    if (*slot.place != slot.value) return false;
  }
  return true;
}

// Of the frames above `depth`. Nothing if one keeps its return address in a way that we do not
// know.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] std::optional<std::vector<ReturnSlot>>
FindSlots(std::span<const RawFrame> frames, const void* depth) {
  constexpr size_t kWordsSearched = 512;
  std::vector<ReturnSlot> slots;
  const auto* floor = static_cast<const uintptr_t*>(depth);
  for (const RawFrame& frame : frames) {
    const auto* const top = reinterpret_cast<const uintptr_t*>(frame.stack_pointer);
    if (slots.empty() && top <= floor) continue;
    const uintptr_t* place = top - 1;
    for (size_t left = kWordsSearched; place < floor || *place != frame.return_address; --place) {
      if (place <= floor || --left == 0) return std::nullopt;
    }
    slots.push_back({place, frame.return_address});
    floor = top;
  }
  return slots.empty() ? std::nullopt : std::optional(slots);
}

}  // namespace

[[gnu::noinline]] const CallStack* CurrentCallStack() {
  StackCache& cache = *CacheOfProcess();
  // It frees memory itself, and the watch on `free` may then ask for a stack.
  static constinit thread_local bool is_inside = false;
  if (std::exchange(is_inside, true)) return &cache.none;
  const absl::Cleanup leave = [] { is_inside = false; };
  const void* const depth = __builtin_frame_address(0);
  {
    const MutexLock lock(cache.mutex);
    if (const auto known = cache.paths.find(depth); known != cache.paths.end()) {
      const auto path = std::ranges::find_if(known->second, StillHolds);
      if (path != known->second.end()) return path->stack;
    }
  }
  const std::vector<RawFrame> frames = Unwind();
  CallStack calls = ProgramPartOf(frames);
  std::optional<std::vector<ReturnSlot>> slots = FindSlots(frames, depth);

  const MutexLock lock(cache.mutex);
  const bool has_room = cache.stacks.size() < kMostStacks || cache.stacks.contains(calls);
  const CallStack* stack = has_room ? &*cache.stacks.insert(std::move(calls)).first : &cache.none;
  if (++cache.path_count % kMostPaths == 0) cache.paths.clear();
  if (slots.has_value()) cache.paths[depth].push_back({*std::move(slots), stack});
  return stack;
}

}  // namespace fauxband::emu

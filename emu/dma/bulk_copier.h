#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/time.h"

namespace fauxband::emu {

// Decides between ordinary stores and non-temporal ones, from how long each has taken. Each round
// of copies starts with a trial of the kind that is not in use, and then times the other again.
class StoreChooser {
 public:
  // Enough to go round a queue, whose lines are still where the other kind has left them, and more.
  static constexpr unsigned kTrial = 12;
  static constexpr unsigned kTimed = 4;
  static constexpr unsigned kRound = 1024;

  bool bypasses_cache() const { return (copies_ < kTrial) != prefers_bypass_; }
  bool wants_time() const { return copies_ < 2 * kTrial && copies_ % kTrial >= kTrial - kTimed; }
  // After each copy.
  void Note(size_t bytes, Time taken);

 private:
  // Ordinary stores come first, so that a short transfer is never a trial.
  unsigned copies_ = kRound - 4 * kTrial;
  bool prefers_bypass_ = false;
  // The best of this round, in nanoseconds a byte.
  double cached_cost_ = 0;
  double bypass_cost_ = 0;
};

// Copies large payloads into a queue. If its reader is on a far core, taking each line back from
// that core's cache is slower than going through memory. Not thread-safe.
class BulkCopier {
 public:
  static constexpr size_t kLeast = 16 * 1024;

  void Copy(const std::byte* from, std::span<std::byte> to);

 private:
  StoreChooser chooser_;
};

// An ordinary copy on processors other than x86-64.
void CopyBypassingCache(const std::byte* from, std::span<std::byte> to);

}  // namespace fauxband::emu

// The counters of the InfiniBand extensions (EXT-7). Those that describe another provider's
// insides, or a physical link, stay zero.

#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "provider/core/dat.h"

namespace fauxband::provider {

using EpCounters = std::array<uint64_t, DCNT_EP_ALL_COUNTERS>;
using EvdCounters = std::array<uint64_t, DCNT_EVD_ALL_COUNTERS>;

class IaCounters {
 public:
  void Count(DAT_IA_COUNTERS counter);
  DAT_RETURN SetRunning(int group, bool running);
  std::span<uint64_t> values() { return values_; }

 private:
  std::array<uint64_t, DCNT_IA_ALL_COUNTERS> values_ = {};
  // By DAT_IA_COUNTER_TYPE. Counters outside these groups always run.
  std::array<bool, DCNT_IA_DIAG + 1> running_ = {true, false, false};
};

// `which` is one counter's index, or their number for all of them.
DAT_RETURN QueryCounters(std::span<uint64_t> counters, int which, DAT_UINT64* values, bool reset);
// Prints to stderr. When asked for all counters, prints only those that are not zero.
DAT_RETURN PrintCounters(std::span<uint64_t> counters, DAT_HANDLE_TYPE owner, int which,
                         bool reset);

}  // namespace fauxband::provider

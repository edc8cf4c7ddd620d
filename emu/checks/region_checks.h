#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "emu/checks/findings.h"
#include "emu/checks/memory_watch.h"
#include "emu/hca/key_table.h"

namespace fauxband::emu {

// stale-region. MR-3: a card goes on using the pages that were pinned, whatever is mapped later.
class RegionChecks {
 public:
  explicit RegionChecks(Findings& findings) : findings_(findings) {}

  MemoryWatch& watch() { return watch_; }

  void OnRegistered(const KeyEntry& region);
  void BeforeDeregistration(const KeyEntry& region);
  void OnUnmapped(const MemoryEvent& event);

  bool has_stale_regions() const { return stale_count_ > 0; }
  // `posted_at` is null for a request of the peer.
  void CheckUse(const KeyEntry& key, const Range& range, const CallStack* posted_at,
                absl::FunctionRef<Description()> describe_user);

 private:
  struct Hole {
    Range range;
    const CallStack* unmapped_at;
  };
  struct Region {
    Range range;
    uint64_t serial;
    uint32_t lkey;
    const CallStack* registered_at;
    std::vector<Hole> holes;
  };

  Findings& findings_;
  MemoryWatch watch_;
  std::map<const MemoryRegion*, Region> regions_;
  RangeIndex<Region> index_;
  size_t stale_count_ = 0;
};

}  // namespace fauxband::emu

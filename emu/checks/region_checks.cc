#include "emu/checks/region_checks.h"

#include <algorithm>

#include "emu/checks/stacks.h"
#include "emu/hca/memory.h"

namespace fauxband::emu {

void RegionChecks::OnRegistered(const KeyEntry& region) {
  BeforeDeregistration(region);
  // MR-4: it follows the mapping.
  if ((region.access & IBV_ACCESS_ON_DEMAND) != 0) return;
  const Range range = Range::Of(region.memory, region.length);
  Region& added =
      regions_[region.region] = {range, watch_.Watch(range), region.lkey, CurrentCallStack()};
  index_.Add(range, added.serial, added);
}

void RegionChecks::BeforeDeregistration(const KeyEntry& region) {
  const auto removed = regions_.extract(region.region);
  if (removed.empty()) return;
  const Region& known = removed.mapped();
  watch_.Unwatch(known.range, known.serial);
  index_.Remove(known.range, known.serial);
  if (!known.holes.empty()) --stale_count_;
}

void RegionChecks::OnUnmapped(const MemoryEvent& event) {
  constexpr size_t kMostHoles = 64;
  for (Region* region : index_.Overlapping(event.range)) {
    if (region->serial > event.registrations || region->holes.size() == kMostHoles) continue;
    if (region->holes.empty()) ++stale_count_;
    region->holes.push_back({event.range, event.stack});
  }
}

void RegionChecks::CheckUse(const KeyEntry& key, const Range& range, const CallStack* posted_at,
                            absl::FunctionRef<Description()> describe_user) {
  const auto found = regions_.find(key.window != nullptr ? key.window->region() : key.region);
  if (found == regions_.end()) return;
  const Region& region = found->second;
  const auto hole = std::ranges::find_if(
      region.holes, [&range](const Hole& each) { return each.range.Overlaps(range); });
  if (hole == region.holes.end()) return;
  findings_.Add(
      Check::kStaleRegion,
      {{"posted at", posted_at},
       {"unmapped at", hole->unmapped_at},
       {"registered at", region.registered_at}},
      [&] {
        Description user = describe_user();
        absl::StrAppendFormat(
            &user.message,
            " uses %d bytes at %#x, which were unmapped after the region with lkey 0x%06x "
            "was registered; a card would use the old pages",
            range.size, range.start, region.lkey);
        return user;
      });
}

}  // namespace fauxband::emu

#include "emu/profile/keys.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "emu/profile/link_rates.h"

namespace fauxband::emu {
namespace {

constexpr uint64_t kMostQueueEntries = uint64_t{1} << 24;
constexpr uint64_t kMostObjects = uint64_t{1} << 24;
// Regions and windows share the 24 bits of a key that are not its tag.
constexpr uint64_t kMostKeys = uint64_t{1} << 22;
// TOML's integers are signed.
constexpr uint64_t kMostBytes = std::numeric_limits<int64_t>::max();

constexpr auto kMtus = std::to_array<uint64_t>({256, 512, 1024, 2048, 4096});

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name, not an expression.
#define GETTER(member) [](const Profile& profile) -> uint64_t { return profile.member; }
#define SETTER(member)                                             \
  [](Profile& profile, uint64_t value) {                           \
    profile.member = static_cast<decltype(profile.member)>(value); \
  }
#define IS_SWITCH(member) std::is_same_v<decltype(Profile().member), bool>
#define KEY(member, least, most, ...) \
  (Key{#member, IS_SWITCH(member), least, most, GETTER(member), SETTER(member), __VA_ARGS__})
// NOLINTEND(bugprone-macro-parentheses)
#define SWITCH(member) KEY(member, 0, 1)

constexpr std::array kKeys = {
    KEY(mtu, 256, 4096, kMtus),
    KEY(active_width, 1, 12, kLinkWidths),
    KEY(active_speed_mbps, 2500, 100000, kLaneSpeedsMbps),
    KEY(vendor_id, 0, 0xffffff),
    KEY(vendor_part_id, 0, 0xffffffff),
    KEY(limits.max_qp, 1, kMaxQpsPerProcess),
    KEY(limits.max_qp_wr, 1, kMostQueueEntries),
    KEY(limits.max_sge, 1, kMaxSegments),
    KEY(limits.max_sge_rd, 1, kMaxSegments),
    KEY(limits.max_inline_data, 0, 4096),
    KEY(limits.max_qp_rd_atom, 1, 255),
    KEY(limits.max_qp_init_rd_atom, 1, 255),
    KEY(limits.max_cq, 1, kMostObjects),
    KEY(limits.max_cqe, 1, kMostQueueEntries),
    KEY(limits.max_pd, 1, kMostObjects),
    KEY(limits.max_mr, 1, kMostKeys),
    KEY(limits.max_mr_size, 4096, kMostBytes),
    KEY(limits.max_mw, 0, kMostKeys),
    KEY(limits.max_ah, 0, kMostObjects),
    KEY(limits.max_srq, 0, kMostObjects),
    KEY(limits.max_srq_wr, 0, kMostQueueEntries),
    KEY(limits.max_srq_sge, 0, kMaxSegments),
    KEY(limits.max_mcast_grp, 0, kMostObjects),
    KEY(limits.max_mcast_qp_attach, 0, kMaxQpsPerProcess),
    KEY(limits.max_total_mcast_qp_attach, 0, kMostObjects),
    KEY(limits.max_msg_sz, 4096, uint64_t{1} << 31),
    KEY(limits.pkey_tbl_len, 1, 1024),
    KEY(limits.gid_tbl_len, 1, 256),
    KEY(limits.locked_memory, 0, kMostBytes),
    KEY(limits.max_res_rd_atom, 0, INT32_MAX),
    KEY(limits.max_inline_data_ud, 0, 4096),
    KEY(limits.num_comp_vectors, 1, 1024),
    SWITCH(features.uc),
    SWITCH(features.ud),
    SWITCH(features.multicast),
    SWITCH(features.immediate_data),
    SWITCH(features.atomics),
    SWITCH(features.memory_windows),
    SWITCH(features.send_with_invalidate),
    SWITCH(features.srq),
    SWITCH(features.srq_resize),
    SWITCH(features.cq_resize),
    SWITCH(features.on_demand_paging),
    SWITCH(features.atomic_write),
    SWITCH(features.flush),
    SWITCH(quirks.equal_keys),
    SWITCH(quirks.drops_early_sends),
    KEY(quirks.listen_grace_ms, 0, 60000),
    SWITCH(quirks.rounds_up_capacities),
    KEY(quirks.wqe_overhead, 0, 1024),
    SWITCH(quirks.queues_lock_memory),
    SWITCH(quirks.obeys_ulimit),
    SWITCH(quirks.oversized_send_is_enomem),
    SWITCH(quirks.empty_segment_is_2_gib),
    SWITCH(quirks.cannot_allocate_windows),
};

#undef SWITCH
#undef KEY
#undef IS_SWITCH
#undef SETTER
#undef GETTER

constexpr auto kDependencies = std::to_array<Dependency>({
    {"features.ud", "limits.max_ah"},
    {"features.multicast", "features.ud"},
    {"features.multicast", "limits.max_mcast_grp"},
    {"features.multicast", "limits.max_mcast_qp_attach"},
    {"features.multicast", "limits.max_total_mcast_qp_attach"},
    {"features.memory_windows", "limits.max_mw"},
    {"features.srq", "limits.max_srq"},
    {"features.srq", "limits.max_srq_wr"},
    {"features.srq", "limits.max_srq_sge"},
    {"features.srq_resize", "features.srq"},
});

}  // namespace

std::string Key::table() const {
  const std::string whole = path;
  const size_t dot = whole.find('.');
  return dot == std::string::npos ? "" : whole.substr(0, dot);
}

std::string Key::name() const {
  const std::string whole = path;
  return whole.substr(whole.find('.') + 1);
}

std::span<const Key> Keys() { return kKeys; }

const Key* FindKey(const std::string& path) {
  const auto* key = std::ranges::find(kKeys, path, &Key::path);
  return key == kKeys.end() ? nullptr : key;
}

std::span<const Dependency> Dependencies() { return kDependencies; }

std::string Key::Expects(uint64_t value) const {
  if (choices.empty())
    return value >= least && value <= most ? "" : absl::StrCat(least, " to ", most);
  std::set<uint64_t> sorted(choices.begin(), choices.end());
  if (sorted.contains(value)) return "";
  sorted.erase(most);
  return absl::StrCat(absl::StrJoin(sorted, ", "), " or ", most);
}

}  // namespace fauxband::emu

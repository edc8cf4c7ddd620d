// The keys of a profile file, for everything that reads or writes one.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "emu/profile/profile.h"

namespace fauxband::emu {

inline constexpr int kProfileFormat = 1;

// A key whose value is a number or a switch. A switch counts as 0 or 1.
struct Key {
  // "limits.max_qp". After the dot comes the name that ibv_devinfo uses, if it has one.
  const char* path;
  bool is_switch;
  uint64_t least;
  uint64_t most;
  uint64_t (*get)(const Profile&);
  void (*set)(Profile&, uint64_t);
  // If there are any, it takes only these.
  std::span<const uint64_t> choices;

  // "limits", or empty at the top level.
  std::string table() const;
  std::string name() const;
  // Empty if it takes `value`, and otherwise what it does take.
  std::string Expects(uint64_t value) const;
};

// In the order of a file: table by table.
std::span<const Key> Keys();
const Key* FindKey(const std::string& path);

// `feature` can be on only while `needs` is not zero or off.
struct Dependency {
  const char* feature;
  const char* needs;
};

// A feature comes before those that need it.
std::span<const Dependency> Dependencies();

// Features that a file must ask for, since one that was written before them describes a card that
// may lack them.
inline constexpr std::array kOptInFeatures = {"features.on_demand_paging", "features.atomic_write",
                                              "features.flush"};
inline constexpr std::array kFeaturesThatIwarpLacks = {
    "features.uc", "features.ud", "features.immediate_data", "features.atomics"};

// The words of a file, by the values of LinkLayer, TransportType and GidKind.
inline constexpr std::array kLinkLayerNames = {"infiniband", "ethernet"};
inline constexpr std::array kTransportNames = {"infiniband", "iwarp"};
inline constexpr std::array kGidKindNames = {"empty", "link-local v1", "link-local v2", "ipv4 v1",
                                             "ipv4 v2"};

// Without its terminator, as in ibv_device_attr.
inline constexpr size_t kLongestFirmwareVersion = 63;

}  // namespace fauxband::emu

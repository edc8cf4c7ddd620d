// The keys of a profile file, for everything that reads or writes one.

#pragma once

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

  // "limits", or empty at the top level.
  std::string table() const;
  std::string name() const;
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

bool IsMtu(uint64_t bytes);
const char* LinkLayerName(LinkLayer link_layer);

}  // namespace fauxband::emu

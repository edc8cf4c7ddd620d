// The parts of a fabric that a fault rule names.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "emu/topology/topology.h"

namespace fauxband::emu {

// What is empty or absent matches all.
struct Place {
  bool operator==(const Place&) const = default;

  bool is_everywhere() const { return *this == Place(); }
  // Whether it holds `port`, which need not be one of `topology`.
  bool Contains(const Topology& topology, PortId port) const;

  std::optional<HostIndex> host;
  std::string device;
  std::optional<uint8_t> port_number;
};

// Reads HOST, DEVICE or HOST/DEVICE in any letter case, and gives `text` its standard spelling.
absl::StatusOr<Place> ParsePlace(std::string& text, const Topology& topology);
// An error unless it holds a port.
absl::Status CheckExists(const Place& place, const Topology& topology);

}  // namespace fauxband::emu

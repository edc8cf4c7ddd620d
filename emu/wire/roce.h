// The emulator's packets as RoCE v2 would carry them.

#pragma once

#include <string>

#include "emu/wire/frame.h"

namespace fauxband::emu {

// A port, as the network knows it.
struct PortAddress {
  // In host byte order. 0 for a path that leads to no port.
  uint32_t ipv4 = 0;
  uint64_t node_guid = 0;
};

// Appends the Ethernet frame for a single packet. False, with nothing appended, if it is one that
// no real network would carry.
bool AppendRocePacket(const Frame& packet, const PortAddress& from, const PortAddress& to,
                      std::string& out);

}  // namespace fauxband::emu

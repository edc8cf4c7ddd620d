// The emulator's packets as RoCE v2 would carry them.

#pragma once

#include <string>

#include "emu/wire/frame.h"

namespace fauxband::emu {

// Appends the Ethernet frame for a single packet. False, with nothing appended, if it is one that
// no real network would carry.
bool AppendRocePacket(const Frame& packet, std::string& out);

}  // namespace fauxband::emu

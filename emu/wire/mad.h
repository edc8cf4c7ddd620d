// Connection messages as InfiniBand's management datagrams.

#pragma once

#include <string>

#include "emu/wire/frame.h"
#include "emu/wire/roce.h"

namespace fauxband::emu {

// Appends the 256 bytes that stand for a kManagement frame. False, with nothing appended, if
// InfiniBand has no such message.
bool AppendMad(const Frame& frame, const PortAddress& source, const PortAddress& destination,
               std::string& out);

}  // namespace fauxband::emu

#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/time.h"
#include "emu/wire/udp.h"

namespace fauxband::emu {

// Appends what TraceFiles::capture takes for one packet. `when` is by the wall clock.
void AppendCaptureRecord(Time when, const UdpHeaders& headers, std::span<const std::byte> packet,
                         std::string& out);

}  // namespace fauxband::emu

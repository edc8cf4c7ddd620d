// What `crash` and `pause` do to a real process of their host.

#pragma once

#include <string>

#include "base/time.h"

namespace fauxband::emu {

// Says on stderr which rule has crashed the host, and kills this process.
[[noreturn]] void LosePower(const std::string& host, const std::string& rule);

// Stops this process, and returns when it is continued: at `end` on the real clock at the latest.
void PauseUntil(Time end);

}  // namespace fauxband::emu

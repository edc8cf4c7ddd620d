// What `crash` and `pause` do to a real process of their host.

#pragma once

#include <map>
#include <string>

#include "base/status.h"
#include "base/time.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// In the fabric's folder.
inline constexpr const char* kCrashesName = "crashes";

// Says on stderr which rule has crashed the host, and kills this process. With `awaits_run` it
// stops first, so that the run can kill the whole host at once and no parent sees a child die.
[[noreturn]] void LosePower(const std::string& host, const std::string& rule,
                            bool awaits_run = false);

// For a peer that notices a death only after the rule has gone: when each host was last known to be
// without power.
absl::Status RecordCrash(const std::string& fabric, HostIndex host, Time time);
std::map<HostIndex, Time> ReadCrashes(const std::string& fabric);

// Stops this process, and returns when it is continued: at `end` on the real clock at the latest.
void PauseUntil(Time end);

}  // namespace fauxband::emu

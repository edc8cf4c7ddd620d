// The options that configure the emulator. It learns of them through the environment.

#pragma once

#include <array>

#include "cli/arguments.h"
#include "dropin/launch.h"
#include "emu/profile/settings.h"

namespace fauxband::cli {

inline constexpr const char* kTimeoutVariable = "FAUXBAND_TIMEOUT";

inline constexpr auto kEmulatorOptions = std::to_array<Option>({
    {"profile", "NAME|FILE", "The device profile: default, roce, tiny, minimal or a file",
     emu::kProfileVariable},
    {"devices", "N", "How many devices, 1 to 16 (default 2)", emu::kDevicesVariable},
    {"device-name", "PREFIX", "Name them PREFIX0, PREFIX1, ... (default faux)",
     emu::kDeviceNameVariable},
    {"fabric", "FOLDER", "Share a fabric with other runs that name this folder",
     emu::kFabricVariable},
    {"preload", "all|verbs|none", "Preload the verbs libraries, and a view of /sys (default all)",
     dropin::kPreloadVariable},
    {"timeout", "DURATION", "Then show the fabric's status, and end the command", kTimeoutVariable},
    {"fault", "RULE", "Inject a fault; may be repeated", emu::kFaultVariable, true},
    {"faults", "FILE", "Inject the faults in FILE, one rule to a line", emu::kFaultsVariable},
    {"seed", "N", "Repeat the choices of random faults", emu::kSeedVariable},
    {"time-scale", "FACTOR", "Multiply the adapter's timeouts, as by 0.01",
     emu::kTimeScaleVariable},
    {"check", nullptr, "Find mistakes that happen to work, and then exit with 86",
     emu::kCheckVariable},
    {"checks", "LIST", "Only these checks, as in leak,rnr or all,-cq-size", emu::kChecksVariable},
    {"quiet", nullptr, "Do not explain errors and refused calls", kQuietVariable},
    {"pcap", "FILE", "Capture all packets, for Wireshark", emu::kPcapVariable},
    {"trace", "FILE", "Trace posts, completions, states and faults, for Perfetto",
     emu::kTraceVariable},
});

// Checks the options and the variables that they do not replace, and leaves the outcome in the
// environment. Paths become absolute there, since the program may change its folder.
absl::StatusOr<emu::Settings> ExportEmulatorOptions(const Arguments& arguments);

}  // namespace fauxband::cli

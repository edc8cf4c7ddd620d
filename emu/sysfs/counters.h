// The counters of a port are the sums of those that its processes keep, each in a record of one
// shared file. dropin/sysfs/counters.c adds them up whenever a program looks.

#pragma once

#include <filesystem>
#include <string>

#include "base/status.h"
#include "emu/hca/node.h"

namespace fauxband::emu {

// Beside the trees. No host can have this name.
inline constexpr const char* kCountersFile = ".counters";

// Has the node's ports count in the file. Call this before they have counted anything.
absl::Status PublishCounters(const std::filesystem::path& root, Node& node);

// A line with the port's id, and then one for each counter: its name, the word of a record that
// holds it, and what to divide by. Word 0 stands for a counter that stays 0.
std::string CounterRecipe(PortId port);

}  // namespace fauxband::emu

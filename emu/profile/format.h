// Writing device profiles.

#pragma once

#include <map>
#include <string>

#include "emu/profile/profile.h"

namespace fauxband::emu {

// Remarks to put beside keys, by a key's path. Each is one line.
using Remarks = std::map<std::string, std::string>;

// A file that sets every key.
std::string FormatProfile(const Profile& profile, const Remarks& remarks = {});

}  // namespace fauxband::emu

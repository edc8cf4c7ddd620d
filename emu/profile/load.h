// Reading device profiles. docs/profiles.md describes the format.

#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/status.h"
#include "emu/profile/profile.h"

namespace fauxband::emu {

inline constexpr size_t kMaxProfileSize = size_t{1} << 20;

struct BuiltinProfile {
  const char* name;
  // TOML, whose first line is a comment that says what the profile is for.
  const char* text;
};

std::span<const BuiltinProfile> BuiltinProfiles();
const BuiltinProfile* FindBuiltinProfile(const std::string& name);

// A built-in profile by its name, or else the file at that path.
absl::StatusOr<Profile> LoadProfile(const std::string& name_or_path);

// An error reads "`path`:LINE: KEY: cause".
absl::StatusOr<Profile> ParseProfile(const std::string& text, const std::string& path);

}  // namespace fauxband::emu

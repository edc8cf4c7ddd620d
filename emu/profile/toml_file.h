#pragma once

#include <toml++/toml.h>

#include <string>

#include "base/status.h"

namespace fauxband::emu {

// An error names `path` and the line.
absl::StatusOr<toml::table> ParseToml(const std::string& text, const std::string& path);

}  // namespace fauxband::emu

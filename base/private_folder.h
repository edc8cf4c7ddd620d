#pragma once

#include <string>

#include "base/status.h"
#include "base/unique_fd.h"

namespace fauxband {

// Makes the folder if it is missing. It must be the user's own, and closed to all others. Errors
// call it "it", for the caller to say what it is.
absl::StatusOr<UniqueFd> OpenPrivateFolder(const std::string& path);

}  // namespace fauxband

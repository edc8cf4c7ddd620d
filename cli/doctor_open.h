#pragma once

#include <string>

#include "base/status.h"
#include "registry/dat_conf.h"

namespace fauxband::cli {

// Opens and closes the IA of one entry, through the registry in `library_folder`. Gives its
// address, or what the registry and the provider said against it.
//
// This happens in a child process with a time limit, since the provider may be anyone's.
absl::StatusOr<std::string> TryToOpen(const registry::ConfEntry& entry,
                                      const std::string& library_folder);

}  // namespace fauxband::cli

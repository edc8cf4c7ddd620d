#pragma once

#include <string>

#include "base/status.h"
#include "registry/dat_conf.h"

namespace fauxband::cli {

// Opens and closes the IA of one entry, through the registry in `library_folder`. Gives its
// address, or else the errors that the registry and the provider printed.
//
// This happens in a child process with a time limit, since a provider may crash or hang.
absl::StatusOr<std::string> TryToOpen(const registry::ConfEntry& entry,
                                      const std::string& library_folder);

}  // namespace fauxband::cli

// Reads what `ibv_devinfo -v` prints.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband::emu {

struct DevinfoValue {
  std::string text;
  int line = 0;
};

// The "name: value" lines of a device or a port.
using DevinfoFields = std::map<std::string, DevinfoValue>;

struct DevinfoDevice {
  std::string name;
  // The same, or with #2 and so on after a name that an earlier device has.
  std::string choice;
  int line = 0;
  DevinfoFields fields;
  std::map<int, DevinfoFields> ports;
};

// At least one device. Indentation and quoting mean nothing, since pasting often changes them. Of
// several listings of one device, the fuller has the last word.
absl::StatusOr<std::vector<DevinfoDevice>> ParseDevinfo(absl::string_view text,
                                                        const std::string& path);

}  // namespace fauxband::emu

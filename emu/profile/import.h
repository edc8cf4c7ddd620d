// Makes a profile from a real adapter's `ibv_devinfo -v`.

#pragma once

#include <string>

#include "base/status.h"

namespace fauxband::emu {

struct ImportChoice {
  // May be empty if the text describes only one device.
  std::string device;
  // 0 is the first port that is active, or else the first.
  int port = 0;
};

// The text of a profile file. A comment marks each value that is not the device's own.
absl::StatusOr<std::string> ImportProfile(const std::string& devinfo, const std::string& path,
                                          const ImportChoice& choice = {});

}  // namespace fauxband::emu

// The process's environment, in which an empty variable is as good as none.

#pragma once

#include <cstdlib>
#include <string>

namespace fauxband {

inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace fauxband

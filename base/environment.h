// Access to environment variables. An empty variable counts as unset.

#pragma once

#include <cstdlib>
#include <string>

namespace fauxband {

inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Prepends to a colon-separated list. No other thread may use the environment meanwhile.
inline void PrependToVariable(const char* name, const std::string& item) {
  const std::string rest = Variable(name);
  setenv(name, (rest.empty() ? item : item + ":" + rest).c_str(), 1);
}

}  // namespace fauxband

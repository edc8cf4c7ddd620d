// The process's environment, in which an empty variable is as good as none.

#pragma once

#include <cstdlib>
#include <string>

namespace fauxband {

inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// For the variables that are lists with colons. Not while another thread uses the environment.
inline void PrependToVariable(const char* name, const std::string& item) {
  const std::string rest = Variable(name);
  setenv(name, (rest.empty() ? item : item + ":" + rest).c_str(), 1);
}

}  // namespace fauxband

#pragma once

#include <sys/types.h>

#include <fstream>
#include <string>

namespace fauxband {

// Whether this process has such a thread, and it is waiting in the kernel just now.
inline bool IsAsleep(pid_t thread) {
  std::string stat;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), stat);
  const size_t name_end = stat.rfind(')');
  return name_end != std::string::npos && stat.compare(name_end, 3, ") S") == 0;
}

}  // namespace fauxband

#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/unique_fd.h"

namespace fauxband::lockstep {

// The start of a thread's file in /proc. Empty if there is none.
inline std::string ProcFile(pid_t tid, absl::string_view name) {
  // Room for the longest list of groups that is at all likely.
  constexpr size_t kMostRead = 16 << 10;
  const std::string path = absl::StrCat("/proc/", tid, "/task/", tid, "/", name);
  return ReadPart(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get(), 0, kMostRead);
}

// The number after `label`, which starts a line other than the first. 0 if there is none.
inline uint64_t FieldOf(const std::string& file, const std::string& label, int base = 10) {
  const size_t start = file.find("\n" + label);
  return start != std::string::npos ? std::strtoull(&file[start + 1 + label.size()], nullptr, base)
                                    : 0;
}

}  // namespace fauxband::lockstep

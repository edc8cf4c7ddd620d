#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/unique_fd.h"

namespace fauxband::lockstep {

// The memory of a process that we trace, until it next calls exec.
class AddressSpace {
 public:
  explicit AddressSpace(pid_t pid)
      : file_(open(absl::StrCat("/proc/", pid, "/mem").c_str(), O_RDWR | O_CLOEXEC)) {}

  bool is_open() const { return file_.valid(); }

  // Fewer bytes if the rest is not mapped.
  std::string Read(uint64_t address, size_t size) const {
    return ReadPart(file_.get(), static_cast<off_t>(address), size);
  }
  std::string ReadText(uint64_t address, size_t most) const {
    const std::string bytes = Read(address, most);
    return bytes.substr(0, bytes.find('\0'));
  }
  bool Write(uint64_t address, absl::string_view bytes) const {
    return std::cmp_equal(
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)), bytes.size());
  }

  template <typename T>
  std::optional<T> Get(uint64_t address) const {
    T value;
    const ssize_t size = pread(file_.get(), &value, sizeof value, static_cast<off_t>(address));
    return size == sizeof value ? std::optional(value) : std::nullopt;
  }
  template <typename T>
  bool Put(uint64_t address, const T& value) const {
    return Write(address, {reinterpret_cast<const char*>(&value), sizeof value});
  }

 private:
  UniqueFd file_;
};

}  // namespace fauxband::lockstep

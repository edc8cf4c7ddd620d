#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace fauxband {

bool WriteAll(int file, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(file, bytes.data(), bytes.size()));
    if (size < 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

absl::Status AppendLine(const std::string& path, const std::string& line) {
  const UniqueFd file(
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (file.valid() && WriteAll(file.get(), line + "\n")) return absl::OkStatus();
  return LastSystemError("cannot write " + path);
}

std::string ReadPart(int file, off_t offset, size_t size) {
  std::string part(size, '\0');
  part.resize(std::max<ssize_t>(TEMP_FAILURE_RETRY(pread(file, part.data(), size, offset)), 0));
  return part;
}

absl::StatusOr<UniqueFd> MemoryFile(absl::string_view content) {
  UniqueFd file(memfd_create("fauxband", MFD_CLOEXEC));
  if (!file.valid() || fcntl(file.get(), F_SETFL, O_APPEND) != 0 ||
      !WriteAll(file.get(), content)) {
    return LastSystemError("cannot make a file in memory");
  }
  return file;
}

}  // namespace fauxband

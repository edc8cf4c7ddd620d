// Reading and writing by descriptor.

#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>

#include "base/status.h"
#include "base/unique_fd.h"

namespace fauxband {

// If false, errno says why.
bool WriteAll(int file, absl::string_view bytes);

// With one write, so that processes which append at once do not mix their lines. Makes the file,
// for its owner alone, if it is missing.
absl::Status AppendLine(const std::string& path, const std::string& line);

// At most `size` bytes from `offset`, and fewer if the file ends or cannot be read.
std::string ReadPart(int file, off_t offset, size_t size);

// A file with no name that holds `content`, and is closed by exec. Writes append, so that processes
// which share it do not overwrite each other.
absl::StatusOr<UniqueFd> MemoryFile(absl::string_view content = {});

}  // namespace fauxband

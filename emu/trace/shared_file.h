// A file to which any number of processes append records.

#pragma once

#include <string>

#include "base/guarded_fd.h"
#include "base/status.h"

namespace fauxband::emu {

// What stands before and after the records.
struct FileFormat {
  absl::string_view head;
  absl::string_view tail;
};

// The first process to open the file empties it, and the last to close it completes it. Each
// record is one write, so records never mix, and a process that is killed loses none.
// Not thread-safe.
class SharedFile {
 public:
  static absl::StatusOr<SharedFile> Open(const std::string& path, FileFormat format);

  SharedFile(SharedFile&&) = default;
  ~SharedFile() { Close(); }

  // A failure is reported on stderr, and ends this process's records.
  void Append(absl::string_view record);
  // Later records are dropped.
  void Close();
  // In a forked child: closes the file and leaves it to the parent.
  void Abandon() { file_ = {}; }

 private:
  SharedFile(std::string path, FileFormat format, GuardedFd file)
      : path_(std::move(path)), format_(format), file_(std::move(file)) {}

  std::string path_;
  FileFormat format_;
  // Holds a read lock, which tells other processes that the file is in use.
  GuardedFd file_;
};

}  // namespace fauxband::emu

#include "base/private_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace fauxband {

absl::StatusOr<UniqueFd> OpenPrivateFolder(const std::string& path) {
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    return LastSystemError("cannot make it");
  }
  const auto unfit = [] {
    return ErrnoError(EACCES, "it must be a folder of your own with mode 0700");
  };
  UniqueFd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status = {};
  if (!folder.valid() || fstat(folder.get(), &status) != 0) {
    return errno == ENOTDIR || errno == EACCES ? unfit() : LastSystemError("cannot open it");
  }
  if (status.st_uid != geteuid() || (status.st_mode & ACCESSPERMS) != S_IRWXU) return unfit();
  return folder;
}

}  // namespace fauxband

#include "cli/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace fauxband::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPattern = "fauxband-run-XXXXXX";
constexpr std::string_view kPrefix = kPattern.substr(0, kPattern.find('X'));

UniqueFd OpenFolder(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void RemoveIfAbandoned(const fs::path& path) {
  const UniqueFd folder = OpenFolder(path);
  struct stat status = {};
  // A run locks its folder before it writes dat.conf, so one that is just starting is safe.
  if (folder.valid() && fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() &&
      faccessat(folder.get(), "dat.conf", F_OK, 0) == 0 &&
      flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
}

void Sweep(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() == kPattern.size() && name.starts_with(kPrefix)) RemoveIfAbandoned(*entry);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<RunFolder>> RunFolder::Create(const std::string& dat_conf) {
  const char* variable = std::getenv("TMPDIR");
  std::error_code error;
  const fs::path parent =
      fs::absolute(variable != nullptr && *variable != '\0' ? variable : "/tmp", error);
  if (error) return ErrnoError(error.value(), "TMPDIR: %s", error.message());
  Sweep(parent);

  std::string path = parent / kPattern;
  if (mkdtemp(path.data()) == nullptr) {
    return LastSystemError("cannot make a folder in " + parent.string() + " (TMPDIR)");
  }
  std::unique_ptr<RunFolder> folder(new RunFolder(path));
  folder->lock_ = OpenFolder(path);
  if (!folder->lock_.valid()) return LastSystemError(path);
  // Where the file system has no locks, no sweep can take one either.
  flock(folder->lock_.get(), LOCK_SH);
  if (mkdir(folder->fabric().c_str(), S_IRWXU) != 0) return LastSystemError(folder->fabric());
  if (!(std::ofstream(folder->dat_conf()) << dat_conf << std::flush)) {
    return LastSystemError(folder->dat_conf());
  }
  return folder;
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace fauxband::cli

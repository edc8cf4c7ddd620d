#include "cli/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "base/environment.h"
#include "base/split_mix.h"

namespace fauxband::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPattern = "fauxband-run-XXXXXX";
constexpr std::string_view kPrefix = kPattern.substr(0, kPattern.find('X'));

UniqueFd OpenFolder(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// A run creates dat.conf first and removes it last, so a killed run's folder holds that file or is
// empty. That is how a sweep tells it from a folder of the user's with a similar name.
void RemoveRunFolder(const fs::path& path) {
  std::error_code ignored;
  for (fs::directory_iterator entry(path, ignored), end; entry != end; entry.increment(ignored)) {
    if (entry->path().filename() != "dat.conf") fs::remove_all(*entry, ignored);
  }
  fs::remove_all(path, ignored);
}

void RemoveIfAbandoned(const fs::path& path) {
  const UniqueFd folder = OpenFolder(path);
  struct stat status = {};
  if (!folder.valid() || fstat(folder.get(), &status) != 0 || status.st_uid != geteuid() ||
      flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    return;
  }
  if (faccessat(folder.get(), "dat.conf", F_OK, 0) == 0) return RemoveRunFolder(path);
  rmdir(path.c_str());
}

// Prefers /dev/shm if it has room: writing the sysfs tree to a disk would take longer than all the
// rest of starting a run.
std::string ChooseParent() {
  constexpr const char* kInMemory = "/dev/shm";
  constexpr uint64_t kAmpleRoom = 16 << 20;
  if (std::string chosen = Variable("TMPDIR"); !chosen.empty()) return chosen;
  struct statvfs room = {};
  const bool usable = access(kInMemory, W_OK | X_OK) == 0 && statvfs(kInMemory, &room) == 0 &&
                      room.f_bavail * room.f_frsize >= kAmpleRoom;
  return usable ? kInMemory : "/tmp";
}

// Makes a folder in `parent`, sets `path` to it, and locks it against other runs' sweeps.
absl::StatusOr<UniqueFd> MakeLockedFolder(const fs::path& parent, std::optional<uint64_t> seed,
                                          std::string& path) {
  for (;;) {
    path = parent / absl::StrFormat("%s%06x", std::string(kPrefix), Mix(seed.value_or(0)) >> 40);
    const bool has_own_name = seed.has_value() && mkdir(path.c_str(), S_IRWXU) == 0;
    if (!has_own_name) path = parent / kPattern;
    if (!has_own_name && mkdtemp(path.data()) == nullptr) {
      return LastSystemError("cannot make a folder in " + parent.string() + " (TMPDIR)");
    }
    UniqueFd folder = OpenFolder(path);
    // Failure is harmless: on a file system without locks, a sweep cannot lock the folder either.
    if (folder.valid()) flock(folder.get(), LOCK_SH);
    if (folder.valid() && access(path.c_str(), F_OK) == 0) return folder;
    // Otherwise another run has swept it away before we could lock it.
    if (errno != ENOENT) return LastSystemError(path);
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

absl::StatusOr<std::unique_ptr<RunFolder>> RunFolder::Create(const std::string& dat_conf,
                                                             std::optional<uint64_t> seed) {
  std::error_code error;
  const fs::path parent = fs::absolute(ChooseParent(), error);
  if (error) return ErrnoError(error.value(), "TMPDIR: %s", error.message());
  Sweep(parent);

  std::string path;
  FAUX_ASSIGN_OR_RETURN(UniqueFd lock, MakeLockedFolder(parent, seed, path));
  std::unique_ptr<RunFolder> folder(new RunFolder(path));
  folder->lock_ = std::move(lock);
  if (!(std::ofstream(folder->dat_conf()) << dat_conf << std::flush)) {
    return LastSystemError(folder->dat_conf());
  }
  if (mkdir(folder->fabric().c_str(), S_IRWXU) != 0) return LastSystemError(folder->fabric());
  return folder;
}

RunFolder::~RunFolder() { RemoveRunFolder(path_); }

}  // namespace fauxband::cli

#include "emu/link/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "base/private_folder.h"
#include "base/shortage.h"
#include "emu/faults/power.h"

namespace fauxband::emu {
namespace {

// These bytes of the claims mean the same in every version. All who have the fabric open share the
// first. It is held alone to start the fabric, and to remove its files.
constexpr ByteLocks::Range kPresence = {0};
constexpr off_t kVersions = 256;
constexpr off_t kVersionCount = 256;

constexpr const char* kCounterPrefix = "next-";

std::string CounterName(ProcessNumber next) { return absl::StrCat(kCounterPrefix, next); }

}  // namespace

absl::Status CannotJoin(const std::string& path, const absl::Status& status) {
  return ErrnoError(ErrnoOf(status), "cannot join the fabric in %s: %s", path, status.message());
}

absl::StatusOr<std::unique_ptr<FabricFolder>> FabricFolder::Open(const std::string& path,
                                                                 int version) {
  absl::StatusOr<UniqueFd> opened = OpenPrivateFolder(path);
  if (!opened.ok()) return CannotJoin(path, opened.status());
  std::unique_ptr<FabricFolder> folder(new FabricFolder(*std::move(opened)));
  if (const absl::Status entered = folder->Enter(version); !entered.ok()) {
    return CannotJoin(path, entered);
  }
  return folder;
}

absl::Status FabricFolder::Enter(int version) {
  // Another process may be starting the fabric just now, or removing its files.
  for (int tries = 2000; tries > 0; --tries) {
    claims_ = ByteLocks();
    claims_ = ByteLocks(UniqueFd(openat(
        folder_.get(), kClaimsName, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR)));
    if (!claims_.file().valid()) return LastSystemError("cannot open its claims");
    if (claims_.Lock(kPresence) && SizeOfClaims().has_value()) FAUX_RETURN_IF_ERROR(StartFabric());
    if (claims_.LockShared(kPresence)) {
      FAUX_RETURN_IF_ERROR(ClaimVersion(version));
      // Otherwise the file has been removed, or whoever was starting the fabric has died.
      if (SizeOfClaims() > 0) return absl::OkStatus();
      claims_ = ByteLocks();
    } else if (errno != EAGAIN && errno != EACCES) {
      return LastSystemError("cannot lock its claims");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return ErrnoError(EBUSY, "a process stopped while it was making or removing the fabric's files");
}

// Whatever is in the folder was left by processes that were killed.
absl::Status FabricFolder::StartFabric() const {
  const NoWriteSignals no_signals;
  const int claims = claims_.file().get();
  if (ftruncate(claims, 0) != 0) return LastSystemError("cannot write its claims");
  RemoveFilesButClaims();
  if (mknodat(folder_.get(), CounterName(1).c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0) != 0 ||
      ftruncate(claims, 1) != 0) {
    return LastSystemError("cannot make its files");
  }
  return absl::OkStatus();
}

absl::Status FabricFolder::ClaimVersion(int version) const {
  if (!claims_.LockShared({kVersions + version})) return LastSystemError("cannot lock its claims");
  std::optional<ByteLocks::Range> other = claims_.FindAny({kVersions, version});
  if (!other) other = claims_.FindAny({kVersions + version + 1, kVersionCount - version - 1});
  if (!other) return absl::OkStatus();
  return ErrnoError(EPROTO,
                    "its members speak protocol %d and this process speaks %d; "
                    "run them all with one release of Fauxband",
                    other->start - kVersions, version);
}

// Renaming the counter is a compare-and-swap that takes no lock and no room. The size of the
// claims, which are all a hole, says where to start trying. A slow process may set it back, never
// ahead.
absl::StatusOr<ProcessNumber> FabricFolder::TakeProcessNumber() {
  constexpr off_t kMaxLag = 1 << 20;
  const NoWriteSignals no_signals;
  const off_t hint = SizeOfClaims().value_or(1);
  for (off_t number = hint; number < hint + kMaxLag; ++number) {
    if (number > kLastProcess) {
      return ErrnoError(ENOMEM, "it has given out its limit of %d process numbers", kLastProcess);
    }
    if (renameat(folder_.get(), CounterName(number).c_str(), folder_.get(),
                 CounterName(number + 1).c_str()) == 0) {
      if (ftruncate(claims_.file().get(), number + 1) != 0) break;
      return process_ = number;
    }
    if (errno != ENOENT) break;
  }
  return LastSystemError("cannot take a process number");
}

void FabricFolder::RemoveSocket(ProcessNumber process) const {
  unlinkat(folder_.get(), SocketName(process).c_str(), 0);
}

void FabricFolder::Disown() {
  has_left_ = true;
  claims_ = ByteLocks();
  folder_ = {};
}

void FabricFolder::Leave() {
  if (std::exchange(has_left_, true) || CheckLost()) return;
  if (process_ != 0) RemoveSocket(process_);
  // Unlocking first means that of two processes which leave together, one sees itself alone.
  if (!claims_.Unlock(kPresence) || !claims_.Lock(kPresence)) return;
  if (SizeOfClaims().has_value()) {
    RemoveFilesButClaims();
    unlinkat(folder_.get(), kClaimsName, 0);
  }
  claims_.Unlock(kPresence);
}

std::optional<off_t> FabricFolder::SizeOfClaims() const {
  struct stat status = {};
  if (RetryShortage([&] { return fstat(claims_.file().get(), &status); }) != 0 ||
      status.st_nlink == 0)
    return std::nullopt;
  return status.st_size;
}

// Reads the folder through its own descriptor, since the process may have none to spare.
void FabricFolder::RemoveFilesButClaims() const {
  alignas(dirent64) std::array<char, 1024> entries;
  lseek(folder_.get(), 0, SEEK_SET);
  for (ssize_t size = 0;
       (size = syscall(SYS_getdents64, folder_.get(), entries.data(), entries.size())) > 0;) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      const std::string_view name = entry->d_name;
      const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
      const bool is_numbered = stem != name && (stem == kSocketPrefix || stem == kCounterPrefix);
      if (is_numbered || name == kLayoutName || name == kPlacementsName || name == kCrashesName ||
          name == kWireBoardName) {
        unlinkat(folder_.get(), entry->d_name, 0);
      }
      offset += entry->d_reclen;
    }
  }
}

}  // namespace fauxband::emu

#include "emu/fabric/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <thread>

#include "emu/profile/settings.h"

namespace fauxband::emu {
namespace {

constexpr const char* kClaimsName = "claims";

// The bytes that are locked. These first two ranges are the same in every version.
constexpr off_t kPresence = 0;  // Shared by all members. Held alone to remove the files.
constexpr off_t kVersions = 256;
constexpr off_t kVersionCount = 256;
constexpr off_t kMembers = 1024;
constexpr off_t kMulticastInterests = 2048;
constexpr off_t kPorts = 4096;

// A lock does not say whose it is, so the file's contents do: one Entry for each locked byte of a
// port. The entry at 0 is the member that joined last.
using Entry = uint16_t;

absl::StatusOr<UniqueFd> OpenPrivateFolder(const std::string& path) {
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    return LastSystemError("cannot make it");
  }
  UniqueFd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status = {};
  if (!folder.valid() || fstat(folder.get(), &status) != 0) {
    return LastSystemError("cannot open it");
  }
  if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return ErrnoError(EACCES, "it must be a folder of your own with mode 0700");
  }
  return folder;
}

}  // namespace

absl::StatusOr<std::unique_ptr<FabricFolder>> FabricFolder::Join(const std::string& path,
                                                                 int version) {
  auto joined = [&]() -> absl::StatusOr<std::unique_ptr<FabricFolder>> {
    FAUX_ASSIGN_OR_RETURN(UniqueFd opened, OpenPrivateFolder(path));
    std::unique_ptr<FabricFolder> folder(new FabricFolder(std::move(opened)));
    FAUX_RETURN_IF_ERROR(folder->OpenClaims());
    FAUX_RETURN_IF_ERROR(folder->ClaimVersion(version));
    FAUX_RETURN_IF_ERROR(folder->ClaimMember());
    return folder;
  }();
  if (joined.ok()) return joined;
  return ErrnoError(ErrnoOf(joined.status()), "cannot join the fabric in %s: %s", path,
                    joined.status().message());
}

absl::Status FabricFolder::OpenClaims() {
  // The last member to leave may be removing the file just now.
  for (int tries = 2000; tries > 0; --tries) {
    claims_ = UniqueFd(openat(folder_.get(), kClaimsName, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
                              S_IRUSR | S_IWUSR));
    if (!claims_.valid()) return LastSystemError("cannot open its claims");
    if (Lock(F_RDLCK, {kPresence})) {
      struct stat status = {};
      if (fstat(claims_.get(), &status) == 0 && status.st_nlink > 0) return absl::OkStatus();
    } else if (errno != EAGAIN && errno != EACCES) {
      return LastSystemError("cannot lock its claims");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return ErrnoError(EBUSY, "a process stopped while it was removing the fabric's files");
}

absl::Status FabricFolder::ClaimVersion(int version) {
  if (!Lock(F_RDLCK, {kVersions + version})) return LastSystemError("cannot lock its claims");
  std::optional<off_t> other = FindLock({kVersions, version});
  if (!other) other = FindLock({kVersions + version + 1, kVersionCount - version - 1});
  if (!other) return absl::OkStatus();
  return ErrnoError(EPROTO,
                    "its members speak protocol %d and this process speaks %d; "
                    "run them all with one release of Fauxband",
                    *other - kVersions, version);
}

// In rotation, so that a dead member's QP numbers are not reused soon (QP-10).
absl::Status FabricFolder::ClaimMember() {
  Entry last = 0;
  if (pread(claims_.get(), &last, sizeof last, 0) != sizeof last) last = 0;
  for (Member tries = kLastMember; tries > 0; --tries) {
    last = last % kLastMember + kFirstMember;
    if (!Lock(F_WRLCK, {kMembers + last})) continue;
    if (pwrite(claims_.get(), &last, sizeof last, 0) != sizeof last) {
      return LastSystemError("cannot write its claims");
    }
    member_ = last;
    // A member that was killed leaves its socket behind.
    unlinkat(folder_.get(), SocketName(member_).c_str(), 0);
    return absl::OkStatus();
  }
  return ErrnoError(ENOMEM, "it is at its limit of %d processes", kLastMember);
}

void FabricFolder::Leave() {
  unlinkat(folder_.get(), SocketName(member_).c_str(), 0);
  // Unlocking first means that of two members which leave together, one sees itself alone.
  if (!Lock(F_UNLCK, {kPresence}) || !Lock(F_WRLCK, {kPresence})) return;
  struct stat status = {};
  if (fstat(claims_.get(), &status) == 0 && status.st_nlink > 0) {
    RemoveSockets();
    unlinkat(folder_.get(), kClaimsName, 0);
  }
  Lock(F_UNLCK, {kPresence});
}

void FabricFolder::RemoveSockets() {
  for (Member member = kFirstMember; member <= kLastMember; ++member) {
    unlinkat(folder_.get(), SocketName(member).c_str(), 0);
  }
}

FabricFolder::Bytes FabricFolder::BytesOf(const Port& port) {
  const off_t all = kPorts + (static_cast<off_t>(port.space) << 16 | port.number) * kMaxDevices;
  return port.device == kNoDevice ? Bytes{all, kMaxDevices} : Bytes{all + port.device};
}

bool FabricFolder::ClaimPort(const Port& port) {
  const Bytes bytes = BytesOf(port);
  if (!Lock(F_WRLCK, bytes)) return false;
  std::array<Entry, kMaxDevices> owner;
  owner.fill(member_);
  const ssize_t size = bytes.length * sizeof(Entry);
  if (pwrite(claims_.get(), owner.data(), size, bytes.start * sizeof(Entry)) == size) return true;
  ReleasePort(port);
  return false;
}

void FabricFolder::ReleasePort(const Port& port) { Lock(F_UNLCK, BytesOf(port)); }

std::optional<Member> FabricFolder::FindPortOwner(const Port& port) const {
  const Bytes bytes = BytesOf(port);
  Entry owner = 0;
  if (!FindLock(bytes) ||
      pread(claims_.get(), &owner, sizeof owner, bytes.start * sizeof owner) != sizeof owner ||
      owner < kFirstMember || owner > kLastMember) {
    return std::nullopt;
  }
  return owner;
}

void FabricFolder::SetMulticastInterest(bool interested) {
  Lock(interested ? F_WRLCK : F_UNLCK, {kMulticastInterests + member_});
}

void FabricFolder::ListMulticastMembers(std::vector<Member>& members) const {
  members.clear();
  CollectMulticastMembers(kFirstMember, kLastMember + 1, members);
}

// The kernel names any one lock in a range, so the search goes on at both sides of it.
void FabricFolder::CollectMulticastMembers(Member first, Member end,
                                           std::vector<Member>& members) const {
  if (first >= end) return;
  const std::optional<off_t> found = FindLock({kMulticastInterests + first, end - first});
  if (!found || *found < kMulticastInterests + first) return;
  const Member member = *found - kMulticastInterests;
  members.push_back(member);
  CollectMulticastMembers(first, member, members);
  CollectMulticastMembers(member + 1, end, members);
}

bool FabricFolder::Lock(int type, Bytes bytes) const {
  struct flock lock = {.l_type = static_cast<int16_t>(type),
                       .l_whence = SEEK_SET,
                       .l_start = bytes.start,
                       .l_len = bytes.length};
  return fcntl(claims_.get(), F_OFD_SETLK, &lock) == 0;
}

std::optional<off_t> FabricFolder::FindLock(Bytes bytes) const {
  struct flock lock = {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = bytes.start, .l_len = bytes.length};
  if (fcntl(claims_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_start;
}

}  // namespace fauxband::emu

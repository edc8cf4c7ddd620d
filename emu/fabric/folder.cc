#include "emu/fabric/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <thread>

#include "base/private_folder.h"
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
// A lock does not say whose it is, so its length does. Each port has a slot for each device, and a
// claim starts with its first slot and ends as many bytes into its last as the member's number.
constexpr off_t kPorts = 4096;
constexpr off_t kPortSlot = 512;
static_assert(kPorts % kPortSlot == 0 && kLastMember < kPortSlot);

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

void FabricFolder::Sweep(const std::string& path) {
  FabricFolder visitor(UniqueFd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  visitor.claims_ =
      UniqueFd(openat(visitor.folder_.get(), kClaimsName, O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  visitor.Leave();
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
  std::optional<Bytes> other = FindLock({kVersions, version});
  if (!other) other = FindLock({kVersions + version + 1, kVersionCount - version - 1});
  if (!other) return absl::OkStatus();
  return ErrnoError(EPROTO,
                    "its members speak protocol %d and this process speaks %d; "
                    "run them all with one release of Fauxband",
                    other->start - kVersions, version);
}

// In rotation, so that a dead member's QP numbers are not reused soon (QP-10). The size of the
// file, which is all a hole, is the number that was given last.
absl::Status FabricFolder::ClaimMember() {
  Member last = lseek(claims_.get(), 0, SEEK_END);
  for (Member tries = kLastMember; tries > 0; --tries) {
    last = last % kLastMember + kFirstMember;
    if (!Lock(F_WRLCK, {kMembers + last})) continue;
    if (ftruncate(claims_.get(), last) != 0) return LastSystemError("cannot write its claims");
    member_ = last;
    // A member that was killed leaves its socket behind.
    unlinkat(folder_.get(), SocketName(member_).c_str(), 0);
    return absl::OkStatus();
  }
  return ErrnoError(ENOMEM, "it is at its limit of %d processes", kLastMember);
}

void FabricFolder::Leave() {
  if (std::exchange(has_left_, true) || !claims_.valid()) return;
  if (member_ != 0) unlinkat(folder_.get(), SocketName(member_).c_str(), 0);
  // Unlocking first means that of two members which leave together, one sees itself alone.
  if (!Lock(F_UNLCK, {kPresence}) || !Lock(F_WRLCK, {kPresence})) return;
  struct stat status = {};
  if (fstat(claims_.get(), &status) == 0 && status.st_nlink > 0) {
    for (Member member = kFirstMember; member <= kLastMember; ++member) {
      unlinkat(folder_.get(), SocketName(member).c_str(), 0);
    }
    unlinkat(folder_.get(), kClaimsName, 0);
  }
  Lock(F_UNLCK, {kPresence});
}

FabricFolder::Bytes FabricFolder::BytesOf(const Port& port) const {
  const off_t slots = (static_cast<off_t>(port.space) << 16 | port.number) * kMaxDevices;
  const off_t first = port.device == kNoDevice ? 0 : port.device;
  const off_t last = port.device == kNoDevice ? kMaxDevices - 1 : port.device;
  return {kPorts + (slots + first) * kPortSlot, (last - first) * kPortSlot + member_};
}

bool FabricFolder::ClaimPort(const Port& port) { return Lock(F_WRLCK, BytesOf(port)); }

void FabricFolder::ReleasePort(const Port& port) { Lock(F_UNLCK, BytesOf(port)); }

std::optional<Member> FabricFolder::FindPortOwner(const Port& port) const {
  const std::optional<Bytes> claim = FindLock(BytesOf(port));
  if (!claim) return std::nullopt;
  return (claim->start + claim->length) % kPortSlot;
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
  const std::optional<Bytes> found = FindLock({kMulticastInterests + first, end - first});
  if (!found || found->start < kMulticastInterests + first) return;
  const Member member = found->start - kMulticastInterests;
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

std::optional<FabricFolder::Bytes> FabricFolder::FindLock(Bytes bytes) const {
  struct flock lock = {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = bytes.start, .l_len = bytes.length};
  if (fcntl(claims_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return Bytes{lock.l_start, lock.l_len};
}

}  // namespace fauxband::emu

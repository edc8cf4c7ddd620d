// The folder of a shared fabric, and this process's membership of it.
//
// It holds one socket for each member and a file named `claims`. Member numbers and ports are
// locks on bytes of that file, so the kernel frees them when their process dies, in whatever PID
// namespace it lives. Nothing here waits for a lock, or needs room on the disk.

#pragma once

#include <sys/un.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/fabric/hello.h"
#include "emu/wire/host.h"

namespace fauxband::emu {

// Raise this with any change to the claims, the queues, the frames or the connection messages.
inline constexpr int kProtocolVersion = 3;

class FabricFolder {
 public:
  // Makes the folder if it is missing. It must be the user's own, and closed to all others.
  static absl::StatusOr<std::unique_ptr<FabricFolder>> Join(const std::string& path,
                                                            int version = kProtocolVersion);

  // Removes what killed members have left there, unless the fabric has a member.
  static void Sweep(const std::string& path);

  FabricFolder(const FabricFolder&) = delete;
  FabricFolder& operator=(const FabricFolder&) = delete;
  ~FabricFolder() { Leave(); }

  // Removes this member's socket and, if it is the last member, every other file of the fabric.
  void Leave();
  // In a forked child, which shares its parent's locks: makes Leave do nothing.
  void Disown() { has_left_ = true; }

  Member member() const { return member_; }
  sockaddr_un SocketOf(Member member) const { return SocketAddressOf(folder_.get(), member); }

  // These see only other members' claims.
  bool ClaimPort(const Port& port);
  void ReleasePort(const Port& port);
  std::optional<Member> FindPortOwner(const Port& port) const;

  void SetMulticastInterest(bool interested);
  // Replaces the contents of `members` with the others that have joined a group.
  void ListMulticastMembers(std::vector<Member>& members) const;

 private:
  struct Bytes {
    off_t start;
    off_t length = 1;
  };

  explicit FabricFolder(UniqueFd folder) : folder_(std::move(folder)) {}

  absl::Status OpenClaims();
  absl::Status ClaimVersion(int version);
  absl::Status ClaimMember();

  Bytes BytesOf(const Port& port) const;
  bool Lock(int type, Bytes bytes) const;
  // One lock that another member holds on any of `bytes`.
  std::optional<Bytes> FindLock(Bytes bytes) const;
  void CollectMulticastMembers(Member first, Member end, std::vector<Member>& members) const;

  UniqueFd folder_;
  UniqueFd claims_;
  // 0 until it has one.
  Member member_ = 0;
  bool has_left_ = false;
};

}  // namespace fauxband::emu

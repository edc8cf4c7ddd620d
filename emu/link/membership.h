// What one process holds on a shared fabric: its number, its QP numbers, its rdma_cm ports and its
// interest in multicast. Each is a lock on bytes of the fabric's claims, and so ends with the
// process. Not thread-safe.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/link/folder.h"
#include "emu/link/member.h"
#include "emu/wire/port_registry.h"

namespace fauxband::emu {

// The live members, by number, as `claims` sees them.
std::vector<Member> ListMembers(const ByteLocks& claims);
// Of a claim that overlaps this one.
std::optional<PortHolder> FindPortHolder(const ByteLocks& claims, const PortClaim& claim);

class Membership {
 public:
  static absl::StatusOr<Membership> Join(const std::string& path, HostIndex host);

  const Member& self() const { return self_; }
  FabricFolder& folder() const { return *folder_; }

  // The searches find only other members.
  std::optional<Member> FindMember(ProcessNumber number) const;

  bool Lease(QpBlock block) const;
  std::optional<ProcessNumber> FindLessee(QpBlock block) const;

  // Each takes `count` port numbers from that of `claim`, which for more than one is a wildcard.
  bool ClaimPorts(const PortClaim& claim, uint32_t count = 1) const;
  void ReleasePorts(const PortClaim& claim, uint32_t count = 1) const;
  std::optional<PortHolder> FindPortHolder(const PortClaim& claim) const {
    return emu::FindPortHolder(claims(), claim);
  }

  // A starved member cannot accept links, and has given up hope of that. Others need not wait for
  // it.
  void SetStarved(bool starved) const;
  bool IsStarved(ProcessNumber number) const;

  void SetMulticastInterest(bool interested) const;
  // Replaces the contents of `members`.
  void ListMulticastMembers(std::vector<ProcessNumber>& members) const;

 private:
  explicit Membership(std::unique_ptr<FabricFolder> folder) : folder_(std::move(folder)) {}

  absl::Status Enroll(HostIndex host);
  void SetFlag(off_t byte, bool set) const;
  const ByteLocks& claims() const { return folder_->claims(); }

  std::unique_ptr<FabricFolder> folder_;
  Member self_;
};

}  // namespace fauxband::emu

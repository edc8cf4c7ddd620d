#include "emu/link/membership.h"

namespace fauxband::emu {
namespace {

// A lock does not say whose it is, so its length does. Each table has a slot for each thing that
// can be held, and a lock that is shorter than a slot, so that the kernel joins no two.
struct Table {
  constexpr off_t StartOf(off_t index) const { return start + index * slot; }
  constexpr off_t IndexOf(ByteLocks::Range lock) const { return (lock.start - start) / slot; }

  off_t start;
  off_t slot;
};

// By process number.
constexpr Table kMulticastInterests = {off_t{1} << 30, 1};
constexpr Table kStarved = {off_t{1} << 31, 1};
// By QpBlock. The length is the process number.
constexpr Table kLeases = {off_t{1} << 53, off_t{kLastProcess} + 1};
// By host, port space, family, port number and device port. The length is the management QP.
constexpr Table kPorts = {off_t{1} << 56, off_t{kMulticastQp} + 1};
// By process number. The length is the host, and then the management QP.
constexpr Table kMembers = {off_t{1} << 60, off_t{1} << 32};

// A killed member leaves its socket. Each new member removes that of the one this many before it.
constexpr ProcessNumber kSocketsKept = 512;

Member MemberAt(ByteLocks::Range lock) {
  return {.number = static_cast<ProcessNumber>(kMembers.IndexOf(lock)),
          .host = static_cast<HostIndex>(lock.length >> 24),
          .management_qp = static_cast<uint32_t>(lock.length & kMulticastQp)};
}

// A claim on the wildcard runs through the slots of all of the host's device ports.
ByteLocks::Range RangeOf(const PortClaim& claim, uint32_t count, uint32_t management_qp) {
  const off_t space = off_t{claim.host} * 2 + static_cast<off_t>(claim.space);
  const off_t port = (space * 2 + static_cast<off_t>(claim.family)) << 16 | claim.number;
  const bool is_wildcard = claim.device_port == kNoPort;
  const off_t first = is_wildcard ? 0 : claim.device_port % kPortIdsPerHost;
  const off_t whole_slots = is_wildcard ? off_t{count} * kPortIdsPerHost - 1 : 0;
  return {kPorts.StartOf(port * kPortIdsPerHost + first),
          whole_slots * kPorts.slot + management_qp};
}

}  // namespace

std::vector<Member> ListMembers(const ByteLocks& claims) {
  std::vector<Member> members;
  claims.ForEach({kMembers.start, kMembers.slot * (kLastProcess + 1)},
                 [&members](ByteLocks::Range lock) { members.push_back(MemberAt(lock)); });
  return members;
}

std::optional<PortHolder> FindPortHolder(const ByteLocks& claims, const PortClaim& claim) {
  const std::optional<ByteLocks::Range> lock = claims.FindAny(RangeOf(claim, 1, kGsiQp));
  if (!lock.has_value()) return std::nullopt;
  return PortHolder{static_cast<uint32_t>(lock->length % kPorts.slot), lock->length > kPorts.slot};
}

absl::StatusOr<Membership> Membership::Join(const std::string& path, HostIndex host) {
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<FabricFolder> folder, FabricFolder::Open(path));
  Membership membership(std::move(folder));
  if (const absl::Status enrolled = membership.Enroll(host); !enrolled.ok()) {
    return CannotJoin(path, enrolled);
  }
  return membership;
}

absl::Status Membership::Enroll(HostIndex host) {
  self_.host = host;
  FAUX_ASSIGN_OR_RETURN(self_.number, folder_->TakeProcessNumber());
  if (self_.number > kSocketsKept && !FindMember(self_.number - kSocketsKept)) {
    folder_->RemoveSocket(self_.number - kSocketsKept);
  }
  uint32_t block = PreferredBlock(self_.number);
  for (uint32_t tries = kLastQpBlock; tries > 0; --tries) {
    if (Lease(BlockOf(host, block * kQpBlockSize))) {
      self_.management_qp = ManagementQpIn(block);
      const off_t identity = off_t{host} << 24 | self_.management_qp;
      if (claims().Lock({kMembers.StartOf(self_.number), identity})) return absl::OkStatus();
    }
    if (errno != EAGAIN && errno != EACCES) return LastSystemError("cannot lock its claims");
    block = block % kLastQpBlock + kFirstQpBlock;
  }
  return ErrnoError(ENOMEM, "the processes of this host hold its limit of %d blocks of QP numbers",
                    kLastQpBlock);
}

std::optional<Member> Membership::FindMember(ProcessNumber number) const {
  const std::optional<ByteLocks::Range> lock = claims().FindAny({kMembers.StartOf(number)});
  return lock ? std::optional(MemberAt(*lock)) : std::nullopt;
}

bool Membership::Lease(QpBlock block) const {
  return claims().Lock({kLeases.StartOf(block), self_.number});
}

std::optional<ProcessNumber> Membership::FindLessee(QpBlock block) const {
  const std::optional<ByteLocks::Range> lock = claims().FindAny({kLeases.StartOf(block)});
  return lock ? std::optional<ProcessNumber>(lock->length % kLeases.slot) : std::nullopt;
}

bool Membership::ClaimPorts(const PortClaim& claim, uint32_t count) const {
  return claims().Lock(RangeOf(claim, count, self_.management_qp));
}

void Membership::ReleasePorts(const PortClaim& claim, uint32_t count) const {
  claims().Unlock(RangeOf(claim, count, self_.management_qp));
}

void Membership::SetFlag(off_t byte, bool set) const {
  if (set) {
    claims().Lock({byte});
  } else {
    claims().Unlock({byte});
  }
}

void Membership::SetStarved(bool starved) const {
  SetFlag(kStarved.StartOf(self_.number), starved);
}

bool Membership::IsStarved(ProcessNumber number) const {
  return claims().FindAny({kStarved.StartOf(number)}).has_value();
}

void Membership::SetMulticastInterest(bool interested) const {
  SetFlag(kMulticastInterests.StartOf(self_.number), interested);
}

void Membership::ListMulticastMembers(std::vector<ProcessNumber>& members) const {
  members.clear();
  claims().ForEach(
      {kMulticastInterests.start, kLastProcess + 1},
      [&members](ByteLocks::Range lock) { members.push_back(kMulticastInterests.IndexOf(lock)); });
}

}  // namespace fauxband::emu

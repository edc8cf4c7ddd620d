#include "emu/link/port_claims.h"

#include <linux/capability.h>

#include <algorithm>
#include <cassert>
#include <memory>

#include "base/interfaces.h"
#include "base/os.h"

namespace fauxband::emu {

// Each process starts its ephemeral ports elsewhere, so that two seldom try the same one, and in
// the upper half of the range, where few servers listen.
PortClaims::PortClaims(const Switch& link, HostIndex host)
    : link_(link), next_ephemeral_(16384 + (link.ManagementQp(host) >> 15) % 64 * 128) {}

PortClaim PortClaims::BlockOf(const PortClaim& claim) {
  return {claim.host, claim.space, claim.family,
          static_cast<uint16_t>(claim.number / kBlockSize * kBlockSize), kNoPort};
}

bool PortClaims::HoldsAnyIn(const PortClaim& block) const {
  const auto first = own_.lower_bound(At(block, 0));
  return first != own_.end() && BlockOf(*first) == block;
}

bool PortClaims::Holds(const PortClaim& claim) const {
  if (claim.device_port != kNoPort)
    return own_.contains(claim) || own_.contains(At(claim, kNoPort));
  return own_.lower_bound(At(claim, 0)) != own_.upper_bound(claim);
}

bool PortClaims::Claim(const PortClaim& claim) {
  if (Holds(claim)) return false;
  const Peers* peers = link_.peers();
  if (peers != nullptr && !blocks_.contains(BlockOf(claim)) &&
      !peers->membership().ClaimPorts(claim))
    return false;
  own_.insert(claim);
  spare_.erase(At(claim, kNoPort));
  return true;
}

bool PortClaims::ClaimEphemeral(PortClaim& claim) {
  // Spare ports come first, so that a process holds no more blocks than it has once filled.
  if (ClaimSpare(claim)) return true;
  for (uint32_t tries = kEphemeralPorts; tries > 0; --tries) {
    claim.number = kFirstEphemeralPort + next_ephemeral_++ % kEphemeralPorts;
    if (claim.number % kBlockSize == 0 && ClaimBlock(BlockOf(claim))) {
      next_ephemeral_ += kBlockSize - 1;
      return ClaimSpare(claim);
    }
    if (Claim(claim)) return true;
  }
  return false;
}

bool PortClaims::ClaimBlock(const PortClaim& block) {
  const Peers* peers = link_.peers();
  if (peers == nullptr || own_.size() < kBlockSize ||
      block.number + kBlockSize > kFirstEphemeralPort + kEphemeralPorts || HoldsAnyIn(block) ||
      !peers->membership().ClaimPorts(block, kBlockSize)) {
    return false;
  }
  blocks_.insert(block);
  for (PortClaim port = block; BlockOf(port) == block; ++port.number) spare_.insert(port);
  return true;
}

bool PortClaims::ClaimSpare(PortClaim& claim) {
  const auto spare = spare_.lower_bound({claim.host, claim.space, claim.family});
  if (spare == spare_.end() || spare->space != claim.space || spare->family != claim.family)
    return false;
  claim.number = spare->number;
  return Claim(claim);
}

void PortClaims::Release(const PortClaim& claim) {
  assert(own_.contains(claim));
  auto released = own_.extract(claim);
  const Peers* peers = link_.peers();
  const PortClaim block = BlockOf(claim);
  if (!blocks_.contains(block)) {
    if (peers != nullptr) peers->membership().ReleasePorts(claim);
  } else if (HoldsAnyIn(block)) {
    released.value().device_port = kNoPort;
    if (!Holds(released.value())) spare_.insert(std::move(released));
  } else {
    blocks_.erase(block);
    for (PortClaim port = block; BlockOf(port) == block; ++port.number) spare_.erase(port);
    if (peers != nullptr) peers->membership().ReleasePorts(block, kBlockSize);
  }
}

bool PortClaims::IsPrivileged() { return HasCapability(CAP_NET_BIND_SERVICE); }

std::optional<PortHolder> PortClaims::FindHolder(const PortClaim& claim) {
  if (Holds(claim))
    return PortHolder{link_.ManagementQp(claim.host), own_.contains(At(claim, kNoPort))};
  const Peers* peers = link_.peers();
  return peers != nullptr ? peers->membership().FindPortHolder(claim) : std::nullopt;
}

bool PortClaims::IsAddressOfThisMachine(const SocketAddress& address) {
  if (address.is_loopback()) return true;
  const auto all = ListInterfaceAddresses();
  return all.ok() && std::ranges::any_of(*all, [&](const InterfaceAddress& own) {
           return own.address.SameHost(address);
         });
}

}  // namespace fauxband::emu

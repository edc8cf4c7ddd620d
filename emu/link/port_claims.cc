#include "emu/link/port_claims.h"

#include <ifaddrs.h>

#include <cassert>
#include <memory>

namespace fauxband::emu {

bool PortClaims::Holds(const PortClaim& claim) const {
  const auto at = [&claim](PortId port) {
    return PortClaim{claim.host, claim.space, claim.number, port};
  };
  if (claim.device_port != kNoPort) return own_.contains(claim) || own_.contains(at(kNoPort));
  return own_.lower_bound(at(0)) != own_.upper_bound(claim);
}

bool PortClaims::Claim(const PortClaim& claim) {
  const Peers* peers = link_.peers();
  if (Holds(claim) || (peers != nullptr && !peers->membership().ClaimPort(claim))) return false;
  own_.insert(claim);
  return true;
}

void PortClaims::Release(const PortClaim& claim) {
  assert(own_.contains(claim));
  own_.erase(claim);
  if (const Peers* peers = link_.peers()) peers->membership().ReleasePort(claim);
}

std::optional<uint32_t> PortClaims::FindHolder(const PortClaim& claim) {
  if (Holds(claim)) return link_.ManagementQp(claim.host);
  const Peers* peers = link_.peers();
  return peers != nullptr ? peers->membership().FindPortHolder(claim) : std::nullopt;
}

bool PortClaims::IsAddressOfThisMachine(const SocketAddress& address) {
  const in6_addr host = address.host();
  if (IN6_IS_ADDR_LOOPBACK(&host) ||
      address.ipv4().value_or(0) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) {
    return true;
  }
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<SocketAddress> own = SocketAddress::From(entry->ifa_addr);
    if (own.has_value() && own->SameHost(address)) return true;
  }
  return false;
}

}  // namespace fauxband::emu

#include "base/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <bit>
#include <cstring>
#include <memory>
#include <optional>

namespace fauxband {
namespace {

int PrefixOfMask(const SocketAddress& mask) {
  if (mask.family() == AF_INET) return std::popcount(mask.ipv4().value_or(0));
  const in6_addr bits = mask.host();
  int ones = 0;
  for (const uint8_t byte : bits.s6_addr) ones += std::popcount(byte);
  return ones;
}

}  // namespace

absl::StatusOr<std::vector<InterfaceAddress>> ListInterfaceAddresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return LastSystemError("cannot list this machine's addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<SocketAddress> address = SocketAddress::From(entry->ifa_addr);
    const std::optional<SocketAddress> mask = SocketAddress::From(entry->ifa_netmask);
    if (!address.has_value() || !mask.has_value()) continue;
    addresses.push_back(
        {.interface = std::string(entry->ifa_name, std::strcspn(entry->ifa_name, ":")),
         .label = entry->ifa_name,
         .is_up = (entry->ifa_flags & IFF_UP) != 0,
         .is_on_loopback = (entry->ifa_flags & IFF_LOOPBACK) != 0,
         .address = *address,
         .prefix = PrefixOfMask(*mask)});
  }
  return addresses;
}

}  // namespace fauxband

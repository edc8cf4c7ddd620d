#include "emu/topology/wire_spec.h"

#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/interfaces.h"
#include "base/mtu.h"
#include "base/unique_fd.h"
#include "emu/wire/numbers.h"
#include "emu/wire/udp.h"

namespace fauxband::emu {
namespace {

// What Linux allows for the headers of any RoCE packet, so that both ends come to the same MTU.
constexpr int kRoceHeaderRoom = 96;

int BitsOf(const SocketAddress& address) { return address.family() == AF_INET ? 32 : 128; }

// One that is mapped becomes IPv4.
std::optional<SocketAddress> ParseIpAddress(const std::string& text) {
  const std::optional<SocketAddress> address = SocketAddress::Parse(text);
  return address.has_value() ? std::optional(AddressOfGid(GidOf(*address))) : std::nullopt;
}

absl::StatusOr<InterfaceAddress> FindInterface(const SocketAddress& wanted) {
  FAUX_ASSIGN_OR_RETURN(const std::vector<InterfaceAddress> all, ListInterfaceAddresses());
  for (const InterfaceAddress& own : all) {
    if (own.address.SameHost(wanted)) return own;
  }
  std::vector<std::string> names;
  for (const InterfaceAddress& own : all) {
    // A machine has the whole of its loopback subnet.
    if (own.address.is_loopback() && Subnet(own.address, own.prefix).Contains(wanted)) return own;
    names.push_back(absl::StrCat(own.address.ToString(), " on ", own.interface));
  }
  return ErrnoError(EADDRNOTAVAIL, "%s is not an address of this machine; give one that it has%s%s",
                    wanted.ToString(), names.empty() ? ", once an interface is up" : ": ",
                    absl::StrJoin(names, ", "));
}

absl::StatusOr<uint32_t> RoceMtuOf(const std::string& interface) {
  const UniqueFd any_socket(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request = {};
  interface.copy(request.ifr_name, sizeof request.ifr_name - 1);
  if (ioctl(any_socket.get(), SIOCGIFMTU, &request) != 0)
    return LastSystemError("cannot read the MTU of " + interface);
  const int least = static_cast<int>(MtuBytes(IBV_MTU_256)) + kRoceHeaderRoom;
  if (request.ifr_mtu < least) {
    return ErrnoError(EINVAL, "%s has an MTU of %d, and RoCE needs at least %d", interface,
                      request.ifr_mtu, least);
  }
  return std::min(std::bit_floor<uint32_t>(request.ifr_mtu - kRoceHeaderRoom),
                  MtuBytes(IBV_MTU_4096));
}

}  // namespace

bool Subnet::has_others() const { return prefix_ < BitsOf(address_); }

bool Subnet::Contains(const SocketAddress& other) const {
  const ibv_gid ours = GidOf(address_);
  const ibv_gid theirs = GidOf(other);
  const uint64_t high = be64toh(ours.global.subnet_prefix ^ theirs.global.subnet_prefix);
  const uint64_t low = be64toh(ours.global.interface_id ^ theirs.global.interface_id);
  const int common = high != 0 ? std::countl_zero(high) : 64 + std::countl_zero(low);
  return common >= 128 - BitsOf(address_) + prefix_ && IsIpv4Gid(ours) == IsIpv4Gid(theirs) &&
         !other.is_wildcard() && !IsMulticastGid(theirs) &&
         other.is_loopback() == address_.is_loopback();
}

std::string Subnet::ToString() const { return absl::StrCat(address_.ToString(), "/", prefix_); }

SocketAddress WireSpec::SocketAddressOf(const SocketAddress& host) const {
  const std::optional<uint32_t> ipv4 = host.ipv4();
  return ipv4.has_value() ? SocketAddress::Ipv4(*ipv4, kRocePort)
                          : SocketAddress::Ipv6(host.host(), kRocePort, interface_index);
}

absl::StatusOr<WireSpec> FindWire(const std::string& text) {
  const std::string trimmed(absl::StripAsciiWhitespace(text));
  const size_t slash = trimmed.find('/');
  std::optional<SocketAddress> address = ParseIpAddress(trimmed.substr(0, slash));
  if (!address.has_value()) {
    return ErrnoError(
        EINVAL, "expected an address such as 192.0.2.1, 192.0.2.1/24 or 2001:db8::1, not \"%s\"",
        absl::CHexEscape(text.substr(0, 80)));
  }
  int prefix = -1;
  if (slash != std::string::npos && (!absl::SimpleAtoi(trimmed.substr(slash + 1), &prefix) ||
                                     prefix < 0 || prefix > BitsOf(*address))) {
    return ErrnoError(EINVAL, "expected a prefix from 0 to %d after the /, not \"%s\"",
                      BitsOf(*address), absl::CHexEscape(trimmed.substr(slash + 1, 80)));
  }
  FAUX_ASSIGN_OR_RETURN(const InterfaceAddress own, FindInterface(*address));
  if (!own.is_up) {
    return ErrnoError(ENETDOWN, "%s is on %s, which is down; bring it up first",
                      address->ToString(), own.interface);
  }
  FAUX_ASSIGN_OR_RETURN(const uint32_t mtu, RoceMtuOf(own.interface));
  return WireSpec{Subnet(*address, prefix >= 0 ? prefix : own.prefix), own.interface,
                  if_nametoindex(own.interface.c_str()), mtu};
}

}  // namespace fauxband::emu

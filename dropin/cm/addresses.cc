#include "dropin/cm/addresses.h"

#include <array>
#include <bit>
#include <cstring>

#include "dropin/common/entry.h"
#include "emu/hca/port.h"

namespace fauxband::dropin {
namespace {

// RFC 4391: link scope, a signature for the IP version, the default partition, and the low 28 bits
// of an IPv4 group or the low 80 of an IPv6 one.
ibv_gid InfiniBandGroup(const SocketAddress& address) {
  ibv_gid gid = emu::GidOf(address);
  const bool ipv4 = address.ipv4().has_value();
  if (ipv4) gid.global.interface_id &= htobe64(0x0fff'ffff);
  const uint16_t signature = ipv4 ? 0x401b : 0x601b;
  const std::array<uint16_t, 3> head = {htons(0xff12), htons(signature), emu::DevicePort::Pkey(0)};
  std::memcpy(gid.raw, head.data(), sizeof head);
  return gid;
}

}  // namespace

absl::StatusOr<SocketAddress> FromProgram(const sockaddr* address) {
  FAUX_RETURN_IF_ERROR(CheckGiven(address, "the address"));
  if (const auto ip = SocketAddress::From(address)) return *ip;
  if (address->sa_family != AF_IB) {
    return ErrnoError(EINVAL, "address family %d is none of AF_INET, AF_INET6 and AF_IB",
                      address->sa_family);
  }
  sockaddr_ib ib;
  std::memcpy(&ib, static_cast<const void*>(address), sizeof ib);
  return SocketAddress::Ipv6(std::bit_cast<in6_addr>(ib.sib_addr),
                             be64toh(ib.sib_sid & ib.sib_sid_mask) & RDMA_IB_IP_PORT_MASK);
}

sockaddr_storage ForProgram(const SocketAddress& address, bool as_ib, int port_space) {
  sockaddr_storage storage = {};
  if (!as_ib) {
    std::memcpy(&storage, address.get(), address.size());
    return storage;
  }
  const sockaddr_ib ib = {
      .sib_family = AF_IB,
      .sib_pkey = htons(emu::DevicePort::Pkey(0)),
      .sib_addr = std::bit_cast<ib_addr>(address.host()),
      .sib_sid = htobe64(static_cast<uint64_t>(port_space) << 16 | address.port()),
      .sib_sid_mask =
          htobe64(RDMA_IB_IP_PS_MASK | (address.port() != 0 ? RDMA_IB_IP_PORT_MASK : 0))};
  std::memcpy(&storage, &ib, sizeof ib);
  return storage;
}

socklen_t SizeOf(const sockaddr& address) {
  switch (address.sa_family) {
    case AF_INET:
      return sizeof(sockaddr_in);
    case AF_INET6:
      return sizeof(sockaddr_in6);
    case AF_IB:
      return sizeof(sockaddr_ib);
    default:
      return 0;
  }
}

SocketAddress OwnAddressLike(const SocketAddress& address, const SocketAddress& own) {
  if (address.family() == own.family()) return own.WithPort(address.port());
  return address.family() == AF_INET ? SocketAddress::Ipv4(INADDR_LOOPBACK, address.port())
                                     : SocketAddress::Ipv6(in6addr_loopback, address.port());
}

SocketAddress AddressOfPortLike(const SocketAddress& address, const emu::Topology& topology,
                                emu::PortId port) {
  const SocketAddress own = topology.AddressOf(port);
  if (address.family() == own.family()) return own;
  return SocketAddress::Ipv6(
      address.ipv4().has_value() ? own.host() : std::bit_cast<in6_addr>(emu::LinkLocalGidOf(port)));
}

sockaddr_in LocalhostOfNoDevice() {
  return {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {'a', 'n', 'y'}};
}

bool IsLocalhostOfNoDevice(const sockaddr& address) {
  const sockaddr_in marked = LocalhostOfNoDevice();
  return std::memcmp(&address, &marked, sizeof marked) == 0;
}

bool IsMulticast(const SocketAddress& address) { return emu::IsMulticastGid(emu::GidOf(address)); }

ibv_ah_attr PathToGroup(const SocketAddress& address, bool is_gid, const ibv_ah_attr& to_self) {
  ibv_ah_attr path = to_self;
  path.is_global = 1;
  path.grh.dgid = emu::GidOf(address);
  const bool on_ethernet = to_self.is_global != 0;
  if (on_ethernet) return path;
  if (!is_gid) path.grh.dgid = InfiniBandGroup(address);
  // There is no subnet manager to hand out LIDs, so every process derives the same one.
  constexpr unsigned kMulticastLids = 0xffff - emu::kFirstMulticastLid;
  path.dlid = emu::kFirstMulticastLid + be64toh(path.grh.dgid.global.interface_id) % kMulticastLids;
  return path;
}

}  // namespace fauxband::dropin

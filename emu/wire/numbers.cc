#include "emu/wire/numbers.h"

#include <endian.h>

#include <bit>
#include <cstring>

namespace fauxband::emu {

ibv_gid GidOf(const SocketAddress& address) {
  const in6_addr host = address.host();
  ibv_gid gid;
  std::memcpy(gid.raw, &host, sizeof gid.raw);
  return gid;
}

SocketAddress AddressOfGid(const ibv_gid& gid) {
  if (IsIpv4Gid(gid)) return SocketAddress::Ipv4(be64toh(gid.global.interface_id));
  return SocketAddress::Ipv6(std::bit_cast<in6_addr>(gid));
}

bool SameGid(const ibv_gid& a, const ibv_gid& b) {
  return std::memcmp(a.raw, b.raw, sizeof a.raw) == 0;
}

bool IsIpv4Gid(const ibv_gid& gid) {
  return gid.global.subnet_prefix == 0 && be64toh(gid.global.interface_id) >> 32 == 0xffff;
}

bool IsMulticastGid(const ibv_gid& gid) {
  return gid.raw[0] == 0xff || (IsIpv4Gid(gid) && gid.raw[12] >> 4 == 0xe);
}

}  // namespace fauxband::emu

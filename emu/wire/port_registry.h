#pragma once

#include <cstdint>
#include <optional>

#include "base/socket_address.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// RDMA_PS_TCP and RDMA_PS_UDP.
enum class PortSpace : uint8_t { kReliable, kDatagram };

enum class Family : uint8_t { kIpv4, kIpv6 };

inline Family FamilyOf(const SocketAddress& address) {
  return address.family() == AF_INET ? Family::kIpv4 : Family::kIpv6;
}

// An rdma_cm port number at one address of a host, or at all that it has of one family.
struct PortClaim {
  auto operator<=>(const PortClaim&) const = default;

  HostIndex host;
  PortSpace space;
  Family family;
  uint16_t number;
  // The port that has the address. kNoPort for the wildcard.
  PortId device_port;
};

inline PortClaim InOtherFamily(PortClaim claim) {
  claim.family = claim.family == Family::kIpv4 ? Family::kIpv6 : Family::kIpv4;
  return claim;
}

struct PortHolder {
  // The Link::ManagementQp of its process.
  uint32_t management_qp;
  bool is_wildcard;
};

// Linux's default range of ephemeral ports.
inline constexpr uint32_t kFirstEphemeralPort = 32768;
inline constexpr uint32_t kEphemeralPorts = 28232;

// Which process holds which rdma_cm port. Each host has its own. Not thread-safe.
class PortRegistry {
 public:
  virtual ~PortRegistry() = default;

  // False if the port is held, by this process or another.
  virtual bool Claim(const PortClaim& claim) = 0;
  // Claims a free ephemeral port, and puts its number in `claim`. False if there is none.
  virtual bool ClaimEphemeral(PortClaim& claim) = 0;
  virtual void Release(const PortClaim& claim) = 0;
  // Of a claim that overlaps this one.
  virtual std::optional<PortHolder> FindHolder(const PortClaim& claim) = 0;
  // Whether the caller may bind a port below 1024.
  virtual bool IsPrivileged() = 0;

  // Whether the real machine has this address. Programs bind to those too.
  virtual bool IsAddressOfThisMachine(const SocketAddress& address) = 0;
};

}  // namespace fauxband::emu

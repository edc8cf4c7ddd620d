#pragma once

#include <cstdint>
#include <optional>

#include "base/socket_address.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// RDMA_PS_TCP and RDMA_PS_UDP.
enum class PortSpace : uint8_t { kReliable, kDatagram };

// An rdma_cm port number at one address of a host, or at all of them.
struct PortClaim {
  auto operator<=>(const PortClaim&) const = default;

  HostIndex host;
  PortSpace space;
  uint16_t number;
  // The port that has the address. kNoPort for the wildcard.
  PortId device_port;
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
  // The Link::ManagementQp of the process that holds it.
  virtual std::optional<uint32_t> FindHolder(const PortClaim& claim) = 0;

  // Whether the real machine has this address. Programs bind to those too.
  virtual bool IsAddressOfThisMachine(const SocketAddress& address) = 0;
};

}  // namespace fauxband::emu

#pragma once

#include <set>

#include "emu/link/switch.h"
#include "emu/wire/port_registry.h"

namespace fauxband::emu {

// The rdma_cm ports of this process and, on a shared fabric, of the others.
class PortClaims final : public PortRegistry {
 public:
  explicit PortClaims(const Switch& link) : link_(link) {}

  bool Claim(const PortClaim& claim) override;
  void Release(const PortClaim& claim) override;
  std::optional<uint32_t> FindHolder(const PortClaim& claim) override;
  bool IsAddressOfThisMachine(const SocketAddress& address) override;

 private:
  // Whether one of this process's claims overlaps it.
  bool Holds(const PortClaim& claim) const;

  const Switch& link_;
  std::set<PortClaim> own_;
};

}  // namespace fauxband::emu

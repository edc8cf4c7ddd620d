#pragma once

#include <set>

#include "emu/link/switch.h"
#include "emu/wire/port_registry.h"

namespace fauxband::emu {

// The rdma_cm ports of this process and, on a shared fabric, of the others.
//
// Each port is a lock there, and the kernel searches all locks for each new one. So a process that
// holds many takes its further ephemeral ports in blocks, of which others can bind none.
class PortClaims final : public PortRegistry {
 public:
  // `host` is the first of the link's.
  PortClaims(const Switch& link, HostIndex host);

  bool Claim(const PortClaim& claim) override;
  bool ClaimEphemeral(PortClaim& claim) override;
  void Release(const PortClaim& claim) override;
  std::optional<PortHolder> FindHolder(const PortClaim& claim) override;
  bool IsPrivileged() override;
  bool IsAddressOfThisMachine(const SocketAddress& address) override;

 private:
  static constexpr uint32_t kBlockSize = 64;

  // The wildcard claim on the first port of the block.
  static PortClaim BlockOf(const PortClaim& claim);
  static PortClaim At(PortClaim claim, PortId device_port) {
    claim.device_port = device_port;
    return claim;
  }

  // Whether one of this process's claims overlaps it.
  bool Holds(const PortClaim& claim) const;
  bool HoldsAnyIn(const PortClaim& block) const;
  bool ClaimBlock(const PortClaim& block);
  bool ClaimSpare(PortClaim& claim);

  const Switch& link_;
  std::set<PortClaim> own_;
  std::set<PortClaim> blocks_;
  // The numbers in those blocks that are not in use, as wildcards.
  std::set<PortClaim> spare_;
  uint32_t next_ephemeral_;
};

}  // namespace fauxband::emu

// The rdma_cm ports that this process has bound, and who listens on them. CM-7.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <tuple>

#include "absl/container/inlined_vector.h"
#include "base/socket_address.h"
#include "base/status.h"
#include "emu/cm/connection.h"
#include "emu/wire/port_registry.h"

namespace fauxband::emu {

class Ports;

struct BindOptions {
  // RDMA_OPTION_ID_AFONLY. If false, it takes requests of both families.
  bool is_one_family = false;
  // RDMA_OPTION_ID_REUSEADDR.
  bool is_shared = false;
};

// A port that is this process's until destroyed. Connections made through it outlive it.
class BoundPort {
 public:
  BoundPort(const BoundPort&) = delete;
  BoundPort& operator=(const BoundPort&) = delete;
  ~BoundPort();

  // With the port that was chosen.
  const SocketAddress& address() const { return address_; }
  // kNoPort for a wildcard address.
  PortId device_port() const { return claim_.device_port; }

  // An id that has resolved its peer has an address, even if it was bound to the wildcard.
  void NoteResolved() { is_resolved_ = true; }
  void Share() { options_.is_shared = true; }
  // One that is shared must be the last on its port before it can listen.
  absl::Status StopSharing();
  // From now on each request becomes a kRequest event. While `is_full` holds, requests are dropped.
  void Listen(CmHandler handler, std::function<bool()> is_full = {});

 private:
  friend class ConnectionManager;
  friend class Ports;

  BoundPort(Ports& ports, const PortClaim& claim, const SocketAddress& address,
            const BindOptions& options)
      : ports_(ports), claim_(claim), address_(address), options_(options) {}

  // Its claim in each family that it takes.
  absl::InlinedVector<PortClaim, 2> Claims() const;
  absl::Status ClashWith(bool wildcard) const;

  Ports& ports_;
  PortClaim claim_;
  SocketAddress address_;
  BindOptions options_;
  // A shared one claims nothing, unless it has chosen its own number.
  bool has_claimed_ = false;
  bool is_resolved_ = false;
  CmHandler handler_;
  std::function<bool()> is_full_;
};

class Ports {
 public:
  explicit Ports(PortRegistry& registry) : registry_(registry) {}

  // `device_port` has the address, or is kNoPort for the wildcard.
  absl::StatusOr<std::unique_ptr<BoundPort>> Bind(HostIndex host, PortSpace space,
                                                  PortId device_port, const SocketAddress& address,
                                                  const BindOptions& options);
  // For a request that arrives at `claim`. Null if there is none.
  BoundPort* FindListener(const PortClaim& claim) const;
  void StopListeners(HostIndex host);
  int size() const { return static_cast<int>(bound_.size()); }

 private:
  friend class BoundPort;

  using Number = std::tuple<HostIndex, PortSpace, uint16_t>;

  static Number NumberOf(const PortClaim& claim) { return {claim.host, claim.space, claim.number}; }
  auto On(const PortClaim& claim) const {
    const auto [first, last] = bound_.equal_range(NumberOf(claim));
    return std::ranges::subrange(first, last);
  }
  absl::Status CheckFree(const BoundPort& port, bool as_shared) const;
  absl::Status Claim(BoundPort& port);
  absl::Status ClaimEphemeral(BoundPort& port);

  PortRegistry& registry_;
  std::multimap<Number, BoundPort*> bound_;
};

}  // namespace fauxband::emu

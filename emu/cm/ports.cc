#include "emu/cm/ports.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace fauxband::emu {
namespace {

constexpr uint16_t kFirstUnprivilegedPort = 1024;

}  // namespace

BoundPort::~BoundPort() {
  const auto same_number = ports_.On(claim_);
  const auto own =
      std::ranges::find(same_number, this, [](const auto& entry) { return entry.second; });
  if (own != same_number.end()) ports_.bound_.erase(own);
  if (!has_claimed_) return;
  for (const PortClaim& claim : Claims()) ports_.registry_.Release(claim);
}

absl::InlinedVector<PortClaim, 2> BoundPort::Claims() const {
  if (options_.is_one_family) return {claim_};
  return {claim_, InOtherFamily(claim_)};
}

absl::Status BoundPort::ClashWith(bool wildcard) const {
  if (!wildcard && device_port() != kNoPort)
    return ErrnoError(EADDRINUSE, "%s is taken", address_.ToString());
  return ErrnoError(EADDRNOTAVAIL,
                    "%s is taken; Linux has this error where one of the two is a wildcard",
                    address_.ToString());
}

absl::Status BoundPort::StopSharing() {
  if (!options_.is_shared) return absl::OkStatus();
  FAUX_RETURN_IF_ERROR(ports_.CheckFree(*this, /*as_shared=*/false));
  if (!has_claimed_) FAUX_RETURN_IF_ERROR(ports_.Claim(*this));
  options_.is_shared = false;
  return absl::OkStatus();
}

void BoundPort::Listen(CmHandler handler, std::function<bool()> is_full) {
  handler_ = std::move(handler);
  is_full_ = std::move(is_full);
}

absl::StatusOr<std::unique_ptr<BoundPort>> Ports::Bind(HostIndex host, PortSpace space,
                                                       PortId device_port,
                                                       const SocketAddress& address,
                                                       const BindOptions& options) {
  std::unique_ptr<BoundPort> port(new BoundPort(
      *this, {host, space, FamilyOf(address), address.port(), device_port}, address, options));
  if (address.port() == 0) {
    FAUX_RETURN_IF_ERROR(ClaimEphemeral(*port));
  } else if (address.port() < kFirstUnprivilegedPort && !registry_.IsPrivileged()) {
    return ErrnoError(EACCES, "port %d is below 1024, and so needs CAP_NET_BIND_SERVICE",
                      address.port());
  } else {
    FAUX_RETURN_IF_ERROR(CheckFree(*port, options.is_shared));
    if (!options.is_shared) FAUX_RETURN_IF_ERROR(Claim(*port));
  }
  bound_.emplace(NumberOf(port->claim_), port.get());
  return port;
}

absl::Status Ports::CheckFree(const BoundPort& port, bool as_shared) const {
  bool is_claimed_here = false;
  for (const auto& [number, other] : On(port.claim_)) {
    is_claimed_here |= other->has_claimed_;
    if (other == &port || (as_shared && other->options_.is_shared)) continue;
    if (port.options_.is_one_family && other->options_.is_one_family &&
        port.claim_.family != other->claim_.family)
      continue;
    if (other->device_port() == kNoPort || port.device_port() == kNoPort ||
        other->device_port() == port.device_port())
      return port.ClashWith(other->device_port() == kNoPort && !other->is_resolved_);
  }
  // One that is not shared meets the other processes when it claims.
  if (!as_shared || is_claimed_here) return absl::OkStatus();
  for (const PortClaim& claim : port.Claims()) {
    if (const auto holder = registry_.FindHolder(claim)) return port.ClashWith(holder->is_wildcard);
  }
  return absl::OkStatus();
}

absl::Status Ports::Claim(BoundPort& port) {
  const auto claims = port.Claims();
  for (const PortClaim& claim : claims) {
    if (registry_.Claim(claim)) continue;
    if (claim != claims.front()) registry_.Release(claims.front());
    return port.ClashWith(registry_.FindHolder(claim).value_or(PortHolder()).is_wildcard);
  }
  port.has_claimed_ = true;
  return absl::OkStatus();
}

absl::Status Ports::ClaimEphemeral(BoundPort& port) {
  // Those that turn out to be in use are kept until the end, so that none comes up twice.
  std::vector<PortClaim> unfit;
  while (!port.has_claimed_ && registry_.ClaimEphemeral(port.claim_)) {
    port.has_claimed_ = CheckFree(port, /*as_shared=*/false).ok() &&
                        (port.options_.is_one_family || registry_.Claim(port.Claims().back()));
    if (!port.has_claimed_) unfit.push_back(port.claim_);
  }
  for (const PortClaim& claim : unfit) registry_.Release(claim);
  if (!port.has_claimed_)
    return ErrnoError(EADDRNOTAVAIL, "all %d ephemeral ports are taken", kEphemeralPorts);
  port.address_ = port.address_.WithPort(port.claim_.number);
  return absl::OkStatus();
}

BoundPort* Ports::FindListener(const PortClaim& claim) const {
  for (const auto& [number, port] : On(claim)) {
    if (port->handler_ && (!port->options_.is_one_family || port->claim_.family == claim.family) &&
        (port->device_port() == kNoPort || port->device_port() == claim.device_port))
      return port;
  }
  return nullptr;
}

void Ports::StopListeners(HostIndex host) {
  for (const auto& [number, port] : bound_) {
    if (port->claim_.host == host) port->handler_ = nullptr;
  }
}

}  // namespace fauxband::emu

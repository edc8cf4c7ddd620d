// The seventh field of a dat.conf entry, which says which port of which device an IA is.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/socket_address.h"
#include "base/status.h"

namespace fauxband::verbs {

// "ib0 0", "192.0.2.1 0", "node7-ib 0" or "mlx5_0 1". A missing number is 0.
struct InstanceData {
  static absl::StatusOr<InstanceData> Parse(absl::string_view text);

  std::string name;
  uint8_t port = 0;
};

// rdma_cm finds devices by IP address, so every form comes down to addresses to try.
struct Candidates {
  // Best first: IPv4, then IPv6, then link-local IPv6. Never empty.
  std::vector<SocketAddress> addresses;
  // If set, only an address on this device and port will do.
  std::string device;
  uint8_t port = 0;
};

// `devices` names this machine's RDMA devices.
absl::StatusOr<Candidates> FindCandidates(const InstanceData& instance,
                                          const std::vector<std::string>& devices);

}  // namespace fauxband::verbs

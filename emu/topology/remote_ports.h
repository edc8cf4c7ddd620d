#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "base/socket_address.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// The ids that one process has given to addresses on the wire. None is taken back. Thread-safe.
class RemotePorts {
 public:
  static constexpr size_t kCapacity = kNoPort - kAnyRemotePort - 1;

  // These two give kNoPort for an address that has none.
  PortId Find(const SocketAddress& address) const;
  PortId FindOrAdd(const SocketAddress& address);
  // The wildcard for an id that no address has.
  SocketAddress AddressOf(PortId port) const;

 private:
  using Key = std::pair<uint64_t, uint64_t>;

  static Key KeyOf(const SocketAddress& address);

  mutable Mutex mutex_;
  absl::flat_hash_map<Key, PortId> ids_ ABSL_GUARDED_BY(mutex_);
  // From the id after kAnyRemotePort.
  std::vector<SocketAddress> addresses_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace fauxband::emu

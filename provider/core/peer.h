// The other side of a connection, as DAT names it.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/socket_address.h"
#include "provider/core/attributes.h"
#include "provider/core/dat.h"

namespace fauxband::provider {

// The reference provider's mapping, so that the two can connect to each other.
constexpr uint16_t PortFor(DAT_CONN_QUAL qualifier) {
  return qualifier >= 1 && qualifier <= UINT16_MAX ? qualifier : qualifier % 32001 + 33534;
}

struct Peer {
  static Peer At(const SocketAddress& address) { return {address.WithPort(0), address.port()}; }

  SocketAddress socket_address() const { return address.WithPort(PortFor(qualifier)); }

  // With no port.
  SocketAddress address;
  DAT_PORT_QUAL qualifier;
};

// Consumers get pointers into this, so it never moves its bytes.
class ReceivedData {
 public:
  // Padding beyond what the provider advertises is dropped.
  void Assign(std::span<const std::byte> data, DAT_COUNT max_size) {
    size_ = std::min<DAT_COUNT>(data.size(), max_size);
    std::copy_n(data.begin(), size_, bytes_.begin());
  }

  DAT_COUNT size() const { return size_; }
  std::span<const std::byte> bytes() const { return std::span(bytes_).first(size_); }
  // Null if there is none.
  void* data() { return size_ > 0 ? bytes_.data() : nullptr; }

 private:
  alignas(std::max_align_t) std::array<std::byte, kMaxPrivateData> bytes_;
  DAT_COUNT size_ = 0;
};

inline DAT_EVENT ConnectionEvent(DAT_EVENT_NUMBER number, DAT_EP_HANDLE ep, ReceivedData& data) {
  return {.event_number = number,
          .event_data = {.connect_event_data = {ep, data.size(), data.data()}}};
}

}  // namespace fauxband::provider

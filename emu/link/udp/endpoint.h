#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "emu/link/udp/batches.h"
#include "emu/link/udp/board.h"
#include "emu/topology/wire_spec.h"
#include "emu/wire/frame.h"
#include "emu/wire/roce.h"

namespace fauxband::emu {

// Where frames become packets and packets frames, for the gateway and for each process. Nothing
// passes here to or from outside the subnet. Not thread-safe.
class WireEndpoint {
 public:
  // Is shown the packets that are sent, and those that Admit is given from within the subnet.
  using Tap = std::function<void(const UdpHeaders&, std::span<const std::byte> packet)>;

  WireEndpoint(const WireSpec& spec, std::shared_ptr<WireBoard> board)
      : spec_(spec), board_(std::move(board)), outgoing_(*board_) {}

  WireBoard& board() const { return *board_; }
  SendBatch& outgoing() { return outgoing_; }
  const SendBatch& outgoing() const { return outgoing_; }
  void set_tap(Tap tap) { tap_ = std::move(tap); }

  // Adds the frame's packets to outgoing().
  void Queue(const Frame& frame, const SocketAddress& to);
  // Nothing, and it is counted, if the packet must be dropped. See PacketDecoder.
  std::optional<Frame> Admit(const SocketAddress& from, std::span<const std::byte> packet);

 private:
  bool Reaches(const SocketAddress& address);

  const WireSpec spec_;
  const SocketAddress own_ = spec_.SocketAddressOf(spec_.subnet.address());
  const std::shared_ptr<WireBoard> board_;
  // The last that it was found to reach.
  std::optional<in6_addr> last_peer_;
  Tap tap_;
  PacketDecoder decoder_;
  SendBatch outgoing_;
};

}  // namespace fauxband::emu

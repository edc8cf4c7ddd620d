// What the tests of the wire share. Its machines are addresses of one subnet of loopback.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "emu/link/udp/board.h"
#include "emu/testing/party.h"
#include "emu/wire/roce.h"

namespace fauxband::emu {

// Address `number` of the subnet. From 256 on they are outside it.
SocketAddress WireAddress(int number);

// What `fauxband run --wire` sets up. Make it before any thread.
class WireMachine {
 public:
  explicit WireMachine(int number, uint32_t mtu = 1024);
  WireMachine(const WireMachine&) = delete;
  WireMachine& operator=(const WireMachine&) = delete;
  ~WireMachine();

  const SocketAddress& address() const { return address_; }
  // For its processes.
  const Settings& settings() const { return settings_; }
  Settings WithFault(const std::string& rule) const;
  uint64_t dropped(WireBoard::Drop why) const { return board_->dropped(why); }
  uint64_t received() const { return board_->received; }

 private:
  const SocketAddress address_;
  const Settings settings_;
  Child gateway_;
  std::shared_ptr<WireBoard> board_;
};

// How `party` names a QP at another address.
Endpoint RemoteQp(const Party& party, const SocketAddress& address, uint32_t qp_number,
                  uint32_t qkey = 0);

// Another RoCE stack, which the test plays packet by packet.
class Stranger {
 public:
  using Bytes = std::vector<std::byte>;

  Stranger(int number, const SocketAddress& peer);

  const SocketAddress& address() const { return address_; }

  // With its ICRC. An RC frame needs only its opcode, flags, QP and PSN.
  Bytes Encode(Header header, std::span<const std::byte> payload = {}) const;
  void Seal(Bytes& packet) const;
  void SendBytes(const Bytes& packet) const;
  void Send(const Header& header, std::span<const std::byte> payload = {}) const {
    SendBytes(Encode(header, payload));
  }
  void Send(const Message& message) const;

  // These fail the test if no packet comes, or a bad one. A frame lasts until the next call.
  Frame Next();
  Message NextMessage();
  bool has_packet() const;

 private:
  const SocketAddress address_;
  const SocketAddress peer_;
  const UniqueFd socket_;
  Bytes last_;
  PacketDecoder decoder_;
};

}  // namespace fauxband::emu

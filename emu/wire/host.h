// All that the adapter and the connection manager get from the world. They do no I/O themselves,
// which is why the same code runs in a simulation and between processes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/socket_address.h"
#include "base/status.h"
#include "base/time.h"
#include "emu/wire/frame.h"

namespace fauxband::emu {

enum class PortSpace : uint8_t { kReliable, kDatagram };

// A connection manager's port, on one device or, with kNoDevice, on all of them.
struct Port {
  PortSpace space;
  DeviceIndex device;
  uint16_t number;
};

class Host {
 public:
  virtual ~Host() = default;

  virtual Member member() const = 0;
  virtual Time Now() const = 0;
  // Whether other processes can be on the fabric.
  virtual bool is_shared() const = 0;

  // Room to build the payload of a frame in, or null if the queue is full and the caller must try
  // again later. Commit sends it; reserving again abandons it.
  virtual std::byte* Reserve(const Header& header) = 0;
  virtual void Commit(const Header& header) = 0;
  // Sends a small frame that must not wait. False if no process owns its destination.
  virtual bool SendNow(Header header, std::span<const std::byte> payload) = 0;
  // Sends to every process that has joined a group. False, with nothing sent, if one is full.
  virtual bool Multicast(const Frame& frame) = 0;
  virtual void SetMulticastInterest(bool interested) = 0;

  // False if the port is held, by this process or another.
  virtual bool ClaimPort(const Port& port) = 0;
  virtual void ReleasePort(const Port& port) = 0;
  virtual std::optional<Member> FindPortOwner(const Port& port) = 0;

  virtual bool IsAddressOfThisMachine(const SocketAddress& address) = 0;
  // EFAULT unless the whole range is mapped with the rights asked for.
  virtual absl::Status CheckMapped(const void* address, uint64_t length, bool writable) = 0;
};

}  // namespace fauxband::emu

#pragma once

#include <deque>
#include <optional>

#include "emu/channel/device.h"
#include "emu/cm/manager.h"

namespace fauxband::emu {

// One end of a connection, driven through the connection manager. Takes the emulator's lock itself.
class CmSide {
 public:
  // On the emulator's present host.
  explicit CmSide(Emulator& emulator) : emulator_(emulator), host_(emulator.host()) {}
  CmSide(const CmSide&) = delete;
  CmSide& operator=(const CmSide&) = delete;
  ~CmSide();

  // The first request becomes this side's connection. Next refuses any other.
  absl::Status Listen(const SocketAddress& address, PortSpace space = PortSpace::kReliable);
  // From the first device.
  absl::Status Connect(const SocketAddress& address, ConnectRequest request = {});
  // Waits for an event.
  absl::StatusOr<CmEvent> Next();
  size_t pending_events();
  void Release();

  // The connection, locked until the end of the expression: side->Accept({}).
  class Locked {
   public:
    Locked(Emulator& emulator, Connection* connection)
        : emulator_(emulator), lock_(std::in_place, emulator), connection_(connection) {}
    ~Locked() {
      lock_.reset();
      emulator_.Run([] {});
    }

    Connection* operator->() const { return connection_; }

   private:
    Emulator& emulator_;
    std::optional<Emulator::Lock> lock_;
    Connection* connection_;
  };
  Locked operator->() { return {emulator_, connection_.get()}; }

 private:
  CmHandler Recorder();

  Emulator& emulator_;
  const HostIndex host_;
  // Guarded by the emulator's lock.
  std::deque<CmEvent> events_;
  std::unique_ptr<BoundPort> port_;
  ConnectionPtr connection_;
};

// Connects `client` to `server`, which listens at `address`, and takes the events of both.
absl::Status Establish(CmSide& client, CmSide& server, const SocketAddress& address);

// Waits for an event, which must be of this kind.
absl::StatusOr<CmEvent> Expect(CmSide& side, CmEvent::Kind kind);

}  // namespace fauxband::emu

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/intrusive_list.h"
#include "emu/wire/cm_message.h"
#include "emu/wire/frame.h"

namespace fauxband::emu {

// The adapter's way to send a frame to the port and the QP number in its header.
// Not thread-safe.
class Link {
 public:
  // One that may have to wait for room. It waits for one way at a time.
  class Sender : public ListNode<Sender> {
   public:
    // Its turn has come. It must only take note.
    virtual void OnRoom() = 0;

   protected:
    ~Sender() = default;
  };

  // Room for the payload of one frame.
  struct Reservation {
    // Null if the way is full. The sender is then told when to try again.
    std::byte* payload = nullptr;
    // The link's own note of where the frame goes.
    void* route = nullptr;
  };

  virtual ~Link() = default;

  // Build the payload in place, and Commit to send it. Any other call in between abandons it.
  // A narrow way lowers the payload_size of a run of packets, by whole packets.
  virtual Reservation Reserve(Header& header, Sender& sender) = 0;
  virtual void Commit(const Reservation& reservation, const Header& header) = 0;
  // Sends a small frame that must not wait. False if no process holds its destination.
  virtual bool SendNow(Header header, std::span<const std::byte> payload) = 0;
  // Sends to every process that has joined a group. False, with nothing sent, if one is full.
  virtual bool Multicast(const Frame& frame, Sender& sender) = 0;
  virtual void SetMulticastInterest(bool interested) = 0;

  // CM-5: what the process's host is to send to the remote port `to` if the process dies, as a
  // kernel would. It takes the place of the last message with that `source_id`.
  virtual void SendAtDeath(PortId to, const Message& message) = 0;
  virtual void SendNothingAtDeath(uint32_t source_id) = 0;

  // Whether the destination of `probe` can echo it (see Opcode::kProbe). If not, every timeout
  // counts, as it does on hardware.
  virtual bool CanProbe(const Header& probe) = 0;
  // False if the process that `probe` was sent to has been lost since, and will not echo it.
  virtual bool HasRoute(const Header& probe) = 0;
  // Whether other processes can be on the fabric.
  virtual bool is_shared() const = 0;

  // Has frames for the QP numbers of `block`, on any port of `host`, come to this process for as
  // long as it lives. False if another process holds them.
  virtual bool LeaseQpNumbers(HostIndex host, uint32_t block) = 0;
  // Where this process takes CM messages on `host`: number 1 of its first block.
  virtual uint32_t ManagementQp(HostIndex host) const = 0;
};

}  // namespace fauxband::emu

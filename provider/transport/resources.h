// The verbs objects of a transport. See device.h for threading, lifetimes and errors.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <span>

#include "base/status.h"

namespace fauxband::transport {

// The core's name for one of its objects. The transport hands it back in events.
using Tag = uint64_t;

class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
};

class MemoryRegion : public Resource {
 public:
  virtual uint32_t lkey() const = 0;
  virtual uint32_t rkey() const = 0;
};

// Destroying a window kills its key.
class MemoryWindow : public Resource {};

class AddressHandle : public Resource {
 public:
  // What goes into ibv_send_wr::wr.ud.ah. Only the transport looks behind it.
  virtual ibv_ah* get() = 0;
};

class CompletionQueue : public Resource {
 public:
  // Fills a front part of `completions` and returns its size.
  virtual int Poll(std::span<ibv_wc> completions) = 0;
  // Asks for one call of the device's service when the next completion is added.
  virtual void Arm(bool solicited_only) = 0;
  // Whether the arming has fired since this was last asked. True at the latest in that call.
  virtual bool TakeNotification() = 0;
};

class SharedReceiveQueue : public Resource {
 public:
  virtual absl::Status Post(const ibv_recv_wr& request) = 0;
  virtual absl::Status Resize(uint32_t depth) = 0;
};

struct WindowBinding {
  uint64_t wr_id;
  unsigned send_flags;
  // Null, with a length of 0, unbinds a window of type 1.
  MemoryRegion* region;
  uint64_t address;
  uint64_t length;
  unsigned access;
};

// A reliable QP is born in INIT, and its connection takes it to RTS. It allows every remote
// operation that the device has. A datagram QP is born in RTS with kDatagramQkey.
class QueuePair : public Resource {
 public:
  static constexpr uint32_t kDatagramQkey = 0x01234567;
  // 0.64 ms. rdma_cm's own choice stalls a sender for 655 ms each time that a receive is late.
  static constexpr uint8_t kRnrTimer = 12;

  virtual uint32_t number() const = 0;

  // One request each: `next` is null.
  virtual absl::Status PostSend(const ibv_send_wr& request) = 0;
  virtual absl::Status PostReceive(const ibv_recv_wr& request) = 0;

  // Posts a bind and returns the window's new key. A window of type 2 must not be bound.
  virtual absl::StatusOr<uint32_t> PostBind(MemoryWindow& window, const WindowBinding& binding) = 0;

  // Moves the QP to ERR. On return, each buffer that it took from an SRQ has a completion in the
  // CQ, as far as the device can tell within a bounded wait. Other flushes may never come.
  virtual void Stop() = 0;

  // Returns a datagram QP to RTS after a failed send.
  virtual absl::Status Recover() = 0;
};

struct QueuePairSpec {
  Tag tag;
  ibv_qp_type type;  // RC or UD.
  CompletionQueue* send_cq;
  CompletionQueue* receive_cq;
  SharedReceiveQueue* srq;  // May be null.
  ibv_qp_cap capacity;
};

class ProtectionDomain : public Resource {
 public:
  virtual absl::StatusOr<std::unique_ptr<MemoryRegion>> Register(void* address, uint64_t length,
                                                                 unsigned access) = 0;
  virtual absl::StatusOr<std::unique_ptr<MemoryWindow>> CreateWindow(ibv_mw_type type) = 0;
  virtual absl::StatusOr<std::unique_ptr<AddressHandle>> CreateAddressHandle(
      const ibv_ah_attr& path) = 0;
  virtual absl::StatusOr<std::unique_ptr<SharedReceiveQueue>> CreateSrq(Tag tag, uint32_t depth,
                                                                        uint32_t segments) = 0;
  virtual absl::StatusOr<std::unique_ptr<QueuePair>> CreateQp(const QueuePairSpec& spec) = 0;
};

}  // namespace fauxband::transport

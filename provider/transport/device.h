// What the provider core needs from an RDMA device.
//
// Threads: the core makes one call at a time on a device and the objects made from it, from any
// thread. The exceptions are in waiting.h.
// Lifetimes: the core destroys an object before anything that it was made from or with. Events
// may still carry the tag of a destroyed object; the core ignores those.
// Errors carry an errno (base/status.h), from which the core chooses the DAT code, and a message
// that a user can act on.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/socket_address.h"
#include "base/status.h"
#include "base/time.h"
#include "provider/transport/connection.h"
#include "provider/transport/resources.h"
#include "provider/transport/waiting.h"

namespace fauxband::transport {

struct DeviceInfo {
  std::string name;
  std::string vendor;
  SocketAddress address;
  // With max_srq or max_mw 0, or atomic_cap NONE, the device lacks that feature. The flags say
  // which types of window it has, and whether an SRQ can be resized. A send queue of
  // max_qp_wr can be had with one segment and no inline data.
  ibv_device_attr limits;
  ibv_port_attr port;
  // The most that a request, an acceptance and a rejection can each carry.
  uint32_t max_private_data;
  uint32_t max_inline_data;
  bool has_immediate_data;
  bool has_datagrams;
  bool has_send_with_invalidate;
  // iWARP: the buffer that a read fills must allow remote writes.
  bool read_needs_remote_write;
  // iWARP: a message that finds no receive ends its connection.
  bool missing_receive_is_fatal;
  // How many polls are likely to be cheaper than going to sleep. A count and not a time, since
  // both get dearer together on a slow machine.
  int polls_before_sleep;
  Idler idler;
  // Null, or one that lasts as long as the process.
  const CallObserver* call_observer;
};

class Device : public Resource {
 public:
  virtual const DeviceInfo& info() const = 0;

  virtual absl::StatusOr<std::unique_ptr<ProtectionDomain>> CreatePd() = 0;
  virtual absl::StatusOr<std::unique_ptr<CompletionQueue>> CreateCq(uint32_t capacity) = 0;

  // Listens on the device's address. Port 0 picks a free, unprivileged one. A port that is taken
  // is EADDRINUSE.
  virtual absl::StatusOr<std::unique_ptr<Listener>> Listen(Tag tag, uint16_t port) = 0;

  // Does not block. An address that cannot be reached is an event, not an error; one of a family
  // that the device cannot use is EAFNOSUPPORT.
  virtual absl::StatusOr<std::unique_ptr<Connection>> Connect(const SocketAddress& remote,
                                                              const ConnectionOffer& offer) = 0;

  // Does not block. If an error of a QP led to the end of its connection, the error comes first.
  virtual std::optional<Event> NextEvent() = 0;

  virtual Time Now() = 0;
  virtual std::shared_ptr<Notifier> CreateNotifier() = 0;
  // At most one for a device. It is also called when the device has an event, and when an armed CQ
  // fires. The function must call NextEvent until that is empty.
  virtual absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) = 0;
};

// One for each provider library.
struct Backend {
  const char* provider_name;
  // `instance_data` is the seventh field of the dat.conf entry. Each call opens a device of its
  // own: two of them share no objects and no events.
  absl::StatusOr<std::unique_ptr<Device>> (*open)(const std::string& instance_data);
};

}  // namespace fauxband::transport

#pragma once

#include "provider/transport/resources.h"
#include "provider/verbs/adapter.h"

namespace fauxband::verbs {

// What the context pointer of a QP or an SRQ points to.
struct EventTarget {
  transport::Tag tag;
  // The QP is in ERR and will take no more from its SRQ.
  bool last_wqe_reached = false;
};

// Reads a device's asynchronous events. Each is acknowledged at once, since destroying an object
// waits for that.
class AsyncEvents {
 public:
  explicit AsyncEvents(Adapter& adapter) : adapter_(adapter) {}

  // Moves what the kernel has to the adapter's queue. Does not block.
  void Drain();

  // Waits, for a bounded time, until `qp` has had its last-WQE event.
  void AwaitLastWqe(const EventTarget& qp);

 private:
  enum class LastWqe { kUnknown, kSent, kNeverSent };

  void Handle(const ibv_async_event& event);

  Adapter& adapter_;
  LastWqe last_wqe_ = LastWqe::kUnknown;
  bool device_gone_ = false;
};

}  // namespace fauxband::verbs

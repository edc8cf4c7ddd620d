#include "provider/verbs/async_events.h"

#include <array>

#include "base/os.h"
#include "provider/verbs/errors.h"

namespace fauxband::verbs {
namespace {

using Kind = transport::Event::Kind;

constexpr Time kLastWqePatience = std::chrono::seconds(1);
// How long a device that does not raise QP_LAST_WQE_REACHED is given to finish its flush.
constexpr Time kFlushGrace = std::chrono::milliseconds(2);

EventTarget& TargetOf(void* context) { return *static_cast<EventTarget*>(context); }

}  // namespace

void AsyncEvents::Drain() {
  ibv_context* const context = adapter_.context.get();
  while (!device_gone_) {
    ibv_async_event event = {};
    if (const int error = ErrnoFrom([&] { return ibv_get_async_event(context, &event); })) {
      device_gone_ = adapter_.events.DropIfDead(context->async_fd, error);
      if (device_gone_) adapter_.events.FailDevice(adapter_.info.name, "the device was removed");
      return;
    }
    Handle(event);
    ibv_ack_async_event(&event);
  }
}

void AsyncEvents::AwaitLastWqe(const EventTarget& qp) {
  // iWARP has no QP_LAST_WQE_REACHED, and some other devices never raise it. After one full wait in
  // vain, later waits use the short grace period.
  const bool expected =
      last_wqe_ == LastWqe::kSent || (last_wqe_ == LastWqe::kUnknown && !adapter_.is_iwarp());
  const Time deadline = MonotonicNow() + (expected ? kLastWqePatience : kFlushGrace);
  std::array<pollfd, 1> readable = {{{.fd = adapter_.context->async_fd, .events = POLLIN}}};
  for (Drain(); !qp.last_wqe_reached && !device_gone_ && MonotonicNow() < deadline; Drain()) {
    PollUntil(readable, deadline);
  }
  if (last_wqe_ == LastWqe::kUnknown) last_wqe_ = LastWqe::kNeverSent;
}

void AsyncEvents::Handle(const ibv_async_event& event) {
  const std::string& device = adapter_.info.name;
  const char* const what = ibv_event_type_str(event.event_type);
  switch (event.event_type) {
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      TargetOf(event.element.qp->qp_context).last_wqe_reached = true;
      last_wqe_ = LastWqe::kSent;
      break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
      Report(absl::StrFormat("%s qp 0x%06x: %s", device, event.element.qp->qp_num, what));
      adapter_.events.Push(
          {.kind = Kind::kQpError, .tag = TargetOf(event.element.qp->qp_context).tag});
      break;
    case IBV_EVENT_SRQ_ERR:
      Report(absl::StrFormat("%s: %s", device, what));
      adapter_.events.Push(
          {.kind = Kind::kSrqError, .tag = TargetOf(event.element.srq->srq_context).tag});
      break;
    case IBV_EVENT_PORT_ERR:
      if (event.element.port_num != adapter_.port()) break;
      Report(absl::StrFormat("%s: port %d went down", device, adapter_.port()));
      adapter_.events.Push({.kind = Kind::kPortDown});
      break;
    case IBV_EVENT_CQ_ERR:
      Report(absl::StrFormat("%s: %s", device, what));
      adapter_.events.Push({.kind = Kind::kCqOverrun});
      break;
    case IBV_EVENT_DEVICE_FATAL:
      adapter_.events.FailDevice(device, what);
      break;
    default:
      break;
  }
}

}  // namespace fauxband::verbs

// The faults that act on connections and on requests for them.

#include <rdma/rdma_cma.h>

#include "emu/faults/injector.h"

namespace fauxband::emu {
namespace {

// The status with which Linux most often gives the event.
int UsualStatus(int event) {
  switch (event) {
    case RDMA_CM_EVENT_ADDR_ERROR:
      return -EHOSTUNREACH;
    case RDMA_CM_EVENT_ROUTE_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
      return -ETIMEDOUT;
    case RDMA_CM_EVENT_CONNECT_ERROR:
      return -ECONNRESET;
    case RDMA_CM_EVENT_MULTICAST_ERROR:
      return -ENETRESET;
    case RDMA_CM_EVENT_REJECTED:
      return static_cast<int>(RejectReason::kConsumer);
    default:
      return 0;
  }
}

ForcedCmEvent EventOf(const Rule& rule) {
  const int type = rule.cm_event.value_or(RDMA_CM_EVENT_REJECTED);
  return {type, rule.cm_status.value_or(UsualStatus(type))};
}

}  // namespace

std::optional<int> Injector::RefusesConnection(PortId device, PortId requester) {
  const Entry* entry = Pick(FaultKind::kReject, {.port = device, .peer_port = requester});
  return entry != nullptr ? std::optional(EventOf(entry->rule()).status) : std::nullopt;
}

std::optional<ForcedCmEvent> Injector::OnEstablished(PortId device, uint32_t qp) {
  const Entry* entry = Pick(FaultKind::kCmEvent, {.port = device, .qp = qp});
  return entry != nullptr ? std::optional(EventOf(entry->rule())) : std::nullopt;
}

void Injector::StrikeEstablishedConnections(Entry& entry) {
  if (entry.rule().kind != FaultKind::kCmEvent || !entry.trigger.IsOpen(Now())) return;
  connections_.ForEachEstablished([&](Connection& connection) {
    const MatchContext context = {.port = connection.route().local_port,
                                  .qp = connection.qp_number()};
    if (!entry.trigger.Picks(context)) return;
    Fire(entry, context);
    connection.Force(EventOf(entry.rule()));
  });
}

}  // namespace fauxband::emu

#include "emu/hca/outbound.h"

#include "absl/strings/str_cat.h"
#include "emu/hca/adapter.h"
#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

Failure AsFailure(ibv_wc_status status, const absl::Status& error) {
  return error.ok() ? nullptr : Fail(status, error.message());
}

// For a remote error the request is sent, marked for the peer to NAK, so that both QPs fail. No
// packet on the wire can have that mark.
[[gnu::cold, gnu::noinline]] Failure ForceFailure(const QueuePair& qp, SendWqe& request,
                                                  ibv_wc_status status) {
  request.is_forced_to_fail = true;
  if (qp.type() == IBV_QPT_RC && !request.operation->is_local && !IsRemote(qp.peer_port())) {
    if (status == IBV_WC_REM_INV_REQ_ERR) request.forced_nak = Header::kRefuseAsInvalid;
    if (status == IBV_WC_REM_ACCESS_ERR) request.forced_nak = Header::kRefuseAccess;
    if (status == IBV_WC_REM_OP_ERR) request.forced_nak = Header::kRefuseOperation;
  }
  if (request.forced_nak != 0) return nullptr;
  return Fail(status, "it was chosen to fail");
}

// IW-4: the response is a write, to keys that the request has named.
[[gnu::noinline]] Failure CheckIwarpReadTarget(QueuePair& qp, const SendWqe& request) {
  for (const ibv_sge& segment : qp.sends().ListOf(request)) {
    if (segment.length == 0) continue;
    const auto target = qp.adapter().keys().ResolveLocal(qp.accessor(), segment.lkey, segment.addr,
                                                         segment.length, IBV_ACCESS_REMOTE_WRITE);
    if (!target.ok())
      return Fail(IBV_WC_LOC_PROT_ERR,
                  absl::StrCat("on iWARP the peer writes the target of a read, and ",
                               target.status().message()));
  }
  return nullptr;
}

}  // namespace

[[gnu::cold, gnu::noinline]] Failure Fail(ibv_wc_status status, absl::string_view reason) {
  return std::make_unique<LocalFailure>(LocalFailure{status, absl::StrCat(reason)});
}

Failure StartRequest(QueuePair& qp, SendWqe& request) {
  qp.observers().Tell(&Observer::OnSendStarted, qp);
  if (Interceptor* interceptor = qp.node().interceptor()) {
    if (const auto status = interceptor->OnRequest(qp, request))
      return ForceFailure(qp, request, *status);
  }
  switch (request.operation->completion) {
    case IBV_WC_BIND_MW:
      return AsFailure(IBV_WC_MW_BIND_ERR, MemoryWindow::Bind(qp.accessor(), request.binding));
    case IBV_WC_LOCAL_INV:
      return AsFailure(IBV_WC_MW_BIND_ERR, MemoryWindow::Invalidate(qp.accessor(), request.value));
    case IBV_WC_COMP_SWAP:
    case IBV_WC_FETCH_ADD:
      if (request.length == sizeof(uint64_t)) return nullptr;
      return Fail(IBV_WC_LOC_LEN_ERR,
                  absl::StrFormat("its buffer has %d bytes, not 8", request.length));
    default:
      const Profile& profile = qp.adapter().profile();
      if (request.operation->completion == IBV_WC_RDMA_READ && profile.is_iwarp()) {
        if (Failure failure = CheckIwarpReadTarget(qp, request)) return failure;
      }
      const bool is_datagram = qp.type() == IBV_QPT_UD;
      return AsFailure(IBV_WC_LOC_LEN_ERR,
                       CheckAtMost("its length", request.length, is_datagram ? "mtu" : "max_msg_sz",
                                   is_datagram ? profile.mtu : profile.limits.max_msg_sz));
  }
}

uint8_t LastPacketFlags(const SendWqe& request) {
  return Header::kLast | request.operation->last_packet_flags |
         (request.has(IBV_SEND_SOLICITED) ? Header::kSolicited : 0);
}

FrameOutcome SendPayloadFrame(QueuePair& qp, const SendWqe& request, Sequence from,
                              uint32_t most_bytes) {
  SendQueue& sends = qp.sends();
  const uint64_t offset = (from - request.first) * qp.mtu();
  const uint64_t rest = request.length - offset;
  Header header = qp.HeaderFor(request.operation->wire);
  header.psn = PsnOf(from);
  header.payload_size = std::min<uint64_t>(rest, most_bytes);
  header.address = request.remote.address;
  header.key = request.remote.rkey;
  header.length = request.length;
  header.value = request.value;
  if (offset == 0) header.flags |= Header::kFirst | request.forced_nak;

  Link& link = qp.adapter().link();
  const Link::Reservation room = link.Reserve(header, qp);
  if (room.payload == nullptr) return {};
  if (header.payload_size == rest) header.flags |= LastPacketFlags(request);
  const absl::Status gathered = sends.Gather(request, offset, {room.payload, header.payload_size});
  if (!gathered.ok()) return {.failure = AsFailure(IBV_WC_LOC_PROT_ERR, gathered)};
  link.Commit(room, header);
  const uint32_t packets = PacketsFor(header.payload_size, qp.mtu());
  qp.port().CountSent(packets, header.payload_size);
  return {.packets_sent = packets};
}

}  // namespace fauxband::emu

#include "provider/verbs/listener.h"

#include <cstring>
#include <optional>

#include "provider/verbs/connection.h"
#include "provider/verbs/errors.h"

namespace fauxband::verbs {
namespace {

using Kind = transport::Event::Kind;

// The kernel's default maximum. The provider core enforces each service point's own backlog.
constexpr int kBacklog = 1024;
// A port that rdma_cm picks may be taken in the datagram space, or, on iWARP, by a TCP socket.
constexpr int kFreePortAttempts = 32;

// Where the port's GID table has the GID of our address. On RoCE it is there once for each version
// of the protocol, and rdma_cm prefers version 2.
std::optional<uint8_t> SourceGidIndex(const Adapter& adapter) {
  const ibv_gid& ours = adapter.anchor->route.addr.addr.ibaddr.sgid;
  std::optional<uint8_t> found;
  for (int index = 0; index < adapter.info.port.gid_tbl_len && index <= UINT8_MAX; ++index) {
    ibv_gid_entry entry = {};
    if (ibv_query_gid_ex(adapter.context.get(), adapter.port(), index, &entry, 0) != 0 ||
        std::memcmp(entry.gid.raw, ours.raw, sizeof ours.raw) != 0) {
      continue;
    }
    found = index;
    if (entry.gid_type != IBV_GID_TYPE_ROCE_V1) break;
  }
  return found;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Listen(Adapter& adapter, transport::Tag tag,
                                                           uint16_t port) {
  for (int attempt = 1;; ++attempt) {
    std::unique_ptr<Listener> listener(new Listener(adapter, tag));
    absl::Status status = listener->Open(port);
    if (status.ok()) return listener;
    if (port != 0 || ErrnoOf(status) != EADDRINUSE || attempt == kFreePortAttempts) return status;
  }
}

absl::Status Listener::Open(uint16_t wanted_port) {
  FAUX_ASSIGN_OR_RETURN(reliable_, ListenIn(RDMA_PS_TCP, wanted_port));
  if (adapter_.info.has_datagrams) {
    FAUX_ASSIGN_OR_RETURN(datagram_, ListenIn(RDMA_PS_UDP, port()));
  }
  return absl::OkStatus();
}

absl::StatusOr<UniqueCmId> Listener::ListenIn(rdma_port_space space, uint16_t wanted_port) {
  const SocketAddress address = adapter_.info.address.WithPort(wanted_port);
  FAUX_ASSIGN_OR_RETURN(UniqueCmId id, adapter_.cm.Bind(space, address, this));
  if (const int error = ErrnoFrom([&] { return rdma_listen(id.get(), kBacklog); })) {
    return CallError(error, "listen on " + address.ToString());
  }
  return id;
}

void Listener::Handle(CmEvent event) {
  if (event.type != RDMA_CM_EVENT_CONNECT_REQUEST) return;
  UniqueCmId id(event.id);
  if (id->qp_type == IBV_QPT_UD) return HandleDatagramRequest(std::move(id), event.private_data);

  // rdma_cm gives the peer's depths from our point of view.
  const uint8_t peer_responder_resources = event.reliable.initiator_depth;
  const uint8_t peer_initiator_depth = event.reliable.responder_resources;
  adapter_.events.Push({
      .kind = Kind::kRequest,
      .tag = tag_,
      .private_data = std::move(event.private_data),
      .request = std::make_unique<Connection>(adapter_, std::move(id), peer_responder_resources,
                                              peer_initiator_depth),
      .peer_responder_resources = peer_responder_resources,
      .peer_initiator_depth = peer_initiator_depth,
  });
}

void Listener::HandleDatagramRequest(UniqueCmId id, const transport::Bytes& message) {
  // Returning early destroys the id, which refuses the request.
  std::optional<transport::DatagramRequest> request = transport::DecodeDatagramRequest(message);
  if (!request) return;
  ibv_ah_attr& path = request->sender.path;
  path.port_num = adapter_.port();
  if (adapter_.info.port.link_layer == IBV_LINK_LAYER_ETHERNET || path.grh.hop_limit > 1 ||
      (adapter_.info.port.flags & IBV_QPF_GRH_REQUIRED) != 0) {
    const std::optional<uint8_t> index = SourceGidIndex(adapter_);
    if (!index) return;
    path.is_global = 1;
    path.grh.sgid_index = *index;
  }
  // A SIDR request pads its private data. Cut it to the size that the provider advertises.
  request->private_data.resize(adapter_.info.max_private_data);
  adapter_.events.Push({
      .kind = Kind::kRequest,
      .tag = tag_,
      .private_data = std::move(request->private_data),
      .request = std::make_unique<Connection>(adapter_, std::move(id), request->sender),
      .qp_type = IBV_QPT_UD,
  });
}

}  // namespace fauxband::verbs

#include "provider/verbs/cm_channel.h"

#include "provider/verbs/errors.h"

namespace fauxband::verbs {

absl::StatusOr<CmChannel> CmChannel::Create() {
  UniqueCmChannel channel(rdma_create_event_channel());
  if (channel != nullptr) return CmChannel(std::move(channel));
  const int error = errno;
  FAUX_RETURN_IF_ERROR(CheckDeviceFile("/dev/infiniband/rdma_cm", "rdma_ucm"));
  return CallError(error, "open the RDMA connection manager");
}

absl::StatusOr<UniqueCmId> CmChannel::Bind(rdma_port_space space, SocketAddress address,
                                           CmHandler* handler) {
  rdma_cm_id* created = nullptr;
  int error = ErrnoFrom([&] { return rdma_create_id(channel_.get(), &created, handler, space); });
  if (error != 0) return CallError(error, "create an rdma_cm id");
  UniqueCmId id(created);
  error = ErrnoFrom([&] { return rdma_bind_addr(id.get(), address.get()); });
  if (error == EACCES && address.port() != 0) {
    return ErrnoError(error, "cannot bind to %s: the port is privileged; use one above 1023",
                      address.ToString());
  }
  // The address is known to be ours, so a wildcard has the port.
  if (error == EADDRNOTAVAIL && address.port() != 0) error = EADDRINUSE;
  if (error != 0) return CallError(error, "bind to " + address.ToString());
  return id;
}

std::optional<CmEvent> CmChannel::Read() {
  rdma_cm_event* event = nullptr;
  if (ErrnoFrom([&] { return rdma_get_cm_event(channel_.get(), &event); }) != 0) {
    return std::nullopt;
  }
  CmEvent copy = {.type = event->event, .status = event->status, .id = event->id};
  const auto keep = [&copy](const auto& parameters) {
    if (const auto* data = static_cast<const std::byte*>(parameters.private_data)) {
      copy.private_data.assign(data, data + parameters.private_data_len);
    }
    return parameters;
  };
  if (event->id->qp_type == IBV_QPT_UD) {
    copy.datagram = keep(event->param.ud);
  } else {
    copy.reliable = keep(event->param.conn);
  }
  rdma_ack_cm_event(event);
  return copy;
}

void CmChannel::Dispatch(CmEvent event) {
  // The id of a request starts with its listener's context.
  if (auto* handler = static_cast<CmHandler*>(event.id->context)) {
    handler->Handle(std::move(event));
  } else {
    lingering_.erase(event.id);
  }
}

void CmChannel::Linger(UniqueCmId id) {
  rdma_cm_id* const key = id.get();
  key->context = nullptr;
  lingering_.emplace(key, std::move(id));
}

}  // namespace fauxband::verbs

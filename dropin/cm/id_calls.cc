// The entry points that go straight to an Id.

#include "dropin/cm/addresses.h"
#include "dropin/cm/id.h"

namespace fauxband::dropin {
namespace {

__be16 PortOf(const sockaddr& address) {
  return SizeOf(address) != 0 ? htons(FromProgram(&address)->port()) : 0;
}

}  // namespace

extern "C" {

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space ps) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(id, "id"));
    FAUX_ASSIGN_OR_RETURN(*id, Id::Create(channel, context, ps));
    return absl::OkStatus();
  });
}

int rdma_destroy_id(rdma_cm_id* id) {
  return CallOnId(__func__, id, [](Id& found) { return found.Destroy(); });
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  return CallOnId(__func__, id, [&](Id& found) { return found.Migrate(channel); });
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, size_t optlen) {
  return CallOnId(__func__, id,
                  [&](Id& found) { return found.SetOption(level, optname, optval, optlen); });
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  return CallOnId(__func__, id, [&](Id& found) { return found.Bind(addr); });
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
  return CallOnId(__func__, id,
                  [&](Id& found) { return found.ResolveAddress(src_addr, dst_addr); });
}

int rdma_resolve_route(rdma_cm_id* id, int timeout_ms) {
  return CallOnId(__func__, id, [&](Id& found) {
    return timeout_ms != 0 ? found.ResolveRoute() : ErrnoError(EINVAL, "timeout_ms is 0");
  });
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return PortOf(id->route.addr.src_addr); }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return PortOf(id->route.addr.dst_addr); }

int rdma_listen(rdma_cm_id* id, int backlog) {
  return CallOnId(__func__, id, [&](Id& found) { return found.Listen(backlog); });
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return CallOnId(__func__, id, [&](Id& found) { return found.Connect(conn_param); });
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return CallOnId(__func__, id, [&](Id& found) { return found.Accept(conn_param); });
}

int rdma_reject(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
  return CallOnId(__func__, id, [&](Id& found) {
    return found.Reject(private_data, private_data_len, emu::RejectReason::kConsumer);
  });
}

int rdma_reject_ece(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
  return CallOnId(__func__, id, [&](Id& found) {
    return found.Reject(private_data, private_data_len, emu::RejectReason::kVendorOption);
  });
}

int rdma_establish(rdma_cm_id* id) {
  return CallOnId(__func__, id, [](Id& found) { return found.Establish(); });
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  return CallOnId(__func__, id, [&](Id& found) { return found.Notify(event); });
}

int rdma_disconnect(rdma_cm_id* id) {
  return CallOnId(__func__, id, [](Id& found) { return found.Disconnect(); });
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  return CallOnId(__func__, id, [&](Id& found) -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(qp_attr, "qp_attr"));
    FAUX_RETURN_IF_ERROR(CheckGiven(qp_attr_mask, "qp_attr_mask"));
    FAUX_ASSIGN_OR_RETURN(const emu::QpChange change, found.AttributesFor(qp_attr->qp_state));
    *qp_attr = change.attributes;
    *qp_attr_mask = change.mask;
    return absl::OkStatus();
  });
}

int rdma_join_multicast(rdma_cm_id* id, sockaddr* addr, void* context) {
  return CallOnId(__func__, id,
                  [&](Id& found) { return found.Join(addr, /*send_only=*/false, context); });
}

int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* mc_join_attr, void* context) {
  return CallOnId(__func__, id, [&](Id& found) -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(mc_join_attr, "mc_join_attr"));
    const auto& [mask, flags, address] = *mc_join_attr;
    if (mask >= RDMA_CM_JOIN_MC_ATTR_RESERVED) return Lacks("further ways to join a group");
    if (mask != (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) ||
        flags >= RDMA_MC_JOIN_FLAG_RESERVED) {
      return ErrnoError(EINVAL, "a join needs an address and valid join_flags");
    }
    return found.Join(address, flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, context);
  });
}

int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  return CallOnId(__func__, id, [&](Id& found) { return found.Leave(addr); });
}

}  // extern "C"

}  // namespace fauxband::dropin

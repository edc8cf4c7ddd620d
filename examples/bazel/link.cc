#include "link.h"

#include <cerrno>
#include <system_error>

namespace {

void Check(int error, const char* call) {
  if (error != 0) throw std::system_error(error, std::generic_category(), call);
}

template <typename T>
T* Made(T* object, const char* call) {
  Check(object == nullptr ? errno : 0, call);
  return object;
}

ibv_context* Open(const std::string& name) {
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(
      Made(ibv_get_device_list(nullptr), "ibv_get_device_list"), ibv_free_device_list);
  for (ibv_device** device = list.get(); *device != nullptr; ++device) {
    if (name == ibv_get_device_name(*device))
      return Made(ibv_open_device(*device), "ibv_open_device");
  }
  throw std::system_error(ENODEV, std::generic_category(), name);
}

}  // namespace

Link::Link(const std::string& device) {
  context_.reset(Open(device));
  pd_.reset(Made(ibv_alloc_pd(context_.get()), "ibv_alloc_pd"));
  cq_.reset(Made(ibv_create_cq(context_.get(), 1, nullptr, nullptr, 0), "ibv_create_cq"));
  ibv_qp_init_attr wanted = {};
  wanted.send_cq = wanted.recv_cq = cq_.get();
  wanted.cap.max_send_wr = 1;
  wanted.qp_type = IBV_QPT_RC;
  wanted.sq_sig_all = 1;
  qp_.reset(Made(ibv_create_qp(pd_.get(), &wanted), "ibv_create_qp"));
}

void Link::ConnectTo(const Link& peer) {
  ibv_port_attr port = {};
  Check(ibv_query_port(peer.context_.get(), 1, &port), "ibv_query_port");
  ibv_qp_attr to = {};
  to.port_num = to.ah_attr.port_num = 1;
  to.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  to.ah_attr.dlid = port.lid;
  to.path_mtu = port.active_mtu;
  to.dest_qp_num = peer.qp_->qp_num;
  to.timeout = 20;  // 4.3 s.
  to.retry_cnt = 7;
  const auto move_to = [&](ibv_qp_state state, int mask) {
    to.qp_state = state;
    Check(ibv_modify_qp(qp_.get(), &to, IBV_QP_STATE | mask), "ibv_modify_qp");
  };
  move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_MAX_QP_RD_ATOMIC);
}

ibv_wc_status Link::Ping() {
  ibv_send_wr write = {};
  write.opcode = IBV_WR_RDMA_WRITE;
  ibv_send_wr* refused = nullptr;
  Check(ibv_post_send(qp_.get(), &write, &refused), "ibv_post_send");
  ibv_wc completion = {};
  int polled = 0;
  while (polled == 0) polled = ibv_poll_cq(cq_.get(), 1, &completion);
  Check(polled < 0 ? EIO : 0, "ibv_poll_cq");
  return completion.status;
}

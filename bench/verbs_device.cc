#include "bench/verbs_device.h"

#include "bench/team.h"

namespace fauxband::bench {
namespace {

constexpr uint8_t kPort = 1;

void Modify(ibv_qp* qp, ibv_qp_attr attributes, int mask) {
  Need(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
}

}  // namespace

VerbsDevice::VerbsDevice(int cq_depth) {
  ibv_device** devices = Need(ibv_get_device_list(nullptr), "ibv_get_device_list");
  ibv_context* context =
      Need(ibv_open_device(Need(devices[0], "finding a device")), "ibv_open_device");
  ibv_free_device_list(devices);
  Need(ibv_query_port(context, kPort, &port_) == 0, "ibv_query_port");
  Need(ibv_query_gid(context, kPort, 0, &gid_) == 0, "ibv_query_gid");
  pd_ = Need(ibv_alloc_pd(context), "ibv_alloc_pd");
  cq_ = Need(ibv_create_cq(context, cq_depth, nullptr, nullptr, 0), "ibv_create_cq");
  region_ = Need(ibv_reg_mr(pd_, &buffers_, sizeof buffers_, IBV_ACCESS_LOCAL_WRITE), "ibv_reg_mr");
}

ibv_qp* VerbsDevice::CreateQp(uint32_t depth) const {
  ibv_qp_init_attr attributes = {
      .send_cq = cq_,
      .recv_cq = cq_,
      .cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC,
      .sq_sig_all = 1};
  return Need(ibv_create_qp(pd_, &attributes), "ibv_create_qp");
}

void VerbsDevice::Connect(ibv_qp* qp, const QpAddress& peer) const {
  Modify(qp, {.qp_state = IBV_QPS_INIT, .port_num = kPort},
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  Modify(qp,
         {.qp_state = IBV_QPS_RTR,
          .path_mtu = port_.active_mtu,
          .dest_qp_num = peer.number,
          .ah_attr = {.grh = {.dgid = peer.gid, .hop_limit = 1},
                      .dlid = peer.lid,
                      .is_global = port_.link_layer == IBV_LINK_LAYER_ETHERNET,
                      .port_num = kPort},
          .min_rnr_timer = 12},
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
  Modify(qp, {.qp_state = IBV_QPS_RTS, .timeout = 14, .retry_cnt = 7, .rnr_retry = 7},
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
             IBV_QP_MAX_QP_RD_ATOMIC);
}

void VerbsDevice::PostReceive(ibv_qp* qp) {
  ibv_sge segment = {reinterpret_cast<uintptr_t>(&buffers_.in), sizeof buffers_.in, region_->lkey};
  ibv_recv_wr request = {.sg_list = &segment, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  Need(ibv_post_recv(qp, &request, &refused) == 0, "ibv_post_recv");
}

void VerbsDevice::PostSend(ibv_qp* qp, uint64_t message) {
  buffers_.out = message;
  ibv_sge segment = {reinterpret_cast<uintptr_t>(&buffers_.out), sizeof message, region_->lkey};
  ibv_send_wr request = {.sg_list = &segment, .num_sge = 1, .opcode = IBV_WR_SEND};
  ibv_send_wr* refused = nullptr;
  Need(ibv_post_send(qp, &request, &refused) == 0, "ibv_post_send");
}

bool VerbsDevice::PollForReceive() const {
  ibv_wc completion;
  const int count = ibv_poll_cq(cq_, 1, &completion);
  if (count == 0) return false;
  Need(count == 1 && completion.status == IBV_WC_SUCCESS, "a transfer");
  return completion.opcode == IBV_WC_RECV;
}

VerbsPlayer::VerbsPlayer(VerbsDevice& device, ibv_qp* qp) : device_(device), qp_(qp) {
  device_.PostReceive(qp_);
  device_.PostReceive(qp_);
}

// The receive is replaced while the message travels.
void VerbsPlayer::Send(uint64_t message) {
  device_.PostSend(qp_, message);
  device_.PostReceive(qp_);
}

uint64_t VerbsPlayer::Receive() {
  while (!device_.PollForReceive()) {
  }
  return device_.last_received();
}

}  // namespace fauxband::bench

#include "tests/stress/workshop.h"

#include <sys/socket.h>

#include "tests/stress/fixture.h"

namespace fauxband::stress {

Workshop::Workshop(int cq_depth)
    : cq(Own(ibv_create_cq(context.get(), cq_depth, nullptr, nullptr, 0), "ibv_create_cq")) {
  Require(ibv_query_device(context.get(), &limits) == 0, "ibv_query_device");
}

ibv_qp* Workshop::MakeQp(ibv_qp_type type) const {
  ibv_qp_init_attr attributes = {.send_cq = cq.get(),
                                 .recv_cq = cq.get(),
                                 .cap = {1, 1, 1, 1},
                                 .qp_type = type,
                                 .sq_sig_all = 1};
  return ibv_create_qp(pd.get(), &attributes);
}

void Workshop::Connect(ibv_qp* qp, uint32_t peer) {
  ibv_qp_attr attributes = {.path_mtu = IBV_MTU_1024,
                            .dest_qp_num = peer,
                            .qp_access_flags = kEveryRight,
                            .ah_attr = {.dlid = 1, .port_num = 1},
                            .port_num = 1,
                            .timeout = 8,
                            .retry_cnt = 2};
  const auto enter = [&](ibv_qp_state state, int mask) {
    attributes.qp_state = state;
    Require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
  };
  enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                         IBV_QP_MAX_QP_RD_ATOMIC);
}

int Workshop::PostWrite(ibv_qp* qp, const ibv_mr* from, const Card& to) {
  ibv_sge segment = {reinterpret_cast<uintptr_t>(from->addr), static_cast<uint32_t>(from->length),
                     from->lkey};
  ibv_send_wr request = {.sg_list = &segment,
                         .num_sge = 1,
                         .opcode = IBV_WR_RDMA_WRITE,
                         .wr = {.rdma = {to.address, to.rkey}}};
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(qp, &request, &refused);
}

ibv_wc_status Workshop::NextStatus() const {
  ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};
  EXPECT_TRUE(Eventually([&] { return ibv_poll_cq(cq.get(), 1, &completion) != 0; }));
  return completion.status;
}

Writer::Writer() { Connect(qp.get(), qp->qp_num); }

Writer::Writer(const Line& line) {
  line.Send(peer);
  peer = line.Receive<Card>();
  Connect(qp.get(), peer.qp_number);
  line.Signal();
  line.AwaitSignal();
}

ibv_wc_status Writer::Write() const {
  errno = PostWrite(qp.get(), region.get(), peer);
  Require(errno == 0, "ibv_post_send");
  return NextStatus();
}

void InTwoActors(const std::function<void(const Line& other)>& first,
                 const std::function<void(const Line& other)>& second) {
  std::array<int, 2> ends = {};
  Require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
  const auto act = [&ends](size_t side, const std::function<void(const Line&)>& body) {
    close(ends[1 - side]);
    body(Line(UniqueFd(ends[side])));
  };
  Actor one([&](const Line& /*test*/) { act(0, first); });
  Actor two([&](const Line& /*test*/) { act(1, second); });
  for (const int end : ends) close(end);
  EXPECT_EQ(one.Wait(), 0);
  EXPECT_EQ(two.Wait(), 0);
}

void BeWrittenTo(const Line& other) {
  const Writer target(other);
  other.TryReceive<bool>();
}

}  // namespace fauxband::stress

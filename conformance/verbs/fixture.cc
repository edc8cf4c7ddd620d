#include "conformance/verbs/fixture.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "conformance/verbs/require.h"

void PrintTo(const ibv_wc& wc, std::ostream* out) {
  *out << "wr_id " << wc.wr_id << ": " << ibv_wc_status_str(wc.status);
}

namespace fauxband::verbs_test {
namespace {

// Only a test that is about to fail waits this long.
constexpr std::chrono::milliseconds kPatience(10'000);

std::string Variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// The fixture's descriptors do not block. Asking first lets a simulation's time pass.
template <typename Try>
void Await(const std::string& what, int fd, Try succeeds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!succeeds()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(what + " did not come");
    }
    if (fd >= 0) IsReadable(fd, 1);
  }
}

}  // namespace

testing::Matcher<ibv_wc> Completed(uint64_t wr_id, ibv_wc_status status) {
  return AllOf(testing::Field("wr_id", &ibv_wc::wr_id, wr_id),
               testing::Field("status", &ibv_wc::status, status));
}

ibv_sge Remote(const End& end, uint32_t offset) {
  return {end.Part(0, offset).addr, 0, end.mr->rkey};
}

int Post(const End& end, Work work) {
  ibv_send_wr request = {.wr_id = work.id,
                         .sg_list = work.list.data(),
                         .num_sge = static_cast<int>(work.list.size()),
                         .opcode = work.opcode,
                         .send_flags = work.flags};
  request.imm_data = work.immediate;
  if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic = {work.remote.addr, work.compare_add, work.swap, work.remote.lkey};
  } else {
    request.wr.rdma = {work.remote.addr, work.remote.lkey};
  }
  return Post(end, request);
}

int Post(const End& end, ibv_send_wr request) {
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(end.qp, &request, &bad);
}

int PostReceive(const End& end, uint64_t id, std::vector<ibv_sge> list) {
  ibv_recv_wr request = {id, nullptr, list.data(), static_cast<int>(list.size())};
  ibv_recv_wr* bad = nullptr;
  return ibv_post_recv(end.qp, &request, &bad);
}

int PostReceive(ibv_srq* srq, uint64_t id, ibv_sge segment) {
  ibv_recv_wr request = {id, nullptr, &segment, 1};
  ibv_recv_wr* bad = nullptr;
  return ibv_post_srq_recv(srq, &request, &bad);
}

int MoveTo(const End& end, ibv_qp_state state) {
  ibv_qp_attr attributes = {.qp_state = state};
  return ibv_modify_qp(end.qp, &attributes, IBV_QP_STATE);
}

ibv_qp_attr AttributesOf(ibv_qp* qp) {
  ibv_qp_attr attributes = {};
  ibv_qp_init_attr initial = {};
  Require(ibv_query_qp(qp, &attributes, (IBV_QP_DEST_QPN << 1) - 1, &initial) == 0, "query");
  return attributes;
}

void WithoutCapability(int capability, const std::function<void()>& body) {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held = {};
  Require(syscall(SYS_capget, &header, held.data()) == 0, "capget");
  auto fewer = held;
  fewer[CAP_TO_INDEX(capability)].effective &= ~CAP_TO_MASK(capability);
  Require(syscall(SYS_capset, &header, fewer.data()) == 0, "capset");
  body();
  Require(syscall(SYS_capset, &header, held.data()) == 0, "capset");
}

ibv_qp_state StateOf(const End& end) { return AttributesOf(end.qp).qp_state; }

bool IsReadable(int fd, int milliseconds) {
  pollfd watched = {.fd = fd, .events = POLLIN};
  return poll(&watched, 1, milliseconds) == 1;
}

void MakeNonBlocking(int fd) { Require(fcntl(fd, F_SETFL, O_NONBLOCK) == 0, "fcntl"); }

bool IsEmpty(ibv_cq* cq) {
  ibv_wc wc;
  return ibv_poll_cq(cq, 1, &wc) == 0;
}

ibv_wc Next(const End& end, std::source_location caller) {
  ibv_wc wc = {};
  Await("the completion of line " + std::to_string(caller.line()), -1,
        [&] { return ibv_poll_cq(end.cq, 1, &wc) == 1; });
  return wc;
}

void VerbsTest::SetUp() {
  ibv_device** devices = Required(ibv_get_device_list(nullptr), "ibv_get_device_list");
  for (ibv_device** device = devices; *device != nullptr; ++device) {
    if ((*device)->name == Variable("VERBS_DEVICE", "faux0")) context_ = ibv_open_device(*device);
  }
  ibv_free_device_list(devices);
  ASSERT_NE(context_, nullptr) << "cannot open the device";
  MakeNonBlocking(context_->async_fd);
  pd_ = Required(ibv_alloc_pd(context_), "ibv_alloc_pd");
  ASSERT_EQ(ibv_query_device(context_, &device_), 0);
  ASSERT_EQ(ibv_query_port(context_, 1, &port_), 0);
}

void VerbsTest::TearDown() { EXPECT_TRUE(context_ == nullptr || ibv_close_device(context_) == 0); }

End VerbsTest::MakeEnd(const EndSpec& spec) {
  End end = {.cq = spec.cq, .bytes = buffers_.emplace_back(kBufferSize)};
  if (end.cq == nullptr) {
    end.cq = Required(ibv_create_cq(context_, 128, nullptr, nullptr, 0), "ibv_create_cq");
  }
  end.mr = Required(ibv_reg_mr(pd_, end.bytes.data(), kBufferSize, kAllAccess), "ibv_reg_mr");
  ibv_qp_init_attr_ex attributes = {.send_cq = end.cq,
                                    .recv_cq = end.cq,
                                    .srq = spec.srq,
                                    .cap = {kDepth, kDepth, 2, 2, 64},
                                    .qp_type = spec.type,
                                    .comp_mask = IBV_QP_INIT_ATTR_PD,
                                    .pd = pd_,
                                    .send_ops_flags = spec.operations};
  if (spec.operations != 0) attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  end.qp = Required(ibv_create_qp_ex(context_, &attributes), "ibv_create_qp");
  return end;
}

ibv_ah_attr VerbsTest::PathToSelf() const {
  ibv_ah_attr path = {.dlid = port_.lid, .port_num = 1};
  if (port_.link_layer != IBV_LINK_LAYER_ETHERNET) return path;
  path.is_global = 1;
  path.grh = {.sgid_index = 1, .hop_limit = 64};
  Require(ibv_query_gid(context_, 1, path.grh.sgid_index, &path.grh.dgid) == 0, "ibv_query_gid");
  return path;
}

void VerbsTest::Connect(const End& end, uint32_t peer, const Link& link) {
  ibv_qp_attr attributes = {.path_mtu = link.mtu,
                            .qkey = kQkey,
                            .rq_psn = link.psn,
                            .sq_psn = link.psn,
                            .dest_qp_num = peer,
                            .qp_access_flags = link.access,
                            .ah_attr = PathToSelf(),
                            .max_rd_atomic = 4,
                            .max_dest_rd_atomic = 4,
                            .min_rnr_timer = 12,
                            .port_num = 1,
                            .timeout = link.timeout,
                            .retry_cnt = link.retry_count,
                            .rnr_retry = link.rnr_retry};
  const auto step = [&](ibv_qp_state state, int for_ud, int for_uc, int more_for_rc) {
    const ibv_qp_type type = end.qp->qp_type;
    const int mask = type == IBV_QPT_UD ? for_ud : for_uc | (type == IBV_QPT_RC ? more_for_rc : 0);
    attributes.qp_state = state;
    if (state > link.state) return;
    Require(ibv_modify_qp(end.qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
  };
  constexpr int kPort = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  step(IBV_QPS_INIT, kPort | IBV_QP_QKEY, kPort | IBV_QP_ACCESS_FLAGS, 0);
  step(IBV_QPS_RTR, 0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  step(IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_SQ_PSN,
       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

void VerbsTest::MakePair(const Link& link, const EndSpec& a, const EndSpec& b) {
  a_ = MakeEnd(a);
  b_ = MakeEnd(b);
  Connect(a_, b_.qp->qp_num, link);
  Connect(b_, a_.qp->qp_num, link);
}

void VerbsTest::Exchange() {
  constexpr uint64_t kId = 999;
  EXPECT_EQ(b_.qp->srq != nullptr ? 0 : PostReceive(b_, kId, {b_.Part(8)}), 0);
  EXPECT_EQ(Post(a_, Work{kId, IBV_WR_SEND, {a_.Part(8)}}), 0);
  EXPECT_THAT(Next(a_), Completed(kId));
  EXPECT_EQ(Next(b_).status, IBV_WC_SUCCESS);
}

ibv_event_type VerbsTest::NextEvent(std::source_location caller) {
  ibv_async_event event = {};
  Await("the event of line " + std::to_string(caller.line()), context_->async_fd,
        [&] { return ibv_get_async_event(context_, &event) == 0; });
  ibv_ack_async_event(&event);
  return event.event_type;
}

void CmTest::SetUp() {
  address_.sin_family = AF_INET;
  ASSERT_EQ(inet_pton(AF_INET, Variable("VERBS_ADDRESS", "127.0.0.1").c_str(), &address_.sin_addr),
            1);
  channel_ = Required(rdma_create_event_channel(), "rdma_create_event_channel");
  MakeNonBlocking(channel_->fd);
}

void CmTest::TearDown() {
  while (!ids_.empty()) Destroy(ids_.back());
  if (channel_ != nullptr) rdma_destroy_event_channel(channel_);
}

rdma_cm_id* CmTest::MakeId(rdma_port_space space) {
  rdma_cm_id* id = nullptr;
  Require(rdma_create_id(channel_, &id, nullptr, space) == 0, "rdma_create_id");
  return ids_.emplace_back(id);
}

void CmTest::Destroy(rdma_cm_id* id) {
  std::erase(ids_, id);
  if (id->qp != nullptr) rdma_destroy_qp(id);
  EXPECT_EQ(rdma_destroy_id(id), 0);
}

rdma_cm_id* CmTest::Listen(rdma_port_space space) {
  rdma_cm_id* id = MakeId(space);
  Require(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address_)) == 0, "rdma_bind_addr");
  Require(rdma_listen(id, 8) == 0, "rdma_listen");
  return id;
}

rdma_cm_id* CmTest::Resolve(sockaddr* address, rdma_port_space space) {
  rdma_cm_id* id = MakeId(space);
  Require(rdma_resolve_addr(id, nullptr, address, kPatience.count()) == 0, "rdma_resolve_addr");
  Expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  Require(rdma_resolve_route(id, kPatience.count()) == 0, "rdma_resolve_route");
  Expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
  AddQp(id);
  return id;
}

void CmTest::AddQp(rdma_cm_id* id) {
  ibv_qp_init_attr attributes = {.cap = {kDepth, kDepth, 1, 1}, .qp_type = id->qp_type};
  Require(rdma_create_qp(id, nullptr, &attributes) == 0, "rdma_create_qp");
}

CmEvent CmTest::Expect(rdma_cm_event_type type) {
  rdma_cm_event* event = nullptr;
  Await(rdma_event_str(type), channel_->fd,
        [&] { return rdma_get_cm_event(channel_, &event) == 0; });
  CmEvent copy = {*event};
  if (const rdma_conn_param& given = event->param.conn; given.private_data != nullptr) {
    copy.private_data.assign(static_cast<const char*>(given.private_data), given.private_data_len);
  }
  if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) ids_.push_back(event->id);
  rdma_ack_cm_event(event);
  if (copy.event == type) return copy;
  throw std::runtime_error(std::string("got ") + rdma_event_str(copy.event) + " with status " +
                           std::to_string(copy.status) + ", not " + rdma_event_str(type));
}

// A request that nobody listens for makes a round trip behind them.
void CmTest::AwaitMessages() {
  rdma_event_channel* const own =
      std::exchange(channel_, Required(rdma_create_event_channel(), "channel"));
  MakeNonBlocking(channel_->fd);
  rdma_cm_id* const deaf = MakeId();
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = address_.sin_addr};
  Require(rdma_bind_addr(deaf, reinterpret_cast<sockaddr*>(&address)) == 0, "rdma_bind_addr");
  rdma_cm_id* const marker = Resolve(rdma_get_local_addr(deaf));
  Require(rdma_connect(marker, nullptr) == 0, "rdma_connect");
  Expect(RDMA_CM_EVENT_REJECTED);
  Destroy(marker);
  Destroy(deaf);
  rdma_destroy_event_channel(std::exchange(channel_, own));
}

void CmTest::ExpectQuiet() {
  AwaitMessages();
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(channel_, &event) != 0) return;
  ADD_FAILURE() << "got " << rdma_event_str(event->event);
  rdma_ack_cm_event(event);
}

void CmTest::Request(rdma_conn_param request) {
  client_ = Resolve(rdma_get_local_addr(Listen()));
  Require(rdma_connect(client_, &request) == 0, "rdma_connect");
  server_ = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  AddQp(server_);
}

void CmTest::Establish(rdma_conn_param request, rdma_conn_param reply) {
  Request(request);
  Require(rdma_accept(server_, &reply) == 0, "rdma_accept");
  Expect(RDMA_CM_EVENT_ESTABLISHED);
  Expect(RDMA_CM_EVENT_ESTABLISHED);
}

}  // namespace fauxband::verbs_test

// What is librdmacm's own, in a simulation: addresses, ids, channels and options.

#include <arpa/inet.h>
#include <fcntl.h>
#include <infiniband/ib.h>
#include <netdb.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "conformance/verbs/fixture.h"
#include "emu/simulation.h"

namespace fauxband::verbs_test {
namespace {

// The result of a call of librdmacm: 0 or errno.
int Result(int returned) { return returned == 0 ? 0 : errno; }

std::string DeviceOf(const rdma_cm_id* id) { return id->verbs->device->name; }

class Ids : public CmTest {
 protected:
  ~Ids() override {
    for (rdma_addrinfo* info : infos_) rdma_freeaddrinfo(info);
  }

  sockaddr* Address(const char* host, const char* port = "7000", int family = AF_UNSPEC) {
    const rdma_addrinfo hints = {.ai_flags = RAI_NUMERICHOST | RAI_FAMILY, .ai_family = family};
    EXPECT_EQ(rdma_getaddrinfo(host, port, &hints, &infos_.emplace_back()), 0);
    return infos_.back()->ai_dst_addr;
  }

  rdma_cm_id* ListenOn(sockaddr* address, rdma_cm_id* id = nullptr) {
    if (id == nullptr) id = MakeId();
    EXPECT_EQ(Result(rdma_bind_addr(id, address)), 0);
    EXPECT_EQ(Result(rdma_listen(id, 0)), 0);
    return id;
  }

  // Takes a QP that rdma_cm does not know to each of `states`.
  static void Advance(rdma_cm_id* id, ibv_qp* qp, std::initializer_list<ibv_qp_state> states) {
    for (const ibv_qp_state state : states) {
      ibv_qp_attr attributes = {.qp_state = state};
      int mask = 0;
      ASSERT_EQ(rdma_init_qp_attr(id, &attributes, &mask), 0);
      ASSERT_EQ(ibv_modify_qp(qp, &attributes, mask), 0);
    }
  }

  std::unique_ptr<emu::Simulation> simulation_ = emu::Simulation::Start().value();

 private:
  std::vector<rdma_addrinfo*> infos_;
};

TEST_F(Ids, AWildcardListenerHasNoDeviceAndEachRequestItsOwn) {
  EXPECT_EQ(ListenOn(Address("::"))->verbs, nullptr);
  for (const auto& [host, device] : {std::pair("127.0.0.2", "faux1"), std::pair("::1", "faux0")}) {
    ASSERT_EQ(rdma_connect(Resolve(Address(host)), nullptr), 0);
    rdma_cm_id* passive = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
    EXPECT_EQ(DeviceOf(passive), device);
    EXPECT_EQ(rdma_get_local_addr(passive)->sa_family, Address(host)->sa_family);
    EXPECT_EQ(ntohs(rdma_get_src_port(passive)), 7000);
  }
}

TEST_F(Ids, AnIpv6OnlyListenerRefusesIpv4) {
  rdma_cm_id* listener = MakeId();
  int on = 1;
  ASSERT_EQ(rdma_set_option(listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof on), 0);
  ListenOn(Address("::"), listener);
  ASSERT_EQ(rdma_connect(Resolve(Address("127.0.0.1")), nullptr), 0);
  Expect(RDMA_CM_EVENT_REJECTED);
}

// CM-2
TEST_F(Ids, AnInfiniBandAddressNamesAGidAndLeaves92Bytes) {
  sockaddr* gid = Address("fe80::2fa:baff:fe00:2", "7000", AF_IB);
  EXPECT_EQ(DeviceOf(ListenOn(gid)), "faux1");
  const std::string data(92, 'x');
  rdma_conn_param parameters = {.private_data = data.data(), .private_data_len = 92};
  ASSERT_EQ(rdma_connect(Resolve(gid), &parameters), 0);
  const CmEvent request = Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_EQ(request.private_data, data);
  EXPECT_EQ(memcmp(rdma_get_local_addr(request.id), gid, sizeof(sockaddr_ib)), 0);
}

TEST_F(Ids, AnAddressOfNoDeviceCanBeNeitherBoundNorResolved) {
  sockaddr* nobody = Address("fe80::2fa:baff:fe00:99");
  EXPECT_EQ(Result(rdma_bind_addr(MakeId(), nobody)), EADDRNOTAVAIL);
  ASSERT_EQ(rdma_resolve_addr(MakeId(), nullptr, nobody, 1), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_ADDR_ERROR).status, -EHOSTUNREACH);
}

TEST_F(Ids, CallsOutOfOrderAreInvalid) {
  rdma_cm_id* id = MakeId();
  ibv_qp_init_attr attributes = {.qp_type = IBV_QPT_RC};
  EXPECT_EQ(Result(rdma_resolve_route(id, 1)), EINVAL);
  EXPECT_EQ(Result(rdma_connect(id, nullptr)), EINVAL);
  EXPECT_EQ(Result(rdma_accept(id, nullptr)), EINVAL);
  EXPECT_EQ(Result(rdma_reject(id, nullptr, 0)), EINVAL);
  EXPECT_EQ(Result(rdma_disconnect(id)), EINVAL);
  EXPECT_EQ(Result(rdma_create_qp(id, nullptr, &attributes)), EINVAL);
  Destroy(id);
  EXPECT_EQ(Result(rdma_destroy_id(id)), EINVAL);
}

TEST_F(Ids, GetaddrinfoPassesOnTheResolversError) {
  const rdma_addrinfo hints = {.ai_flags = RAI_NUMERICHOST};
  rdma_addrinfo* info = nullptr;
  EXPECT_EQ(rdma_getaddrinfo("no number", nullptr, &hints, &info), EAI_NONAME);
}

TEST_F(Ids, AQpThatTheProgramKeepsIsConnectedByHand) {
  client_ = Resolve(rdma_get_local_addr(Listen()));
  ibv_qp* qp = std::exchange(client_->qp, nullptr);
  rdma_conn_param parameters = {.qp_num = qp->qp_num};
  ASSERT_EQ(rdma_connect(client_, &parameters), 0);
  server_ = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  AddQp(server_);
  ASSERT_EQ(rdma_accept(server_, nullptr), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_CONNECT_RESPONSE).id, client_);
  Advance(client_, qp, {IBV_QPS_RTR, IBV_QPS_RTS});
  ASSERT_EQ(rdma_establish(client_), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_ESTABLISHED).id, server_);
  EXPECT_EQ(AttributesOf(qp).dest_qp_num, server_->qp->qp_num);
  EXPECT_EQ(AttributesOf(server_->qp).dest_qp_num, qp->qp_num);
  client_->qp = qp;
}

TEST_F(Ids, NotifyEstablishesWithoutTheLastMessage) {
  ASSERT_EQ(rdma_connect(Resolve(rdma_get_local_addr(Listen())), nullptr), 0);
  server_ = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  AddQp(server_);
  ASSERT_EQ(rdma_accept(server_, nullptr), 0);
  ASSERT_EQ(rdma_notify(server_, IBV_EVENT_COMM_EST), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_ESTABLISHED).id, server_);
  EXPECT_EQ(Result(rdma_notify(server_, IBV_EVENT_COMM_EST)), EISCONN);
}

TEST_F(Ids, TheAckTimeoutOptionReachesBothQps) {
  client_ = Resolve(rdma_get_local_addr(Listen()));
  uint8_t timeout = 21;
  EXPECT_EQ(
      Result(rdma_set_option(client_, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 4)),
      EINVAL);
  ASSERT_EQ(rdma_set_option(client_, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1), 0);
  ASSERT_EQ(rdma_connect(client_, nullptr), 0);
  server_ = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  AddQp(server_);
  ASSERT_EQ(rdma_accept(server_, nullptr), 0);
  Expect(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(AttributesOf(client_->qp).timeout, timeout);
  EXPECT_EQ(AttributesOf(server_->qp).timeout, timeout);
}

TEST_F(Ids, MigratingAListenerTakesItsWaitingRequestsAlong) {
  rdma_cm_id* listener = Listen();
  ASSERT_EQ(rdma_connect(Resolve(rdma_get_local_addr(listener)), nullptr), 0);
  simulation_->Settle();
  rdma_event_channel* other = rdma_create_event_channel();
  ASSERT_EQ(rdma_migrate_id(listener, other), 0);
  EXPECT_FALSE(IsReadable(channel_->fd));
  std::swap(channel_, other);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id->channel, channel_);
  rdma_destroy_event_channel(other);
}

TEST_F(Ids, DestroyingAListenerRefusesItsWaitingRequests) {
  rdma_cm_id* listener = Listen();
  ASSERT_EQ(rdma_connect(Resolve(rdma_get_local_addr(listener)), nullptr), 0);
  simulation_->Settle();
  Destroy(listener);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).status, 28);
}

// OBJ-2
TEST_F(Ids, ARequestHoldsUpItsListenerAndNotItsOwnId) {
  rdma_cm_id* listener = Listen();
  ASSERT_EQ(rdma_connect(Resolve(rdma_get_local_addr(listener)), nullptr), 0);
  ASSERT_EQ(fcntl(channel_->fd, F_SETFL, 0), 0);
  rdma_cm_event* request = nullptr;
  ASSERT_EQ(rdma_get_cm_event(channel_, &request), 0);
  EXPECT_EQ(Result(rdma_destroy_id(request->id)), 0);
  EXPECT_EQ(Result(rdma_destroy_id(listener)), EDEADLK);
  EXPECT_EQ(rdma_ack_cm_event(request), 0);
}

TEST_F(Ids, ASynchronousIdWaitsInVirtualTime) {
  client_ = Resolve(Address("127.0.0.2"));
  ASSERT_EQ(rdma_migrate_id(client_, nullptr), 0);
  EXPECT_EQ(Result(rdma_connect(client_, nullptr)), ECONNREFUSED);
  EXPECT_EQ(client_->event->event, RDMA_CM_EVENT_REJECTED);
}

TEST_F(Ids, AGroupAttachesTheQpUnlessItOnlySends) {
  sockaddr* group = Address("239.1.2.3");
  rdma_cm_id* id = Resolve(group, RDMA_PS_UDP);
  for (const auto flag : {RDMA_MC_JOIN_FLAG_FULLMEMBER, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER}) {
    rdma_cm_join_mc_attr_ex join = {RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
                                    flag, group};
    ASSERT_EQ(rdma_join_multicast_ex(id, &join, nullptr), 0);
    const ibv_ah_attr path = Expect(RDMA_CM_EVENT_MULTICAST_JOIN).param.ud.ah_attr;
    std::string gid(INET6_ADDRSTRLEN, '\0');
    EXPECT_STREQ(inet_ntop(AF_INET6, &path.grh.dgid, gid.data(), gid.size()),
                 "ff12:401b:ffff::f01:203");
    EXPECT_EQ(ibv_detach_mcast(id->qp, &path.grh.dgid, path.dlid) == 0,
              flag == RDMA_MC_JOIN_FLAG_FULLMEMBER);
    EXPECT_EQ(Result(rdma_leave_multicast(id, group)), 0);
  }
  EXPECT_EQ(Result(rdma_leave_multicast(id, group)), EADDRNOTAVAIL);
}

TEST(Channels, AWaitThatComesJustAfterTheDestructionSleeps) {
  rdma_event_channel* channel = rdma_create_event_channel();
  rdma_destroy_event_channel(channel);
  struct sigaction without_restart = {};
  without_restart.sa_handler = [](int) {};
  ASSERT_EQ(sigaction(SIGUSR1, &without_restart, nullptr), 0);
  std::atomic<int> result = -1;
  std::jthread sleeper([&] {
    rdma_cm_event* event = nullptr;
    result = Result(rdma_get_cm_event(channel, &event));
  });
  while (result == -1) {
    pthread_kill(sleeper.native_handle(), SIGUSR1);
    std::this_thread::yield();
  }
  EXPECT_EQ(result, EINTR);
}

TEST(Simulations, OneAfterAnotherUseNoFurtherDescriptors) {
  std::vector<size_t> open;
  for (int round = 0; round < 3; ++round) {
    const auto simulation = emu::Simulation::Start().value();
    rdma_cm_id* id = nullptr;
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP), 0);
    ASSERT_EQ(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)), 0);
    ASSERT_EQ(rdma_destroy_id(id), 0);
    open.push_back(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
  }
  EXPECT_THAT(open, testing::Each(open[0]));
}

}  // namespace
}  // namespace fauxband::verbs_test

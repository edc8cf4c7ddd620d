// The connection manager. A test's name starts with its rule.

#include <linux/capability.h>

#include <string>

#include "conformance/verbs/fixture.h"

namespace fauxband::verbs_test {
namespace {

using Cm = CmTest;

rdma_conn_param Carrying(const std::string& data) {
  return {.private_data = data.data(), .private_data_len = static_cast<uint8_t>(data.size())};
}

std::string Padded(std::string data, size_t size) {
  data.resize(size);
  return data;
}

// The result of `call` with this much private data: 0 or errno.
int With(size_t size, int (*call)(rdma_cm_id*, rdma_conn_param*), rdma_cm_id* id) {
  const std::string data(size, 'x');
  rdma_conn_param parameters = Carrying(data);
  return call(id, &parameters) == 0 ? 0 : errno;
}

TEST_F(Cm, CM2_PrivateDataArrivesPaddedToItsField) {
  rdma_cm_id* client = Resolve(rdma_get_local_addr(Listen()));
  ASSERT_EQ(With(3, rdma_connect, client), 0);
  const CmEvent request = Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_EQ(request.private_data, Padded("xxx", 56));
  AddQp(request.id);
  ASSERT_EQ(With(5, rdma_accept, request.id), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_ESTABLISHED).private_data, Padded("xxxxx", 196));
}

TEST_F(Cm, CM2_ConnectTakes56BytesAndAccept196) {
  sockaddr* server = rdma_get_local_addr(Listen());
  EXPECT_EQ(With(57, rdma_connect, Resolve(server)), EINVAL);
  ASSERT_EQ(With(56, rdma_connect, Resolve(server)), 0);
  rdma_cm_id* passive = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  AddQp(passive);
  EXPECT_EQ(With(197, rdma_accept, passive), EINVAL);
}

TEST_F(Cm, CM2_ALookUpCarries180And136BytesAndTheQp) {
  sockaddr* server = rdma_get_local_addr(Listen(RDMA_PS_UDP));
  EXPECT_EQ(With(181, rdma_connect, Resolve(server, RDMA_PS_UDP)), EINVAL);
  ASSERT_EQ(With(180, rdma_connect, Resolve(server, RDMA_PS_UDP)), 0);
  const CmEvent request = Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_EQ(request.private_data, std::string(180, 'x'));
  AddQp(request.id);
  ASSERT_EQ(With(1, rdma_accept, request.id), 0);
  const CmEvent answer = Expect(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(answer.private_data, Padded("x", 136));
  EXPECT_EQ(answer.param.ud.qp_num, request.id->qp->qp_num);
  EXPECT_EQ(answer.param.ud.qkey, RDMA_UDP_QKEY);
}

TEST_F(Cm, CM3_NoListenerIsRejectedWithStatus8) {
  address_.sin_port = htons(9);
  rdma_cm_id* client = Resolve(reinterpret_cast<sockaddr*>(&address_));
  ASSERT_EQ(rdma_connect(client, nullptr), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).status, 8);
  EXPECT_EQ(AttributesOf(client->qp).qp_state, IBV_QPS_ERR);
}

TEST_F(Cm, CM3_ARefusalIsRejectedWithStatus28And148Bytes) {
  ASSERT_EQ(rdma_connect(Resolve(rdma_get_local_addr(Listen())), nullptr), 0);
  ASSERT_EQ(rdma_reject(Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id, "no", 2), 0);
  const CmEvent rejection = Expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rejection.status, 28);
  EXPECT_EQ(rejection.private_data, Padded("no", 148));
}

TEST_F(Cm, CM3_ARefusedLookUpIsUnreachable) {
  rdma_cm_id* client = Resolve(rdma_get_local_addr(Listen(RDMA_PS_UDP)), RDMA_PS_UDP);
  ASSERT_EQ(With(0, rdma_connect, client), 0);
  ASSERT_EQ(rdma_reject(Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id, nullptr, 0), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_UNREACHABLE).status, 2);
}

TEST_F(Cm, CM4_ARequestShowsItsDepthsFromTheListenersSide) {
  rdma_conn_param asked = {.responder_resources = 2, .initiator_depth = 3};
  ASSERT_EQ(rdma_connect(Resolve(rdma_get_local_addr(Listen())), &asked), 0);
  const rdma_conn_param shown = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).param.conn;
  EXPECT_EQ(shown.responder_resources, 3);
  EXPECT_EQ(shown.initiator_depth, 2);
}

TEST_F(Cm, CM4_EachSidesRnrRetryGovernsItsPeer) {
  Establish(
      {.responder_resources = 4, .initiator_depth = 8, .retry_count = 5, .rnr_retry_count = 2},
      {.responder_resources = 2, .initiator_depth = 1, .rnr_retry_count = 3});
  const auto terms = [](rdma_cm_id* id) {
    const ibv_qp_attr qp = AttributesOf(id->qp);
    return std::vector<int>{qp.rnr_retry, qp.retry_cnt, qp.max_rd_atomic, qp.max_dest_rd_atomic,
                            qp.min_rnr_timer};
  };
  EXPECT_THAT(terms(client_), testing::ElementsAre(3, 5, 2, 1, 0));
  EXPECT_THAT(terms(server_), testing::ElementsAre(2, 5, 1, 2, 0));
}

TEST_F(Cm, CM5_DisconnectingFailsOnlyTheCallersQp) {
  Establish();
  ASSERT_EQ(rdma_disconnect(client_), 0);
  EXPECT_EQ(AttributesOf(client_->qp).qp_state, IBV_QPS_ERR);
  rdma_cm_id* first = Expect(RDMA_CM_EVENT_DISCONNECTED).id;
  EXPECT_EQ(AttributesOf(server_->qp).qp_state, IBV_QPS_RTS);
  ASSERT_EQ(rdma_disconnect(server_), 0);
  EXPECT_EQ(AttributesOf(server_->qp).qp_state, IBV_QPS_ERR);
  EXPECT_NE(Expect(RDMA_CM_EVENT_DISCONNECTED).id, first);
}

TEST_F(Cm, CM5_ADisconnectWaitsForThePeersCallAndTimewaitFollows) {
  Establish();
  ASSERT_EQ(rdma_disconnect(client_), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_DISCONNECTED).id, server_);
  ExpectQuiet();
  ASSERT_EQ(rdma_disconnect(server_), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_DISCONNECTED).id, client_);
  const rdma_cm_id* first = Expect(RDMA_CM_EVENT_TIMEWAIT_EXIT).id;
  EXPECT_NE(Expect(RDMA_CM_EVENT_TIMEWAIT_EXIT).id, first);
}

TEST_F(Cm, CM5_ADisconnectBeforeTheRtuSendsNothing) {
  rdma_conn_param terms = {.qp_num = 0x1234};
  rdma_cm_id* client = Resolve(rdma_get_local_addr(Listen()));
  rdma_destroy_qp(client);
  ASSERT_EQ(rdma_connect(client, &terms), 0);
  rdma_cm_id* server = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  ++terms.qp_num;
  ASSERT_EQ(rdma_accept(server, &terms), 0);
  ASSERT_EQ(rdma_disconnect(server), 0);
  Expect(RDMA_CM_EVENT_CONNECT_RESPONSE);
  ASSERT_EQ(rdma_establish(client), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_ESTABLISHED).id, server);
  ExpectQuiet();
}

TEST_F(Cm, CM4_TheRightToReadFollowsTheDepthThatThePeerAskedFor) {
  Establish({.responder_resources = 1}, {.responder_resources = 1, .initiator_depth = 1});
  EXPECT_EQ(AttributesOf(server_->qp).qp_access_flags & kRemoteAccess, IBV_ACCESS_REMOTE_WRITE);
  EXPECT_EQ(AttributesOf(client_->qp).qp_access_flags & kRemoteAccess, kRemoteAccess);
}

TEST_F(Cm, CM4_AQpHasNoRemoteRightBeforeThereIsARequest) {
  EXPECT_EQ(AttributesOf(Resolve(rdma_get_local_addr(Listen()))->qp).qp_access_flags, 0);
}

TEST_F(Cm, CM3_AWithdrawnRequestGivesNoEventAndCannotBeAccepted) {
  Request();
  Destroy(client_);
  ExpectQuiet();
  EXPECT_EQ(With(0, rdma_accept, server_), EINVAL);
}

TEST_F(Cm, CM3_AnAcceptThatIsRefusedRejectsTheRequest) {
  Request();
  EXPECT_EQ(With(197, rdma_accept, server_), EINVAL);
  EXPECT_EQ(AttributesOf(server_->qp).qp_state, IBV_QPS_ERR);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).status, 28);
}

TEST_F(Cm, CM3_AReplyCanBeTakenBackAndIsThenTheRequestersLastEvent) {
  Request();
  ASSERT_EQ(rdma_accept(server_, nullptr), 0);
  ASSERT_EQ(rdma_reject(server_, nullptr, 0), 0);
  AwaitMessages();
  EXPECT_EQ(Expect(RDMA_CM_EVENT_CONNECT_ERROR).id, client_);
  ExpectQuiet();
}

TEST_F(Cm, CM3_RefusingTheVendorsOptionsHasStatus35) {
  Request();
  ASSERT_EQ(rdma_reject_ece(server_, nullptr, 0), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).status, 35);
}

class Ports : public CmTest {
 protected:
  rdma_cm_id* IdWith(int option) {
    rdma_cm_id* id = MakeId();
    int on = 1;
    EXPECT_EQ(rdma_set_option(id, RDMA_OPTION_ID, option, &on, sizeof on), 0);
    return id;
  }

  // 0 or errno.
  template <typename Address>
  static int Bind(rdma_cm_id* id, Address address) {
    return rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)) == 0 ? 0 : errno;
  }
};

TEST_F(Ports, CM7_AClashWithAWildcardIsAnAddressThatIsNotAvailable) {
  rdma_cm_id* any = MakeId();
  ASSERT_EQ(Bind(any, sockaddr_in{AF_INET}), 0);
  address_.sin_port = rdma_get_src_port(any);
  EXPECT_EQ(Bind(MakeId(), address_), EADDRNOTAVAIL);
  EXPECT_EQ(Bind(MakeId(), sockaddr_in{AF_INET, address_.sin_port}), EADDRNOTAVAIL);
  EXPECT_EQ(Bind(MakeId(), sockaddr_in6{AF_INET6, address_.sin_port}), EADDRNOTAVAIL);
}

TEST_F(Ports, CM7_AResolvedIdIsNoLongerAWildcard) {
  address_.sin_port = rdma_get_src_port(Resolve(rdma_get_local_addr(Listen())));
  EXPECT_EQ(Bind(MakeId(), address_), EADDRINUSE);
}

TEST_F(Ports, CM7_AnIdShowsItsSourceOnceItsEventIsTaken) {
  rdma_cm_id* id = MakeId();
  ASSERT_EQ(rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&address_), 2000), 0);
  EXPECT_EQ(rdma_get_src_port(id), 0);
  Expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_NE(rdma_get_src_port(id), 0);
}

TEST_F(Ports, CM7_EachFamilyHasThePortToItselfUnderAfonly) {
  rdma_cm_id* six = IdWith(RDMA_OPTION_ID_AFONLY);
  ASSERT_EQ(Bind(six, sockaddr_in6{AF_INET6}), 0);
  ASSERT_EQ(rdma_listen(six, 1), 0);
  address_.sin_port = rdma_get_src_port(six);
  auto* const server = reinterpret_cast<sockaddr*>(&address_);
  ASSERT_EQ(rdma_connect(Resolve(server), nullptr), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).status, 28);

  rdma_cm_id* four = MakeId();
  ASSERT_EQ(Bind(four, sockaddr_in{AF_INET, address_.sin_port}), 0);
  ASSERT_EQ(rdma_listen(four, 1), 0);
  ASSERT_EQ(rdma_connect(Resolve(server), nullptr), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_CONNECT_REQUEST).listen_id, four);
}

TEST_F(Ports, CM7_IdsShareAPortUnderReuseaddrUntilOneListens) {
  rdma_cm_id* first = IdWith(RDMA_OPTION_ID_REUSEADDR);
  rdma_cm_id* second = IdWith(RDMA_OPTION_ID_REUSEADDR);
  ASSERT_EQ(Bind(first, address_), 0);
  address_.sin_port = rdma_get_src_port(first);
  ASSERT_EQ(Bind(second, address_), 0);
  EXPECT_EQ(Bind(MakeId(), address_), EADDRINUSE);
  EXPECT_EQ(rdma_listen(second, 1), -1);
  Destroy(first);
  ASSERT_EQ(rdma_listen(second, 1), 0);
  EXPECT_EQ(Bind(IdWith(RDMA_OPTION_ID_REUSEADDR), address_), EADDRINUSE);
}

TEST_F(Ports, CM7_APortBelow1024NeedsPrivilege) {
  address_.sin_port = htons(999);
  WithoutCapability(CAP_NET_BIND_SERVICE, [&] {
    // On a channel of its own, since Linux refuses one that was opened with other credentials.
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP), 0);
    EXPECT_EQ(Bind(id, address_), EACCES);
    rdma_destroy_id(id);
  });
}

TEST_F(Ports, CM7_RequestsBeyondTheBacklogAreDropped) {
  rdma_cm_id* listener = MakeId();
  ASSERT_EQ(Bind(listener, address_), 0);
  ASSERT_EQ(rdma_listen(listener, 1), 0);
  for (rdma_cm_id* client :
       {Resolve(rdma_get_local_addr(listener)), Resolve(rdma_get_local_addr(listener))})
    ASSERT_EQ(rdma_connect(client, nullptr), 0);
  AwaitMessages();
  Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  ExpectQuiet();
}

TEST_F(Cm, CM3_EstablishOnThePassiveSideRejectsTheRequest) {
  ASSERT_EQ(rdma_connect(Resolve(rdma_get_local_addr(Listen())), nullptr), 0);
  EXPECT_EQ(rdma_establish(Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id), -1);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).status, 28);
}

TEST_F(Cm, CM3_AcceptOnTheActiveSideRejectsTheReply) {
  rdma_cm_id* client = Resolve(rdma_get_local_addr(Listen()));
  rdma_destroy_qp(client);
  rdma_conn_param terms = {.qp_num = 0xfff001};
  ASSERT_EQ(rdma_connect(client, &terms), 0);
  rdma_cm_id* server = Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  AddQp(server);
  ASSERT_EQ(rdma_accept(server, nullptr), 0);
  Expect(RDMA_CM_EVENT_CONNECT_RESPONSE);
  EXPECT_EQ(rdma_accept(client, &terms), -1);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).id, server);
}

TEST_F(Cm, CM5_DestroyingAnIdDisconnectsItsPeer) {
  Establish();
  Destroy(client_);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_DISCONNECTED).id, server_);
}

TEST_F(Cm, CM5_APortIsTakenUntilItsIdGoes) {
  rdma_cm_id* listener = Listen();
  address_.sin_port = rdma_get_src_port(listener);
  rdma_cm_id* second = MakeId();
  EXPECT_EQ(rdma_bind_addr(second, reinterpret_cast<sockaddr*>(&address_)), -1);
  EXPECT_EQ(errno, EADDRINUSE);
  Destroy(listener);
  EXPECT_EQ(rdma_bind_addr(second, reinterpret_cast<sockaddr*>(&address_)), 0);
}

}  // namespace
}  // namespace fauxband::verbs_test

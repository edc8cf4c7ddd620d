// Service points of all three kinds, and the connection requests that arrive at them.

#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

using Psp = Fixture;
using Rsp = Fixture;
using Cr = Fixture;

class Csp : public Fixture {
 protected:
  DAT_RETURN ConnectToPort(const Endpoint& ep, DAT_CONN_QUAL port, std::string data = "") const {
    return dat_ep_common_connect(ep.handle, address().WithPort(port).get(), DAT_TIMEOUT_INFINITE,
                                 data.size(), data.data());
  }
};

DAT_CR_ARRIVAL_EVENT_DATA AwaitArrival(const Listener& listener) {
  return Await(listener.evd, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
}

REQUIRED(Psp, QueryRepeatsTheCreation, "PSP-1 GEN-3") {
  const Listener listener = Listen();
  DAT_PSP_PARAM psp = {};
  MUST(dat_psp_query(listener.handle, DAT_PSP_FIELD_ALL, &psp));
  EXPECT_EQ(psp.conn_qual, listener.qualifier);
  EXPECT_EQ(psp.evd_handle, listener.evd);
  EXPECT_EQ(psp.psp_flags, DAT_PSP_CONSUMER_FLAG);
}

REQUIRED(Psp, ServesRequestsInAnyOrder, "PSP-1") {
  const Listener listener = Listen();
  const Endpoint first = NewEp();
  const Endpoint second = NewEp();
  DAT_CR_HANDLE early = Request(first, listener);
  DAT_CR_HANDLE late = Request(second, listener);
  ExpectMessagePasses(Establish(second, late, NewEp()));
  ExpectMessagePasses(Establish(first, early, NewEp()));
}

REQUIRED(Psp, BacklogIsTheEvdsLength, "PSP-1 EP-SM-5") {
  const Listener listener = Listen(DAT_PSP_CONSUMER_FLAG, NewEvd(DAT_EVD_CR_FLAG, 2));
  const DAT_COUNT backlog = QueryEvd(listener.evd).evd_qlen;
  const EpOptions shared = Complete();
  for (DAT_COUNT i = 0; i <= backlog; ++i) {
    DAT_EP_HANDLE ep = nullptr;
    MUST(TryNewEp(shared, &ep));
    MUST(Connect(ep, listener.qualifier));
  }
  Await(shared.connect_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  for (DAT_COUNT i = 0; i < backlog; ++i) AwaitRequest(listener);
  ExpectEmpty(listener.evd);
  ExpectEmpty(shared.connect_evd);
}

REQUIRED(Psp, QualifierIsTakenUntilFreed, "PSP-1") {
  const Listener listener = Listen();
  DAT_PSP_HANDLE psp = nullptr;
  EXPECT_RETURNS(
      dat_psp_create(ia(), listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp),
      DAT_CONN_QUAL_IN_USE);
  MUST(dat_psp_free(listener.handle));
  MUST(dat_psp_create(ia(), listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp));
}

REQUIRED(Psp, QualifierIsTakenForOtherOpensToo, "PSP-1") {
  const Listener listener = Listen();
  SwitchTo(OpenIa());
  DAT_PSP_HANDLE psp = nullptr;
  EXPECT_RETURNS(dat_psp_create(ia(), listener.qualifier, NewEvd(DAT_EVD_CR_FLAG),
                                DAT_PSP_CONSUMER_FLAG, &psp),
                 DAT_CONN_QUAL_IN_USE);
}

REQUIRED(Psp, CreateChecksTheEvdAndTheFlag, "PSP-1") {
  const DAT_CONN_QUAL qualifier = UnusedQualifier();
  DAT_PSP_HANDLE psp = nullptr;
  EXPECT_RETURNS(
      dat_psp_create(ia(), qualifier, NewEvd(DAT_EVD_CONNECTION_FLAG), DAT_PSP_CONSUMER_FLAG, &psp),
      BadHandle(DAT_INVALID_HANDLE_EVD_CR));
  EXPECT_RETURNS(
      dat_psp_create(ia(), qualifier, NewEvd(DAT_EVD_CR_FLAG), As<DAT_PSP_FLAGS>(2), &psp),
      BadArgument(4));
}

REQUIRED(Psp, EachRequestBringsABareEp, "PSP-2") {
  const Listener listener = Listen(DAT_PSP_PROVIDER_FLAG);
  DAT_EP_HANDLE first = QueryCr(Request(NewEp(), listener)).local_ep_handle;
  EXPECT_NE(QueryCr(Request(NewEp(), listener)).local_ep_handle, first);
  const DAT_EP_PARAM ep = QueryEp(first);
  EXPECT_EQ(ep.pz_handle, nullptr);
  EXPECT_EQ(ep.recv_evd_handle, nullptr);
  EXPECT_EQ(ep.request_evd_handle, nullptr);
  EXPECT_EQ(ep.connect_evd_handle, nullptr);
}

REQUIRED(Psp, ProvidersEpMatchesTheRequest, "PSP-2") {
  const Scene scene = Reach(kTentativePending);
  const Pair pair = Establish(scene.peer, scene.cr, scene.ep);
  scene.ep.buffer.Put(0, "readable");
  EXPECT_EQ(ReadRemote(pair, scene.ep.buffer.Remote(0, 8)), "readable");
  MUST(dat_ep_free(scene.ep.handle));
}

REQUIRED(Psp, ProviderFlagIsRefusedOnlyIfNotAdvertised, "PSP-2") {
  DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_CR_FLAG);
  DAT_PSP_HANDLE psp = nullptr;
  DAT_CONN_QUAL qualifier = 0;
  const auto psp_create = [&](DAT_CONN_QUAL next) {
    return dat_psp_create(ia(), next, evd, DAT_PSP_PROVIDER_FLAG, &psp);
  };
  EXPECT_RETURNS(
      OnFreeQualifier(qualifier, psp_create),
      provider().ep_creator == DAT_PSP_CREATES_EP_NEVER ? DAT_MODEL_NOT_SUPPORTED : DAT_SUCCESS);
}

REQUIRED(Psp, CreateAnyPicksFreeUnprivilegedQualifiers, "PSP-3") {
  Listener first = {.evd = NewEvd(DAT_EVD_CR_FLAG)};
  Listener second = {.evd = NewEvd(DAT_EVD_CR_FLAG)};
  for (Listener* listener : {&first, &second}) {
    MUST(dat_psp_create_any(ia(), &listener->qualifier, listener->evd, DAT_PSP_CONSUMER_FLAG,
                            &listener->handle));
    EXPECT_GE(listener->qualifier, 1024U);
    Request(NewEp(), *listener);
  }
  EXPECT_NE(first.qualifier, second.qualifier);
}

REQUIRED(Psp, FreedOneIsNoListener, "SP-FREE-1") {
  const Listener listener = Listen();
  const Endpoint ep = NewEp();
  MUST(dat_psp_free(listener.handle));
  MUST(Connect(ep.handle, listener.qualifier));
  ExpectEndedBy(ep, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  ExpectEmpty(listener.evd);
}

REQUIRED(Psp, FreeSparesConnectionsAndDeliveredRequests, "SP-FREE-1") {
  const Scene scene = Reach(kConnected);
  const Endpoint waiting = NewEp();
  DAT_CR_HANDLE cr = Request(waiting, scene.listener);
  MUST(dat_psp_free(scene.listener.handle));
  ExpectMessagePasses({scene.ep, scene.peer});
  ExpectMessagePasses(Establish(waiting, cr, NewEp()));
}

REQUIRED(Rsp, QueryRepeatsTheCreation, "RSP-1 GEN-3") {
  const Scene scene = Reach(kReserved);
  DAT_RSP_PARAM rsp = {};
  MUST(dat_rsp_query(scene.listener.handle, DAT_RSP_FIELD_ALL, &rsp));
  EXPECT_EQ(rsp.conn_qual, scene.listener.qualifier);
  EXPECT_EQ(rsp.evd_handle, scene.listener.evd);
  EXPECT_EQ(rsp.ep_handle, scene.ep.handle);
}

REQUIRED(Rsp, YieldsOneRequest, "RSP-1") {
  const Scene scene = Reach(kPassivePending);
  const Endpoint late = NewEp();
  MUST(Connect(late.handle, scene.listener.qualifier));
  Await(late.connect_evd,
        {DAT_CONNECTION_EVENT_NON_PEER_REJECTED, DAT_CONNECTION_EVENT_PEER_REJECTED});
  ExpectEmpty(scene.listener.evd);
}

REQUIRED(Rsp, FreeSparesTheDeliveredRequest, "SP-FREE-1") {
  const Scene scene = Reach(kPassivePending);
  MUST(dat_rsp_free(scene.listener.handle));
  ExpectUnmoved(scene);
  ExpectMessagePasses(Establish(scene.peer, scene.cr, scene.ep));
}

REQUIRED(Rsp, WithoutAnEpTheProviderMakesOne, "RSP-1") {
  NeedProviderEps();
  const Endpoint active = NewEp();
  DAT_CR_HANDLE cr = Request(active, Reserve(nullptr));
  ExpectMessagePasses(Establish(active, cr, Adopt(cr)));
}

REQUIRED(Rsp, RefusedCreateLeavesTheEpUnconnected, "RSP-1") {
  const Endpoint ep = NewEp();
  const Listener taken = Listen();
  DAT_RSP_HANDLE rsp = nullptr;
  EXPECT_RETURNS(dat_rsp_create(ia(), taken.qualifier, ep.handle, taken.evd, &rsp),
                 DAT_CONN_QUAL_IN_USE);
  EXPECT_RETURNS(dat_rsp_create(ia(), UnusedQualifier(), ep.handle, ep.connect_evd, &rsp),
                 BadHandle(DAT_INVALID_HANDLE_EVD_CR));
  EXPECT_EQ(StateOf(ep.handle), kUnconnected);
}

REQUIRED(Csp, TakesACommonConnect, "CSP-1") {
  const Listener listener = ListenOnPort();
  const Endpoint active = NewEp();
  MUST(ConnectToPort(active, listener.qualifier, "hello"));
  const DAT_CR_ARRIVAL_EVENT_DATA arrival = AwaitArrival(listener);
  EXPECT_EQ(arrival.sp_handle.csp_handle, listener.handle);
  const DAT_CR_PARAM request = QueryCr(arrival.cr_handle);
  ExpectPrivateData(request.private_data, request.private_data_size, "hello");
  ExpectMessagePasses(Establish(active, arrival.cr_handle, NewEp()));
}

REQUIRED(Csp, QueryRepeatsTheCreation, "CSP-1 GEN-3") {
  const Listener listener = ListenOnPort();
  DAT_CSP_PARAM csp = {};
  MUST(dat_csp_query(listener.handle, DAT_CSP_FIELD_ALL, &csp));
  EXPECT_EQ(csp.evd_handle, listener.evd);
  EXPECT_EQ(SocketAddress::From(csp.address_ptr).value_or(SocketAddress()).ToString(),
            address().WithPort(listener.qualifier).ToString());
  ASSERT_NE(csp.comm, nullptr);
  EXPECT_EQ(csp.comm->type, SOCK_STREAM);
}

ADVISORY(Csp, CreateChecksThePortAndTheProtocol, "CSP-1") {
  const Listener listener = ListenOnPort();
  DAT_CSP_HANDLE csp = nullptr;
  EXPECT_RETURNS(TryNewCsp(listener.qualifier, listener.evd, &csp), DAT_PORT_IN_USE);
  MUST(dat_csp_free(listener.handle));
  DAT_COMM local = {.domain = AF_UNIX, .type = SOCK_STREAM};
  EXPECT_RETURNS(dat_csp_create(ia(), &local, address().WithPort(listener.qualifier).get(),
                                listener.evd, &csp),
                 DAT_COMM_NOT_SUPPORTED);
}

ADVISORY(Csp, FreedOneIsNoListener, "CSP-1 SP-FREE-1") {
  const Listener listener = ListenOnPort();
  const Endpoint ep = NewEp();
  MUST(dat_csp_free(listener.handle));
  MUST(ConnectToPort(ep, listener.qualifier));
  ExpectEndedBy(ep, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

ADVISORY_FOR_EACH(Csp, CommonConnectNeedsAnUnconnectedEp, "CSP-1", StatesExcept({kUnconnected})) {
  const Scene scene = Reach(param);
  EXPECT_RETURNS(ConnectToPort(scene.ep, scene.listener.qualifier), BadEpState(param));
  ExpectUnmoved(scene);
}

REQUIRED(Cr, EventAndQueryDescribeTheRequest, "CR-1") {
  const Listener listener = Listen();
  MUST(Connect(NewEp().handle, listener.qualifier, "hello"));
  const DAT_CR_ARRIVAL_EVENT_DATA arrival = AwaitArrival(listener);
  EXPECT_EQ(arrival.sp_handle.psp_handle, listener.handle);
  EXPECT_EQ(arrival.conn_qual, listener.qualifier);
  EXPECT_EQ(HostOf(arrival.local_ia_address_ptr), HostOf(limits().ia_address_ptr));
  EXPECT_EQ(arrival.truncate_flag, DAT_FALSE);

  const DAT_CR_PARAM request = QueryCr(arrival.cr_handle);
  EXPECT_EQ(HostOf(request.remote_ia_address_ptr), HostOf(limits().ia_address_ptr));
  EXPECT_EQ(request.local_ep_handle, nullptr);
  ExpectPrivateData(request.private_data, request.private_data_size, "hello");
}

REQUIRED(Cr, AcceptNeedsAnEpIfTheRequestHasNone, "CR-ACCEPT-1") {
  const Scene scene = Reach(kActivePending);
  EXPECT_RETURNS(Accept(scene.cr, nullptr), BadHandle(DAT_INVALID_HANDLE_EP));
  Establish(scene.ep, scene.cr, scene.peer);
}

REQUIRED_FOR_EACH(Cr, AcceptTakesNoOtherEpIfTheRequestHasOne, "CR-ACCEPT-1",
                  States({kPassivePending, kTentativePending})) {
  const Scene scene = Reach(param);
  EXPECT_RETURNS(Accept(scene.cr, NewEp().handle), BadHandle(DAT_INVALID_HANDLE_EP));
  ExpectUnmoved(scene);
  Establish(scene.peer, scene.cr, scene.ep);
}

ADVISORY(Cr, AcceptNeedsAConnectEvdAndAPz, "CR-ACCEPT-1") {
  const Scene scene = Reach(kActivePending);
  DAT_EP_HANDLE ep = nullptr;
  MUST(TryNewEp({.pz = pz()}, &ep));
  EXPECT_RETURNS(Accept(scene.cr, ep), BadHandle(DAT_INVALID_HANDLE_EP));
  MUST(TryNewEp({.connect_evd = NewEvd(DAT_EVD_CONNECTION_FLAG)}, &ep));
  EXPECT_RETURNS(Accept(scene.cr, ep), BadHandle(DAT_INVALID_HANDLE_EP));
  Establish(scene.ep, scene.cr, scene.peer);
}

REQUIRED(Cr, AcceptChecksItsPrivateData, "CR-ACCEPT-1") {
  const Scene scene = Reach(kActivePending);
  // A reply may hold more than the advertised size, which must also fit a request.
  EXPECT_RETURNS(
      Accept(scene.cr, scene.peer.handle, Pattern(provider().max_private_data_size + 4096)),
      BadArgument(3));
  EXPECT_RETURNS(dat_cr_accept(scene.cr, scene.peer.handle, 8, nullptr), BadArgument(4));
  EXPECT_EQ(StateOf(scene.peer.handle), kUnconnected);
  Establish(scene.ep, scene.cr, scene.peer);
}

ADVISORY(Cr, AcceptMayReplyFromTheRequestsOwnData, "CR-2 EP-CONNECT-4") {
  const Endpoint active = NewEp();
  DAT_CR_HANDLE cr = Request(active, Listen(), "echo");
  MUST(dat_cr_accept(cr, NewEp().handle, 4, QueryCr(cr).private_data));
  const auto reply =
      Await(active.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
  ExpectPrivateData(reply.private_data, reply.private_data_size, "echo");
}

REQUIRED_FOR_EACH(Cr, AnAnswerDestroysIt, "CR-2",
                  std::vector<Variant<bool>>{{"Accept", true}, {"Reject", false}}) {
  const Scene scene = Reach(kActivePending);
  MUST(param ? Accept(scene.cr, scene.peer.handle) : Reject(scene.cr));
  DAT_CR_PARAM request = {};
  EXPECT_RETURNS(dat_cr_query(scene.cr, DAT_CR_FIELD_ALL, &request), DAT_INVALID_HANDLE);
  EXPECT_RETURNS(Reject(scene.cr), DAT_INVALID_HANDLE);
}

REQUIRED(Cr, HandoffMovesItToAnotherPsp, "CR-HANDOFF-1 CR-2") {
  const Scene scene = Reach(kActivePending);
  const Listener target = Listen();
  MUST(dat_cr_handoff(scene.cr, target.qualifier));
  const DAT_CR_ARRIVAL_EVENT_DATA arrival = AwaitArrival(target);
  EXPECT_EQ(arrival.sp_handle.psp_handle, target.handle);
  if (arrival.cr_handle != scene.cr) EXPECT_RETURNS(Reject(scene.cr), DAT_INVALID_HANDLE);
  ExpectMessagePasses(Establish(scene.ep, arrival.cr_handle, scene.peer));
}

ADVISORY(Cr, HandoffToAnRspKeepsThePrivateData, "CR-HANDOFF-1") {
  const Endpoint active = NewEp();
  const Scene target = Reach(kReserved);
  MUST(dat_cr_handoff(Request(active, Listen(), "passed on"), target.listener.qualifier));
  DAT_CR_HANDLE cr = AwaitRequest(target.listener);
  ExpectPrivateData(QueryCr(cr).private_data, QueryCr(cr).private_data_size, "passed on");
  EXPECT_EQ(StateOf(target.ep.handle), kPassivePending);
  ExpectMessagePasses(Establish(active, cr, target.ep));
}

REQUIRED(Cr, HandoffNeedsAServicePoint, "CR-HANDOFF-1") {
  const Scene scene = Reach(kActivePending);
  EXPECT_RETURNS(dat_cr_handoff(scene.cr, UnusedQualifier()), DAT_INVALID_PARAMETER);
  Establish(scene.ep, scene.cr, scene.peer);
}

}  // namespace
}  // namespace fauxband::conformance

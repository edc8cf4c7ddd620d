// The endpoint's state machine: each transition, and each call in each state.

#include <string>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

class EpState : public Fixture {
 protected:
  Endpoint ConnectToASilentListener() {
    const Endpoint ep = NewEp();
    MUST(Connect(ep.handle, Listen().qualifier, "", ShortConnectTimeout()));
    return ep;
  }
};

REQUIRED(EpState, NewEpIsUnconnected, "EP-SM-1") {
  const Endpoint ep = NewEp();
  EXPECT_EQ(StateOf(ep.handle), kUnconnected);
  ExpectEmpty(ep.connect_evd);
}

REQUIRED(EpState, ConnectIsPendingUntilAnswered, "EP-SM-2") {
  const Endpoint ep = NewEp();
  const Listener listener = Listen();
  MUST(Connect(ep.handle, listener.qualifier));
  EXPECT_EQ(StateOf(ep.handle), kActivePending);
  AwaitRequest(listener);
  EXPECT_EQ(StateOf(ep.handle), kActivePending);
  ExpectEmpty(ep.connect_evd);
}

REQUIRED(EpState, AcceptEstablishesTheActiveSide, "EP-SM-3") {
  const Scene scene = Reach(kActivePending);
  MUST(Accept(scene.cr, scene.peer.handle, "welcome"));
  const auto data =
      Await(scene.ep.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
  EXPECT_EQ(data.ep_handle, scene.ep.handle);
  ExpectPrivateData(data.private_data, data.private_data_size, "welcome");
  EXPECT_EQ(StateOf(scene.ep.handle), kConnected);
}

REQUIRED(EpState, RejectDisconnectsTheActiveSide, "EP-SM-4") {
  const Scene scene = Reach(kActivePending);
  MUST(Receive(scene.ep, {}, 1));
  MUST(Reject(scene.cr));
  ExpectEndedBy(scene.ep, DAT_CONNECTION_EVENT_PEER_REJECTED);
  ExpectCompletion(scene.ep.recv_evd, 1, DAT_DTO_ERR_FLUSHED);
}

REQUIRED(EpState, RejectCarriesPrivateData, "EP-SM-4") {
  const Scene scene = Reach(kActivePending);
  MUST(Reject(scene.cr, "not today"));
  const auto data =
      Await(scene.ep.connect_evd, DAT_CONNECTION_EVENT_PEER_REJECTED).event_data.connect_event_data;
  ExpectPrivateData(data.private_data, data.private_data_size, "not today");
}

REQUIRED(EpState, NoListenerIsANonPeerReject, "EP-SM-5") {
  const Endpoint ep = NewEp();
  MUST(Connect(ep.handle, UnusedQualifier()));
  ExpectEndedBy(ep, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

REQUIRED(EpState, UnreachableHostEndsTheAttempt, "EP-SM-6") {
  const Endpoint ep = NewEp();
  const DAT_RETURN returned = ConnectToNowhere(ep.handle, ShortConnectTimeout());
  EXPECT_RETURNS(returned, DAT_SUCCESS, DAT_INVALID_ADDRESS);
  if (returned == DAT_SUCCESS) {
    Await(ep.connect_evd, {DAT_CONNECTION_EVENT_UNREACHABLE, DAT_CONNECTION_EVENT_TIMED_OUT});
  }
  EXPECT_EQ(StateOf(ep.handle), returned == DAT_SUCCESS ? kDisconnected : kUnconnected);
}

REQUIRED(EpState, ConnectEndsWithItsTimeout, "EP-SM-7") {
  const Endpoint ep = ConnectToASilentListener();
  Await(ep.connect_evd, {DAT_CONNECTION_EVENT_TIMED_OUT, DAT_CONNECTION_EVENT_UNREACHABLE});
  EXPECT_EQ(StateOf(ep.handle), kDisconnected);
}

ADVISORY(EpState, SilentConsumerIsATimeout, "EP-SM-7") {
  ExpectEndedBy(ConnectToASilentListener(), DAT_CONNECTION_EVENT_TIMED_OUT);
}

REQUIRED(EpState, RspReservesItsEpUntilFreed, "EP-SM-8 EP-SM-9") {
  const Endpoint ep = NewEp();
  const Listener rsp = Reserve(ep.handle);
  EXPECT_EQ(StateOf(ep.handle), kReserved);
  MUST(dat_rsp_free(rsp.handle));
  EXPECT_EQ(StateOf(ep.handle), kUnconnected);
  ExpectMessagePasses(Join(ep, NewEp()));
}

REQUIRED(EpState, RequestMakesAReservedEpPassivePending, "EP-SM-10") {
  const Scene scene = Reach(kReserved);
  DAT_CR_HANDLE cr = Request(scene.peer, scene.listener);
  EXPECT_EQ(StateOf(scene.ep.handle), kPassivePending);
  EXPECT_EQ(QueryCr(cr).local_ep_handle, scene.ep.handle);
}

REQUIRED(EpState, ProvidersEpIsTentative, "EP-SM-11") {
  const Listener listener = Listen(DAT_PSP_PROVIDER_FLAG);
  EXPECT_EQ(StateOf(QueryCr(Request(NewEp(), listener)).local_ep_handle), kTentativePending);
}

REQUIRED(EpState, RejectReleasesAPassiveEp, "EP-SM-12") {
  const Scene scene = Reach(kPassivePending);
  MUST(Reject(scene.cr));
  EXPECT_EQ(StateOf(scene.ep.handle), kUnconnected);
  ExpectEndedBy(scene.peer, DAT_CONNECTION_EVENT_PEER_REJECTED);
  ExpectMessagePasses(Join(NewEp(), scene.ep));
}

REQUIRED(EpState, RejectDestroysATentativeEp, "EP-SM-12") {
  const Scene scene = Reach(kTentativePending);
  MUST(Reject(scene.cr));
  EXPECT_RETURNS(dat_ep_reset(scene.ep.handle), DAT_INVALID_HANDLE);
  MUST(dat_evd_free(scene.ep.connect_evd));
}

REQUIRED_FOR_EACH(EpState, AcceptLeadsToConnected, "EP-SM-13 EP-SM-14",
                  States({kUnconnected, kPassivePending, kTentativePending})) {
  const Scene scene = Reach(param);
  MUST(param == kUnconnected ? Accept(Request(scene.peer, Listen()), scene.ep.handle)
                             : Accept(scene.cr, nullptr));
  EXPECT_ONE_OF(StateOf(scene.ep.handle), kCompletionPending, kConnected);
  Await(scene.peer.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
  const DAT_EVENT event = Await(scene.ep.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
  EXPECT_EQ(event.event_data.connect_event_data.ep_handle, scene.ep.handle);
  EXPECT_EQ(StateOf(scene.ep.handle), kConnected);
  ExpectMessagePasses({scene.peer, scene.ep});
}

REQUIRED(EpState, PassiveSideIsEstablishedWithoutPrivateData, "EP-SM-14") {
  const Endpoint passive = NewEp();
  const Listener listener = Listen();
  MUST(Accept(Request(NewEp(), listener, "hello"), passive.handle, "welcome"));
  const DAT_EVENT event = Await(passive.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
  EXPECT_EQ(event.event_data.connect_event_data.private_data_size, 0);
}

REQUIRED(EpState, AcceptFailsIfTheRequesterGaveUp, "EP-SM-15") {
  const Scene scene = Reach(kActivePending);
  MUST(dat_ep_free(scene.ep.handle));
  MUST(Receive(scene.peer, {}, 1));
  MUST(Accept(scene.cr, scene.peer.handle));
  ExpectEndedBy(scene.peer, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  ExpectCompletion(scene.peer.recv_evd, 1, DAT_DTO_ERR_FLUSHED);
}

REQUIRED_FOR_EACH(EpState, DisconnectAbandonsAConnect, "EP-SM-16", BothCloseFlags()) {
  const Scene scene = Reach(kActivePending);
  MUST(Receive(scene.ep, {}, 1));
  MUST(dat_ep_disconnect(scene.ep.handle, param));
  ExpectEndedBy(scene.ep, DAT_CONNECTION_EVENT_DISCONNECTED);
  ExpectCompletion(scene.ep.recv_evd, 1, DAT_DTO_ERR_FLUSHED);
}

REQUIRED_FOR_EACH(EpState, DisconnectAbandonsAnAccept, "EP-SM-16", BothCloseFlags()) {
  const Scene scene = Reach(kCompletionPending);
  MUST(dat_ep_disconnect(scene.ep.handle, param));
  const DAT_EVENT first = Await(
      scene.ep.connect_evd, {DAT_CONNECTION_EVENT_DISCONNECTED, DAT_CONNECTION_EVENT_ESTABLISHED});
  if (first.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
    Await(scene.ep.connect_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  EXPECT_EQ(StateOf(scene.ep.handle), kDisconnected);
}

ADVISORY(EpState, RequesterLearnsOfAnAbandonedAccept, "EP-SM-16 EP-SM-20") {
  const Scene scene = Reach(kCompletionPending);
  MUST(dat_ep_disconnect(scene.ep.handle, DAT_CLOSE_ABRUPT_FLAG));
  AWAIT(StateOf(scene.peer.handle) == kDisconnected);
}

REQUIRED_FOR_EACH(EpState, DisconnectEndsBothSides, "EP-SM-17 EP-SM-18 EP-SM-20",
                  BothCloseFlags()) {
  for (const Pair& pair : {NewPair(), NewPair().Reversed()}) {
    MUST(dat_ep_disconnect(pair.active.handle, param));
    ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_DISCONNECTED);
    ExpectConnectionLost(pair.passive);
    ExpectEmpty(pair.active.connect_evd);
    ExpectEmpty(pair.passive.connect_evd);
  }
}

ADVISORY(EpState, GracefulDisconnectIsPendingUntilRequestsFinish, "EP-SM-17 EP-DISC-1") {
  const Scene scene = Reach(kDisconnectPending);
  ExpectEmpty(scene.ep.connect_evd);
  MUST(Receive(scene.peer, {scene.peer.buffer.Local(0, 64)}));
  ExpectCompletion(scene.ep.request_evd, kHeldSend);
  ExpectCompletion(scene.peer.recv_evd, 0);
  ExpectEndedBy(scene.ep, DAT_CONNECTION_EVENT_DISCONNECTED);
}

ADVISORY(EpState, AbruptDisconnectOvertakesAGracefulOne, "EP-SM-18") {
  const Scene scene = Reach(kDisconnectPending);
  MUST(dat_ep_disconnect(scene.ep.handle, DAT_CLOSE_ABRUPT_FLAG));
  ExpectEndedBy(scene.ep, DAT_CONNECTION_EVENT_DISCONNECTED);
  ExpectCompletion(scene.ep.request_evd, kHeldSend, DAT_DTO_ERR_FLUSHED);
}

ADVISORY(EpState, SecondGracefulDisconnectDoesNothing, "EP-SM-19") {
  const Scene scene = Reach(kDisconnectPending);
  MUST(dat_ep_disconnect(scene.ep.handle, DAT_CLOSE_GRACEFUL_FLAG));
  ExpectUnmoved(scene);
  ExpectEmpty(scene.ep.connect_evd);
  ExpectEmpty(scene.ep.request_evd);
}

ADVISORY_FOR_EACH(EpState, PeersDisconnectIsNoBreak, "EP-SM-20",
                  States({kConnected, kDisconnectPending})) {
  const Scene scene = Reach(param);
  MUST(dat_ep_disconnect(scene.peer.handle, DAT_CLOSE_ABRUPT_FLAG));
  ExpectEndedBy(scene.ep, DAT_CONNECTION_EVENT_DISCONNECTED);
}

ADVISORY(EpState, PeersFreeIsNoBreak, "EP-SM-20") {
  const Pair pair = NewPair();
  MUST(dat_ep_free(pair.passive.handle));
  ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_DISCONNECTED);
}

ADVISORY(EpState, BothSidesMayDisconnectAtOnce, "EP-SM-20 EP-SM-22") {
  const Pair pair = NewPair();
  MUST(dat_ep_disconnect(pair.active.handle, DAT_CLOSE_ABRUPT_FLAG));
  MUST(dat_ep_disconnect(pair.passive.handle, DAT_CLOSE_ABRUPT_FLAG));
  for (const Endpoint& ep : {pair.active, pair.passive}) {
    ExpectEndedBy(ep, DAT_CONNECTION_EVENT_DISCONNECTED);
    ExpectEmpty(ep.connect_evd);
  }
}

REQUIRED(EpState, FailedRequestBreaksTheConnection, "EP-SM-21 DTO-8") {
  const Pair pair = NewPair();
  MUST(Receive(pair.active, {}, 2));
  MUST(Read(pair.active, {pair.active.buffer.Local(0, 8)},
            pair.passive.buffer.Remote(kBufferSize, 8), 1));
  ExpectFailedCompletion(pair.active.request_evd, 1);
  ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_BROKEN);
  ExpectCompletion(pair.active.recv_evd, 2, DAT_DTO_ERR_FLUSHED);
  ExpectConnectionLost(pair.passive);
}

ADVISORY(EpState, FailedReceiveBreaksTheConnectionUnprompted, "EP-SM-21 DTO-8") {
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 4)}));
  MUST(Send(pair.active, {pair.active.buffer.Local(0, 64)}));
  // Nobody has looked at the completions.
  ExpectEndedBy(pair.passive, DAT_CONNECTION_EVENT_BROKEN);
  ExpectConnectionLost(pair.active);
}

REQUIRED_FOR_EACH(EpState, DisconnectingAgainDoesNothing, "EP-SM-22", BothCloseFlags()) {
  const Scene scene = Reach(kDisconnected);
  MUST(dat_ep_disconnect(scene.ep.handle, param));
  ExpectUnmoved(scene);
  ExpectEmpty(scene.ep.connect_evd);
}

REQUIRED_FOR_EACH(EpState, ResetMakesAnEpUnconnected, "EP-SM-23",
                  States({kUnconnected, kDisconnected})) {
  const Scene scene = Reach(param);
  MUST(dat_ep_reset(scene.ep.handle));
  EXPECT_EQ(StateOf(scene.ep.handle), kUnconnected);
  ExpectEmpty(scene.ep.connect_evd);
}

REQUIRED(EpState, ResetEpsConnectAgainInEitherRole, "EP-SM-23") {
  Pair pair = NewPair();
  for (int round = 0; round < 2; ++round) {
    ExpectMessagePasses(pair);
    Part(pair);
    MUST(dat_ep_reset(pair.active.handle));
    MUST(dat_ep_reset(pair.passive.handle));
    pair = Join(pair.passive, pair.active);
  }
  ExpectMessagePasses(pair);
}

REQUIRED(EpState, RejectedEpConnectsAfterAReset, "EP-SM-23") {
  const Scene scene = Reach(kActivePending);
  MUST(Reject(scene.cr));
  Await(scene.ep.connect_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);
  MUST(dat_ep_reset(scene.ep.handle));
  ExpectMessagePasses(Join(scene.ep, scene.peer));
}

REQUIRED_FOR_EACH(EpState, DisconnectIsRefused, "EP-SM-24",
                  States({kUnconnected, kReserved, kPassivePending, kTentativePending})) {
  const Scene scene = Reach(param);
  EXPECT_RETURNS(dat_ep_disconnect(scene.ep.handle, DAT_CLOSE_ABRUPT_FLAG), BadEpState(param));
  EXPECT_RETURNS(dat_ep_disconnect(scene.ep.handle, DAT_CLOSE_GRACEFUL_FLAG), BadEpState(param));
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(EpState, ConnectIsRefused, "EP-CONNECT-1", StatesExcept({kUnconnected})) {
  const Scene scene = Reach(param);
  EXPECT_RETURNS(Connect(scene.ep.handle, scene.listener.qualifier), BadEpState(param));
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(EpState, DupConnectIsRefused, "EP-DUP-1", StatesExcept({kUnconnected})) {
  const Pair model = NewPair();
  const Scene scene = Reach(param);
  EXPECT_RETURNS(dat_ep_dup_connect(scene.ep.handle, model.active.handle, Patience(), 0, nullptr,
                                    DAT_QOS_BEST_EFFORT),
                 BadEpState(param));
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(EpState, AcceptIsRefused, "CR-ACCEPT-1", StatesExcept({kUnconnected})) {
  const Scene scene = Reach(param);
  const Endpoint requester = NewEp();
  DAT_CR_HANDLE cr = Request(requester, Listen());
  EXPECT_RETURNS(Accept(cr, scene.ep.handle), DAT_INVALID_STATE);
  ExpectUnmoved(scene);
  Establish(requester, cr, NewEp());
}

REQUIRED_FOR_EACH(EpState, ReservingIsRefused, "RSP-1", StatesExcept({kUnconnected})) {
  const Scene scene = Reach(param);
  DAT_RSP_HANDLE rsp = nullptr;
  EXPECT_RETURNS(dat_rsp_create(ia(), UnusedQualifier(), scene.ep.handle, scene.listener.evd, &rsp),
                 BadEpState(param));
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(EpState, ResetIsRefused, "EP-RESET-1",
                  StatesExcept({kUnconnected, kDisconnected})) {
  const Scene scene = Reach(param);
  EXPECT_RETURNS(dat_ep_reset(scene.ep.handle), BadEpState(param));
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(EpState, FreeIsRefused, "EP-FREE-1",
                  States({kReserved, kPassivePending, kTentativePending})) {
  const Scene scene = Reach(param);
  EXPECT_RETURNS(dat_ep_free(scene.ep.handle), BadEpState(param));
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(EpState, FreeReleasesEverything, "EP-FREE-1",
                  StatesExcept({kReserved, kPassivePending, kTentativePending})) {
  const Scene scene = Reach(param);
  MUST(Receive(scene.ep, {scene.ep.buffer.Local(64, 8)}));
  MUST(dat_ep_free(scene.ep.handle));
  MUST(dat_lmr_free(scene.ep.buffer.lmr));
  MUST(dat_evd_free(scene.ep.recv_evd));
  MUST(dat_evd_free(scene.ep.request_evd));
  MUST(dat_evd_free(scene.ep.connect_evd));
  const bool peer_took_part = param != kUnconnected && param != kActivePending;
  if (peer_took_part) AWAIT(StateOf(scene.peer.handle) == kDisconnected);
}

}  // namespace
}  // namespace fauxband::conformance

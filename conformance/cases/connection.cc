// Connecting, disconnecting and resetting, beyond the state machine.

#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

class Connection : public Fixture {
 protected:
  struct Arguments {
    DAT_IA_ADDRESS_PTR address = nullptr;
    DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE;
    DAT_COUNT size = 0;
    DAT_QOS qos = DAT_QOS_BEST_EFFORT;
    DAT_CONNECT_FLAGS flags = DAT_CONNECT_DEFAULT_FLAG;
  };

  // Connects a new EP to a listener. A call that is refused must leave the EP unconnected.
  DAT_RETURN TryConnect(const Arguments& given) {
    std::string data(provider().max_private_data_size + 1, 'x');
    const Endpoint ep = NewEp();
    const DAT_RETURN returned =
        dat_ep_connect(ep.handle, given.address, Listen().qualifier, given.timeout, given.size,
                       data.data(), given.qos, given.flags);
    if (returned != DAT_SUCCESS) EXPECT_ONE_OF(StateOf(ep.handle), kUnconnected);
    return returned;
  }
  DAT_IA_ADDRESS_PTR Self() const { return limits().ia_address_ptr; }

  // An EP whose three streams share an EVD.
  Endpoint NewEpWithOneEvd() {
    DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    return NewEp({.recv_evd = evd, .request_evd = evd, .connect_evd = evd});
  }
};

DAT_RETURN Duplicate(const Endpoint& ep, const Endpoint& model, std::string data = "",
                     DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE) {
  return dat_ep_dup_connect(ep.handle, model.handle, timeout, data.size(), data.data(),
                            DAT_QOS_BEST_EFFORT);
}

ADVISORY(Connection, NeedsAConnectEvdAndAPz, "EP-CONNECT-1") {
  const Listener listener = Listen();
  DAT_EP_HANDLE ep = nullptr;
  MUST(TryNewEp({.pz = pz()}, &ep));
  EXPECT_RETURNS(Connect(ep, listener.qualifier), BadHandle(DAT_INVALID_HANDLE_EVD_CONN));
  MUST(TryNewEp({.connect_evd = NewEvd(DAT_EVD_CONNECTION_FLAG)}, &ep));
  EXPECT_RETURNS(Connect(ep, listener.qualifier), BadState(DAT_INVALID_STATE_EP_NOTREADY));
}

REQUIRED(Connection, NeedsAnAddress, "EP-CONNECT-2") {
  EXPECT_RETURNS(TryConnect({.address = nullptr}), BadArgument(2), DAT_INVALID_ADDRESS);
}

ADVISORY(Connection, NeedsAnAddressOfAKnownFamily, "EP-CONNECT-2") {
  sockaddr_in6 unknown = {.sin6_family = AF_APPLETALK};
  EXPECT_RETURNS(TryConnect({.address = reinterpret_cast<sockaddr*>(&unknown)}),
                 DAT_INVALID_ADDRESS);
}

ADVISORY(Connection, NeedsSomeTime, "EP-CONNECT-2") {
  EXPECT_RETURNS(TryConnect({.address = Self(), .timeout = 0}), BadArgument(4));
}

ADVISORY(Connection, ChecksTheSizeOfPrivateData, "EP-CONNECT-2") {
  EXPECT_RETURNS(TryConnect({.address = Self(), .size = provider().max_private_data_size + 1}),
                 BadArgument(5));
  EXPECT_RETURNS(TryConnect({.address = Self(), .size = -1}), BadArgument(5));
}

REQUIRED(Connection, OffersOnlyWhatIsAdvertised, "EP-CONNECT-2") {
  for (const DAT_QOS qos :
       {DAT_QOS_HIGH_THROUGHPUT, DAT_QOS_LOW_LATENCY, DAT_QOS_ECONOMY, DAT_QOS_PREMIUM}) {
    const bool advertised = (provider().dat_qos_supported & qos) != 0;
    EXPECT_RETURNS(TryConnect({.address = Self(), .qos = qos}),
                   advertised ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
  }
  EXPECT_RETURNS(TryConnect({.address = Self(), .flags = DAT_CONNECT_MULTIPATH_REQUIRED_FLAG}),
                 provider().supports_multipath == DAT_TRUE ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
}

ADVISORY(Connection, UnreachableHostIsAnEventNotAnError, "EP-CONNECT-3") {
  const Endpoint ep = NewEp();
  MUST(ConnectToNowhere(ep.handle, ShortConnectTimeout()));
  Await(ep.connect_evd, {DAT_CONNECTION_EVENT_UNREACHABLE, DAT_CONNECTION_EVENT_TIMED_OUT});
  EXPECT_EQ(StateOf(ep.handle), kDisconnected);
}

REQUIRED_FOR_EACH(Connection, PrivateDataArrivesWhole, "EP-CONNECT-4",
                  std::vector<Variant<bool>>{{"OneByte", false}, {"Longest", true}}) {
  std::string there = Pattern(param ? provider().max_private_data_size : 1);
  if (param) there[there.size() / 2] = '\0';
  const std::string back(there.rbegin(), there.rend());
  const Endpoint active = NewEp();
  DAT_CR_HANDLE cr = Request(active, Listen(), there);
  const DAT_CR_PARAM request = QueryCr(cr);
  ExpectPrivateData(request.private_data, request.private_data_size, there);
  MUST(Accept(cr, NewEp().handle, back));
  const auto reply =
      Await(active.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
  ExpectPrivateData(reply.private_data, reply.private_data_size, back);
}

REQUIRED(Connection, PrivateDataOutlastsTheConnection, "EP-CONNECT-4") {
  const Scene scene = Reach(kActivePending);
  MUST(Accept(scene.cr, scene.peer.handle, "keep this"));
  const auto reply =
      Await(scene.ep.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
  Await(scene.peer.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
  Part({scene.ep, scene.peer});
  NewPair();
  ExpectPrivateData(reply.private_data, reply.private_data_size, "keep this");
}

REQUIRED(Connection, UnequalReadLimitsAreNotAltered, "EP-CONNECT-5") {
  DAT_EP_ATTR modest = Attributes();
  modest.max_rdma_read_in = std::min(modest.max_rdma_read_in, 1);
  const Endpoint active = NewEp();
  const Endpoint passive = NewEp({.attributes = modest});
  const DAT_COUNT out = QueryEp(active.handle).ep_attr.max_rdma_read_out;
  const DAT_COUNT in = QueryEp(passive.handle).ep_attr.max_rdma_read_in;
  // The connection may come about or not.
  if (Accept(Request(active, Listen()), passive.handle) == DAT_SUCCESS)
    Await(active.connect_evd, {});
  EXPECT_EQ(QueryEp(active.handle).ep_attr.max_rdma_read_out, out);
  EXPECT_EQ(QueryEp(passive.handle).ep_attr.max_rdma_read_in, in);
}

REQUIRED(Connection, DuplicateGoesToTheSameListener, "EP-DUP-1 EP-SM-2") {
  const Scene scene = Reach(kConnected);
  const Endpoint second = NewEp();
  MUST(Duplicate(second, scene.ep, "again"));
  EXPECT_EQ(StateOf(second.handle), kActivePending);
  DAT_CR_HANDLE cr = AwaitRequest(scene.listener);
  ExpectPrivateData(QueryCr(cr).private_data, QueryCr(cr).private_data_size, "again");
  ExpectMessagePasses(Establish(second, cr, NewEp()));
}

REQUIRED_FOR_EACH(Connection, DuplicateNeedsAConnectedModel, "EP-DUP-1",
                  StatesExcept({kCompletionPending, kConnected})) {
  const Scene scene = Reach(param);
  const Endpoint second = NewEp();
  EXPECT_RETURNS(Duplicate(second, scene.ep), DAT_INVALID_STATE);
  EXPECT_EQ(StateOf(second.handle), kUnconnected);
}

ADVISORY(Connection, DuplicateNeedsSomeTime, "EP-DUP-1") {
  EXPECT_RETURNS(Duplicate(NewEp(), NewPair().active, "", 0), BadArgument(3));
}

ADVISORY(Connection, RejectedDuplicateIsDisconnected, "EP-DUP-1") {
  const Scene scene = Reach(kConnected);
  const Endpoint second = NewEp();
  MUST(Duplicate(second, scene.ep));
  MUST(Reject(AwaitRequest(scene.listener)));
  ExpectEndedBy(second, DAT_CONNECTION_EVENT_PEER_REJECTED);
  ExpectUnmoved(scene);
}

REQUIRED_FOR_EACH(Connection, GracefulDisconnectLetsRequestsFinish, "EP-DISC-1 EP-SM-17",
                  std::vector<Variant<uint32_t>>{{"Reported", 0},
                                                 {"Suppressed", DAT_COMPLETION_SUPPRESS_FLAG}}) {
  const Pair pair = NewPair();
  const DAT_SEG_LENGTH size = Attributes().max_message_size;
  const Buffer from = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, pz(), size);
  const Buffer into = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, pz(), size);
  for (uint64_t i = 0; i < 3; ++i) MUST(Receive(pair.passive, {into.Local(0, size)}, i));
  for (uint64_t i = 0; i < 3; ++i) MUST(Send(pair.active, {from.Local(0, size)}, i, param));
  MUST(dat_ep_disconnect(pair.active.handle, DAT_CLOSE_GRACEFUL_FLAG));
  for (uint64_t i = 0; i < 3; ++i) {
    if (param == 0) ExpectCompletion(pair.active.request_evd, i);
    ExpectCompletion(pair.passive.recv_evd, i);
  }
  ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_DISCONNECTED);
  ExpectEmpty(pair.active.request_evd);
}

REQUIRED(Connection, DisconnectRefusesAnUnknownFlag, "EP-DISC-1") {
  const Pair pair = NewPair();
  EXPECT_RETURNS(dat_ep_disconnect(pair.active.handle, As<DAT_CLOSE_FLAGS>(2)),
                 DAT_INVALID_PARAMETER);
  ExpectMessagePasses(pair);
}

REQUIRED(Connection, DisconnectFlushesReceivesOnBothSides, "EP-DISC-2") {
  const Pair pair = NewPair();
  for (const Endpoint& ep : {pair.active, pair.passive}) {
    for (uint64_t i = 0; i < 3; ++i) MUST(Receive(ep, {ep.buffer.Local(0, 8)}, i));
  }
  Part(pair);
  for (const Endpoint& ep : {pair.active, pair.passive}) {
    for (uint64_t i = 0; i < 3; ++i) ExpectCompletion(ep.recv_evd, i, DAT_DTO_ERR_FLUSHED);
    ExpectEmpty(ep.recv_evd);
  }
}

REQUIRED(Connection, NoSuccessFollowsAFlush, "EP-DISC-2") {
  const Pair pair = NewPair();
  const DAT_COUNT count = Attributes().max_request_dtos;
  for (DAT_COUNT i = 0; i < count; ++i) {
    MUST(Write(pair.active, {pair.active.buffer.Local(0, kBufferSize)},
               pair.passive.buffer.Remote(0, kBufferSize)));
  }
  MUST(dat_ep_disconnect(pair.active.handle, DAT_CLOSE_ABRUPT_FLAG));
  bool failed = false;
  for (DAT_COUNT i = 0; i < count; ++i) {
    const DAT_DTO_COMPLETION_STATUS status = AwaitCompletion(pair.active.request_evd).status;
    if (failed) EXPECT_ONE_OF(status, DAT_DTO_ERR_FLUSHED);
    failed = failed || status != DAT_DTO_SUCCESS;
  }
  ExpectEmpty(pair.active.request_evd);
}

REQUIRED(Connection, SuccessesComeBeforeDisconnected, "EP-DISC-3") {
  const Pair pair = Join(NewEp(), NewEpWithOneEvd());
  for (uint64_t i = 0; i < 3; ++i)
    MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}, i));
  for (uint64_t i = 0; i < 3; ++i) Deliver(pair.active);
  MUST(dat_ep_disconnect(pair.active.handle, DAT_CLOSE_GRACEFUL_FLAG));
  AWAIT(StateOf(pair.passive.handle) == kDisconnected);
  for (uint64_t i = 0; i < 3; ++i) ExpectCompletion(pair.passive.recv_evd, i);
  ExpectConnectionLost(pair.passive);
}

ADVISORY(Connection, FlushesComeBeforeDisconnected, "EP-DISC-3") {
  const Pair pair = Join(NewEpWithOneEvd(), NewEp());
  for (uint64_t i = 0; i < 3; ++i) MUST(Receive(pair.active, {}, i));
  MUST(dat_ep_disconnect(pair.active.handle, DAT_CLOSE_ABRUPT_FLAG));
  for (uint64_t i = 0; i < 3; ++i) ExpectCompletion(pair.active.recv_evd, i, DAT_DTO_ERR_FLUSHED);
  ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_DISCONNECTED);
}

ADVISORY(Connection, EstablishedComesBeforeTheFirstMessage, "EP-DISC-3") {
  const Endpoint active = NewEp();
  const Endpoint passive = NewEpWithOneEvd();
  MUST(Receive(passive, {passive.buffer.Local(0, 64)}));
  MUST(Accept(Request(active, Listen()), passive.handle));
  Await(active.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
  Deliver(active);
  Await(passive.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
  ExpectCompletion(passive.recv_evd, 0);
}

REQUIRED(Connection, ResetWhenUnconnectedKeepsReceives, "EP-RESET-1") {
  const Endpoint ep = NewEp();
  MUST(Receive(ep, {ep.buffer.Local(0, 64)}, 1));
  MUST(dat_ep_reset(ep.handle));
  Deliver(Join(NewEp(), ep).active);
  ExpectCompletion(ep.recv_evd, 1);
}

REQUIRED(Connection, ResetKeepsTheSrq, "EP-RESET-1 SRQ-EP-1") {
  DAT_SRQ_HANDLE srq = NewSrq();
  const Pair pair = NewPair({}, {.srq = srq});
  Part(pair);
  MUST(dat_ep_reset(pair.passive.handle));
  EXPECT_EQ(QueryEp(pair.passive.handle).srq_handle, srq);
  MUST(PostToSrq(srq, {pair.passive.buffer.Local(0, 64)}, 1));
  Deliver(Join(NewEp(), pair.passive).active);
  ExpectCompletion(pair.passive.recv_evd, 1);
}

}  // namespace
}  // namespace fauxband::conformance

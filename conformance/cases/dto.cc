// Sends, receives, RDMA writes and RDMA reads.

#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

std::vector<Variant<DAT_DTOS>> Operations(std::initializer_list<DAT_DTOS> wanted) {
  std::vector<Variant<DAT_DTOS>> all = {{"Send", DAT_DTO_SEND},
                                        {"Receive", DAT_DTO_RECEIVE},
                                        {"Write", DAT_DTO_RDMA_WRITE},
                                        {"Read", DAT_DTO_RDMA_READ}};
  std::erase_if(all, [&](const auto& one) { return std::ranges::count(wanted, one.value) == 0; });
  return all;
}
auto Rdma() { return Operations({DAT_DTO_RDMA_WRITE, DAT_DTO_RDMA_READ}); }
auto Requests() { return Operations({DAT_DTO_SEND, DAT_DTO_RDMA_WRITE, DAT_DTO_RDMA_READ}); }
auto AllOperations() {
  return Operations({DAT_DTO_SEND, DAT_DTO_RECEIVE, DAT_DTO_RDMA_WRITE, DAT_DTO_RDMA_READ});
}

class Dto : public Fixture {
 protected:
  static constexpr uint64_t kCookie = 0xC00C'1E00'0000'0001;

  // Only RDMA looks at `remote`.
  DAT_RETURN Post(DAT_DTOS operation, const Endpoint& ep, const Segments& local,
                  DAT_RMR_TRIPLET remote) {
    if (operation == DAT_DTO_SEND) return Send(ep, local, kCookie);
    if (operation == DAT_DTO_RECEIVE) return Receive(ep, local, kCookie);
    if (operation == DAT_DTO_RDMA_WRITE) return Write(ep, local, remote, kCookie);
    return Read(ep, local, remote, kCookie);
  }

  // Has the active side carry out a request, and returns once both sides can see its effect.
  Completion Transfer(DAT_DTOS operation, const Pair& pair, const Segments& local,
                      const Buffer& remote, DAT_SEG_LENGTH remote_size) {
    if (operation == DAT_DTO_SEND) MUST(Receive(pair.passive, {remote.Local(0, remote_size)}));
    MUST(Post(operation, pair.active, local, remote.Remote(0, remote_size)));
    const Completion completion = ExpectCompletion(pair.active.request_evd, kCookie);
    if (operation == DAT_DTO_SEND) ExpectCompletion(pair.passive.recv_evd, 0);
    if (operation == DAT_DTO_RDMA_WRITE) ExpectMessagePasses(pair);
    return completion;
  }

  // The post is refused with `expected`, and does the connection no harm.
  void ExpectSegmentRefused(DAT_DTOS operation, DAT_LMR_TRIPLET segment, DAT_RETURN expected,
                            Here here = Here::current()) {
    const Pair pair = NewPair();
    const DAT_RMR_TRIPLET remote = pair.passive.buffer.Remote(0, segment.segment_length);
    const DAT_RETURN returned = Post(operation, pair.active, {segment}, remote);
    CheckReturn(returned, {expected}, "the post", here);
    if (returned == DAT_SUCCESS) return;
    ExpectMessagePasses(pair, here);
    ExpectMessagePasses(pair.Reversed(), here);
  }

  // `target` is where `remote` points. The manual pages let some flaws show at the post already.
  void ExpectAccessDenied(DAT_DTOS operation, const Buffer& target, DAT_RMR_TRIPLET remote,
                          DAT_RETURN at_post = DAT_SUCCESS) {
    const Pair pair = NewPair();
    const DAT_RETURN returned =
        Post(operation, pair.active, {pair.active.buffer.Put(0, "intruder")}, remote);
    EXPECT_RETURNS(returned, DAT_SUCCESS, at_post);
    if (returned != DAT_SUCCESS) return;
    ExpectCompletion(pair.active.request_evd, kCookie, DAT_DTO_ERR_REMOTE_ACCESS);
    ExpectConnectionLost(pair.active);
    EXPECT_TRUE(target.Get(0, target.size) == std::string(target.size, '\0'));
  }
};

REQUIRED_FOR_EACH(Dto, RequestMovesEveryByte, "DTO-1", Requests()) {
  const Pair pair = NewPair();
  const DAT_SEG_LENGTH most = std::min(Attributes().max_message_size, Attributes().max_rdma_size);
  const Buffer local = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, pz(), most);
  const Buffer remote = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, pz(), most);
  const Buffer& from = param == DAT_DTO_RDMA_READ ? remote : local;
  const Buffer& into = param == DAT_DTO_RDMA_READ ? local : remote;
  from.Put(0, Pattern(most));
  for (const DAT_SEG_LENGTH size : {1U, 255U, 1024U, 4097U, most}) {
    if (size > most) continue;
    SCOPED_TRACE(std::to_string(size) + " bytes");
    Transfer(param, pair, {local.Local(0, size)}, remote, size);
    EXPECT_TRUE(into.Get(0, most) == Pattern(size) + std::string(most - size, '\0'));
  }
}

ADVISORY(Dto, WriteLandsWhileNobodyCallsTheProvider, "DTO-1") {
  const Pair pair = NewPair();
  MUST(Write(pair.active, {pair.active.buffer.Put(0, "!")}, pair.passive.buffer.Remote(0, 1)));
  AWAIT(Peek(pair.passive.buffer.data) == '!');
}

REQUIRED_FOR_EACH(Dto, RequestsNeedAConnection, "DTO-1 EP-DISC-1",
                  StatesExcept({kCompletionPending, kConnected, kDisconnected})) {
  const Scene scene = Reach(param);
  const Segments local = {scene.ep.buffer.Local(0, 8)};
  EXPECT_RETURNS(Send(scene.ep, local), DAT_INVALID_STATE);
  EXPECT_RETURNS(Write(scene.ep, local, scene.peer.buffer.Remote(0, 8)), DAT_INVALID_STATE);
  EXPECT_RETURNS(Read(scene.ep, local, scene.peer.buffer.Remote(0, 8)), DAT_INVALID_STATE);
  ExpectUnmoved(scene);
  ExpectEmpty(scene.ep.request_evd);
}

REQUIRED(Dto, RequestDuringTheHandshakeIsRefusedOrCarriedOut, "DTO-1") {
  const Scene scene = Reach(kCompletionPending);
  MUST(Receive(scene.peer, {}));
  const DAT_RETURN returned = Send(scene.ep, {});
  EXPECT_RETURNS(returned, DAT_INVALID_STATE, DAT_SUCCESS);
  if (returned != DAT_SUCCESS) return;
  EXPECT_EQ(StateOf(scene.ep.handle), kConnected);
  if (IsIwarp()) {
    AWAIT(StateOf(scene.peer.handle) == kConnected);
    MUST(Receive(scene.ep, {}));
    MUST(Send(scene.peer, {}));
  }
  ExpectCompletion(scene.peer.recv_evd, 0);
}

REQUIRED_FOR_EACH(Dto, DisconnectedEpFlushesAtOnce, "DTO-1 DTO-2", AllOperations()) {
  const Scene scene = Reach(kDisconnected);
  MUST(Post(param, scene.ep, {scene.ep.buffer.Local(0, 8)}, scene.peer.buffer.Remote(0, 8)));
  DAT_EVD_HANDLE evd = param == DAT_DTO_RECEIVE ? scene.ep.recv_evd : scene.ep.request_evd;
  EXPECT_EQ(ExpectCompletion(evd, kCookie, DAT_DTO_ERR_FLUSHED).ep_handle, scene.ep.handle);
  ExpectEmpty(scene.ep.connect_evd);
}

REQUIRED_FOR_EACH(Dto, ReceiveIsTakenInAnyState, "DTO-2", StatesExcept({kDisconnected})) {
  const Scene scene = Reach(param);
  MUST(Receive(scene.ep, {scene.ep.buffer.Local(64, 8)}));
  ExpectUnmoved(scene);
  ExpectEmpty(scene.ep.recv_evd);
}

REQUIRED_FOR_EACH(Dto, EarlyReceiveGetsTheFirstMessage, "DTO-2",
                  States({kUnconnected, kPassivePending, kTentativePending})) {
  const Scene scene = Reach(param);
  MUST(Receive(scene.ep, {scene.ep.buffer.Local(0, 64)}, 1));
  const Pair pair = param == kUnconnected ? Join(scene.peer, scene.ep)
                                          : Establish(scene.peer, scene.cr, scene.ep);
  Deliver(pair.active, "first");
  ExpectCompletion(scene.ep.recv_evd, 1);
  EXPECT_EQ(scene.ep.buffer.Get(0, 5), "first");
}

REQUIRED(Dto, EpOnAnSrqTakesNoReceives, "DTO-2") {
  const Endpoint ep = NewEp({.srq = NewSrq()});
  EXPECT_RETURNS(Receive(ep, {ep.buffer.Local(0, 8)}), DAT_INVALID_STATE);
}

REQUIRED_FOR_EACH(Dto, RequestUsesItsSegmentsInOrder, "DTO-3", Requests()) {
  NeedSegments(2);
  SkipUnless(param != DAT_DTO_RDMA_READ || limits().max_iov_segments_per_rdma_read >= 2,
             "max_iov_segments_per_rdma_read is too low");
  const Pair pair = NewPair();
  const Buffer other = NewBuffer();
  if (param == DAT_DTO_RDMA_READ) pair.passive.buffer.Put(0, "abcde");
  const bool out = param != DAT_DTO_RDMA_READ;
  Transfer(param, pair,
           {other.Put(100, out ? "ab" : ".."), pair.active.buffer.Put(0, out ? "cde" : "...")},
           pair.passive.buffer, 5);
  EXPECT_EQ(pair.passive.buffer.Get(0, 5), "abcde");
  EXPECT_EQ(other.Get(100, 2) + pair.active.buffer.Get(0, 3), "abcde");
}

REQUIRED(Dto, ReceiveFillsItsSegmentsInOrder, "DTO-3") {
  NeedSegments(2);
  const Pair pair = NewPair();
  const Buffer& into = pair.passive.buffer;
  MUST(Receive(pair.passive, {into.Local(5, 3), into.Local(0, 5)}));
  Deliver(pair.active, "abcdefgh");
  ExpectCompletion(pair.passive.recv_evd, 0);
  EXPECT_EQ(into.Get(0, 8), "defghabc");
}

REQUIRED(Dto, MessageMayBeEmptyAndCookiesMayRepeat, "DTO-3") {
  const Pair pair = NewPair();
  for (int i = 0; i < 2; ++i) MUST(Receive(pair.passive, {}, ~uint64_t{0}));
  for (int i = 0; i < 2; ++i) MUST(Send(pair.active, {}, ~uint64_t{0}));
  for (int i = 0; i < 2; ++i) {
    ExpectCompletion(pair.active.request_evd, ~uint64_t{0});
    EXPECT_EQ(ExpectCompletion(pair.passive.recv_evd, ~uint64_t{0}).transfered_length, 0U);
  }
}

ADVISORY_FOR_EACH(Dto, SegmentListIsChecked, "DTO-3", Operations({DAT_DTO_SEND, DAT_DTO_RECEIVE})) {
  const Pair pair = NewPair();
  const auto dat_ep_post = param == DAT_DTO_SEND ? dat_ep_post_send : dat_ep_post_recv;
  const Segments too_many(Above(limits().max_iov_segments_per_dto), pair.active.buffer.Local(0, 1));
  EXPECT_RETURNS(dat_ep_post(pair.active.handle, 1, nullptr, {}, {}), DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(dat_ep_post(pair.active.handle, -1, Keep(too_many), {}, {}),
                 DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(Post(param, pair.active, too_many, {}), DAT_INVALID_PARAMETER, DAT_LENGTH_ERROR);
  ExpectMessagePasses(pair);
}

REQUIRED(Dto, FullReceiveQueueRefusesUntilThereIsRoom, "DTO-3") {
  const Pair pair = NewPair();
  const DAT_COUNT depth = QueryEp(pair.passive.handle).ep_attr.max_recv_dtos;
  const auto receive = [&] { return Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}); };
  for (DAT_COUNT i = 0; i < depth; ++i) MUST(receive());
  EXPECT_RETURNS(UntilRefused(receive), DAT_INSUFFICIENT_RESOURCES);
  Deliver(pair.active);
  ExpectCompletion(pair.passive.recv_evd, 0);
  MUST(receive());
}

ADVISORY(Dto, FullRequestQueueRefuses, "DTO-3") {
  NeedHeldSends();
  const Pair pair = NewPair();
  const DAT_COUNT depth = QueryEp(pair.active.handle).ep_attr.max_request_dtos;
  const auto send = [&] { return Send(pair.active, {}); };
  for (DAT_COUNT i = 0; i < depth; ++i) MUST(send());
  EXPECT_RETURNS(UntilRefused(send), DAT_INSUFFICIENT_RESOURCES);
}

REQUIRED_FOR_EACH(Dto, SegmentMustLieWithinItsLmr, "DTO-4", AllOperations()) {
  ExpectSegmentRefused(param, NewBuffer().Local(kBufferSize - 7, 8), DAT_INVALID_PARAMETER);
}

REQUIRED(Dto, SegmentMustNotStartEarlyOrWrapAround, "DTO-4") {
  const Buffer buffer = NewBuffer();
  ExpectSegmentRefused(DAT_DTO_SEND, {buffer.Address() - 1, 8, buffer.lmr_context},
                       DAT_INVALID_PARAMETER);
  ExpectSegmentRefused(DAT_DTO_SEND, {~DAT_VADDR{0} - 3, 8, buffer.lmr_context},
                       DAT_INVALID_PARAMETER);
}

REQUIRED_FOR_EACH(Dto, LmrMustBeInTheEpsPz, "DTO-4", AllOperations()) {
  ExpectSegmentRefused(param, NewBuffer(DAT_MEM_PRIV_ALL_FLAG, NewPz()).Local(0, 8),
                       DAT_PROTECTION_VIOLATION);
}

REQUIRED_FOR_EACH(Dto, LmrMustExist, "DTO-4", AllOperations()) {
  const Buffer buffer = NewBuffer();
  ExpectSegmentRefused(param, {buffer.Address(), 8, ~buffer.lmr_context}, DAT_PRIVILEGES_VIOLATION);
}

REQUIRED_FOR_EACH(Dto, DestinationMustBeWritable, "DTO-4",
                  Operations({DAT_DTO_RECEIVE, DAT_DTO_RDMA_READ})) {
  ExpectSegmentRefused(param, NewBuffer(DAT_MEM_PRIV_LOCAL_READ_FLAG).Local(0, 8),
                       DAT_PRIVILEGES_VIOLATION);
}

ADVISORY(Dto, SourceNeedNotBeReadable, "DTO-4") {
  const Pair pair = NewPair();
  Transfer(DAT_DTO_SEND, pair, {NewBuffer(DAT_MEM_PRIV_LOCAL_WRITE_FLAG).Put(0, "sent")},
           pair.passive.buffer, 4);
  EXPECT_EQ(pair.passive.buffer.Get(0, 4), "sent");
}

REQUIRED_FOR_EACH(Dto, ShortDestinationIsALengthError, "DTO-5", Rdma()) {
  const Pair pair = NewPair();
  const DAT_SEG_LENGTH remote_size = param == DAT_DTO_RDMA_WRITE ? 7 : 9;
  EXPECT_RETURNS(Post(param, pair.active, {pair.active.buffer.Local(0, 8)},
                      pair.passive.buffer.Remote(0, remote_size)),
                 DAT_LENGTH_ERROR);
  ExpectMessagePasses(pair);
}

REQUIRED(Dto, WriteMovesTheLocalTotal, "DTO-5") {
  const Pair pair = NewPair();
  pair.active.buffer.Put(0, "abcdefgh");
  pair.passive.buffer.Put(0, "........");
  Transfer(DAT_DTO_RDMA_WRITE, pair, {pair.active.buffer.Local(0, 3)}, pair.passive.buffer, 8);
  EXPECT_EQ(pair.passive.buffer.Get(0, 8), "abc.....");
}

REQUIRED(Dto, ReadMovesTheRemoteLength, "DTO-5") {
  const Pair pair = NewPair();
  pair.passive.buffer.Put(0, "abcdefgh");
  Transfer(DAT_DTO_RDMA_READ, pair, {pair.active.buffer.Put(0, "........")}, pair.passive.buffer,
           3);
  EXPECT_EQ(pair.active.buffer.Get(0, 8), "abc.....");
}

REQUIRED_FOR_EACH(Dto, RemoteContextMustExist, "DTO-6 DTO-8", Rdma()) {
  const Buffer target = NewBuffer();
  ExpectAccessDenied(param, target, target.Through(target.rmr_context ^ 0x0055'0000, 0, 8));
}

REQUIRED_FOR_EACH(Dto, RemoteRangeMustBeRegistered, "DTO-6 DTO-8", Rdma()) {
  const Buffer target = NewBuffer();
  ExpectAccessDenied(param, target, target.Remote(kBufferSize - 7, 8));
}

REQUIRED_FOR_EACH(Dto, RemoteRightMustBeGranted, "DTO-6 LMR-CREATE-3", Rdma()) {
  const uint32_t needed =
      param == DAT_DTO_RDMA_READ ? DAT_MEM_PRIV_REMOTE_READ_FLAG : DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
  const Buffer target = NewBuffer(DAT_MEM_PRIV_ALL_FLAG & ~needed);
  ExpectAccessDenied(param, target, target.Remote(0, 8), DAT_PRIVILEGES_VIOLATION);
}

REQUIRED_FOR_EACH(Dto, RemoteMemoryMustBeInThePeersPz, "DTO-6", Rdma()) {
  const Buffer target = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, NewPz());
  ExpectAccessDenied(param, target, target.Remote(0, 8), DAT_PROTECTION_VIOLATION);
}

REQUIRED(Dto, LongMessageFailsItsReceive, "DTO-7") {
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 4)}, 1));
  MUST(Send(pair.active, {pair.active.buffer.Put(0, "12345")}));
  ExpectCompletion(pair.passive.recv_evd, 1, DAT_DTO_ERR_LOCAL_LENGTH);
  EXPECT_EQ(pair.passive.buffer.data[4], '\0');
}

ADVISORY(Dto, LongMessageFailsItsSend, "DTO-7") {
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 4)}));
  MUST(Send(pair.active, {pair.active.buffer.Local(0, 5)}, 1));
  ExpectCompletion(pair.active.request_evd, 1, DAT_DTO_ERR_REMOTE_RESPONDER);
}

REQUIRED(Dto, RequestsAfterAFailureAreFlushed, "DTO-8") {
  const Pair pair = NewPair();
  const Buffer& remote = pair.passive.buffer;
  MUST(Read(pair.active, {pair.active.buffer.Local(0, 8)}, remote.Remote(kBufferSize, 8), 1));
  MUST(Read(pair.active, {pair.active.buffer.Local(0, 8)}, remote.Remote(0, 8), 2));
  ExpectFailedCompletion(pair.active.request_evd, 1);
  ExpectCompletion(pair.active.request_evd, 2, DAT_DTO_ERR_FLUSHED);
}

// The limit may take effect as the connection is made, at the post, or in the transfer.
ADVISORY(Dto, PeerThatAllowsNoReadsIsNotRead, "DTO-8 EP-CONNECT-5") {
  DAT_EP_ATTR closed = Attributes();
  closed.max_rdma_read_in = 0;
  const Endpoint active = NewEp();
  const Endpoint passive = NewEp({.attributes = closed});
  if (Accept(Request(active, Listen()), passive.handle) != DAT_SUCCESS) return;
  if (Await(active.connect_evd, {}).event_number != DAT_CONNECTION_EVENT_ESTABLISHED) return;
  if (Read(active, {active.buffer.Local(0, 8)}, passive.buffer.Remote(0, 8)) != DAT_SUCCESS) return;
  ExpectFailedCompletion(active.request_evd, 0);
  ExpectConnectionLost(active);
}

REQUIRED(Dto, MessageWithoutAReceiveIsNeverJustLost, "DTO-9") {
  const Pair pair = NewPair();
  MUST(Send(pair.active, {pair.active.buffer.Put(0, "early")}));
  DAT_EVENT event = {};
  DAT_COUNT more = 0;
  if (dat_evd_wait(pair.active.connect_evd, kBriefly, 1, &event, &more) == DAT_SUCCESS) {
    EXPECT_ONE_OF(event.event_number, DAT_CONNECTION_EVENT_BROKEN,
                  DAT_CONNECTION_EVENT_DISCONNECTED);
    return;
  }
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}));
  if (AwaitCompletion(pair.passive.recv_evd).status == DAT_DTO_SUCCESS) {
    EXPECT_EQ(pair.passive.buffer.Get(0, 5), "early");
  } else {
    ExpectConnectionLost(pair.active);
  }
}

ADVISORY(Dto, MessageWaitsForAReceive, "DTO-9") {
  NeedHeldSends();
  const Pair pair = NewPair();
  MUST(Send(pair.active, {pair.active.buffer.Put(0, "early")}, 1));
  ExpectStaysEmpty(pair.active.request_evd);
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}, 2));
  ExpectCompletion(pair.active.request_evd, 1);
  ExpectCompletion(pair.passive.recv_evd, 2);
}

REQUIRED_FOR_EACH(Dto, RequestCompletionHasEpAndLength, "DTO-10", Requests()) {
  const Pair pair = NewPair();
  const Completion done =
      Transfer(param, pair, {pair.active.buffer.Local(0, 100)}, pair.passive.buffer, 100);
  EXPECT_EQ(done.ep_handle, pair.active.handle);
  EXPECT_EQ(done.transfered_length, 100U);
}

REQUIRED(Dto, ReceiveCompletionHasEpAndLength, "DTO-10") {
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 100)}, kCookie));
  Deliver(pair.active, "seven b");
  const Completion done = ExpectCompletion(pair.passive.recv_evd, kCookie);
  EXPECT_EQ(done.ep_handle, pair.passive.handle);
  EXPECT_EQ(done.transfered_length, 7U);
}

REQUIRED(Dto, CompletionNamesTheOperation, "DTO-10") {
  const Pair pair = NewPair();
  for (const Variant<DAT_DTOS>& request : Requests()) {
    EXPECT_EQ(
        Transfer(request.value, pair, {pair.active.buffer.Local(0, 8)}, pair.passive.buffer, 8)
            .operation,
        request.value);
  }
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}));
  Deliver(pair.active);
  EXPECT_EQ(AwaitCompletion(pair.passive.recv_evd).operation, DAT_DTO_RECEIVE);
}

ADVISORY(Dto, CompletionsFollowTheOrderOfPosting, "DTO-10 EVD-ORDER-1") {
  const Pair pair = NewPair();
  const Buffer& local = pair.active.buffer;
  const Buffer& remote = pair.passive.buffer;
  for (uint64_t i = 0; i < 30; i += 3) {
    MUST(Receive(pair.passive, {remote.Local(3000, 8)}, i));
    MUST(Read(pair.active, {local.Local(0, 2048)}, remote.Remote(0, 2048), i));
    MUST(Write(pair.active, {local.Local(2048, 8)}, remote.Remote(2048, 8), i + 1));
    MUST(Send(pair.active, {local.Local(2048, 8)}, i + 2));
    for (uint64_t next = i; next < i + 3; ++next) ExpectCompletion(pair.active.request_evd, next);
    ExpectCompletion(pair.passive.recv_evd, i);
  }
}

}  // namespace
}  // namespace fauxband::conformance

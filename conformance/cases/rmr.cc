// Remote memory regions. Unless a case says otherwise, the passive side lends and the active uses.

#include <cstring>
#include <string>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

constexpr uint32_t kRemoteRead = DAT_MEM_PRIV_REMOTE_READ_FLAG;
constexpr uint32_t kRemoteWrite = DAT_MEM_PRIV_REMOTE_WRITE_FLAG;

class Rmr : public Fixture {
 protected:
  void SetUp() override {
    Fixture::SetUp();
    rmr_ = NewRmr();
    // A peer has no other way in than the RMR.
    memory_ = NewBuffer(DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    memory_.Put(0, "lent");
  }

  DAT_RETURN BindStart(const Endpoint& ep, uint64_t cookie = 0, uint32_t flags = 0) {
    return PostBind(rmr_, ep, memory_, memory_.Local(0, 64), kRemoteRead, &context_, cookie, flags);
  }
  DAT_RMR_TRIPLET Start(DAT_RMR_CONTEXT context) const { return memory_.Through(context, 0, 4); }
  static DAT_RMR_PARAM QueryRmr(DAT_RMR_HANDLE rmr, uint32_t mask) {
    DAT_RMR_PARAM param = {};
    MUST(dat_rmr_query(rmr, As<DAT_RMR_PARAM_MASK>(mask), &param));
    return param;
  }

  DAT_RMR_HANDLE rmr_ = nullptr;
  Buffer memory_;
  DAT_RMR_CONTEXT context_ = 0;
};

REQUIRED(Rmr, StartsInItsPzAndIsFreedUnbound, "RMR-1") {
  EXPECT_EQ(QueryRmr(rmr_, DAT_RMR_FIELD_PZ_HANDLE).pz_handle, pz());
  MUST(dat_rmr_free(rmr_));
}

REQUIRED(Rmr, QueryRepeatsTheBind, "RMR-1") {
  const Pair pair = NewPair();
  MUST(PostBind(rmr_, pair.passive, memory_, memory_.Local(16, 32), kRemoteWrite, &context_));
  AwaitBind(pair.passive);
  const DAT_RMR_PARAM rmr = QueryRmr(rmr_, DAT_RMR_FIELD_ALL);
  EXPECT_EQ(rmr.lmr_triplet.virtual_address, memory_.Address(16));
  EXPECT_EQ(rmr.lmr_triplet.segment_length, 32U);
  EXPECT_EQ(rmr.lmr_triplet.lmr_context, memory_.lmr_context);
  EXPECT_EQ(rmr.mem_priv, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
  EXPECT_EQ(rmr.rmr_context, context_);
}

REQUIRED(Rmr, FreeKillsTheContext, "RMR-1") {
  const Pair pair = NewPair();
  const DAT_RMR_CONTEXT context = Bind(rmr_, pair.passive, memory_);
  MUST(dat_rmr_free(rmr_));
  ExpectReadIsDenied(pair, Start(context));
  ExpectConnectionLost(pair.active);
}

REQUIRED(Rmr, BindCompletesOnTheRequestEvd, "RMR-BIND-1") {
  const Pair pair = NewPair();
  MUST(BindStart(pair.passive, 42));
  const auto bind = AwaitBind(pair.passive);
  EXPECT_EQ(bind.rmr_handle, rmr_);
  EXPECT_EQ(bind.user_cookie.as_64, 42U);
  EXPECT_EQ(bind.status, DAT_DTO_SUCCESS);
  EXPECT_EQ(ReadRemote(pair, Start(context_)), "lent");
}

REQUIRED(Rmr, PeerWritesThroughIt, "RMR-BIND-1") {
  const Pair pair = NewPair();
  const DAT_RMR_CONTEXT context = Bind(rmr_, pair.passive, memory_, 64, kRemoteWrite);
  MUST(Write(pair.active, {pair.active.buffer.Put(0, "mine")}, memory_.Through(context, 60, 4)));
  ExpectCompletion(pair.active.request_evd, 0);
  ExpectMessagePasses(pair);
  EXPECT_EQ(memory_.Get(60, 4), "mine");
}

REQUIRED(Rmr, GivesOnlyItsOwnRights, "RMR-BIND-1 DTO-6") {
  const Pair pair = NewPair();
  const Buffer open = pair.passive.buffer;
  ExpectReadIsDenied(pair, open.Through(Bind(rmr_, pair.passive, open, 64, kRemoteWrite), 0, 4));
}

REQUIRED(Rmr, GivesOnlyItsOwnRange, "RMR-BIND-1 DTO-6") {
  const Pair pair = NewPair();
  ExpectReadIsDenied(pair, memory_.Through(Bind(rmr_, pair.passive, memory_, 64), 61, 4));
}

REQUIRED(Rmr, RebindKillsTheOldContext, "RMR-BIND-1") {
  const Pair pair = NewPair();
  const DAT_RMR_CONTEXT old = Bind(rmr_, pair.passive, memory_);
  const DAT_RMR_CONTEXT fresh = Bind(rmr_, pair.passive, memory_);
  EXPECT_NE(fresh, old);
  EXPECT_EQ(ReadRemote(pair, Start(fresh)), "lent");
  ExpectReadIsDenied(pair, Start(old));
}

REQUIRED(Rmr, ContextMayBeSentRightAfterTheBind, "RMR-BIND-2") {
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, sizeof context_)}));
  MUST(BindStart(pair.active));
  std::memcpy(pair.active.buffer.data, &context_, sizeof context_);
  MUST(Send(pair.active, {pair.active.buffer.Local(0, sizeof context_)}, 2));

  ExpectCompletion(pair.passive.recv_evd, 0);
  DAT_RMR_CONTEXT received = 0;
  std::memcpy(&received, pair.passive.buffer.data, sizeof received);
  EXPECT_EQ(ReadRemote(pair.Reversed(), Start(received)), "lent");
}

REQUIRED(Rmr, BindingNothingUnbinds, "RMR-BIND-3") {
  const Pair pair = NewPair();
  const DAT_RMR_CONTEXT context = Bind(rmr_, pair.passive, memory_);
  Bind(rmr_, pair.passive, memory_, 0);
  ExpectReadIsDenied(pair, Start(context));
}

REQUIRED(Rmr, UnbindAndRebindReleaseTheLmr, "RMR-BIND-3") {
  const Pair pair = NewPair();
  const Buffer other = NewBuffer();
  Bind(rmr_, pair.passive, memory_);
  Bind(rmr_, pair.passive, other);
  MUST(dat_lmr_free(memory_.lmr));
  EXPECT_RETURNS(dat_lmr_free(other.lmr), DAT_INVALID_STATE);
  Bind(rmr_, pair.passive, other, 0);
  MUST(dat_lmr_free(other.lmr));
}

REQUIRED_FOR_EACH(Rmr, BindNeedsAConnection, "RMR-BIND-4",
                  StatesExcept({kCompletionPending, kConnected, kDisconnected})) {
  const Scene scene = Reach(param);
  EXPECT_RETURNS(BindStart(scene.ep), DAT_INVALID_STATE);
  ExpectUnmoved(scene);
  MUST(dat_lmr_free(memory_.lmr));
}

REQUIRED(Rmr, BindIsFlushedWhenDisconnected, "RMR-BIND-4") {
  const Scene scene = Reach(kDisconnected);
  MUST(BindStart(scene.ep, 5));
  const auto bind = AwaitBind(scene.ep);
  EXPECT_EQ(bind.user_cookie.as_64, 5U);
  EXPECT_ONE_OF(bind.status, DAT_RMR_BIND_FAILURE, DAT_RMR_OPERATION_FAILED);
}

REQUIRED(Rmr, BindTakesTheSuppressAndFenceFlags, "RMR-BIND-4 FLAG-1") {
  const Pair pair = NewPair();
  MUST(BindStart(pair.active, 0, DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG));
  ExpectMessagePasses(pair);
  EXPECT_EQ(ReadRemote(pair.Reversed(), Start(context_)), "lent");
}

REQUIRED(Rmr, UnsignalledBindTriggersNothing, "RMR-BIND-4 FLAG-2") {
  NeedCompletionFlag(DAT_COMPLETION_UNSIGNALLED_FLAG);
  DAT_CNO_HANDLE cno = NewCno();
  const Pair pair =
      NewPair({.request_evd = NewEvd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, 8, cno),
               .attributes = AttributesWithFlags(0, DAT_COMPLETION_UNSIGNALLED_FLAG)});
  MUST(BindStart(pair.active, 0, DAT_COMPLETION_UNSIGNALLED_FLAG));
  ExpectNotTriggered(cno);
  EXPECT_EQ(Poll(pair.active.request_evd).event_number, DAT_RMR_BIND_COMPLETION_EVENT);
}

REQUIRED(Rmr, BindChecksItsRange, "RMR-BIND-5") {
  const Pair pair = NewPair();
  const Buffer freed = NewBuffer();
  MUST(dat_lmr_free(freed.lmr));
  EXPECT_RETURNS(
      PostBind(rmr_, pair.active, memory_, memory_.Local(1, kBufferSize), kRemoteRead, &context_),
      BadArgument(3));
  // The call names the LMR twice: by its handle, and in the triplet.
  EXPECT_RETURNS(PostBind(rmr_, pair.active, freed, freed.Local(0, 8), kRemoteRead, &context_),
                 BadArgument(3), DAT_INVALID_HANDLE);
  ExpectMessagePasses(pair);
}

ADVISORY(Rmr, RemoteWriteNeedsLocalWrite, "RMR-BIND-5") {
  const Pair pair = NewPair();
  const Buffer constant = NewBuffer(DAT_MEM_PRIV_LOCAL_READ_FLAG);
  EXPECT_RETURNS(
      PostBind(rmr_, pair.active, constant, constant.Local(0, 8), kRemoteWrite, &context_),
      DAT_PRIVILEGES_VIOLATION);
}

ADVISORY(Rmr, BindStaysWithinOnePz, "RMR-BIND-5") {
  const Pair pair = NewPair();
  DAT_PZ_HANDLE other = NewPz();
  DAT_RMR_HANDLE foreign_rmr = NewRmr(other);
  const Buffer foreign = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, other);
  EXPECT_RETURNS(PostBind(rmr_, pair.active, foreign, foreign.Local(0, 8), kRemoteRead, &context_),
                 DAT_PROTECTION_VIOLATION);
  EXPECT_RETURNS(
      PostBind(foreign_rmr, pair.active, foreign, foreign.Local(0, 8), kRemoteRead, &context_),
      DAT_PROTECTION_VIOLATION);
}

// What a provider can see to be wrong it refuses at once, so this bind fails by waiting on a read.
REQUIRED(Rmr, BindThatFailsOncePostedSaysSo, "RMR-BIND-6") {
  const Pair pair = NewPair();
  const Buffer& remote = pair.passive.buffer;
  MUST(Read(pair.active, {pair.active.buffer.Local(0, 8)}, remote.Remote(kBufferSize, 8), 1));
  MUST(BindStart(pair.active, 2, DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_SUPPRESS_FLAG));
  ExpectFailedCompletion(pair.active.request_evd, 1);
  const auto bind = AwaitBind(pair.active);
  EXPECT_EQ(bind.rmr_handle, rmr_);
  EXPECT_ONE_OF(bind.status, DAT_RMR_BIND_FAILURE, DAT_RMR_OPERATION_FAILED);
  ExpectConnectionLost(pair.active);
}

REQUIRED(Rmr, ForAnEpHasEpScopeAndRebinds, "RMR-EP-1") {
  DAT_RMR_HANDLE rmr = NewRmrForEp();
  EXPECT_EQ(QueryRmr(rmr, DAT_RMR_FIELD_RMR_SCOPE).rmr_scope, DAT_RMR_SCOPE_EP);
  const Pair pair = NewPair();
  const DAT_RMR_CONTEXT old = Bind(rmr, pair.passive, memory_);
  EXPECT_EQ(ReadRemote(pair, Start(old)), "lent");
  EXPECT_EQ(ReadRemote(pair, Start(Bind(rmr, pair.passive, memory_))), "lent");
  ExpectReadIsDenied(pair, Start(old));
}

ADVISORY(Rmr, EpScopeShutsOutOtherConnections, "RMR-EP-1") {
  DAT_RMR_HANDLE rmr = NewRmrForEp();
  const DAT_RMR_CONTEXT context = Bind(rmr, NewPair().passive, memory_);
  ExpectReadIsDenied(NewPair(), Start(context));
}

REQUIRED(Rmr, PzScopeServesEveryConnection, "RMR-EP-1") {
  NeedRmrScope(DAT_RMR_SCOPE_PZ);
  const DAT_RMR_CONTEXT context = Bind(rmr_, NewPair().passive, memory_);
  EXPECT_EQ(ReadRemote(NewPair(), Start(context)), "lent");
}

// No attribute tells whether an adapter can do that, so a provider can only refuse the call.
DAT_RETURN SkipIfItCannotInvalidate(DAT_RETURN returned) {
  SkipUnless(DAT_GET_TYPE(returned) != DAT_MODEL_NOT_SUPPORTED, "a send cannot invalidate");
  return returned;
}

REQUIRED(Rmr, SendInvalidatesThePeersContext, "DTO-11") {
  DAT_RMR_HANDLE rmr = NewRmrForEp();
  const Pair pair = NewPair();
  const DAT_RMR_CONTEXT context = Bind(rmr, pair.passive, memory_);
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 8)}));
  MUST(SkipIfItCannotInvalidate(dat_ep_post_send_with_invalidate(
      pair.active.handle, 1, Keep({pair.active.buffer.Put(0, "done")}), {},
      DAT_COMPLETION_DEFAULT_FLAG, DAT_TRUE, context)));
  ExpectCompletion(pair.active.request_evd, 0);
  ExpectCompletion(pair.passive.recv_evd, 0);
  EXPECT_EQ(pair.passive.buffer.Get(0, 4), "done");
  ExpectReadIsDenied(pair, Start(context));
}

ADVISORY_FOR_EACH(Rmr, ReceiveTellsOfAnInvalidation, "DTO-11",
                  std::vector<Variant<DAT_BOOLEAN>>{{"Asked", DAT_TRUE}, {"NotAsked", DAT_FALSE}}) {
  DAT_RMR_HANDLE rmr = NewRmrForEp();
  const Pair pair = NewPair();
  const DAT_RMR_CONTEXT context = Bind(rmr, pair.passive, memory_);
  MUST(Receive(pair.passive, {}));
  MUST(SkipIfItCannotInvalidate(dat_ep_post_send_with_invalidate(
      pair.active.handle, 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG, param, context)));
  ExpectCompletion(pair.active.request_evd, 0);
  const Completion received = ExpectCompletion(pair.passive.recv_evd, 0);
  if (param == DAT_TRUE) {
    EXPECT_EQ(received.operation, DAT_DTO_RECEIVE_WITH_INVALIDATE);
    EXPECT_EQ(received.rmr_context, context);
    context_ = Bind(rmr, pair.passive, memory_);
  } else {
    EXPECT_EQ(received.operation, DAT_DTO_RECEIVE);
    context_ = context;
  }
  EXPECT_EQ(ReadRemote(pair, Start(context_)), "lent");
}

REQUIRED(Rmr, ReadLandsInALocalRmr, "DTO-11") {
  const Pair pair = NewPair();
  pair.passive.buffer.Put(0, "from afar");
  const DAT_RMR_TRIPLET from = pair.passive.buffer.Remote(0, 9);
  const DAT_RMR_TRIPLET into =
      memory_.Through(Bind(rmr_, pair.active, memory_, 64, kRemoteWrite), 16, 9);
  MUST(dat_ep_post_rdma_read_to_rmr(pair.active.handle, &into, {.as_64 = 3}, &from,
                                    DAT_COMPLETION_DEFAULT_FLAG));
  ExpectCompletion(pair.active.request_evd, 3);
  EXPECT_EQ(memory_.Get(16, 9), "from afar");
}

}  // namespace
}  // namespace fauxband::conformance

// Completion flags, and the endpoint modes that go with them.

#include <vector>

#include "conformance/fixture/fixture.h"
#include "conformance/fixture/waiter.h"

namespace fauxband::conformance {
namespace {

constexpr DAT_COMPLETION_FLAGS kSuppress = DAT_COMPLETION_SUPPRESS_FLAG;
constexpr DAT_COMPLETION_FLAGS kUnsignalled = DAT_COMPLETION_UNSIGNALLED_FLAG;
constexpr DAT_COMPLETION_FLAGS kSolicited = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
constexpr DAT_COMPLETION_FLAGS kFence = DAT_COMPLETION_BARRIER_FENCE_FLAG;

class Flag : public Fixture {
 protected:
  // A pair whose passive side receives in `mode`, on an EVD that triggers `cno_`.
  Pair NewPairReceivingIn(DAT_COMPLETION_FLAGS mode) {
    NeedCompletionFlag(mode);
    cno_ = NewCno();
    return NewPair({}, {.recv_evd = NewEvd(DAT_EVD_DTO_FLAG, 8, cno_),
                        .attributes = AttributesWithFlags(mode, 0)});
  }
  void Expect(const Pair& pair, uint64_t cookie, uint32_t flags = 0) {
    MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}, cookie, flags));
  }

  DAT_CNO_HANDLE cno_ = nullptr;
};

uint64_t CookieOf(const DAT_EVENT& event) {
  return event.event_data.dto_completion_event_data.user_cookie.as_64;
}

REQUIRED(Flag, SuppressedSuccessBringsNoEvent, "FLAG-1") {
  NeedCompletionFlag(kSuppress);
  const Pair pair = NewPair();
  const Buffer& local = pair.active.buffer;
  const Buffer& remote = pair.passive.buffer;
  Expect(pair, 1);
  MUST(Send(pair.active, {local.Put(0, "sent")}, 1, kSuppress));
  MUST(Write(pair.active, {local.Put(100, "written")}, remote.Remote(100, 7), 2, kSuppress));
  MUST(Read(pair.active, {local.Local(200, 7)}, remote.Remote(200, 7), 3, kSuppress));
  ExpectCompletion(pair.passive.recv_evd, 1);
  ExpectMessagePasses(pair);
  ExpectEmpty(pair.active.request_evd);
  EXPECT_EQ(remote.Get(100, 7), "written");
}

REQUIRED(Flag, SuppressedFailureIsReported, "FLAG-1") {
  NeedCompletionFlag(kSuppress);
  const Pair pair = NewPair();
  MUST(Read(pair.active, {pair.active.buffer.Local(0, 8)},
            pair.passive.buffer.Remote(kBufferSize, 8), 1, kSuppress));
  ExpectFailedCompletion(pair.active.request_evd, 1);
}

REQUIRED(Flag, SuppressedRequestsGiveTheirPlacesBack, "FLAG-1") {
  NeedCompletionFlag(kSuppress);
  const Pair pair = NewPair();
  const DAT_COUNT depth = Attributes().max_request_dtos;
  for (DAT_COUNT i = 1; i <= 10 * depth; ++i) {
    const bool last = i % depth == 0;
    MUST(Write(pair.active, {pair.active.buffer.Local(0, 8)}, pair.passive.buffer.Remote(0, 8), i,
               last ? 0 : kSuppress));
    if (last) ExpectCompletion(pair.active.request_evd, i);
  }
}

ADVISORY(Flag, ReceiveTakesNoFlagOfARequest, "FLAG-1 FLAG-4") {
  const Endpoint ep = NewEp();
  EXPECT_RETURNS(Receive(ep, {}, 0, kSuppress), DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(Receive(ep, {}, 0, kFence), DAT_INVALID_PARAMETER);
}

REQUIRED(Flag, UnsignalledNeedsTheEpsConsent, "FLAG-2") {
  const Pair pair = NewPair();
  EXPECT_RETURNS(Receive(pair.passive, {}, 0, kUnsignalled), DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(Send(pair.active, {}, 0, kUnsignalled), DAT_INVALID_PARAMETER);
}

REQUIRED(Flag, UnsignalledReceiveIsQueuedButTriggersNothing, "FLAG-2") {
  const Pair pair = NewPairReceivingIn(kUnsignalled);
  Expect(pair, 1, kUnsignalled);
  Expect(pair, 2);
  Deliver(pair.active);
  ExpectNotTriggered(cno_);
  EXPECT_EQ(CookieOf(Poll(pair.passive.recv_evd)), 1U);
  Waiter waiter = Waiter::OnCno(cno_);
  Deliver(pair.active);
  MUST(waiter.Finish());
}

REQUIRED(Flag, UnsignalledRequestWakesNoWaiter, "FLAG-2") {
  NeedCompletionFlag(kUnsignalled);
  const Pair pair = NewPair({.request_evd = NewEvd(DAT_EVD_DTO_FLAG),
                             .attributes = AttributesWithFlags(0, kUnsignalled)});
  Expect(pair, 1);
  Expect(pair, 2);
  Waiter waiter = Waiter::OnEvd(pair.active.request_evd);
  MUST(Send(pair.active, {}, 1, kUnsignalled));
  ExpectCompletion(pair.passive.recv_evd, 1);
  waiter.Settle();
  EXPECT_FALSE(waiter.done());
  MUST(Send(pair.active, {}, 2));
  MUST(waiter.Finish());
  EXPECT_EQ(CookieOf(waiter.event()), 1U);
  EXPECT_EQ(CookieOf(Poll(pair.active.request_evd)), 2U);
}

REQUIRED(Flag, OnlyASolicitedMessageWakesAWaiter, "FLAG-3") {
  const Pair pair = NewPairReceivingIn(kSolicited);
  Expect(pair, 1);
  Expect(pair, 2);
  Waiter waiter = Waiter::OnEvd(pair.passive.recv_evd);
  Deliver(pair.active);
  waiter.Settle();
  EXPECT_FALSE(waiter.done());
  Deliver(pair.active, "now", kSolicited);
  MUST(waiter.Finish());
  EXPECT_EQ(CookieOf(waiter.event()), 1U);
  EXPECT_EQ(CookieOf(Poll(pair.passive.recv_evd)), 2U);
}

REQUIRED(Flag, OnlyASolicitedMessageTriggersTheCno, "FLAG-3") {
  const Pair pair = NewPairReceivingIn(kSolicited);
  Expect(pair, 1);
  Expect(pair, 2);
  Deliver(pair.active);
  ExpectNotTriggered(cno_);
  EXPECT_EQ(CookieOf(Poll(pair.passive.recv_evd)), 1U);
  Waiter waiter = Waiter::OnCno(cno_);
  Deliver(pair.active, "now", kSolicited);
  MUST(waiter.Finish());
}

ADVISORY(Flag, ErrorNotifiesInSolicitedWaitMode, "FLAG-3") {
  const Pair pair = NewPairReceivingIn(kSolicited);
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 4)}, 1));
  Waiter waiter = Waiter::OnEvd(pair.passive.recv_evd);
  MUST(Send(pair.active, {pair.active.buffer.Local(0, 64)}));
  MUST(waiter.Finish());
  EXPECT_EQ(CookieOf(waiter.event()), 1U);
}

REQUIRED_FOR_EACH(Flag, FencedSendCarriesWhatWasJustRead, "FLAG-4",
                  // A provider may copy a short message as it is posted.
                  std::vector<Variant<DAT_SEG_LENGTH>>{{"Short", 8}, {"Long", 64 << 10}}) {
  NeedCompletionFlag(kFence);
  const Pair pair = NewPair();
  const DAT_SEG_LENGTH size =
      std::min({param, Attributes().max_message_size, Attributes().max_rdma_size});
  const Buffer relay = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, pz(), size);
  const Buffer remote = NewBuffer(DAT_MEM_PRIV_ALL_FLAG, pz(), 2 * size);
  remote.Put(0, Pattern(size));
  MUST(Receive(pair.passive, {remote.Local(size, size)}));
  MUST(Read(pair.active, {relay.Local(0, size)}, remote.Remote(0, size)));
  MUST(Send(pair.active, {relay.Local(0, size)}, 0, kFence));
  ExpectCompletion(pair.passive.recv_evd, 0);
  EXPECT_TRUE(remote.Get(size, size) == Pattern(size));
}

REQUIRED_FOR_EACH(Flag, EveryCompletionCountsTowardsTheThreshold, "FLAG-5 EVD-WAIT-1",
                  std::vector<Variant<DAT_COMPLETION_FLAGS>>{
                      {"Threshold", DAT_COMPLETION_EVD_THRESHOLD_FLAG},
                      {.name = "Zero", .value = DAT_COMPLETION_DEFAULT_FLAG, .advisory = true}}) {
  const Pair pair = NewPair({}, {.attributes = AttributesWithFlags(param, param)});
  for (uint64_t cookie = 1; cookie <= 3; ++cookie) Expect(pair, cookie);
  Waiter waiter = Waiter::OnEvd(pair.passive.recv_evd, 3);
  Deliver(pair.active);
  Deliver(pair.active, "solicited", kSolicited);
  waiter.Settle();
  EXPECT_FALSE(waiter.done());
  Deliver(pair.active, "fenced", kFence);
  MUST(waiter.Finish());
  EXPECT_EQ(CookieOf(waiter.event()), 1U);
  EXPECT_EQ(waiter.more(), 2);
}

REQUIRED(Flag, SrqCompletionNotifiesAsTheEpsModeSays, "SRQ-POST-1 FLAG-3") {
  NeedCompletionFlag(kSolicited);
  DAT_CNO_HANDLE cno = NewCno();
  DAT_SRQ_HANDLE srq = NewSrq();
  const Pair pair = NewPair({}, {.recv_evd = NewEvd(DAT_EVD_DTO_FLAG, 8, cno),
                                 .srq = srq,
                                 .attributes = AttributesWithFlags(kSolicited, 0)});
  for (int i = 0; i < 2; ++i) MUST(PostToSrq(srq, {pair.passive.buffer.Local(0, 64)}));
  Deliver(pair.active);
  ExpectNotTriggered(cno);
  Waiter waiter = Waiter::OnCno(cno);
  Deliver(pair.active, "now", kSolicited);
  MUST(waiter.Finish());
}

}  // namespace
}  // namespace fauxband::conformance

// Shared receive queues, and the watermarks of SRQs and endpoints.

#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

class Srq : public Fixture {
 protected:
  // A buffer's cookie is its place in memory_, in these units.
  static constexpr DAT_SEG_LENGTH kSlot = 64;

  void SetUp() override {
    Fixture::SetUp();
    srq_ = NewSrq();
    memory_ = NewBuffer();
  }

  DAT_RETURN PostOne() {
    const uint64_t slot = posted_++ % (kBufferSize / kSlot);
    return PostToSrq(srq_, {memory_.Local(slot * kSlot, kSlot)}, slot);
  }
  void Stock(int buffers) {
    for (int i = 0; i < buffers; ++i) MUST(PostOne());
  }
  // The passive side is on the SRQ.
  Pair NewSrqPair() { return NewPair({}, {.srq = srq_}); }
  // The next message of the passive side.
  std::string Take(const Pair& pair, Here here = Here::current()) const {
    const Completion done = AwaitCompletion(pair.passive.recv_evd, here);
    CheckOneOf(done.status, {DAT_DTO_SUCCESS}, "the completion's status", here);
    return memory_.Get(done.user_cookie.as_64 % (kBufferSize / kSlot) * kSlot,
                       std::min(done.transfered_length, kSlot));
  }
  void Consume(const Pair& pair, int buffers, Here here = Here::current()) {
    for (int i = 0; i < buffers; ++i) {
      Deliver(pair.active, "message", 0, here);
      Take(pair, here);
    }
  }
  void ExpectCounts(DAT_COUNT available, DAT_COUNT outstanding, Here here = Here::current()) const {
    const DAT_COUNT known = provider().srq_info_supported;
    const DAT_SRQ_PARAM srq = QuerySrq(srq_);
    CheckOneOf(srq.available_dto_count,
               {(known & kAvailableCount) != 0 ? available : DAT_VALUE_UNKNOWN},
               "available_dto_count", here);
    CheckOneOf(srq.outstanding_dto_count,
               {(known & kOutstandingCount) != 0 ? outstanding : DAT_VALUE_UNKNOWN},
               "outstanding_dto_count", here);
  }

  DAT_SRQ_HANDLE srq_ = nullptr;
  Buffer memory_;

 private:
  uint64_t posted_ = 0;
};

using Watermark = Fixture;

constexpr DAT_COUNT kNoMark = DAT_WATERMARK_INFINITE;

// The headers give no number for a watermark's event, so any will do.
void ExpectEventAbout(DAT_HANDLE object, DAT_EVD_HANDLE async_evd, Here here = Here::current()) {
  CheckOneOf(Await(async_evd, {}, here).event_data.asynch_error_event_data.dat_handle, {object},
             "the event's handle", here);
}

REQUIRED(Srq, IsAtLeastAsLargeAsAsked, "SRQ-CREATE-1") {
  DAT_SRQ_ATTR asked = {.max_recv_dtos = 5, .max_recv_iov = 1};
  MUST(dat_srq_create(ia(), pz(), &asked, &srq_));
  const DAT_SRQ_PARAM srq = QuerySrq(srq_);
  EXPECT_GE(srq.max_recv_dtos, 5);
  EXPECT_GE(srq.max_recv_iov, 1);
  EXPECT_EQ(srq.pz_handle, pz());
  EXPECT_EQ(srq.srq_state, DAT_SRQ_STATE_OPERATIONAL);
  EXPECT_EQ(srq.low_watermark, DAT_SRQ_LW_DEFAULT);
  Stock(5);
}

REQUIRED(Srq, CreateChecksTheAttributes, "SRQ-CREATE-1") {
  const auto srq_create = [&](DAT_SRQ_ATTR attributes) {
    return dat_srq_create(ia(), pz(), &attributes, &srq_);
  };
  EXPECT_RETURNS(dat_srq_create(ia(), pz(), nullptr, &srq_), BadArgument(3));
  EXPECT_RETURNS(srq_create({0, 1}), BadArgument(3));
  EXPECT_RETURNS(srq_create({1, 0}), BadArgument(3));
  EXPECT_RETURNS(srq_create({4, 1, 2}), BadArgument(3));
  EXPECT_RETURNS(srq_create({Above(limits().max_recv_per_srq), 1}), BadArgument(3));
  EXPECT_RETURNS(srq_create({1, Above(limits().max_iov_segments_per_dto)}), BadArgument(3));
}

REQUIRED(Srq, EpNeedsAttributesButNoReceiveWidth, "SRQ-EP-1") {
  EpOptions parts = Complete({.srq = srq_});
  DAT_EP_HANDLE ep = nullptr;
  parts.attributes->max_recv_iov = Above(limits().max_iov_segments_per_dto);
  MUST(TryNewEp(parts, &ep));
  EXPECT_EQ(QueryEp(ep).srq_handle, srq_);
  parts.attributes.reset();
  EXPECT_RETURNS(TryNewEp(parts, &ep), BadArgument(7));
}

REQUIRED(Srq, EpHasAnotherPzOnlyIfThatIsAdvertised, "SRQ-EP-1") {
  DAT_PZ_HANDLE other = NewPz();
  if (provider().srq_ep_pz_difference_supported == DAT_FALSE) {
    DAT_EP_HANDLE ep = nullptr;
    EXPECT_RETURNS(TryNewEp(Complete({.pz = other, .srq = srq_}), &ep), BadArgument(2));
    return;
  }
  Stock(1);
  Consume(NewPair({}, {.pz = other, .srq = srq_}), 1);
}

REQUIRED(Srq, ModifyDoesNotDetachAnEp, "SRQ-EP-1") {
  const Endpoint ep = NewEp({.srq = srq_});
  const DAT_EP_PARAM none = {};
  EXPECT_RETURNS(dat_ep_modify(ep.handle, DAT_EP_FIELD_SRQ_HANDLE, &none), DAT_INVALID_PARAMETER,
                 DAT_INVALID_STATE);
  EXPECT_EQ(QueryEp(ep.handle).srq_handle, srq_);
}

REQUIRED(Srq, PostChecksEachSegment, "SRQ-POST-1") {
  EXPECT_RETURNS(PostToSrq(srq_, {memory_.Local(1, kBufferSize)}), DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(PostToSrq(srq_, {NewBuffer(DAT_MEM_PRIV_ALL_FLAG, NewPz()).Local(0, 8)}),
                 DAT_PROTECTION_VIOLATION);
  EXPECT_RETURNS(PostToSrq(srq_, {NewBuffer(DAT_MEM_PRIV_LOCAL_READ_FLAG).Local(0, 8)}),
                 DAT_PRIVILEGES_VIOLATION);
  EXPECT_RETURNS(PostToSrq(srq_, {{memory_.Address(), 8, ~memory_.lmr_context}}),
                 DAT_PRIVILEGES_VIOLATION);
  ExpectCounts(0, 0);
}

REQUIRED(Srq, BufferMayHaveSeveralSegmentsOrNone, "SRQ-POST-1") {
  NeedSegments(2);
  const Pair pair = NewSrqPair();
  MUST(PostToSrq(srq_, {memory_.Local(5, 3), memory_.Local(0, 5)}, 1));
  Deliver(pair.active, "abcdefgh");
  ExpectCompletion(pair.passive.recv_evd, 1);
  EXPECT_EQ(memory_.Get(0, 8), "defghabc");
  MUST(PostToSrq(srq_, {}, 2));
  MUST(Send(pair.active, {}));
  ExpectCompletion(pair.passive.recv_evd, 2);
}

REQUIRED(Srq, FullQueueRefusesUntilThereIsRoom, "SRQ-POST-1") {
  Stock(QuerySrq(srq_).max_recv_dtos);
  EXPECT_RETURNS(UntilRefused([&] { return PostOne(); }), DAT_INSUFFICIENT_RESOURCES);
  Consume(NewSrqPair(), 1);
  MUST(PostOne());
}

REQUIRED(Srq, EachEpGetsItsOwnMessagesInOrder, "SRQ-POST-2") {
  const Pair first = NewSrqPair();
  const Pair second = NewSrqPair();
  Stock(4);
  Deliver(first.active, "a1");
  Deliver(second.active, "b1");
  Deliver(second.active, "b2");
  Deliver(first.active, "a2");
  EXPECT_EQ(Take(second), "b1");
  EXPECT_EQ(Take(first), "a1");
  EXPECT_EQ(Take(first), "a2");
  EXPECT_EQ(Take(second), "b2");
}

REQUIRED(Srq, CompletionNamesTheEpEvenOnASharedEvd, "SRQ-POST-2") {
  const Pair first = NewSrqPair();
  const Pair second = NewPair({}, {.recv_evd = first.passive.recv_evd, .srq = srq_});
  Stock(2);
  for (const Pair& pair : {second, first}) {
    Deliver(pair.active);
    EXPECT_EQ(AwaitCompletion(pair.passive.recv_evd).ep_handle, pair.passive.handle);
  }
}

REQUIRED(Srq, DisconnectLeavesTheBuffersToOthers, "SRQ-POST-2") {
  const Pair leaving = NewSrqPair();
  Stock(2);
  Part(leaving);
  ExpectEmpty(leaving.passive.recv_evd);
  MUST(dat_ep_free(leaving.passive.handle));
  Consume(NewSrqPair(), 2);
}

ADVISORY(Srq, MessageWaitsForABuffer, "SRQ-POST-2 DTO-9") {
  NeedHeldSends();
  const Pair pair = NewSrqPair();
  MUST(Send(pair.active, {pair.active.buffer.Put(0, "early")}));
  ExpectStaysEmpty(pair.active.request_evd);
  Stock(1);
  EXPECT_EQ(Take(pair), "early");
}

REQUIRED(Srq, CountsFollowABuffersJourney, "SRQ-QUERY-1") {
  DAT_CNO_HANDLE cno = NewCno();
  const Pair pair = NewPair({}, {.recv_evd = NewEvd(DAT_EVD_DTO_FLAG, 8, cno), .srq = srq_});
  Stock(3);
  ExpectCounts(3, 3);
  Deliver(pair.active);
  ExpectTriggered(cno, pair.passive.recv_evd);
  ExpectCounts(2, 3);
  Take(pair);
  ExpectCounts(2, 2);
}

REQUIRED(Srq, ShrinkingStopsAtWhatIsOutstanding, "SRQ-RESIZE-1") {
  const DAT_COUNT depth = QuerySrq(srq_).max_recv_dtos;
  const Pair pair = NewSrqPair();
  Stock(4);
  Deliver(pair.active);
  EXPECT_RETURNS(dat_srq_resize(srq_, 3), DAT_INVALID_STATE);
  EXPECT_EQ(QuerySrq(srq_).max_recv_dtos, depth);
  Take(pair);
  MUST(dat_srq_resize(srq_, 3));
  Consume(pair, 3);
}

REQUIRED(Srq, ShrinkingStopsAtTheLowWatermark, "SRQ-RESIZE-1") {
  NeedWatermark(kLowWatermark);
  MUST(dat_srq_set_lw(srq_, 4));
  EXPECT_RETURNS(dat_srq_resize(srq_, 3), DAT_INVALID_STATE);
  MUST(dat_srq_resize(srq_, 4));
}

// No attribute says whether an adapter can make an SRQ larger, so it may refuse.
REQUIRED(Srq, GrowingKeepsEveryBuffer, "SRQ-RESIZE-2") {
  const Pair pair = NewSrqPair();
  const DAT_COUNT depth = QuerySrq(srq_).max_recv_dtos;
  const DAT_COUNT wanted = std::min(depth + 4, limits().max_recv_per_srq);
  Stock(depth);
  const DAT_RETURN returned = dat_srq_resize(srq_, wanted);
  EXPECT_RETURNS(returned, DAT_SUCCESS, DAT_INSUFFICIENT_RESOURCES, DAT_MODEL_NOT_SUPPORTED);
  const DAT_COUNT now = returned == DAT_SUCCESS ? wanted : depth;
  EXPECT_GE(QuerySrq(srq_).max_recv_dtos, now);
  Stock(now - depth);
  Consume(pair, now);
}

REQUIRED(Srq, ResizeStaysWithinTheIasLimit, "SRQ-RESIZE-2") {
  EXPECT_RETURNS(dat_srq_resize(srq_, Above(limits().max_recv_per_srq)), BadArgument(2));
}

REQUIRED(Srq, LowWatermarkFiresOnceBelowTheMark, "SRQ-LW-1") {
  NeedWatermark(kLowWatermark);
  const Pair pair = NewSrqPair();
  Stock(5);
  MUST(dat_srq_set_lw(srq_, 3));
  Consume(pair, 2);
  ExpectStaysEmpty(async_evd());
  Consume(pair, 1);
  ExpectEventAbout(srq_, async_evd());
  Stock(3);
  Consume(pair, 5);
  ExpectStaysEmpty(async_evd());
}

REQUIRED(Srq, EachSettingOfAMarkAlreadyPassedFires, "SRQ-LW-1") {
  NeedWatermark(kLowWatermark);
  Stock(1);
  for (int round = 0; round < 2; ++round) {
    MUST(dat_srq_set_lw(srq_, 2));
    ExpectEventAbout(srq_, async_evd());
    ExpectEmpty(async_evd());
  }
}

REQUIRED(Srq, LowWatermarkStaysWithinTheDepth, "SRQ-LW-1") {
  NeedWatermark(kLowWatermark);
  EXPECT_RETURNS(dat_srq_set_lw(srq_, QuerySrq(srq_).max_recv_dtos + 1), DAT_INVALID_PARAMETER);
  ExpectEmpty(async_evd());
}

ADVISORY(Srq, LowWatermarkEventHasAReasonAndTheMarkStays, "SRQ-LW-1 EP-WM-3") {
  NeedWatermark(kLowWatermark);
  MUST(dat_srq_set_lw(srq_, 2));
  ExpectAsyncEvent(async_evd(), DAT_ASYNC_ERROR_EP_BROKEN, srq_, DAT_SRQ_LOW_WATERMARK_EVENT);
  EXPECT_EQ(QuerySrq(srq_).low_watermark, 2);
}

ADVISORY(Srq, FreeWaitsForItsEpsButNotItsBuffers, "SRQ-FREE-1") {
  const Endpoint ep = NewEp({.srq = srq_});
  Stock(2);
  EXPECT_RETURNS(dat_srq_free(srq_), BadState(DAT_INVALID_STATE_SRQ_IN_USE));
  MUST(dat_ep_free(ep.handle));
  MUST(dat_srq_free(srq_));
}

REQUIRED(Srq, TakingABufferPassesASoftMarkOnce, "EP-WM-1") {
  NeedWatermark(kSoftWatermark);
  const Pair pair = NewSrqPair();
  Stock(2);
  MUST(dat_ep_set_watermark(pair.passive.handle, 0, kNoMark));
  ExpectEmpty(async_evd());
  Consume(pair, 2);
  ExpectEventAbout(pair.passive.handle, async_evd());
  ExpectStaysEmpty(async_evd());
  EXPECT_EQ(StateOf(pair.passive.handle), kConnected);
}

REQUIRED(Srq, TakingABufferPassesAHardMark, "EP-WM-1 EP-SM-21") {
  NeedWatermark(kHardWatermark);
  const Pair pair = NewSrqPair();
  Stock(1);
  MUST(dat_ep_set_watermark(pair.passive.handle, kNoMark, 0));
  EXPECT_EQ(StateOf(pair.passive.handle), kConnected);
  MUST(Send(pair.active, {}));
  ExpectEndedBy(pair.passive, DAT_CONNECTION_EVENT_BROKEN);
}

ADVISORY_FOR_EACH(Srq, MarksFromCreationAllowOneMessageAtATime, "EP-WM-2",
                  std::vector<Variant<DAT_COUNT>>{{"SoftMarkUnset", 0}, {"SoftMarkOne", 1}}) {
  DAT_EP_ATTR attributes = Attributes();
  attributes.srq_soft_hw = param;
  attributes.max_recv_dtos = 1;
  const Pair pair = NewPair({}, {.srq = srq_, .attributes = attributes});
  if (param != 0) EXPECT_ONE_OF(QueryEp(pair.passive.handle).ep_attr.srq_soft_hw, param);
  Stock(3);
  Consume(pair, 3);
  ExpectStaysEmpty(async_evd());
  EXPECT_EQ(StateOf(pair.passive.handle), kConnected);
}

REQUIRED(Srq, EpHoldsNoneOfItsBuffersBetweenMessages, "EP-RQ-1") {
  SkipUnless(provider().ep_recv_info_supported != 0, "ep_recv_info_supported is 0");
  const Pair pair = NewSrqPair();
  Stock(3);
  Consume(pair, 1);
  DAT_COUNT held = 9;
  DAT_COUNT span = 9;
  MUST(dat_ep_recv_query(pair.passive.handle, &held, &span));
  EXPECT_ONE_OF(held, 0, DAT_VALUE_UNKNOWN);
  EXPECT_ONE_OF(span, 0, DAT_VALUE_UNKNOWN);
}

REQUIRED_FOR_EACH(Watermark, IsSetAndHeldBuffersAreCountedInAnyState, "EP-WM-1 EP-RQ-1",
                  AllStates()) {
  NeedWatermark(kSoftWatermark | kHardWatermark);
  const Scene scene = Reach(param);
  MUST(dat_ep_set_watermark(scene.ep.handle, 2, 4));
  if (provider().ep_recv_info_supported != 0) {
    DAT_COUNT held = 9;
    MUST(dat_ep_recv_query(scene.ep.handle, &held, nullptr));
    EXPECT_ONE_OF(held, 0, DAT_VALUE_UNKNOWN);
  }
  ExpectUnmoved(scene);
  ExpectEmpty(async_evd());
}

REQUIRED(Watermark, SoftMarkFiresInTheCallOnlyIfExceeded, "EP-WM-1") {
  NeedWatermark(kSoftWatermark);
  const Pair pair = NewPair();
  for (int i = 0; i < 3; ++i) MUST(Receive(pair.passive, {}));
  MUST(dat_ep_set_watermark(pair.passive.handle, 3, kNoMark));
  MUST(dat_ep_set_watermark(pair.passive.handle, kNoMark, kNoMark));
  ExpectStaysEmpty(async_evd());
  for (int round = 0; round < 2; ++round) {
    MUST(dat_ep_set_watermark(pair.passive.handle, 2, kNoMark));
    ExpectEventAbout(pair.passive.handle, async_evd());
  }
  EXPECT_EQ(StateOf(pair.passive.handle), kConnected);
}

REQUIRED(Watermark, HardMarkBreaksInTheCallOnlyIfExceeded, "EP-WM-1 EP-SM-21") {
  NeedWatermark(kHardWatermark);
  const Pair pair = NewPair();
  for (int i = 0; i < 3; ++i) MUST(Receive(pair.passive, {}));
  MUST(dat_ep_set_watermark(pair.passive.handle, kNoMark, 3));
  ExpectStaysEmpty(pair.passive.connect_evd);
  MUST(dat_ep_set_watermark(pair.passive.handle, kNoMark, 2));
  ExpectEndedBy(pair.passive, DAT_CONNECTION_EVENT_BROKEN);
  ExpectConnectionLost(pair.active);
}

ADVISORY(Watermark, SoftMarkEventHasAReason, "EP-WM-3") {
  NeedWatermark(kSoftWatermark);
  const Endpoint ep = NewEp();
  MUST(Receive(ep, {}));
  MUST(dat_ep_set_watermark(ep.handle, 0, kNoMark));
  ExpectAsyncEvent(async_evd(), DAT_ASYNC_ERROR_EP_BROKEN, ep.handle,
                   DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
}

REQUIRED(Watermark, PostedReceivesAreHeldUntilTheyComplete, "EP-RQ-1") {
  const DAT_COUNT known = provider().ep_recv_info_supported;
  SkipUnless(known != 0, "ep_recv_info_supported is 0");
  const Pair pair = NewPair();
  for (int i = 0; i < 3; ++i) MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}));
  Deliver(pair.active);
  ExpectCompletion(pair.passive.recv_evd, 0);
  DAT_COUNT held = 0;
  DAT_COUNT span = 0;
  MUST(dat_ep_recv_query(pair.passive.handle, &held, &span));
  EXPECT_EQ(held, (known & kHeldCount) != 0 ? 2 : DAT_VALUE_UNKNOWN);
  EXPECT_EQ(span, (known & kHeldSpan) != 0 ? 2 : DAT_VALUE_UNKNOWN);
  MUST(dat_ep_recv_query(pair.passive.handle, nullptr, nullptr));
}

}  // namespace
}  // namespace fauxband::conformance

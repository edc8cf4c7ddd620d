// Event dispatchers.

#include <algorithm>
#include <vector>

#include "base/time.h"
#include "conformance/fixture/fixture.h"
#include "conformance/fixture/waiter.h"

namespace fauxband::conformance {
namespace {

class Evd : public Fixture {
 protected:
  DAT_RETURN Wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold = 1) {
    more_ = -1;
    return dat_evd_wait(evd, timeout, threshold, &event_, &more_);
  }

  DAT_EVENT event_ = {};
  DAT_COUNT more_ = 0;
};

// The bits of the EVD's state that say whether it is enabled and waitable.
uint32_t SwitchesOf(DAT_EVD_HANDLE evd) { return QueryEvd(evd).evd_state & 0xF; }

// The union of the streams whose places in kStreams are the bits of `set`.
uint32_t StreamsOf(uint32_t set) {
  uint32_t flags = 0;
  for (size_t i = 0; i < kStreams.size(); ++i) flags |= (set >> i & 1) != 0 ? kStreams[i] : 0;
  return flags;
}

REQUIRED(Evd, IsAtLeastAsLongAsAsked, "EVD-CREATE-1") {
  DAT_CNO_HANDLE cno = NewCno();
  DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_SOFTWARE_FLAG, 13, cno);
  const DAT_EVD_PARAM param = QueryEvd(evd);
  EXPECT_GE(param.evd_qlen, 13);
  EXPECT_EQ(param.cno_handle, cno);
  EXPECT_EQ(param.evd_flags, DAT_EVD_SOFTWARE_FLAG);
  for (uintptr_t tag = 1; tag <= 13; ++tag) MUST(PostSoftwareEvent(evd, tag));
}

ADVISORY(Evd, StartsEnabledAndWaitable, "EVD-CREATE-1") {
  EXPECT_EQ(SwitchesOf(NewSoftwareEvd()), uint32_t{DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE});
}

ADVISORY(Evd, CreateChecksTheLength, "EVD-CREATE-1") {
  DAT_EVD_HANDLE evd = nullptr;
  EXPECT_RETURNS(dat_evd_create(ia(), 0, nullptr, DAT_EVD_DTO_FLAG, &evd), BadArgument(2));
  EXPECT_RETURNS(dat_evd_create(ia(), -1, nullptr, DAT_EVD_DTO_FLAG, &evd), BadArgument(2));
  EXPECT_RETURNS(
      dat_evd_create(ia(), Above(limits().max_evd_qlen), nullptr, DAT_EVD_DTO_FLAG, &evd),
      DAT_INSUFFICIENT_RESOURCES | DAT_RETURN{DAT_RESOURCE_TEVD});
}

REQUIRED(Evd, StreamsMergeAsTheMatrixSays, "EVD-CREATE-2") {
  for (uint32_t set = 1; set < 1U << kStreams.size(); ++set) {
    const uint32_t flags = StreamsOf(set);
    // An IA has its asynchronous EVD already, and need not make another.
    if (flags == DAT_EVD_ASYNC_FLAG) continue;
    SCOPED_TRACE(testing::Message() << "flags 0x" << std::hex << flags);
    DAT_EVD_HANDLE evd = nullptr;
    const DAT_RETURN created = dat_evd_create(ia(), 2, nullptr, As<DAT_EVD_FLAGS>(flags), &evd);
    EXPECT_RETURNS(created, CanMerge(flags) ? DAT_RETURN{DAT_SUCCESS} : BadArgument(4));
    if (created == DAT_SUCCESS) MUST(dat_evd_free(evd));
  }
}

ADVISORY(Evd, AllStreamsCanMerge, "EVD-CREATE-2") {
  EXPECT_TRUE(CanMerge(DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG));
}

REQUIRED(Evd, OneEvdServesAWholeEndpoint, "EVD-CREATE-2") {
  DAT_EVD_HANDLE evd =
      NewEvd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
  const Endpoint active = NewEp();
  const Endpoint passive = NewEp({.recv_evd = evd, .request_evd = evd, .connect_evd = evd});
  const Pair pair = Establish(active, Request(active, Listen(DAT_PSP_CONSUMER_FLAG, evd)), passive);
  ExpectMessagePasses(pair);
  ExpectMessagePasses(pair.Reversed());
  MUST(PostSoftwareEvent(evd, 1));
  ExpectSoftwareEvent(evd, 1);
  Part(pair);
}

REQUIRED(Evd, EventsComeOnceAndInOrder, "EVD-ORDER-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  // Often enough for a ring to wrap.
  for (uintptr_t first = 1; first < 200; first += 5) {
    for (uintptr_t i = 0; i < 5; ++i) MUST(PostSoftwareEvent(evd, first + i));
    for (uintptr_t i = 0; i < 5; ++i) {
      const DAT_EVENT event = i % 2 == 0 ? Poll(evd) : Await(evd, DAT_SOFTWARE_EVENT);
      ASSERT_EQ(TagOf(event), first + i);
      ASSERT_EQ(event.evd_handle, evd);
    }
  }
  ExpectEmpty(evd);
}

REQUIRED(Evd, EmptyDequeueSaysSo, "EVD-DEQ-1") {
  for (const uint32_t stream : {DAT_EVD_SOFTWARE_FLAG, DAT_EVD_DTO_FLAG, DAT_EVD_CONNECTION_FLAG}) {
    EXPECT_RETURNS(dat_evd_dequeue(NewEvd(stream), &event_), DAT_QUEUE_EMPTY);
  }
}

ADVISORY(Evd, EmptyDequeueOfTransfersHasNoClassBit, "EVD-DEQ-1 GEN-1") {
  EXPECT_EQ(dat_evd_dequeue(NewEvd(DAT_EVD_DTO_FLAG), &event_), DAT_RETURN{DAT_QUEUE_EMPTY});
}

ADVISORY(Evd, DequeueNeedsAPlaceForTheEvent, "EVD-DEQ-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  MUST(PostSoftwareEvent(evd, 1));
  EXPECT_RETURNS(dat_evd_dequeue(evd, nullptr), DAT_INVALID_PARAMETER);
  ExpectSoftwareEvent(evd, 1);
}

REQUIRED(Evd, DequeueIsRefusedWhileAThreadWaits, "EVD-DEQ-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  Waiter waiter = Waiter::OnEvd(evd);
  EXPECT_RETURNS(dat_evd_dequeue(evd, &event_), DAT_INVALID_STATE);
  MUST(PostSoftwareEvent(evd, 1));
  MUST(waiter.Finish());
}

REQUIRED(Evd, WaitTakesOneAndCountsTheRest, "EVD-WAIT-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  for (uintptr_t tag = 1; tag <= 4; ++tag) MUST(PostSoftwareEvent(evd, tag));
  MUST(Wait(evd, 0, 2));
  EXPECT_EQ(TagOf(event_), 1U);
  EXPECT_EQ(more_, 3);
  MUST(Wait(evd, 0, 3));
  EXPECT_EQ(TagOf(event_), 2U);
  EXPECT_EQ(more_, 2);
}

REQUIRED(Evd, WaitBlocksUntilTheThreshold, "EVD-WAIT-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  Waiter waiter = Waiter::OnEvd(evd, 3);
  MUST(PostSoftwareEvent(evd, 1));
  MUST(PostSoftwareEvent(evd, 2));
  waiter.Settle();
  EXPECT_FALSE(waiter.done());
  MUST(PostSoftwareEvent(evd, 3));
  MUST(waiter.Finish());
  EXPECT_EQ(TagOf(waiter.event()), 1U);
  EXPECT_EQ(waiter.more(), 2);
}

REQUIRED_FOR_EACH(Evd, WaitThatTimesOutTakesNothing, "EVD-WAIT-2",
                  std::vector<Variant<DAT_TIMEOUT>>{{"Polling", 0}, {"Blocking", kBriefly}}) {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  MUST(PostSoftwareEvent(evd, 1));
  const Time start = MonotonicNow();
  EXPECT_RETURNS(Wait(evd, param, 2), DAT_TIMEOUT_EXPIRED);
  // Half, because a provider may count in coarse ticks.
  EXPECT_GE((MonotonicNow() - start) / std::chrono::microseconds(1), param / 2);
  EXPECT_EQ(more_, 1);
  ExpectSoftwareEvent(evd, 1);
}

REQUIRED_FOR_EACH(Evd, SignalInterruptsAWait, "EVD-WAIT-2",
                  std::vector<Variant<uint32_t>>{{"Dto", DAT_EVD_DTO_FLAG},
                                                 {"Software", DAT_EVD_SOFTWARE_FLAG}}) {
  EXPECT_RETURNS(Waiter::OnEvd(NewEvd(param)).Interrupt(), DAT_INTERRUPTED_CALL);
}

REQUIRED(Evd, FreeAbortsAWait, "EVD-WAIT-2") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  Waiter waiter = Waiter::OnEvd(evd);
  MUST(dat_evd_free(evd));
  EXPECT_RETURNS(waiter.Finish(), DAT_ABORT);
}

REQUIRED(Evd, WaitChecksTheThreshold, "EVD-WAIT-3") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  const DAT_COUNT length = QueryEvd(evd).evd_qlen;
  EXPECT_RETURNS(Wait(evd, 0, 0), BadArgument(3));
  EXPECT_RETURNS(Wait(evd, 0, -1), BadArgument(3));
  EXPECT_RETURNS(Wait(evd, 0, length + 1), BadArgument(3));
  EXPECT_RETURNS(Wait(evd, 0, length), DAT_TIMEOUT_EXPIRED);
}

ADVISORY(Evd, WaitNeedsBothOutputs, "EVD-WAIT-3") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  MUST(PostSoftwareEvent(evd, 1));
  EXPECT_RETURNS(dat_evd_wait(evd, 0, 1, nullptr, &more_), BadArgument(4));
  EXPECT_RETURNS(dat_evd_wait(evd, 0, 1, &event_, nullptr), BadArgument(5));
  ExpectSoftwareEvent(evd, 1);
}

REQUIRED_FOR_EACH(Evd, QuietStreamsAllowNoThreshold, "EVD-WAIT-4",
                  std::vector<Variant<DAT_COMPLETION_FLAGS>>{
                      {"Unsignalled", DAT_COMPLETION_UNSIGNALLED_FLAG},
                      {"SolicitedWait", DAT_COMPLETION_SOLICITED_WAIT_FLAG}}) {
  NeedCompletionFlag(param);
  const Endpoint ep = NewEp({.attributes = AttributesWithFlags(param, 0)});
  EXPECT_RETURNS(Wait(ep.recv_evd, 0, 2), DAT_INVALID_STATE);
  EXPECT_RETURNS(Wait(ep.recv_evd, 0, 1), DAT_TIMEOUT_EXPIRED);
  EXPECT_RETURNS(Wait(ep.request_evd, 0, 2), DAT_TIMEOUT_EXPIRED);
}

REQUIRED(Evd, SecondWaiterIsRefused, "EVD-WAIT-5") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  Waiter first = Waiter::OnEvd(evd);
  EXPECT_RETURNS(Wait(evd, kBriefly), BadState(DAT_INVALID_STATE_EVD_WAITER));
  MUST(PostSoftwareEvent(evd, 1));
  MUST(first.Finish());
}

REQUIRED(Evd, WaiterComesBeforeTheCno, "EVD-WAIT-5") {
  DAT_CNO_HANDLE cno = NewCno();
  DAT_EVD_HANDLE evd = NewSoftwareEvd(cno);
  Waiter waiter = Waiter::OnEvd(evd);
  MUST(PostSoftwareEvent(evd, 1));
  MUST(waiter.Finish());
  ExpectNotTriggered(cno);
}

REQUIRED(Evd, UnwaitableEndsTheWaitInProgress, "EVD-UNWAIT-1") {
  DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_DTO_FLAG);
  Waiter waiter = Waiter::OnEvd(evd);
  MUST(dat_evd_set_unwaitable(evd));
  EXPECT_RETURNS(waiter.Finish(), BadState(DAT_INVALID_STATE_EVD_UNWAITABLE));
}

REQUIRED(Evd, UnwaitableRefusesOnlyWaits, "EVD-UNWAIT-1") {
  DAT_CNO_HANDLE cno = NewCno();
  DAT_EVD_HANDLE evd = NewSoftwareEvd(cno);
  MUST(dat_evd_set_unwaitable(evd));
  MUST(PostSoftwareEvent(evd, 1));
  MUST(PostSoftwareEvent(evd, 2));
  EXPECT_RETURNS(Wait(evd, 0), BadState(DAT_INVALID_STATE_EVD_UNWAITABLE));
  ExpectTriggered(cno, evd);
  EXPECT_EQ(TagOf(Poll(evd)), 1U);
  MUST(dat_evd_clear_unwaitable(evd));
  ExpectSoftwareEvent(evd, 2);
}

REQUIRED(Evd, DisablingStopsOnlyTheCno, "EVD-ENABLE-1") {
  DAT_CNO_HANDLE cno = NewCno();
  DAT_EVD_HANDLE evd = NewSoftwareEvd(cno);
  MUST(dat_evd_disable(evd));
  MUST(dat_evd_disable(evd));
  MUST(PostSoftwareEvent(evd, 1));
  ExpectNotTriggered(cno);
  ExpectSoftwareEvent(evd, 1);
  MUST(dat_evd_enable(evd));
  MUST(dat_evd_enable(evd));
  MUST(PostSoftwareEvent(evd, 2));
  ExpectTriggered(cno, evd);
}

ADVISORY(Evd, QueryShowsBothSwitches, "EVD-ENABLE-1 EVD-UNWAIT-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  MUST(dat_evd_disable(evd));
  EXPECT_EQ(SwitchesOf(evd), uint32_t{DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_WAITABLE});
  MUST(dat_evd_set_unwaitable(evd));
  EXPECT_EQ(SwitchesOf(evd), uint32_t{DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_UNWAITABLE});
  MUST(dat_evd_enable(evd));
  EXPECT_EQ(SwitchesOf(evd), uint32_t{DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_UNWAITABLE});
}

REQUIRED(Evd, SoftwareEventCarriesAnyPointer, "EVD-SE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  for (const uintptr_t tag : {uintptr_t{0}, ~uintptr_t{0}}) {
    MUST(PostSoftwareEvent(evd, tag));
    ExpectSoftwareEvent(evd, tag);
  }
}

REQUIRED(Evd, PostChecksTheEvdAndTheEvent, "EVD-SE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  const DAT_EVENT not_software = {.event_number = DAT_DTO_COMPLETION_EVENT};
  EXPECT_RETURNS(PostSoftwareEvent(NewEvd(DAT_EVD_CONNECTION_FLAG), 1), BadArgument(1));
  EXPECT_RETURNS(dat_evd_post_se(evd, &not_software), BadArgument(2));
  EXPECT_RETURNS(dat_evd_post_se(evd, nullptr), BadArgument(2));
  ExpectEmpty(evd);
}

REQUIRED(Evd, PostToAFullEvdIsRefused, "EVD-SE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  const DAT_COUNT length = Fill(evd);
  EXPECT_RETURNS(PostSoftwareEvent(evd, 0), DAT_QUEUE_FULL);
  for (DAT_COUNT tag = 1; tag <= length; ++tag) ExpectSoftwareEvent(evd, tag);
  ExpectEmpty(evd);
}

ADVISORY(Evd, RefusedPostIsNoOverflow, "EVD-SE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  Fill(evd);
  EXPECT_NE(PostSoftwareEvent(evd, 0), DAT_SUCCESS);
  ExpectEmpty(async_evd());
}

REQUIRED(Evd, GrowingKeepsEveryEvent, "EVD-RESIZE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  MUST(PostSoftwareEvent(evd, 0));
  ExpectSoftwareEvent(evd, 0);  // So that a ring wraps.
  const DAT_COUNT length = Fill(evd);
  MUST(dat_evd_resize(evd, length + 3));
  EXPECT_GE(QueryEvd(evd).evd_qlen, length + 3);
  for (DAT_COUNT tag = length + 1; tag <= length + 3; ++tag) MUST(PostSoftwareEvent(evd, tag));
  for (DAT_COUNT tag = 1; tag <= length + 3; ++tag) ExpectSoftwareEvent(evd, tag);
}

REQUIRED(Evd, GrowingKeepsEveryCompletion, "EVD-RESIZE-1") {
  const Pair pair = NewPair({}, {.recv_evd = NewEvd(DAT_EVD_DTO_FLAG, 2)});
  for (uint64_t cookie = 1; cookie <= 6; ++cookie) {
    if (cookie == 3) MUST(dat_evd_resize(pair.passive.recv_evd, 16));
    MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}, cookie));
    Deliver(pair.active);
  }
  for (uint64_t cookie = 1; cookie <= 6; ++cookie) ExpectCompletion(pair.passive.recv_evd, cookie);
}

REQUIRED(Evd, ShrinkingStopsAtWhatIsQueued, "EVD-RESIZE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  const DAT_COUNT length = QueryEvd(evd).evd_qlen;
  for (uintptr_t tag = 1; tag <= 4; ++tag) MUST(PostSoftwareEvent(evd, tag));
  EXPECT_RETURNS(dat_evd_resize(evd, 3), DAT_INVALID_STATE);
  EXPECT_EQ(QueryEvd(evd).evd_qlen, length);
  MUST(dat_evd_resize(evd, 4));
  for (uintptr_t tag = 1; tag <= 4; ++tag) ExpectSoftwareEvent(evd, tag);
}

REQUIRED(Evd, ResizeChecksTheLength, "EVD-RESIZE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  EXPECT_RETURNS(dat_evd_resize(evd, 0), BadArgument(2));
  EXPECT_RETURNS(dat_evd_resize(evd, -1), BadArgument(2));
  EXPECT_RETURNS(dat_evd_resize(evd, Above(limits().max_evd_qlen)), BadArgument(2));
}

REQUIRED(Evd, ResizeLeavesAWaiterWaiting, "EVD-RESIZE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  Waiter waiter = Waiter::OnEvd(evd);
  MUST(dat_evd_resize(evd, 32));
  MUST(PostSoftwareEvent(evd, 1));
  MUST(waiter.Finish());
  EXPECT_EQ(TagOf(waiter.event()), 1U);
}

REQUIRED(Evd, FreeWaitsForWhatFeedsIt, "EVD-FREE-1") {
  const Endpoint ep = NewEp();
  const Listener listener = Listen();
  const auto evds = {ep.recv_evd, ep.request_evd, ep.connect_evd, listener.evd};
  for (DAT_EVD_HANDLE evd : evds) {
    EXPECT_RETURNS(dat_evd_free(evd), BadState(DAT_INVALID_STATE_EVD_IN_USE));
  }
  MUST(dat_ep_free(ep.handle));
  MUST(dat_psp_free(listener.handle));
  for (DAT_EVD_HANDLE evd : evds) MUST(dat_evd_free(evd));
}

REQUIRED(Evd, FreeRefusesTheIasAsyncEvd, "EVD-FREE-1") {
  EXPECT_RETURNS(dat_evd_free(async_evd()), BadState(DAT_INVALID_STATE_EVD_IN_USE));
}

REQUIRED(Evd, FreeDoesNotWaitForQueuedEvents, "EVD-FREE-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  Fill(evd);
  EXPECT_RETURNS(dat_evd_free(evd), DAT_SUCCESS);
}

ADVISORY(Evd, OverflowLosesTheEventAndNamesTheEvd, "EVD-OVF-1") {
  DAT_EVD_HANDLE evd = OverflowAnEvd();
  ExpectAsyncEvent(async_evd(), DAT_ASYNC_ERROR_EVD_OVERFLOW, evd, DAT_EVD_OVERFLOW_ERROR);
  for (DAT_COUNT tag = 1; tag <= QueryEvd(evd).evd_qlen; ++tag) ExpectSoftwareEvent(evd, tag);
  ExpectEmpty(evd);
}

ADVISORY(Evd, AsyncEvdThatOverflowedIsDead, "EVD-OVF-2") {
  OpenedIa opened;
  MUST(TryOpenIa(opened, 1));
  SwitchTo(opened);
  for (DAT_COUNT room = QueryEvd(async_evd()).evd_qlen; room >= 0; --room) {
    MUST(dat_evd_free(OverflowAnEvd()));
  }
  EXPECT_RETURNS(dat_evd_dequeue(async_evd(), &event_), DAT_INVALID_STATE);
  EXPECT_RETURNS(Wait(async_evd(), 0), DAT_INVALID_STATE);
}

ADVISORY(Evd, ConnectionThatCannotBeReportedIsDropped, "EVD-OVF-2") {
  DAT_EVD_HANDLE full = NewEvd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_CONNECTION_FLAG, 2);
  const Endpoint active = NewEp({.connect_evd = full});
  const Endpoint passive = NewEp();
  Fill(full);
  MUST(Accept(Request(active, Listen()), passive.handle));
  AWAIT(StateOf(active.handle) == kDisconnected);
  AWAIT(StateOf(passive.handle) == kDisconnected);
}

}  // namespace
}  // namespace fauxband::conformance

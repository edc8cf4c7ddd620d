// Completion queues and shared receive queues.

#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class CqTest : public SimulationTest {
 protected:
  // Makes one receive completion in queue_.
  void Deliver(uint64_t id, Work send = Work::Send({})) {
    ASSERT_OK(pair_.b.PostReceive({}, id));
    ASSERT_OK(pair_.a.Post(std::move(send)));
    simulation_->Settle();
  }

  const Completions queue_ = Must(Completions::Create(far_, 3));
  Pair pair_ = Connect({}, {}, {.receives = queue_});
};

// CQ-1
TEST_F(CqTest, OneCompletionTooManyIsAnOverrunForGood) {
  for (int id = 0; id < 3; ++id) Deliver(id);
  EXPECT_THAT(queue_.TakeEvents(), IsEmpty());
  EXPECT_EQ(pair_.b.state(), IBV_QPS_RTS);

  Deliver(3);
  EXPECT_EQ(queue_.TakeEvents(), Events{IBV_EVENT_CQ_ERR});
  EXPECT_EQ(pair_.b.TakeEvents(), Events{IBV_EVENT_QP_FATAL});
  EXPECT_EQ(pair_.b.state(), IBV_QPS_ERR);
  EXPECT_THAT(queue_.Poll(), FailsWith(EOVERFLOW));
  EXPECT_THAT(queue_.Resize(16), FailsWith(EINVAL));
  EXPECT_THAT(queue_.Wait(), FailsWith(EOVERFLOW));
}

// CQ-1
TEST_F(CqTest, OtherQpFailsWhenItCompletesIntoAnOverrunQueue) {
  auto [a, b] = Connect({}, {}, {.sends = queue_});
  for (int id = 0; id < 4; ++id) Deliver(id);
  EXPECT_EQ(b.state(), IBV_QPS_RTS);

  ASSERT_OK(b.Post(Work::Write({}, {})));
  simulation_->Settle();
  EXPECT_EQ(b.state(), IBV_QPS_ERR);
  EXPECT_EQ(b.TakeEvents(), Events{IBV_EVENT_QP_FATAL});
  EXPECT_EQ(queue_.TakeEvents(), Events{IBV_EVENT_CQ_ERR});
}

// CQ-2
TEST_F(CqTest, ArmingFiresOnceAndOnlyForLaterCompletions) {
  Deliver(1);
  queue_.Arm();
  EXPECT_EQ(queue_.TakeNotifications(), 0);
  Deliver(2);
  Deliver(3);
  EXPECT_EQ(queue_.TakeNotifications(), 1);
}

// CQ-2
TEST_F(CqTest, SolicitedOnlyFiresForSolicitedReceivesAndErrors) {
  queue_.Arm(/*solicited_only=*/true);
  Deliver(1);
  EXPECT_EQ(queue_.TakeNotifications(), 0);
  Deliver(2, Work::Send({}).Solicited());
  EXPECT_EQ(queue_.TakeNotifications(), 1);

  queue_.Arm(/*solicited_only=*/true);
  Deliver(3, Work::Send({here_.Part(0, 1)}));
  EXPECT_EQ(queue_.TakeNotifications(), 1);
}

// CQ-3
TEST_F(CqTest, ErrorCompletionHasItsUndefinedFieldsPoisoned) {
  ASSERT_OK(pair_.b.PostReceive({there_.Part(0, 8)}, 5));
  ASSERT_OK(pair_.b.Close());
  const ibv_wc wc = Must(queue_.Wait());
  EXPECT_EQ(wc.wr_id, 5);
  EXPECT_EQ(wc.status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(wc.qp_num, pair_.b.number());
  EXPECT_EQ(wc.vendor_err, 0);
  EXPECT_EQ(wc.opcode & IBV_WC_RECV, 0);
  EXPECT_GT(wc.byte_len, kBufferSize);
}

// CQ-4
TEST_F(CqTest, ResizingKeepsEntriesAndFailsBelowTheirNumber) {
  for (int id = 0; id < 3; ++id) Deliver(id);
  ASSERT_OK(queue_.Wait());
  Deliver(3);
  EXPECT_THAT(queue_.Resize(2), FailsWith(EINVAL));
  ASSERT_OK(queue_.Resize(4));
  Deliver(4);
  EXPECT_EQ(Drain(queue_), (Outcomes{{1}, {2}, {3}, {4}}));
}

TEST_F(CqTest, TimestampIsWhenTheCompletionWasAdded) {
  simulation_->RunFor(std::chrono::seconds(1));
  const auto cq = near_.Locked([this] {
    auto made = Must(CompletionQueue::Create(near_.adapter(), {.capacity = 1, .timestamps = true}));
    made->Next().wc = {};
    EXPECT_TRUE(made->Add(/*solicited=*/false));
    return made;
  });
  simulation_->RunFor(std::chrono::seconds(1));
  ibv_wc wc;
  ASSERT_EQ(Must(emulator().Poll(*cq, {&wc, 1})), 1);
  EXPECT_EQ(cq->last_polled_time(), std::chrono::seconds(1));
}

class SrqTest : public SimulationTest {
 protected:
  void PostReceives(int count) {
    for (int i = 0; i < count; ++i) ASSERT_OK(srq_.Post({there_.All()}, next_id_++));
  }
  void Deliver(int count) {
    for (int i = 0; i < count; ++i) ASSERT_EQ(Finish(pair_.a, Work::Send({})), IBV_WC_SUCCESS);
  }

  const SharedReceives srq_ = Must(SharedReceives::Create(far_, 10, 2));
  Pair pair_ = Connect({}, {}, {.shared_receives = srq_});
  uint64_t next_id_ = 1;
};

// SRQ-1
TEST_F(SrqTest, DepthAndSegmentLimitsAreEnforced) {
  EXPECT_THAT(srq_.Post(Segments(3)), FailsWith(EINVAL));
  PostReceives(10);
  EXPECT_THAT(srq_.Post({}), FailsWith(ENOMEM));
  Deliver(1);
  EXPECT_THAT(srq_.Post({}), FailsWith(ENOMEM));
  EXPECT_THAT(Drain(pair_.b.receives()), SizeIs(1));
  EXPECT_OK(srq_.Post(Segments(2)));
}

// SRQ-1
TEST_F(SrqTest, QpsShareItAndHaveNoReceiveQueueOfTheirOwn) {
  auto [c, d] = Connect({}, {}, {.shared_receives = srq_});
  EXPECT_THAT(d.PostReceive({}), FailsWith(EINVAL));
  EXPECT_EQ(d.Query().cap.max_recv_wr, 0);
  PostReceives(3);
  Deliver(1);
  ASSERT_EQ(Finish(c, Work::Send({})), IBV_WC_SUCCESS);
  Deliver(1);
  EXPECT_EQ(Drain(pair_.b.receives()), (Outcomes{{1}, {3}}));
  EXPECT_EQ(Drain(d.receives()), (Outcomes{{2}}));
}

// SRQ-1
TEST_F(SrqTest, KeysBelongToTheDomainOfTheSrqAndNotOfTheQp) {
  auto a = Must(ConnectedChannel::Create(near_));
  auto b = Must(
      ConnectedChannel::Create(Must(Device::Open(emulator(), "faux1")), {.shared_receives = srq_}));
  ASSERT_OK(a.Connect(b));
  PostReceives(1);
  EXPECT_EQ(Finish(a, Work::Send({here_.Part(0, 8)})), IBV_WC_SUCCESS);
}

// SRQ-1
TEST_F(SrqTest, ResizingKeepsEntries) {
  PostReceives(3);
  Deliver(1);
  EXPECT_THAT(srq_.Resize(1), FailsWith(EINVAL));
  ASSERT_OK(srq_.Resize(2));
  EXPECT_THAT(srq_.Post({}), FailsWith(ENOMEM));
  ASSERT_OK(here_.Fill("kept"));
  ASSERT_EQ(Finish(pair_.a, Work::Send({here_.Part(0, 4)})), IBV_WC_SUCCESS);
  Deliver(1);
  EXPECT_EQ(Drain(pair_.b.receives()), (Outcomes{{1}, {2}, {3}}));
  EXPECT_EQ(there_.Text(0, 4), "kept");
}

// SRQ-2
TEST_F(SrqTest, LimitEventFiresOnceWhenCountDropsBelowLimit) {
  PostReceives(10);
  ASSERT_OK(srq_.ArmLimit(5));

  Deliver(5);
  EXPECT_THAT(srq_.TakeEvents(), IsEmpty());
  EXPECT_EQ(srq_.Query().srq_limit, 5);
  Deliver(2);
  EXPECT_EQ(srq_.TakeEvents(), Events{IBV_EVENT_SRQ_LIMIT_REACHED});
  EXPECT_EQ(srq_.Query().srq_limit, 0);
  EXPECT_THAT(Drain(pair_.b.receives()), SizeIs(7));
}

// SRQ-3
TEST_F(SrqTest, FailedQpFlushesOnlyTheReceiveThatItHadTaken) {
  PostReceives(3);
  Afflict(Opcode::kSend, kDrop, /*count=*/1, /*skip=*/1);
  ASSERT_OK(pair_.a.Post(Work::Send({here_.Part(0, 8192)})));
  simulation_->Settle();

  ASSERT_OK(pair_.b.Close());
  EXPECT_EQ(Drain(pair_.b.receives()), (Outcomes{{1, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_EQ(pair_.b.TakeEvents(), Events{IBV_EVENT_QP_LAST_WQE_REACHED});
  EXPECT_EQ(srq_.size(), 2);
}

// RC-4
TEST_F(SrqTest, EmptySrqMakesTheSenderWait) {
  ASSERT_OK(pair_.a.Post(Work::Send({})));
  simulation_->RunFor(std::chrono::seconds(1));
  EXPECT_THAT(Drain(pair_.a.sends()), IsEmpty());
  PostReceives(1);
  EXPECT_EQ(NextStatus(pair_.a.sends()), IBV_WC_SUCCESS);
}

}  // namespace
}  // namespace fauxband::emu

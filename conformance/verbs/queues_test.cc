// Queue pairs, completion queues and shared receive queues. A test's name starts with its rule.

#include <linux/capability.h>

#include <array>
#include <atomic>
#include <set>
#include <thread>

#include "base/testing/eventually.h"
#include "conformance/verbs/fixture.h"

namespace fauxband::verbs_test {
namespace {

using Qp = VerbsTest;

TEST_F(Qp, QP1_StatesCannotBeSkipped) {
  const End end = MakeEnd();
  EXPECT_EQ(MoveTo(end, IBV_QPS_RTS), EINVAL);
  EXPECT_EQ(MoveTo(end, IBV_QPS_SQD), EINVAL);
  EXPECT_EQ(StateOf(end), IBV_QPS_RESET);
}

TEST_F(Qp, QP1_ResetCannotGoToError) { EXPECT_EQ(MoveTo(MakeEnd(), IBV_QPS_ERR), EINVAL); }

TEST_F(Qp, QP1_AMissingOrExtraAttributeChangesNothing) {
  const End end = MakeEnd();
  constexpr int kRequired = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT, .port_num = 1};
  EXPECT_EQ(ibv_modify_qp(end.qp, &attributes, kRequired & ~IBV_QP_PORT), EINVAL);
  EXPECT_EQ(ibv_modify_qp(end.qp, &attributes, kRequired | IBV_QP_SQ_PSN), EINVAL);
  EXPECT_EQ(StateOf(end), IBV_QPS_RESET);
  EXPECT_EQ(ibv_modify_qp(end.qp, &attributes, kRequired), 0);
}

TEST_F(Qp, QP1_AnUnknownRightIsRefused) {
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT, .qp_access_flags = 1 << 16, .port_num = 1};
  EXPECT_EQ(ibv_modify_qp(MakeEnd().qp, &attributes,
                          IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT),
            EINVAL);
}

TEST_F(Qp, QP1_AnAlternatePathNeedsInfiniBandAndOnePort) {
  MakePair();
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_RTS, .alt_ah_attr = PathToSelf()};
  EXPECT_EQ(ibv_modify_qp(a_.qp, &attributes, IBV_QP_STATE | IBV_QP_ALT_PATH), EINVAL);
  attributes.alt_port_num = 1;
  EXPECT_EQ(ibv_modify_qp(a_.qp, &attributes, IBV_QP_STATE | IBV_QP_ALT_PATH),
            port_.link_layer == IBV_LINK_LAYER_ETHERNET ? EINVAL : 0);
}

TEST_F(Qp, QP1_AControlledQkeyNeedsPrivilege) {
  const End end = MakeEnd({.type = IBV_QPT_UD});
  Connect(end, 0);
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_RTS, .qkey = 0x80010000};
  WithoutCapability(CAP_NET_RAW, [&] {
    EXPECT_EQ(ibv_modify_qp(end.qp, &attributes, IBV_QP_STATE | IBV_QP_QKEY), EPERM);
  });
}

TEST_F(Qp, QP2_ReceivesMayBePostedFromInit) {
  const End end = MakeEnd();
  EXPECT_EQ(PostReceive(end, 1, {end.Part(8)}), EINVAL);
  Connect(end, 0, {.state = IBV_QPS_INIT});
  EXPECT_EQ(PostReceive(end, 1, {end.Part(8)}), 0);
}

TEST_F(Qp, QP2_ASendBeforeRtsIsRefused) {
  MakePair({.state = IBV_QPS_RTR});
  EXPECT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}}), EINVAL);
}

TEST_F(Qp, QP3_ErrorFlushesReceivesInOrder) {
  MakePair();
  for (const int id : {1, 2, 3}) ASSERT_EQ(PostReceive(b_, id, {b_.Part(8)}), 0);
  ASSERT_EQ(MoveTo(b_, IBV_QPS_ERR), 0);
  for (const int id : {1, 2, 3}) EXPECT_THAT(Next(b_), Completed(id, IBV_WC_WR_FLUSH_ERR));
}

TEST_F(Qp, QP3_TheCauseKeepsItsStatusAndUnsignalledWorkIsFlushed) {
  MakePair();
  ibv_sge wrong = Remote(b_);
  wrong.addr -= 8;
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_RDMA_WRITE, {a_.Part(8)}, wrong, 0}), 0);
  ASSERT_EQ(Post(a_, Work{2, IBV_WR_SEND, {a_.Part(8)}, {}, 0}), 0);
  EXPECT_THAT(Next(a_), Completed(1, IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(Next(a_), Completed(2, IBV_WC_WR_FLUSH_ERR));
}

TEST_F(Qp, QP3_AReceivePostedInErrorIsFlushed) {
  MakePair();
  ASSERT_EQ(MoveTo(b_, IBV_QPS_ERR), 0);
  // Once this is flushed, the change of state has done its own flushing.
  ASSERT_EQ(Post(b_, Work{1, IBV_WR_SEND, {b_.Part(8)}}), 0);
  ASSERT_THAT(Next(b_), Completed(1, IBV_WC_WR_FLUSH_ERR));
  ASSERT_EQ(PostReceive(b_, 2, {b_.Part(8)}), 0);
  EXPECT_THAT(Next(b_), Completed(2, IBV_WC_WR_FLUSH_ERR));
}

TEST_F(Qp, QP4_ResetDiscardsWorkSilently) {
  MakePair();
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
  ASSERT_EQ(MoveTo(b_, IBV_QPS_RESET), 0);
  Connect(b_, a_.qp->qp_num);
  ASSERT_EQ(PostReceive(b_, 2, {b_.Part(8)}), 0);
  ASSERT_EQ(Post(a_, Work{3, IBV_WR_SEND, {a_.Part(8)}}), 0);
  EXPECT_THAT(Next(b_), Completed(2));
}

TEST_F(Qp, QP5_DrainingRaisesItsEventAndHoldsLaterSends) {
  MakePair();
  ibv_qp_attr drain = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
  ASSERT_EQ(ibv_modify_qp(a_.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
  EXPECT_EQ(NextEvent(), IBV_EVENT_SQ_DRAINED);
  a_.bytes[0] = 7;
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_RDMA_WRITE, {a_.Part(1)}, Remote(b_)}), 0);
  ASSERT_EQ(Post(b_, Work{2, IBV_WR_RDMA_READ, {b_.Part(1, 1)}, Remote(a_)}), 0);
  ASSERT_THAT(Next(b_), Completed(2));
  EXPECT_EQ(b_.bytes[0], 0);
  ASSERT_EQ(MoveTo(a_, IBV_QPS_RTS), 0);
  EXPECT_THAT(Next(a_), Completed(1));
}

TEST_F(Qp, QP5_ASendErrorOnUcLeavesReceivesWorking) {
  MakePair({}, {.type = IBV_QPT_UC}, {.type = IBV_QPT_UC});
  ASSERT_EQ(Post(b_, Work{1, IBV_WR_SEND, {b_.Part(8, kBufferSize)}}), 0);
  ASSERT_THAT(Next(b_), Completed(1, IBV_WC_LOC_PROT_ERR));
  ASSERT_EQ(StateOf(b_), IBV_QPS_SQE);
  Exchange();
}

TEST_F(Qp, QP6_ASlotIsTakenUntilItsCompletionIsPolled) {
  MakePair();
  const uint32_t depth = AttributesOf(a_.qp).cap.max_send_wr;
  const Work write = {1, IBV_WR_RDMA_WRITE, {a_.Part(8)}, Remote(b_)};
  for (uint32_t count = 0; count < depth; ++count) ASSERT_EQ(Post(a_, write), 0);
  // Two round trips, after which the writes have been acknowledged.
  for (const uint64_t id : {2, 3}) {
    ASSERT_EQ(Post(b_, Work{id, IBV_WR_RDMA_READ, {b_.Part(8, 8)}, Remote(a_)}), 0);
    ASSERT_THAT(Next(b_), Completed(id));
  }
  EXPECT_EQ(Post(a_, write), ENOMEM);
  ASSERT_THAT(Next(a_), Completed(1));
  EXPECT_EQ(Post(a_, write), 0);
}

TEST_F(Qp, QP6_SoIsTheSlotOfAReceive) {
  MakePair();
  const uint32_t depth = AttributesOf(b_.qp).cap.max_recv_wr;
  for (uint64_t id = 0; id < depth; ++id) ASSERT_EQ(PostReceive(b_, id, {b_.Part(8)}), 0);
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}}), 0);
  ASSERT_THAT(Next(a_), Completed(1));
  EXPECT_EQ(PostReceive(b_, depth, {b_.Part(8)}), ENOMEM);
  ASSERT_THAT(Next(b_), Completed(0));
  EXPECT_EQ(PostReceive(b_, depth, {b_.Part(8)}), 0);
}

TEST_F(Qp, QP6_BadWrIsTheFirstRequestNotTaken) {
  MakePair();
  const uint32_t depth = AttributesOf(b_.qp).cap.max_recv_wr;
  std::vector<ibv_recv_wr> chain(depth + 2);
  for (size_t index = 0; index + 1 < chain.size(); ++index) chain[index].next = &chain[index + 1];
  ibv_recv_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_recv(b_.qp, chain.data(), &bad), ENOMEM);
  EXPECT_EQ(bad, &chain[depth]);
}

TEST_F(Qp, QP7_CompletionsKeepPostingOrder) {
  MakePair();
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_RDMA_READ, {a_.Part(8192)}, Remote(b_)}), 0);
  ASSERT_EQ(Post(a_, Work{2, IBV_WR_RDMA_WRITE, {a_.Part(1, 8192)}, Remote(b_, 8192)}), 0);
  ASSERT_EQ(Post(a_, Work{3, IBV_WR_RDMA_READ, {a_.Part(1, 8200)}, Remote(b_)}), 0);
  for (const int id : {1, 2, 3}) EXPECT_THAT(Next(a_), Completed(id));
}

TEST_F(Qp, QP8_AWrongPeerShowsOnlyAtTheFirstTransfer) {
  const End end = MakeEnd();
  Connect(end, 0xabcdef, {.timeout = 8, .retry_count = 2});
  ASSERT_EQ(Post(end, Work{1, IBV_WR_SEND, {end.Part(8)}}), 0);
  EXPECT_THAT(Next(end), Completed(1, IBV_WC_RETRY_EXC_ERR));
}

TEST_F(Qp, QP9_TheFirstPacketInRtrRaisesCommEst) {
  a_ = MakeEnd();
  b_ = MakeEnd();
  Connect(a_, b_.qp->qp_num);
  Connect(b_, a_.qp->qp_num, {.state = IBV_QPS_RTR});
  Exchange();
  EXPECT_EQ(NextEvent(), IBV_EVENT_COMM_EST);
}

TEST_F(Qp, QP10_NumbersHave24BitsAndAreNotReusedSoon) {
  std::set<uint32_t> numbers;
  for (int count = 0; count < 20; ++count) {
    ibv_qp* qp = MakeEnd().qp;
    EXPECT_TRUE(qp->qp_num > 1 && qp->qp_num < 1 << 24 && numbers.insert(qp->qp_num).second);
    ASSERT_EQ(ibv_destroy_qp(qp), 0);
  }
}

TEST_F(Qp, QP11_TheGidsOfAPathAreOfOneFamily) {
  if (port_.link_layer != IBV_LINK_LAYER_ETHERNET) GTEST_SKIP() << "only RoCE has families";
  ibv_ah_attr path = PathToSelf();
  path.grh.sgid_index = 0;
  EXPECT_EQ(ibv_create_ah(pd_, &path), nullptr);
  EXPECT_EQ(errno, EINVAL);
}

TEST_F(Qp, QP11_AnEmptyEntryIsNoSourceGid) {
  ibv_ah_attr path = PathToSelf();
  path.is_global = 1;
  path.grh.sgid_index = 7;
  EXPECT_EQ(ibv_create_ah(pd_, &path), nullptr);
  EXPECT_EQ(errno, ENODATA);

  // That comes before the mistake of giving a path to this transition.
  MakePair();
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR, .ah_attr = path};
  EXPECT_EQ(ibv_modify_qp(a_.qp, &attributes, IBV_QP_STATE | IBV_QP_AV), ENODATA);
}

class Cq : public VerbsTest {
 protected:
  // b_ completes into a CQ with a channel.
  void MakePairWithChannel() {
    channel_ = ibv_create_comp_channel(context_);
    MakePair({}, {}, {.cq = ibv_create_cq(context_, 16, this, channel_, 0)});
  }

  bool TakeNotification(unsigned acknowledged = 1) {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    if (!IsReadable(channel_->fd, 10'000) || ibv_get_cq_event(channel_, &cq, &context) != 0) {
      return false;
    }
    ibv_ack_cq_events(cq, acknowledged);
    return cq == b_.cq && context == this;
  }

  ibv_comp_channel* channel_ = nullptr;
};

TEST_F(Cq, CQ1_AnOverrunRaisesCqErrAndFailsTheQp) {
  MakePair({}, {}, {.cq = ibv_create_cq(context_, 3, nullptr, nullptr, 0)});
  for (int count = 0; count <= b_.cq->cqe; ++count) {
    ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
    ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}}), 0);
  }
  EXPECT_EQ(NextEvent(), IBV_EVENT_CQ_ERR);
  EXPECT_EQ(NextEvent(), IBV_EVENT_QP_FATAL);
  EXPECT_EQ(StateOf(b_), IBV_QPS_ERR);
}

TEST_F(Cq, CQ2_ArmingFiresOnceAndOnlyForLaterCompletions) {
  MakePairWithChannel();
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}}), 0);
  ASSERT_THAT(Next(a_), Completed(1));
  ASSERT_EQ(ibv_req_notify_cq(b_.cq, 0), 0);
  EXPECT_FALSE(IsReadable(channel_->fd));
  ASSERT_THAT(Next(b_), Completed(1));
  Exchange();
  EXPECT_TRUE(TakeNotification());
  Exchange();
  EXPECT_FALSE(IsReadable(channel_->fd));
}

TEST_F(Cq, CQ2_SolicitedOnlyFiresForASolicitedReceive) {
  MakePairWithChannel();
  ASSERT_EQ(ibv_req_notify_cq(b_.cq, 1), 0);
  Exchange();
  EXPECT_FALSE(IsReadable(channel_->fd));
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}, {}, IBV_SEND_SOLICITED}), 0);
  EXPECT_TRUE(TakeNotification());
}

TEST_F(Cq, CQ2_SolicitedOnlyFiresForAnError) {
  MakePairWithChannel();
  ASSERT_EQ(ibv_req_notify_cq(b_.cq, 1), 0);
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
  ASSERT_EQ(MoveTo(b_, IBV_QPS_ERR), 0);
  EXPECT_TRUE(TakeNotification());
}

TEST_F(Cq, CQ3_AnErrorCompletionNamesItsRequestAndQp) {
  MakePair();
  ASSERT_EQ(PostReceive(b_, 77, {b_.Part(8)}), 0);
  ASSERT_EQ(MoveTo(b_, IBV_QPS_ERR), 0);
  const ibv_wc wc = Next(b_);
  EXPECT_THAT(wc, Completed(77, IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(wc.qp_num, b_.qp->qp_num);
}

TEST_F(Cq, CQ4_ResizingKeepsEntriesAndFailsBelowTheirNumber) {
  MakePair();
  for (const uint64_t id : {1, 2, 3, 4}) {
    ASSERT_EQ(PostReceive(b_, id, {b_.Part(8)}), 0);
    ASSERT_EQ(Post(a_, Work{id, IBV_WR_SEND, {a_.Part(8)}}), 0);
    ASSERT_THAT(Next(a_), Completed(id));
  }
  EXPECT_EQ(ibv_resize_cq(b_.cq, 1), EINVAL);
  ASSERT_EQ(ibv_resize_cq(b_.cq, 1000), 0);
  EXPECT_GE(b_.cq->cqe, 1000);
  for (const int id : {1, 2, 3, 4}) EXPECT_THAT(Next(b_), Completed(id));
}

TEST_F(Cq, OBJ2_AChannelObeysNonBlocking) {
  MakePairWithChannel();
  MakeNonBlocking(channel_->fd);
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  EXPECT_EQ(ibv_get_cq_event(channel_, &cq, &context), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST_F(Cq, OBJ2_DestroyingTakesAwayEventsNotYetGot) {
  MakePairWithChannel();
  ASSERT_EQ(ibv_req_notify_cq(b_.cq, 0), 0);
  Exchange();
  ASSERT_TRUE(IsReadable(channel_->fd, 10'000));
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  ASSERT_EQ(ibv_destroy_cq(b_.cq), 0);
  EXPECT_FALSE(IsReadable(channel_->fd));
}

TEST_F(Cq, OBJ2_DestroyingWaitsForTheAcknowledgement) {
  MakePairWithChannel();
  ASSERT_EQ(ibv_req_notify_cq(b_.cq, 0), 0);
  Exchange();
  ASSERT_TRUE(TakeNotification(0));
  // A second event, whose going shows that the destruction is under way.
  ASSERT_EQ(ibv_req_notify_cq(b_.cq, 0), 0);
  Exchange();
  ASSERT_TRUE(IsReadable(channel_->fd, 10'000));
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  std::atomic<bool> acknowledged = false;
  std::jthread destroyer([&] {
    EXPECT_EQ(ibv_destroy_cq(b_.cq), 0);
    EXPECT_TRUE(acknowledged);
  });
  EXPECT_TRUE(Eventually([&] { return !IsReadable(channel_->fd); }, std::chrono::seconds(10)));
  acknowledged = true;
  ibv_ack_cq_events(b_.cq, 1);
}

TEST_F(Cq, OBJ1_WhatIsInUseCannotBeDestroyed) {
  MakePairWithChannel();
  EXPECT_EQ(ibv_dealloc_pd(pd_), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(b_.cq), EBUSY);
  EXPECT_EQ(ibv_destroy_comp_channel(channel_), EBUSY);
  Exchange();
}

TEST_F(Cq, OBJ1_AForeignHandleIsNoEntity) {
  ibv_pd* pd = ibv_alloc_pd(context_);
  pd->handle ^= 0xdead0000;
  EXPECT_EQ(ibv_dealloc_pd(pd), ENOENT);
  pd->handle ^= 0xdead0000;
  EXPECT_EQ(ibv_dealloc_pd(pd), 0);
}

TEST_F(Cq, OBJ1_ReportedLimitsAreEnforced) {
  EXPECT_EQ(ibv_create_cq(context_, device_.max_cqe + 1, nullptr, nullptr, 0), nullptr);
  ibv_cq* cq = MakeEnd().cq;
  const uint32_t depth = device_.max_qp_wr + 1;
  const uint32_t segments = device_.max_sge + 1;
  for (const ibv_qp_cap& cap : std::to_array<ibv_qp_cap>(
           {{depth, 1, 1, 1}, {1, depth, 1, 1}, {1, 1, segments, 1}, {1, 1, 1, segments}})) {
    ibv_qp_init_attr attributes = {.send_cq = cq, .recv_cq = cq, .cap = cap, .qp_type = IBV_QPT_RC};
    EXPECT_EQ(ibv_create_qp(pd_, &attributes), nullptr);
    EXPECT_EQ(errno, EINVAL);
  }
}

class Srq : public VerbsTest {
 protected:
  // b_ receives from the SRQ, which holds this many receives.
  void MakePairWithSrq(uint32_t receives) {
    ibv_srq_init_attr attributes = {.attr = {.max_wr = 15, .max_sge = 1}};
    srq_ = ibv_create_srq(pd_, &attributes);
    ASSERT_NE(srq_, nullptr);
    MakePair({}, {}, {.srq = srq_});
    for (uint32_t id = 0; id < receives; ++id) ASSERT_EQ(PostReceive(srq_, id, b_.Part(8)), 0);
  }

  ibv_srq_attr Attributes() const {
    ibv_srq_attr attributes = {};
    EXPECT_EQ(ibv_query_srq(srq_, &attributes), 0);
    return attributes;
  }

  ibv_srq* srq_ = nullptr;
};

TEST_F(Srq, SRQ1_AFullQueueRefusesUntilItIsResized) {
  MakePairWithSrq(15);
  ASSERT_EQ(Attributes().max_wr, 15);
  EXPECT_EQ(PostReceive(srq_, 15, b_.Part(8)), ENOMEM);
  ibv_srq_attr larger = {.max_wr = 31};
  ASSERT_EQ(ibv_modify_srq(srq_, &larger, IBV_SRQ_MAX_WR), 0);
  EXPECT_EQ(PostReceive(srq_, 15, b_.Part(8)), 0);
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}}), 0);
  EXPECT_THAT(Next(b_), Completed(0));
}

TEST_F(Srq, SRQ2_TheLimitFiresOnceWhenTheCountDropsBelowIt) {
  MakePairWithSrq(6);
  ibv_srq_attr limit = {.srq_limit = 4};
  ASSERT_EQ(ibv_modify_srq(srq_, &limit, IBV_SRQ_LIMIT), 0);
  Exchange();
  Exchange();
  EXPECT_FALSE(IsReadable(context_->async_fd));
  Exchange();
  EXPECT_EQ(NextEvent(), IBV_EVENT_SRQ_LIMIT_REACHED);
  EXPECT_EQ(Attributes().srq_limit, 0);
  Exchange();
  EXPECT_FALSE(IsReadable(context_->async_fd));
}

TEST_F(Srq, SRQ3_AFailedQpLeavesTheReceivesAndRaisesLastWqe) {
  MakePairWithSrq(2);
  ASSERT_EQ(MoveTo(b_, IBV_QPS_ERR), 0);
  EXPECT_EQ(NextEvent(), IBV_EVENT_QP_LAST_WQE_REACHED);
  EXPECT_TRUE(IsEmpty(b_.cq));
}

TEST_F(Srq, OBJ1_AnSrqWithAQpCannotBeDestroyed) {
  MakePairWithSrq(0);
  EXPECT_EQ(ibv_destroy_srq(srq_), EBUSY);
}

}  // namespace
}  // namespace fauxband::verbs_test

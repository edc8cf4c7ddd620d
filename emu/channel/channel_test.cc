// CH-7, CH-11 and CH-12 are with the datagrams that they concern, in hca/unreliable_test.cc.

#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

using ChannelTest = SimulationTest;

// CH-1
TEST_F(ChannelTest, RcChannelStartsInInitWithItsRealSizes) {
  const auto srq = Must(SharedReceives::Create(near_, 4));
  const auto channel = Must(ConnectedChannel::Create(
      near_, {.shared_receives = srq, .send_depth = 5, .access = IBV_ACCESS_REMOTE_READ}));
  const ibv_qp_attr attributes = channel.Query();
  EXPECT_EQ(attributes.qp_state, IBV_QPS_INIT);
  EXPECT_EQ(attributes.pkey_index, 0);
  EXPECT_EQ(attributes.qp_access_flags, IBV_ACCESS_REMOTE_READ);
  EXPECT_EQ(attributes.cap.max_send_wr, 5);
  EXPECT_EQ(attributes.cap.max_recv_wr, 0);
}

// CH-1, CH-2
TEST_F(ChannelTest, BadSpecLeavesNothingBehind) {
  const Device::Usage before = near_.usage();
  for (const ChannelSpec& bad : {ChannelSpec{.port = 0},
                                 {.port = 2},
                                 {.pkey_index = 16},
                                 {.sends = Must(Completions::Create(far_, 1))},
                                 {.shared_receives = Must(SharedReceives::Create(far_, 1))}}) {
    EXPECT_THAT(StatusOf(ConnectedChannel::Create(near_, bad)), FailsWith(EINVAL));
    EXPECT_THAT(StatusOf(DatagramChannel::Create(near_, bad)), FailsWith(EINVAL));
  }
  EXPECT_THAT(StatusOf(ConnectedChannel::Create(near_, {}, IBV_QPT_UD)), FailsWith(EINVAL));
  EXPECT_EQ(near_.usage(), before);
}

// CH-2
TEST_F(ChannelTest, UdChannelStartsInRtsWithPsnZero) {
  const ibv_qp_attr attributes =
      Must(DatagramChannel::Create(near_, {.pkey_index = 3, .qkey = 9})).Query();
  EXPECT_EQ(attributes.qp_state, IBV_QPS_RTS);
  EXPECT_EQ(attributes.sq_psn, 0);
  EXPECT_EQ(attributes.pkey_index, 3);
  EXPECT_EQ(attributes.qkey, 9);
}

// CH-3
TEST_F(ChannelTest, CloneHasThePresentAttributesAndNotTheConnection) {
  const auto srq = Must(SharedReceives::Create(near_, 4));
  auto [a, b] = Connect({}, {.shared_receives = srq, .signal_all = true, .pkey_index = 1});
  ASSERT_OK(a.Modify({.depths = {.send = 3}, .access = IBV_ACCESS_REMOTE_WRITE}));
  auto clone = Must(a.Clone());
  EXPECT_NE(clone.number(), a.number());
  EXPECT_EQ(clone.state(), IBV_QPS_INIT);
  EXPECT_TRUE(clone.sends() == a.sends() && clone.receives() == a.receives());
  EXPECT_TRUE(clone.shared_receives() == srq);
  EXPECT_EQ(clone.Query().cap.max_send_wr, 3);
  EXPECT_EQ(clone.Query().pkey_index, 1);
  EXPECT_EQ(clone.Query().qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
  EXPECT_OK(Must(a.Clone(/*use_shared_receives=*/false)).PostReceive({}));

  auto peer = Must(b.Clone());
  ASSERT_OK(clone.Connect(peer));
  EXPECT_EQ(Finish(clone, Work::Write({here_.All()}, there_.At()).Unsignalled()), IBV_WC_SUCCESS);
  EXPECT_EQ(Must(Must(DatagramChannel::Create(near_, {.qkey = 9})).Clone()).Query().qkey, 9);
}

// CH-4
TEST_F(ChannelTest, RangeIsAlignedConsecutiveAndAllOrNone) {
  std::vector<ChannelSpec> specs(8);
  const auto range = Must(DatagramChannel::CreateRange(near_, specs));
  ASSERT_EQ(range.size(), 8);
  EXPECT_EQ(range[0].number() % 8, 0);
  for (uint32_t i = 1; i < 8; ++i) {
    EXPECT_EQ(range[i].number(), range[0].number() + i);
    EXPECT_FALSE(range[i].receives() == range[0].receives());
  }
  const Device::Usage before = near_.usage();
  specs[5].port = 0;
  EXPECT_THAT(StatusOf(DatagramChannel::CreateRange(near_, specs)), FailsWith(EINVAL));
  for (const auto& [count, error] : {std::pair{0, EINVAL}, {3, EINVAL}, {1 << 15, ENOMEM}}) {
    EXPECT_THAT(StatusOf(DatagramChannel::CreateRange(near_, std::vector<ChannelSpec>(count))),
                FailsWith(error));
  }
  EXPECT_EQ(near_.usage(), before);
}

// CH-5
TEST_F(ChannelTest, QueryShowsTheConnection) {
  auto [a, b] = Connect({IBV_MTU_512, 77, 9, 3, 2, 1, 4, 5});
  const ibv_qp_attr qp = a.Query();
  EXPECT_EQ(qp.qp_state, IBV_QPS_RTS);
  EXPECT_EQ(qp.dest_qp_num, b.number());
  EXPECT_EQ(qp.ah_attr.dlid, far_.adapter().port().attributes().lid);
  EXPECT_EQ(qp.path_mtu, IBV_MTU_512);
  EXPECT_EQ(qp.sq_psn, 77);
  EXPECT_EQ(qp.path_mig_state, IBV_MIG_MIGRATED);
  EXPECT_THAT((std::array{qp.timeout, qp.retry_cnt, qp.rnr_retry, qp.min_rnr_timer,
                          qp.max_rd_atomic, qp.max_dest_rd_atomic}),
              ElementsAre(9, 3, 2, 1, 4, 5));
}

// CH-6
TEST_F(ChannelTest, ModifyKeepsTheStateAndTheWork) {
  auto [a, b] = Connect({}, {.send_depth = 1});
  ASSERT_OK(a.PostReceive({}, 9));
  Afflict(Opcode::kWrite, kDrop);
  ASSERT_OK(a.Post(Work::Write({}, {}).Id(1)));
  simulation_->Settle();
  ASSERT_OK(a.Modify({.depths = {.send = 2, .receive = 1}, .rnr_retry = 0, .reads_in = 1}));
  EXPECT_EQ(a.state(), IBV_QPS_RTS);
  ASSERT_OK(b.Post(Work::Send({})));
  EXPECT_EQ(Drain(a.receives()), (Outcomes{{9}}));
  ASSERT_OK(a.Post(Work::Send({}).Id(2)));
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{1}, {2, IBV_WC_RNR_RETRY_EXC_ERR}}));
}

// CH-6
TEST_F(ChannelTest, FailedModifyChangesNothing) {
  auto [a, b] = Connect();
  ASSERT_OK(a.PostReceive({}));
  EXPECT_THAT(a.Modify({.depths = {.send = 2}, .retry_count = 8}), FailsWith(EINVAL));
  EXPECT_THAT(a.Modify({.depths = {.receive = 0}, .retry_count = 1}), FailsWith(EINVAL));
  EXPECT_EQ(a.state(), IBV_QPS_RTS);
  EXPECT_EQ(a.Query().cap.max_send_wr, 16);
  EXPECT_EQ(a.Query().retry_cnt, 7);

  ASSERT_OK(b.Close());
  ASSERT_OK(a.Post(Work::Send({})));
  simulation_->Settle();
  EXPECT_THAT(a.Modify({.timeout = 1}), FailsSaying("RETRY_EXC_ERR"));
}

// CH-6
TEST_F(ChannelTest, UdModifyChangesSizesAndQkey) {
  auto channel = Must(DatagramChannel::Create(near_));
  ASSERT_OK(channel.Modify({.depths = {.receive = 1}, .qkey = 4}));
  EXPECT_EQ(channel.endpoint().qkey, 4);
  EXPECT_EQ(channel.state(), IBV_QPS_RTS);
  EXPECT_OK(channel.PostReceive({}));
  EXPECT_THAT(channel.PostReceive({}), FailsWith(ENOMEM));
}

// CH-8, CH-9
TEST_F(ChannelTest, ConnectedChannelMustBeClosedBeforeFlushOrFree) {
  auto [a, b] = Connect();
  ASSERT_OK(a.PostReceive({}, 1));
  EXPECT_THAT(a.Flush(), FailsWith(EISCONN));
  EXPECT_THAT(a.Free(), FailsWith(EISCONN));
  EXPECT_THAT(a.ConnectTo(b.endpoint()), FailsWith(EISCONN));
  EXPECT_EQ(a.state(), IBV_QPS_RTS);

  ASSERT_OK(a.Close());
  EXPECT_EQ(Drain(a.receives()), (Outcomes{{1, IBV_WC_WR_FLUSH_ERR}}));
  const uint32_t number = a.number();
  ASSERT_OK(a.Free());
  EXPECT_EQ(near_.usage().qps + near_.usage().cqs, 0);
  EXPECT_NE(Must(ConnectedChannel::Create(near_)).number(), number);
}

// CH-8
TEST_F(ChannelTest, FlushCompletesAllWorkInOrder) {
  const auto channel = Must(DatagramChannel::Create(near_));
  for (int id = 1; id <= 2; ++id) ASSERT_OK(channel.PostReceive({}, id));
  ASSERT_OK(channel.Flush());
  EXPECT_EQ(channel.state(), IBV_QPS_ERR);
  EXPECT_EQ(Drain(channel.receives()),
            (Outcomes{{1, IBV_WC_WR_FLUSH_ERR}, {2, IBV_WC_WR_FLUSH_ERR}}));
}

TEST_F(ChannelTest, FailedConnectChangesNeitherEnd) {
  auto a = Must(ConnectedChannel::Create(near_));
  auto unreliable = Must(ConnectedChannel::Create(far_, {}, IBV_QPT_UC));
  auto [taken, other] = Connect();
  EXPECT_THAT(a.Connect(taken), FailsWith(EISCONN));
  EXPECT_THAT(a.Connect(unreliable), FailsWith(EINVAL));
  EXPECT_THAT(a.Connect(a, {.retry_count = 8}), FailsWith(EINVAL));
  EXPECT_EQ(a.state(), IBV_QPS_INIT);
}

// CH-10
TEST_F(ChannelTest, DestinationStartsAsAPlaceholderAndIsModified) {
  const auto a = Must(DatagramChannel::Create(near_));
  const auto b = Must(DatagramChannel::Create(far_, {.qkey = 5}));
  ASSERT_OK(b.PostReceive({there_.All()}, 1));
  Destination to = Must(Destination::Create(near_));
  EXPECT_EQ(to.Query().path.port_num, 1);
  ASSERT_OK(to.Modify(std::nullopt, b.number(), 5));
  ASSERT_OK(a.Post(Work::Send({}).To(to)));
  EXPECT_THAT(Drain(b.receives()), IsEmpty());

  ASSERT_OK(to.Modify(near_.PathTo(1), b.number(), 5));
  EXPECT_THAT(to.Modify(ibv_ah_attr{}, 1, 1), FailsWith(EINVAL));
  EXPECT_THAT(to.Modify(near_.PathTo(0), 1 << 24, 1), FailsWith(EINVAL));
  ASSERT_OK(a.Post(Work::Send({}).To(to)));
  EXPECT_EQ(Drain(b.receives()), (Outcomes{{1}}));
}

// CH-13
TEST_F(ChannelTest, SourceGidFollowsTheIndexAndIsZeroOutOfRange) {
  ibv_ah_attr path = near_.PathTo(1);
  EXPECT_TRUE(
      SameGid(Must(Destination::Create(near_, path, 2, 0)).Query().source_gid, LinkLocalGidOf(0)));
  path.grh.sgid_index = 200;
  EXPECT_TRUE(SameGid(Must(Destination::Create(near_, path, 2, 0)).Query().source_gid, {}));
}

// CH-13
TEST_F(ChannelTest, ObjectsAreCountedAndKeepWhatTheyNeedAlive) {
  const Device::Usage before = near_.usage();
  std::optional device = Must(Device::Open(emulator(), "faux0"));
  std::optional channel = Must(DatagramChannel::Create(
      *device, {.shared_receives = Must(SharedReceives::Create(*device, 1))}));
  std::optional to = Must(Destination::Create(*device));
  device.reset();
  EXPECT_EQ(near_.usage(),
            (Device::Usage{
                .domains = 2, .regions = 1, .cqs = 2, .qps = 1, .srqs = 1, .address_handles = 1}));
  channel.reset();
  to.reset();
  EXPECT_EQ(near_.usage(), before);
  EXPECT_THAT(StatusOf(Device::Open(emulator(), "mlx5_0")), FailsSaying("there are: faux0, faux1"));
}

// CH-14
TEST_F(ChannelTest, ChannelKeepsAPointerAndKnowsItsGuid) {
  auto channel = Must(ConnectedChannel::Create(far_));
  EXPECT_EQ(channel.context(), nullptr);
  channel.set_context(this);
  EXPECT_EQ(channel.context(), this);
  EXPECT_EQ(htobe64(channel.device().guid()), far_.adapter().attributes().node_guid);
  EXPECT_NE(far_.guid(), near_.guid());
}

TEST_F(ChannelTest, OptionThatTheWorkDoesNotHaveIsRefused) {
  auto [a, b] = Connect();
  const Destination to = Must(Destination::Create(near_));
  EXPECT_THAT(a.Post(Work::Read({}, {}).Immediate(1)), FailsSaying("immediate"));
  EXPECT_THAT(a.Post(Work::Write({}, {}).Invalidating(1)), FailsSaying("invalidate"));
  EXPECT_THAT(a.Post(Work::Write({}, {}).To(to)), FailsSaying("destination"));
  EXPECT_THAT(here_.Fill("ab", kBufferSize - 1), FailsSaying("do not fit"));
}

}  // namespace
}  // namespace fauxband::emu

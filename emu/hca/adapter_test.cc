// What a profile changes: quirks, limits and features.

#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class QuirksTest : public SimulationTest {
 protected:
  QuirksTest()
      : SimulationTest({.profile = {.quirks = {.equal_keys = true, .drops_early_sends = true}}}) {}
};

// MR-1, QP-2
TEST_F(QuirksTest, KeysAreEqualAndAnEarlySendIsDropped) {
  EXPECT_EQ(there_.All().lkey, there_.At().rkey);
  auto a = Must(ConnectedChannel::Create(near_));
  auto b = Must(ConnectedChannel::Create(far_));
  ASSERT_OK(a.Post(Work::Write({}, {}).Id(1)));
  ASSERT_OK(a.Connect(b));
  ASSERT_OK(a.Post(Work::Write({here_.All()}, there_.At()).Id(2)));
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{2}}));
}

class TinyTest : public SimulationTest {
 protected:
  TinyTest() : SimulationTest(WithProfile("tiny")) {}

  // `create` must work `room` times, then name `limit`, and work again once one is freed.
  template <typename Create>
  static void ExpectRoomFor(int room, const char* limit, Create create) {
    std::vector<typename std::invoke_result_t<Create>::value_type> made;
    made.reserve(room);
    for (int i = 0; i < room; ++i) made.push_back(Must(create()));
    EXPECT_THAT(create(), FailsWith(ENOMEM));
    EXPECT_THAT(create(), FailsSaying(limit));
    made.pop_back();
    EXPECT_OK(create());
  }

  const ibv_device_attr reported_ = near_.adapter().attributes();
};

// OBJ-1, CH-13
TEST_F(TinyTest, EveryReportedCountIsEnforced) {
  ExpectRoomFor(reported_.max_pd - 1, "max_pd", [&] { return Device::Open(emulator(), "faux0"); });
  ExpectRoomFor(reported_.max_mr - 1, "max_mr", [&] { return Buffer::Create(near_, 0); });
  ExpectRoomFor(reported_.max_mw, "max_mw", [&] { return Window::Create(near_, IBV_MW_TYPE_1); });
  ExpectRoomFor(reported_.max_cq, "max_cq", [&] { return Completions::Create(near_, 1); });
  ExpectRoomFor(reported_.max_srq, "max_srq", [&] { return SharedReceives::Create(near_, 1); });
  ExpectRoomFor(reported_.max_ah, "max_ah", [&] { return Destination::Create(near_); });
  const auto first = Must(ConnectedChannel::Create(near_));
  ExpectRoomFor(reported_.max_qp - 1, "max_qp", [&] { return first.Clone(); });
}

// OBJ-1
TEST_F(TinyTest, EveryReportedSizeIsEnforced) {
  EXPECT_OK(Completions::Create(near_, 64));
  EXPECT_THAT(Completions::Create(near_, 65), FailsSaying("max_cqe"));
  EXPECT_THAT(Completions::Create(near_, 0), FailsWith(EINVAL));
  EXPECT_OK(SharedReceives::Create(near_, 16, 2));
  EXPECT_THAT(SharedReceives::Create(near_, 17), FailsSaying("max_srq_wr"));
  EXPECT_THAT(SharedReceives::Create(near_, 1, 3), FailsSaying("max_srq_sge"));
  EXPECT_THAT(ConnectedChannel::Create(near_, {.send_depth = 17}), FailsSaying("max_qp_wr"));
  EXPECT_THAT(ConnectedChannel::Create(near_, {.receive_depth = 17}), FailsSaying("max_qp_wr"));
  EXPECT_THAT(ConnectedChannel::Create(near_, {.max_segments = 3}), FailsSaying("max_sge"));
  EXPECT_THAT(ConnectedChannel::Create(near_, {.max_inline_data = 17}), FailsSaying("max_inline"));
  EXPECT_THAT(Buffer::Register(near_, Pages((1 << 20) + 1).Region()), FailsSaying("max_mr_size"));

  auto a = Must(ConnectedChannel::Create(near_));
  EXPECT_THAT(a.Connect(a, {.reads_out = 3}), FailsSaying("max_rd_atomic"));
  EXPECT_THAT(a.Connect(a, {.reads_in = 3}), FailsSaying("max_dest_rd_atomic"));
  ASSERT_OK(a.Connect(a));
  EXPECT_EQ(Finish(a, Work::Send({here_.Part(0, (1 << 20) + 1)})), IBV_WC_LOC_LEN_ERR);
}

TEST_F(TinyTest, LockedMemoryCountsWholePagesOverAllDevices) {
  ASSERT_OK(here_.Deregister());
  ASSERT_OK(there_.Deregister());
  const Pages pages((1 << 20) - 4096);
  const Buffer most = Must(Buffer::Register(near_, pages.Region()));
  EXPECT_OK(Buffer::Register(far_, {&most.bytes()[4095], 1}));
  EXPECT_THAT(Buffer::Register(far_, {&most.bytes()[4095], 2}), FailsSaying("locked_memory"));
}

// OBJ-1
TEST_F(TinyTest, MulticastLimitsAreEnforced) {
  const auto range = Must(DatagramChannel::CreateRange(near_, std::vector<ChannelSpec>(4)));
  const auto group = [](uint8_t number) { return MulticastGroup{.gid = {.raw = {0xff, number}}}; };
  ASSERT_OK(range[0].Join(group(1)));
  ASSERT_OK(range[1].Join(group(1)));
  EXPECT_THAT(range[2].Join(group(1)), FailsSaying("max_mcast_qp_attach"));
  ASSERT_OK(range[0].Join(group(2)));
  EXPECT_THAT(range[0].Join(group(3)), FailsSaying("max_mcast_grp"));
  ASSERT_OK(range[0].Leave(group(2)));
  EXPECT_OK(range[0].Join(group(3)));
}

// OBJ-1
TEST_F(TinyTest, WhatAQpUsesIsBusyUntilItIsDestroyed) {
  const Emulator::Lock lock(emulator());
  const auto pd = Must(ProtectionDomain::Create(near_.adapter()));
  const auto cq = Must(CompletionQueue::Create(near_.adapter(), {.capacity = 1}));
  auto srq = Must(SharedReceiveQueue::Create(*pd, {.depth = 1}));
  auto qp = Must(QueuePair::Create(*pd, {IBV_QPT_RC, cq.get(), cq.get(), srq.get()}));
  EXPECT_THAT(CheckUnused(*cq, "CQ"), FailsWith(EBUSY));
  EXPECT_THAT(CheckUnused(*srq, "SRQ"), FailsWith(EBUSY));
  qp.reset();
  EXPECT_OK(CheckUnused(*cq, "CQ"));
  EXPECT_OK(CheckUnused(*srq, "SRQ"));
  EXPECT_THAT(CheckUnused(*pd, "PD"), FailsWith(EBUSY));
  srq.reset();
  EXPECT_OK(CheckUnused(*pd, "PD"));
}

class MinimalTest : public SimulationTest {
 protected:
  MinimalTest() : SimulationTest(WithProfile("minimal")) {}
};

TEST_F(MinimalTest, MissingFeaturesAreRefusedAndTheRestWorks) {
  auto [a, b] = Connect();
  for (const absl::Status& refused :
       {StatusOf(ConnectedChannel::Create(near_, {}, IBV_QPT_UC)),
        StatusOf(DatagramChannel::Create(near_)), StatusOf(Destination::Create(near_)),
        StatusOf(Window::Create(near_, IBV_MW_TYPE_1)), a.sends().Resize(4),
        Must(SharedReceives::Create(near_, 2)).Resize(4), a.Post(Work::Send({}).Immediate(1)),
        a.Post(Work::Write({}, {}).Immediate(1)), a.Post(Work::FetchAdd({}, {}, 1)),
        a.Post(Work::CompareSwap({}, {}, 1, 2))}) {
    EXPECT_THAT(refused, FailsWith(EOPNOTSUPP));
    EXPECT_THAT(refused, FailsSaying("minimal"));
  }
  EXPECT_EQ(near_.adapter().attributes().atomic_cap, IBV_ATOMIC_NONE);
  EXPECT_EQ(Finish(a, Work::Read({here_.All()}, there_.At())), IBV_WC_SUCCESS);
}

}  // namespace
}  // namespace fauxband::emu

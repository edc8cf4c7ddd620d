// UC, UD and multicast, on both link layers.

#include <arpa/inet.h>
#include <netinet/ip.h>

#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class UcTest : public SimulationTest {
 protected:
  Pair pair_ = Connect({.mtu = IBV_MTU_256}, {}, {}, IBV_QPT_UC);
};

// UC-1
TEST_F(UcTest, SendsAndWritesWithNoAcknowledgement) {
  Watch();
  ASSERT_OK(here_.Fill(Pattern(600)));
  ASSERT_OK(pair_.b.PostReceive({there_.All()}, 1));
  EXPECT_EQ(Finish(pair_.a, Work::Send({here_.Part(0, 600)})), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(pair_.a, Work::Write({here_.Part(0, 600)}, there_.At(600))), IBV_WC_SUCCESS);
  EXPECT_EQ(Drain(pair_.b.receives()), (Outcomes{{1}}));
  EXPECT_EQ(there_.Text(0, 1200), Pattern(600) + Pattern(600));
  EXPECT_THAT(packets_, SizeIs(6));
  EXPECT_THAT(pair_.a.Post(Work::Read({}, {})), FailsWith(EINVAL));
  EXPECT_THAT(pair_.a.Post(Work::FetchAdd({}, {}, 1)), FailsWith(EINVAL));
}

// UC-1
TEST_F(UcTest, AnyLostPacketLosesItsMessageAndTheNextUsesTheReceive) {
  for (int lost = 0; lost < 3; ++lost) {
    Afflict(Opcode::kSend, kDrop, /*count=*/1, /*skip=*/lost);
    ASSERT_OK(pair_.b.PostReceive({there_.All()}));
    EXPECT_EQ(Finish(pair_.a, Work::Send({here_.Part(0, 600)})), IBV_WC_SUCCESS);
    EXPECT_THAT(Drain(pair_.b.receives()), IsEmpty());
    EXPECT_EQ(Finish(pair_.a, Work::Send({here_.Part(0, 300)})), IBV_WC_SUCCESS);
    EXPECT_EQ(Must(pair_.b.receives().Wait()).byte_len, 300);
  }
}

// UC-1
TEST_F(UcTest, WhatCannotBeDeliveredIsDroppedInSilence) {
  EXPECT_EQ(Finish(pair_.a, Work::Send({})), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(pair_.a, Work::Write({here_.Part(0, 8)}, {})), IBV_WC_SUCCESS);
  simulation_->Settle();
  ASSERT_OK(pair_.b.PostReceive({}));
  EXPECT_THAT(Drain(pair_.b.receives()), IsEmpty());
  EXPECT_EQ(pair_.b.state(), IBV_QPS_RTS);
}

class UdTest : public SimulationTest, public ::testing::WithParamInterface<const char*> {
 protected:
  UdTest() : SimulationTest(WithProfile(GetParam())) {}

  // Whether a datagram from sender_ completes a receive of `receiver`.
  bool Arrives(const DatagramChannel& receiver, const Destination& to) {
    EXPECT_OK(receiver.PostReceive({there_.All()}));
    EXPECT_EQ(Finish(sender_, Work::Send({}).To(to)), IBV_WC_SUCCESS);
    return !Drain(receiver.receives()).empty();
  }

  DatagramChannel sender_ = Must(DatagramChannel::Create(near_, {.qkey = 1}));
  DatagramChannel receiver_ = Must(DatagramChannel::Create(far_, {.qkey = 2}));
  Destination to_ = Must(Destination::Create(near_, receiver_.endpoint()));
};

INSTANTIATE_TEST_SUITE_P(LinkLayers, UdTest, ::testing::Values("default", "roce"));

// UD-1
TEST_P(UdTest, PayloadStarts40BytesInAndByteLenCountsThem) {
  ASSERT_OK(here_.Fill("datagram"));
  ASSERT_OK(receiver_.PostReceive({there_.Part(0, 20), there_.Part(20, 28)}));
  ASSERT_EQ(Finish(sender_, Work::Send({here_.Part(0, 8)}).Immediate(9).To(to_)), IBV_WC_SUCCESS);
  const ibv_wc wc = Must(receiver_.receives().Wait());
  EXPECT_EQ(wc.byte_len, 48);
  EXPECT_EQ(wc.src_qp, sender_.number());
  EXPECT_EQ(ntohl(wc.imm_data), 9);
  EXPECT_EQ((wc.wc_flags & IBV_WC_GRH) != 0, far_.adapter().port().is_ethernet());
  EXPECT_EQ(there_.Text(40, 8), "datagram");
}

// UD-1
TEST_P(UdTest, ReceiveWithoutRoomForTheHeaderIsTooSmall) {
  ASSERT_OK(receiver_.PostReceive({there_.Part(0, 47)}));
  ASSERT_OK(sender_.Post(Work::Send({here_.Part(0, 8)}).To(to_)));
  EXPECT_EQ(NextStatus(receiver_.receives()), IBV_WC_LOC_LEN_ERR);
}

// UD-1, QP-5, CH-7
TEST_P(UdTest, MoreThanOnePacketFailsTheSendQueueUntilItIsRecovered) {
  const uint32_t mtu = near_.adapter().profile().mtu;
  EXPECT_THAT(sender_.Recover(), FailsWith(EINVAL));
  EXPECT_EQ(Finish(sender_, Work::Send({here_.Part(0, mtu)}).To(to_)), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(sender_, Work::Send({here_.Part(0, mtu + 1)}).To(to_)), IBV_WC_LOC_LEN_ERR);
  EXPECT_EQ(sender_.state(), IBV_QPS_SQE);
  EXPECT_EQ(Finish(sender_, Work::Send({}).To(to_)), IBV_WC_WR_FLUSH_ERR);
  ASSERT_OK(sender_.Recover());
  EXPECT_TRUE(Arrives(receiver_, to_));
}

// UD-1
TEST_P(UdTest, NoReceiveOrAWrongQkeyDropsAndCounts) {
  EXPECT_EQ(Finish(sender_, Work::Send({}).To(to_)), IBV_WC_SUCCESS);
  simulation_->Settle();
  ASSERT_OK(to_.Modify(std::nullopt, receiver_.number(), 3));
  EXPECT_FALSE(Arrives(receiver_, to_));
  EXPECT_EQ(far_.counters().no_receive, 1);
  EXPECT_EQ(far_.counters().bad_qkey, 1);
}

// UD-1, CH-12
TEST_P(UdTest, QkeyWithItsTopBitSetMeansTheSendersOwn) {
  const Destination plain = Must(Destination::Create(near_, receiver_.endpoint()));
  ASSERT_OK(to_.Modify(std::nullopt, receiver_.number(), 0x80000002));
  EXPECT_TRUE(to_.has_privileged_qkey());
  EXPECT_FALSE(plain.has_privileged_qkey());
  EXPECT_FALSE(Arrives(receiver_, to_));
  ASSERT_OK(sender_.AdoptQkey(plain));
  EXPECT_TRUE(Arrives(receiver_, to_));
}

TEST_P(UdTest, SendNeedsALiveDestinationOfItsOwnDomain) {
  EXPECT_THAT(sender_.Post(Work::Send({})), FailsWith(EINVAL));
  EXPECT_THAT(sender_.Post(Work::Write({}, {}).To(to_)), FailsWith(EINVAL));
  const Work to_the_dead = Work::Send({}).To(Must(Destination::Create(near_)));
  EXPECT_EQ(Finish(sender_, to_the_dead), IBV_WC_LOC_QP_OP_ERR);
  ASSERT_OK(sender_.Recover());
  const Destination foreign = Must(Destination::Create(Must(Device::Open(emulator(), "faux0"))));
  EXPECT_EQ(Finish(sender_, Work::Send({}).To(foreign)), IBV_WC_LOC_QP_OP_ERR);
}

// CH-11
TEST_P(UdTest, ReplyDestinationLeadsBackToTheSender) {
  ASSERT_OK(sender_.Modify({.qkey = 2}));
  ASSERT_OK(receiver_.PostReceive({there_.All()}));
  ASSERT_OK(sender_.PostReceive({here_.All()}, 4));
  ASSERT_OK(sender_.Post(Work::Send({}).To(to_)));
  const ibv_wc wc = Must(receiver_.receives().Wait());
  EXPECT_EQ(Must(receiver_.ReplyDestination(wc, there_.bytes(), 77)).Query().qkey, 77);
  const Destination back = Must(receiver_.ReplyDestination(wc, there_.bytes()));
  ASSERT_OK(receiver_.Post(Work::Send({}).To(back)));
  EXPECT_EQ(Drain(sender_.receives()), (Outcomes{{4}}));
  EXPECT_THAT(receiver_.ReplyDestination(Must(receiver_.sends().Wait()), {}), FailsWith(EINVAL));
}

// CH-11
TEST_P(UdTest, ReplyDestinationSwapsGidsAndCopiesTheRoute) {
  ibv_ah_attr path = near_.PathTo(1);
  path.sl = 3;
  path.is_global = 1;
  path.grh = {.dgid = LinkLocalGidOf(1), .flow_label = 0x12345, .hop_limit = 9, .traffic_class = 6};
  ASSERT_OK(to_.Modify(path, receiver_.number(), 2));
  ASSERT_OK(receiver_.PostReceive({there_.All()}));
  ASSERT_OK(sender_.Post(Work::Send({}).To(to_)));
  const ibv_wc wc = Must(receiver_.receives().Wait());
  EXPECT_THAT(receiver_.ReplyDestination(wc, {}), FailsSaying("GRH"));

  const Destination::Attributes back = Must(receiver_.ReplyDestination(wc, there_.bytes())).Query();
  EXPECT_TRUE(SameGid(back.path.grh.dgid, LinkLocalGidOf(0)));
  EXPECT_TRUE(SameGid(back.source_gid, LinkLocalGidOf(1)));
  // On Ethernet a completion's sl holds the type of the packet, so the level is not known.
  EXPECT_EQ(back.path.sl, far_.adapter().port().is_ethernet() ? 0 : 3);
  EXPECT_EQ(back.path.grh.flow_label, 0x12345);
  EXPECT_EQ(back.path.grh.hop_limit, 9);
  EXPECT_EQ(back.path.grh.traffic_class, 6);
}

// UD-2
TEST_P(UdTest, MulticastReachesEachAttachedQpOnce) {
  const MulticastGroup group = {.gid = {.raw = {0xff, 0x12, 1}}};
  const MulticastGroup other = {.gid = {.raw = {0xff, 0x12, 2}}};
  const DatagramChannel neighbour = Must(DatagramChannel::Create(near_, {.qkey = 2}));
  const DatagramChannel outsider = Must(receiver_.Clone());
  ASSERT_OK(receiver_.Join(group));
  ASSERT_OK(receiver_.Join(group));
  ASSERT_OK(neighbour.Join(group));
  ASSERT_OK(outsider.Join(other));
  ASSERT_OK(Must(receiver_.Clone()).Join(group));
  for (int id = 1; id <= 2; ++id) {
    ASSERT_OK(receiver_.PostReceive({there_.All()}, id));
    ASSERT_OK(neighbour.PostReceive({here_.All()}, id));
    ASSERT_OK(outsider.PostReceive({there_.All()}, 99));
  }
  const Destination all = Must(Destination::ForGroup(near_, group, 2));
  ASSERT_OK(sender_.Post(Work::Send({}).To(all)));
  EXPECT_EQ(Drain(receiver_.receives()), (Outcomes{{1}}));

  ASSERT_OK(receiver_.Leave(group));
  EXPECT_THAT(receiver_.Leave(group), FailsWith(EINVAL));
  ASSERT_OK(sender_.Post(Work::Send({}).To(all)));
  EXPECT_THAT(Drain(receiver_.receives()), IsEmpty());
  EXPECT_EQ(Drain(neighbour.receives()), (Outcomes{{1}, {2}}));
  EXPECT_THAT(receiver_.Join({.gid = LinkLocalGidOf(0)}), FailsWith(EINVAL));
}

using PartitionTest = SimulationTest;

// UD-1. Index 0 is a full member of the default partition, 1 a limited one, and 2 is another.
TEST_F(PartitionTest, DatagramNeedsTheSamePartitionAndOneFullMember) {
  uint32_t drops = 0;
  for (const auto& [from, to, arrives] :
       {std::tuple{0, 1, true}, {1, 0, true}, {2, 2, true}, {1, 1, false}, {0, 2, false}}) {
    const auto a =
        Must(DatagramChannel::Create(near_, {.pkey_index = static_cast<uint16_t>(from)}));
    const auto b = Must(DatagramChannel::Create(far_, {.pkey_index = static_cast<uint16_t>(to)}));
    const Destination destination = Must(Destination::Create(near_, b.endpoint()));
    ASSERT_OK(b.PostReceive({there_.All()}));
    ASSERT_OK(a.Post(Work::Send({}).To(destination)));
    EXPECT_THAT(Drain(b.receives()), SizeIs(arrives ? 1 : 0));
    drops += arrives ? 0 : 1;
    EXPECT_EQ(far_.counters().bad_pkey, drops);
  }
}

class RoceTest : public SimulationTest {
 protected:
  RoceTest() : SimulationTest(WithProfile("roce")) {}
};

TEST_F(RoceTest, PathNeedsAGidAndTheMtuIsThePorts) {
  EXPECT_EQ(near_.adapter().port().attributes().lid, 0);
  EXPECT_THAT(Destination::Create(near_, {.dlid = 2, .port_num = 1}, 5, 0),
              FailsSaying("is_global"));
  ibv_ah_attr path = near_.PathTo(1);
  path.grh.sgid_index = 2;
  EXPECT_THAT(Destination::Create(near_, path, 5, 0), FailsSaying("no GID at sgid_index 2"));
  auto channel = Must(ConnectedChannel::Create(near_));
  EXPECT_THAT(channel.Connect(channel, {.mtu = IBV_MTU_2048}), FailsSaying("path_mtu"));
  auto [a, b] = Connect();
  EXPECT_EQ(Finish(a, Work::Write({here_.All()}, there_.At())), IBV_WC_SUCCESS);
}

TEST_F(RoceTest, DatagramOverIpv4ShowsAnIpHeaderInItsLast20Bytes) {
  const auto a = Must(DatagramChannel::Create(near_));
  const auto b = Must(DatagramChannel::Create(far_));
  const Destination to = Must(Destination::Create(near_, b.endpoint()));
  ASSERT_OK(b.PostReceive({there_.All()}));
  ASSERT_OK(a.Post(Work::Send({}).To(to)));
  ASSERT_EQ(NextStatus(b.receives()), IBV_WC_SUCCESS);
  const auto header = Load<iphdr>(there_.bytes().subspan(20));
  EXPECT_EQ(header.version, 4);
  EXPECT_EQ(ntohl(header.saddr), 0x7f000001);
  EXPECT_EQ(ntohl(header.daddr), 0x7f000002);
  uint32_t sum = 0;
  for (const uint16_t word : Load<std::array<uint16_t, 10>>(BytesOf(header))) sum += word;
  EXPECT_EQ(sum % 0xffff, 0);
}

}  // namespace
}  // namespace fauxband::emu

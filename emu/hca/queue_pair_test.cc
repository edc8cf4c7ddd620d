#include <set>

#include "base/verbs_names.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

constexpr std::array kStates = {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS,
                                IBV_QPS_SQD,   IBV_QPS_SQE,  IBV_QPS_ERR};

// The expectation for QP-1 goes attribute by attribute, where the adapter's table goes transition
// by transition. Each string lists the transitions that take the attribute; "!" marks where it is
// required.
struct AttributeRule {
  int bit;
  std::string rc, uc, ud;
};

std::vector<AttributeRule> AttributeRules() {
  const std::string start = "!RESET-INIT INIT-INIT ";
  const std::string sending = "RTR-RTS RTS-RTS SQD-RTS ";
  const std::string partition = start + "INIT-RTR SQD-SQD ";
  const std::string anywhere = partition + sending + "SQE-RTS ";
  const std::string migration = sending + "SQD-SQD ";
  const std::string current = sending + "SQE-RTS ";
  return {
      {IBV_QP_CUR_STATE, current, current, current},
      {IBV_QP_EN_SQD_ASYNC_NOTIFY, "RTS-SQD ", "RTS-SQD ", "RTS-SQD "},
      {IBV_QP_ACCESS_FLAGS, anywhere, anywhere, ""},
      {IBV_QP_PKEY_INDEX, partition, partition, partition},
      {IBV_QP_PORT, start + "SQD-SQD ", start, start},
      {IBV_QP_QKEY, "", "", anywhere},
      {IBV_QP_AV, "!INIT-RTR SQD-SQD ", "!INIT-RTR SQD-SQD ", ""},
      {IBV_QP_PATH_MTU, "!INIT-RTR ", "!INIT-RTR ", ""},
      {IBV_QP_TIMEOUT, "!RTR-RTS SQD-SQD ", "", ""},
      {IBV_QP_RETRY_CNT, "!RTR-RTS SQD-SQD ", "", ""},
      {IBV_QP_RNR_RETRY, "!RTR-RTS SQD-SQD ", "", ""},
      {IBV_QP_RQ_PSN, "!INIT-RTR ", "!INIT-RTR ", ""},
      {IBV_QP_MAX_QP_RD_ATOMIC, "!RTR-RTS SQD-SQD ", "", ""},
      {IBV_QP_ALT_PATH, migration + "INIT-RTR ", migration + "INIT-RTR ", ""},
      {IBV_QP_MIN_RNR_TIMER, migration + "!INIT-RTR ", "", ""},
      {IBV_QP_SQ_PSN, "!RTR-RTS ", "!RTR-RTS ", "!RTR-RTS "},
      {IBV_QP_MAX_DEST_RD_ATOMIC, "!INIT-RTR SQD-SQD ", "", ""},
      {IBV_QP_PATH_MIG_STATE, migration, migration, ""},
      {IBV_QP_CAP, "", "", ""},
      {IBV_QP_DEST_QPN, "!INIT-RTR ", "!INIT-RTR ", ""},
  };
}

std::string NameOf(ibv_qp_state from, ibv_qp_state to) {
  return std::string(StateName(from)) + "-" + StateName(to) + " ";
}

bool IsLegal(ibv_qp_state from, ibv_qp_state to) {
  const std::string legal =
      "RESET-INIT INIT-INIT INIT-RTR RTR-RTS RTS-RTS RTS-SQD SQD-SQD SQD-RTS SQE-RTS ";
  if (to == IBV_QPS_ERR) return from != IBV_QPS_RESET;
  return to == IBV_QPS_RESET || legal.find(NameOf(from, to)) != std::string::npos;
}

class QpStateTest : public SimulationTest, public ::testing::WithParamInterface<ibv_qp_type> {
 protected:
  const Channel& channel() const {
    if (GetParam() == IBV_QPT_UD) return datagram_;
    return connected_;
  }

  // The attributes whose rule has `text`.
  int MaskOf(const std::string& text) const {
    int mask = IBV_QP_STATE;
    for (const AttributeRule& rule : rules_) {
      const std::string& connected = GetParam() == IBV_QPT_RC ? rule.rc : rule.uc;
      const std::string& list = GetParam() == IBV_QPT_UD ? rule.ud : connected;
      if (list.find(text) != std::string::npos) mask |= rule.bit;
    }
    return mask;
  }
  int Required(ibv_qp_state from, ibv_qp_state to) const { return MaskOf("!" + NameOf(from, to)); }

  absl::Status Move(ibv_qp_state to, int mask) {
    return channel().ModifyQp({.qp_state = to,
                               .cur_qp_state = channel().state(),
                               .path_mtu = IBV_MTU_1024,
                               .ah_attr = near_.PathTo(1),
                               .alt_ah_attr = near_.PathTo(1),
                               .port_num = 1,
                               .alt_port_num = 1},
                              mask);
  }

  void Reach(ibv_qp_state goal) {
    ASSERT_OK(Move(IBV_QPS_RESET, IBV_QP_STATE));
    for (const ibv_qp_state step : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      if (step <= goal) {
        ASSERT_OK(Move(step, Required(channel().state(), step)));
      }
    }
    if (goal == IBV_QPS_SQE) {
      Work bad = Work::Send({{.length = 1}});
      ASSERT_OK(channel().Post(GetParam() == IBV_QPT_UD ? bad.To(nowhere_) : bad));
    } else if (goal > IBV_QPS_RTS) {
      ASSERT_OK(Move(goal, IBV_QP_STATE));
    }
    simulation_->Settle();
    ASSERT_EQ(channel().state(), goal);
  }

  void Check(ibv_qp_state from, ibv_qp_state to, int mask, bool allowed) {
    SCOPED_TRACE(NameOf(from, to) + std::to_string(mask));
    Reach(from);
    EXPECT_THAT(Move(to, mask), FailsWith(allowed ? 0 : EINVAL));
    EXPECT_EQ(channel().state(), allowed ? to : from);
  }

  const std::vector<AttributeRule> rules_ = AttributeRules();
  const Destination nowhere_ = Must(Destination::Create(near_));
  const DatagramChannel datagram_ = Must(DatagramChannel::Create(near_));
  const ConnectedChannel connected_ =
      Must(ConnectedChannel::Create(near_, {}, GetParam() == IBV_QPT_UC ? IBV_QPT_UC : IBV_QPT_RC));
};

INSTANTIATE_TEST_SUITE_P(Types, QpStateTest, ::testing::Values(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD));

// QP-1
TEST_P(QpStateTest, EveryPairOfStatesWithEveryAttribute) {
  for (const ibv_qp_state from : kStates) {
    if (from == IBV_QPS_SQE && GetParam() == IBV_QPT_RC) continue;  // RC goes to ERR instead.
    for (const ibv_qp_state to : kStates) {
      const bool legal = IsLegal(from, to);
      const int required = Required(from, to);
      const int allowed = MaskOf(NameOf(from, to));
      Check(from, to, required, legal);
      Check(from, to, allowed, legal);
      for (const AttributeRule& rule : rules_) {
        Check(from, to, required ^ rule.bit, legal && (rule.bit & allowed & ~required) != 0);
      }
    }
  }
}

// QP-2, QP-3
TEST_P(QpStateTest, ReceivesMayBePostedFromInitAndSendsFromRts) {
  Work send = Work::Send({});
  if (GetParam() == IBV_QPT_UD) send.To(nowhere_);
  for (const ibv_qp_state state : kStates) {
    if (state == IBV_QPS_SQE && GetParam() == IBV_QPT_RC) continue;
    SCOPED_TRACE(StateName(state));
    Reach(state);
    EXPECT_THAT(channel().PostReceive({}), FailsWith(state == IBV_QPS_RESET ? EINVAL : 0));
    EXPECT_THAT(channel().Post(send), FailsWith(state < IBV_QPS_RTS ? EINVAL : 0));
  }
}

class QpTest : public SimulationTest {
 protected:
  static void StopAtRtr(const ConnectedChannel& channel, const Endpoint& peer) {
    ASSERT_OK(channel.ModifyQp({.qp_state = IBV_QPS_RTR,
                                .path_mtu = IBV_MTU_4096,
                                .dest_qp_num = peer.qp_number,
                                .ah_attr = channel.device().PathTo(peer.device)},
                               IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                   IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                   IBV_QP_MIN_RNR_TIMER));
  }

  Work Write(uint64_t id) { return Work::Write({here_.Part(0, 8)}, there_.At()).Id(id); }
};

// QP-1
TEST_F(QpTest, OneBadValueChangesNoAttributeAndIsNamed) {
  auto [a, b] = Connect({.min_rnr_timer = 3});
  EXPECT_THAT(a.ModifyQp({.qp_access_flags = 0, .min_rnr_timer = 32},
                         IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER),
              FailsSaying("min_rnr_timer is 32"));
  EXPECT_EQ(a.Query().qp_access_flags, kAllRemoteAccess);
  EXPECT_EQ(a.Query().min_rnr_timer, 3);
  EXPECT_THAT(a.ModifyQp({}, IBV_QP_QKEY), FailsSaying("IBV_QP_QKEY"));
  EXPECT_THAT(a.ModifyQp({.cur_qp_state = IBV_QPS_RTR}, IBV_QP_CUR_STATE), FailsWith(EINVAL));
}

// QP-2
TEST_F(QpTest, PacketsThatArriveBeforeRtrAreDropped) {
  auto a = Must(ConnectedChannel::Create(near_));
  auto b = Must(ConnectedChannel::Create(far_));
  ASSERT_OK(a.ConnectTo(b.endpoint()));
  ASSERT_OK(b.PostReceive({}, 1));
  ASSERT_OK(a.Post(Work::Send({})));
  EXPECT_THAT(Drain(b.receives()), IsEmpty());

  ASSERT_OK(b.ConnectTo(a.endpoint()));
  EXPECT_EQ(NextStatus(b.receives()), IBV_WC_SUCCESS);
  EXPECT_GE(Now(), AckTimeout(14));
}

// QP-3
TEST_F(QpTest, ErrorFlushesAllWorkInOrderAndTheCauseKeepsItsStatus) {
  auto [a, b] = Connect();
  ASSERT_OK(a.PostReceive({}, 10));
  ASSERT_OK(a.PostReceive({}, 11));
  ASSERT_OK(a.Post(Write(1)));
  ASSERT_OK(a.Post(Work::Write({here_.Part(0, 8)}, {}).Id(2).Unsignalled()));
  ASSERT_OK(a.Post(Write(3).Unsignalled()));
  EXPECT_EQ(Drain(a.sends()),
            (Outcomes{{1}, {2, IBV_WC_REM_ACCESS_ERR}, {3, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_EQ(Drain(a.receives()), (Outcomes{{10, IBV_WC_WR_FLUSH_ERR}, {11, IBV_WC_WR_FLUSH_ERR}}));

  ASSERT_OK(a.Post(Write(4).Unsignalled()));
  ASSERT_OK(a.PostReceive({}, 12));
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{4, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_EQ(Drain(a.receives()), (Outcomes{{12, IBV_WC_WR_FLUSH_ERR}}));
}

// QP-4
TEST_F(QpTest, ResetDiscardsWorkWithoutCompletions) {
  auto [a, b] = Connect();
  ASSERT_OK(a.PostReceive({}));
  ASSERT_OK(a.Post(Work::Send({})));
  simulation_->Settle();
  ASSERT_OK(a.ModifyQp({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE));
  const QpChange init = ReliableInit(0);
  ASSERT_OK(a.ModifyQp(init.attributes, init.mask));
  ASSERT_OK(a.Close());
  simulation_->RunFor(std::chrono::seconds(10));
  EXPECT_THAT(Drain(a.sends()), IsEmpty());
  EXPECT_THAT(Drain(a.receives()), IsEmpty());
}

// QP-5
TEST_F(QpTest, DrainingFinishesStartedSendsAndHoldsLaterOnes) {
  auto [a, b] = Connect();
  Afflict(Opcode::kAck, kDrop);
  ASSERT_OK(a.Post(Write(1)));
  simulation_->Settle();
  ASSERT_OK(a.ModifyQp({.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                       IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
  ASSERT_OK(a.Post(Write(2)));
  EXPECT_THAT(Drain(a.sends()), IsEmpty());
  EXPECT_EQ(a.Query().sq_draining, 1);
  EXPECT_THAT(a.TakeEvents(), IsEmpty());

  simulation_->RunFor(std::chrono::seconds(1));
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{1}}));
  EXPECT_EQ(a.TakeEvents(), Events{IBV_EVENT_SQ_DRAINED});
  ASSERT_OK(a.ModifyQp({.qp_state = IBV_QPS_RTS}, IBV_QP_STATE));
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{2}}));

  ASSERT_OK(a.ModifyQp({.qp_state = IBV_QPS_SQD}, IBV_QP_STATE));
  simulation_->Settle();
  EXPECT_THAT(a.TakeEvents(), IsEmpty()) << "this drain did not ask for an event";
}

// QP-5
TEST_F(QpTest, SendErrorOnUcStopsOnlyTheSendQueue) {
  auto [a, b] = Connect({}, {}, {}, IBV_QPT_UC);
  ASSERT_OK(a.PostReceive({}, 9));
  ASSERT_OK(a.Post(Work::Send({{.length = 1}}).Id(1)));
  ASSERT_OK(a.Post(Write(2)));
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{1, IBV_WC_LOC_PROT_ERR}, {2, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_EQ(a.state(), IBV_QPS_SQE);
  ASSERT_OK(b.Post(Work::Send({})));
  EXPECT_EQ(Drain(a.receives()), (Outcomes{{9}}));

  ASSERT_OK(a.ModifyQp({.qp_state = IBV_QPS_RTS}, IBV_QP_STATE));
  ASSERT_OK(b.PostReceive({}, 8));
  EXPECT_EQ(Finish(a, Work::Send({})), IBV_WC_SUCCESS);
  EXPECT_EQ(Drain(b.receives()), (Outcomes{{8}}));
}

// QP-6
TEST_F(QpTest, SlotIsFreeOnlyOnceItsCompletionOrALaterOneIsPolled) {
  auto [a, b] = Connect({}, {.send_depth = 3});
  ASSERT_OK(a.Post(Write(1).Unsignalled()));
  ASSERT_OK(a.Post(Write(2)));
  ASSERT_OK(a.Post(Write(3).Unsignalled()));
  simulation_->Settle();
  EXPECT_THAT(a.Post(Write(4)), FailsWith(ENOMEM));

  EXPECT_EQ(Drain(a.sends()), (Outcomes{{2}}));
  ASSERT_OK(a.Post(Write(4).Unsignalled()));
  ASSERT_OK(a.Post(Write(5).Unsignalled()));
  EXPECT_THAT(Drain(a.sends()), IsEmpty());
  EXPECT_THAT(a.Post(Write(6)), FailsSaying("3 unsignalled with no later completion"));
}

// QP-7
TEST_F(QpTest, CompletionsKeepPostingOrderThoughLaterWorkEndsFirst) {
  auto [a, b] = Connect({}, {.signal_all = true});
  const Window window = Must(Window::Create(near_, IBV_MW_TYPE_1));
  Afflict(Opcode::kReadResponse, kDrop);
  ASSERT_OK(a.Post(Work::Read({here_.Part(0, 8)}, there_.At()).Id(1).Unsignalled()));
  ASSERT_OK(a.Post(Write(2).Unsignalled()));
  ASSERT_OK(a.Post(Work::Bind(window, here_.All(), IBV_ACCESS_REMOTE_READ).Id(3).Unsignalled()));
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{1}, {2}, {3}}));
}

// QP-8
TEST_F(QpTest, WrongAddressShowsOnlyOnTheFirstTransfer) {
  auto [right, b] = Connect();
  for (const Endpoint& wrong : {Endpoint{7, b.number()}, Endpoint{1, b.number() + 100},
                                Endpoint{1, 0x123456}, Endpoint{1, 0}, Endpoint{1, 0xffffff}}) {
    Watch();
    auto a = Must(ConnectedChannel::Create(near_));
    ASSERT_OK(a.ConnectTo(wrong));
    simulation_->Settle();
    EXPECT_THAT(packets_, IsEmpty());
    EXPECT_EQ(Finish(a, Write(1)), IBV_WC_RETRY_EXC_ERR);
  }
}

// QP-8
TEST_F(QpTest, PacketsFromAnotherDeviceThanThePeersAreDropped) {
  auto [a, b] = Connect();
  auto stranger = Must(ConnectedChannel::Create(far_));
  ASSERT_OK(stranger.ConnectTo(b.endpoint()));
  ASSERT_OK(b.PostReceive({}));
  EXPECT_EQ(Finish(stranger, Work::Send({})), IBV_WC_RETRY_EXC_ERR);
  EXPECT_THAT(Drain(b.receives()), IsEmpty());
}

// QP-9
TEST_F(QpTest, FirstPacketInRtrRaisesCommEstOnce) {
  auto a = Must(ConnectedChannel::Create(near_));
  const auto b = Must(ConnectedChannel::Create(far_));
  StopAtRtr(b, a.endpoint());
  ASSERT_OK(a.ConnectTo(b.endpoint()));
  EXPECT_EQ(Finish(a, Write(1)), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(a, Write(2)), IBV_WC_SUCCESS);
  EXPECT_EQ(b.TakeEvents(), Events{IBV_EVENT_COMM_EST});
  EXPECT_THAT(a.TakeEvents(), IsEmpty());
}

// QP-10
TEST_F(QpTest, NumbersHave24BitsAndAreNotReusedSoon) {
  const Completions queue = Must(Completions::Create(near_, 1));
  std::set<uint32_t> numbers;
  for (int i = 0; i < 2000; ++i) {
    numbers.insert(Must(ConnectedChannel::Create(near_, {queue, queue})).number());
  }
  EXPECT_EQ(numbers.size(), 2000);
  EXPECT_GT(*numbers.begin(), 1);
  EXPECT_LT(*numbers.rbegin(), 0xffffff);
}

TEST_F(QpTest, BatchOfSendsIsPostedWholeOrNotAtAll) {
  const Emulator::Lock lock(emulator());
  const auto pd = Must(ProtectionDomain::Create(near_.adapter()));
  const auto cq = Must(CompletionQueue::Create(near_.adapter(), {.capacity = 8}));
  const auto qp = Must(QueuePair::Create(*pd, {IBV_QPT_UD, cq.get(), cq.get(), nullptr, {3}}));
  for (const QpChange& step : DatagramStart(1)) ASSERT_OK(qp->Modify(step.attributes, step.mask));
  ibv_ah handle = {};
  const ibv_send_wr good = {.opcode = IBV_WR_SEND, .wr = {.ud = {&handle}}};
  const ibv_send_wr bad = {.opcode = IBV_WR_RDMA_READ};

  EXPECT_THAT(qp->PostSends(std::array{good, good, bad}), FailsWith(EINVAL));
  EXPECT_THAT(qp->PostSends(std::array{bad, good}), FailsWith(EINVAL));
  EXPECT_THAT(qp->PostSends(std::array{good, good, good, good}), FailsWith(ENOMEM));
  EXPECT_EQ(qp->sends().size(), 0);
  EXPECT_OK(qp->PostSends(std::array{good, good, good}));
  EXPECT_EQ(qp->sends().size(), 3);
}

}  // namespace
}  // namespace fauxband::emu

#include "emu/faults/faults.h"
#include "emu/testing/cm_side.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

class InjectorTest : public SimulationTest {
 protected:
  explicit InjectorTest(const Settings& settings = {}) : SimulationTest(settings) {
    subscription_ = far_.Locked([this] {
      return far_.adapter().Subscribe(
          [record = device_events_.Recorder()](ibv_event_type event, uint8_t /*port*/) {
            record(event);
          });
    });
  }
  ~InjectorTest() override {
    far_.Locked([this] { far_.adapter().Unsubscribe(subscription_); });
  }

  int Add(const std::string& rule) {
    return Must(near_.Locked([&] { return emulator().faults().Add(rule); }));
  }
  bool Remove(int id) {
    return near_.Locked([&] { return emulator().faults().Remove(id); });
  }
  uint64_t Fired(int id) {
    return near_.Locked([&] { return emulator().faults().CountOf(id).value(); });
  }

  Work Write() const { return Work::Write({here_.Part(0, 8)}, there_.At()); }

  // Which of `count` datagrams arrive, counting from 1.
  std::vector<uint64_t> Survivors(int count) {
    const ChannelSpec spec = {.receive_depth = static_cast<uint32_t>(count)};
    Pair pair = Connect({}, {}, spec, IBV_QPT_UC);
    for (int i = 0; i < count; ++i) EXPECT_OK(pair.b.PostReceive({}));
    for (int i = 1; i <= count; ++i) Finish(pair.a, Work::Send({}).Immediate(i));
    simulation_->Settle();
    std::vector<uint64_t> arrived;
    for (const ibv_wc& wc : Must(pair.b.receives().Poll())) arrived.push_back(ntohl(wc.imm_data));
    return arrived;
  }

  EventLog device_events_;
  int subscription_;
};

TEST_F(InjectorTest, TriggersPickTheirOccasions) {
  for (const auto& [rule, survivors] : std::vector<std::pair<std::string, std::vector<uint64_t>>>{
           {"drop nth=2", {1, 3, 4, 5, 6}},
           {"drop every=2", {1, 3, 5}},
           {"drop every=2 times=2", {1, 3, 5, 6}},
           {"drop after=4", {1, 2, 3, 4}},
           {"drop after=1 nth=2", {1, 2, 4, 5, 6}},
           {"drop rate=100% times=1", {2, 3, 4, 5, 6}},
           {"drop after=1s", {1, 2, 3, 4, 5, 6}},
       }) {
    const int id = Add(rule);
    EXPECT_EQ(Survivors(6), survivors) << rule;
    EXPECT_EQ(Fired(id), 6 - survivors.size()) << rule;
    Remove(id);
  }
}

TEST_F(InjectorTest, ARecoverableLossNeverCostsAConnectionOrADatagram) {
  const int id = Add("drop recoverable=yes");
  EXPECT_THAT(Survivors(6), SizeIs(6));
  EXPECT_EQ(Finish(Connect({.retry_count = 2}).a, Write()), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(Connect({.timeout = 0}).a, Write()), IBV_WC_SUCCESS);
  EXPECT_EQ(Fired(id), 0U);

  const Pair pair = Connect({.retry_count = 7});
  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
  EXPECT_EQ(Fired(id), 5U);
  EXPECT_EQ(Finish(pair.a, Work::Read({here_.Part(0, 8)}, there_.At())), IBV_WC_SUCCESS);
  EXPECT_EQ(Fired(id), 10U);
}

TEST_F(InjectorTest, ARuleHoldsOnlyWithinItsTimes) {
  Add("drop after=1s for=1s");

  EXPECT_THAT(Survivors(1), SizeIs(1));
  simulation_->RunFor(seconds(1));
  EXPECT_THAT(Survivors(1), IsEmpty());
  simulation_->RunFor(seconds(1));
  EXPECT_THAT(Survivors(1), SizeIs(1));
}

TEST_F(InjectorTest, SelectorsSpareWhatTheyDoNotName) {
  for (const char* rule : {"drop op=write", "drop qp=0x9000", "drop process=2", "drop process=x"}) {
    Add(rule);
  }
  EXPECT_THAT(Survivors(2), SizeIs(2));

  for (const char* rule : {"drop op=send", "drop device=faux0", "drop process=1"}) {
    const int id = Add(rule);
    EXPECT_THAT(Survivors(2), IsEmpty()) << rule;
    Remove(id);
  }
}

class SeededTest : public InjectorTest {
 public:
  explicit SeededTest(uint64_t seed) : InjectorTest({.seed = seed}) {}
  std::vector<uint64_t> Run() {
    Add("drop rate=25%");
    return Survivors(1000);
  }
  void TestBody() override {}
};

TEST(SeedTest, ASeedRepeatsItsChoicesAndAnotherDoesNot) {
  const std::vector<uint64_t> first = SeededTest(7).Run();

  EXPECT_NEAR(first.size(), 750, 50);
  EXPECT_EQ(SeededTest(7).Run(), first);
  EXPECT_NE(SeededTest(8).Run(), first);
}

TEST_F(InjectorTest, ACorruptPacketFailsItsChecksumAndIsSentAgain) {
  const Pair pair = Connect();
  Add("corrupt op=write nth=1");

  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
  EXPECT_EQ(far_.counters().bad_checksum, 1U);
  EXPECT_GE(Now(), AckTimeout(14));
}

TEST_F(InjectorTest, ADuplicatedDatagramArrivesTwice) {
  const auto sender = Must(DatagramChannel::Create(near_));
  const auto receiver = Must(DatagramChannel::Create(far_));
  const auto destination = Must(Destination::Create(near_, receiver.endpoint()));
  for (int id = 0; id < 3; ++id) ASSERT_OK(receiver.PostReceive({there_.Part(0, 64)}, id));
  Add("duplicate");

  Finish(sender, Work::Send({}).To(destination));

  EXPECT_EQ(Drain(receiver.receives()), (Outcomes{{0}, {1}}));
}

TEST_F(InjectorTest, AReorderedPacketIsOvertakenAndADelayedOneIsLate) {
  const Pair pair = Connect();
  Watch();
  Add("reorder op=write nth=1");
  ASSERT_OK(pair.a.Post(Write().Id(1)));
  ASSERT_OK(pair.a.Post(Write().Id(2)));
  EXPECT_EQ(Drain(pair.a.sends()), (Outcomes{{1}, {2}}));
  EXPECT_EQ(CountPackets(Opcode::kSequenceNak), 1);

  Add("delay op=write by=5ms");
  const Time start = Now();
  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
  EXPECT_GE(Now() - start, milliseconds(5));
}

TEST_F(InjectorTest, APartitionExhaustsTheRetriesAndIsNamed) {
  const Pair pair = Connect();
  Add("partition");

  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_RETRY_EXC_ERR);
  EXPECT_THAT(pair.a.failure(), HasSubstr("fault rule \"partition\""));
}

TEST_F(InjectorTest, AShortOutageIsSurvivedAndAnnounced) {
  const Pair pair = Connect();
  Add("port-down device=faux1 for=100ms");
  EXPECT_EQ(device_events_.Take(far_), Events{IBV_EVENT_PORT_ERR});
  EXPECT_EQ(far_.adapter().port().attributes().state, IBV_PORT_DOWN);
  EXPECT_EQ(near_.adapter().port().attributes().state, IBV_PORT_ACTIVE);

  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);

  EXPECT_GE(Now(), milliseconds(100));
  EXPECT_EQ(device_events_.Take(far_), Events{IBV_EVENT_PORT_ACTIVE});
}

TEST_F(InjectorTest, AnOutageCanBeginAtAPacketAndEndsWithItsRule) {
  const int id = Add("port-down nth=3");
  EXPECT_THAT(Survivors(5), ElementsAre(1, 2));

  EXPECT_TRUE(Remove(id));

  EXPECT_EQ(device_events_.Take(far_), (Events{IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE}));
  EXPECT_THAT(Survivors(2), SizeIs(2));
  EXPECT_FALSE(Remove(id));
}

TEST_F(InjectorTest, AFailedDeviceFlushesItsWorkAndStaysFailed) {
  const Pair pair = Connect();
  ASSERT_OK(pair.b.PostReceive({}, 1));

  Remove(Add("device-fatal device=faux1"));

  EXPECT_EQ(device_events_.Take(far_), Events{IBV_EVENT_DEVICE_FATAL});
  EXPECT_EQ(Drain(pair.b.receives()), (Outcomes{{1, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_THAT(Buffer::Create(far_, 8), FailsWith(EIO));
  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(InjectorTest, AFailedCallLeavesNothingBehind) {
  const Device::Usage before = near_.usage();
  Add("fail-call call=ibv_reg_mr errno=EPERM nth=2 device=faux0");

  EXPECT_OK(Completions::Create(near_, 1));
  EXPECT_OK(Buffer::Create(far_, 8));
  EXPECT_OK(Buffer::Create(near_, 8));
  EXPECT_THAT(Buffer::Create(near_, 8),
              testing::AllOf(FailsWith(EPERM), FailsSaying("failed ibv_reg_mr")));
  EXPECT_EQ(near_.usage(), before);
}

TEST_F(InjectorTest, WithNoCallNamedOnlyCreationsFail) {
  const Pair pair = Connect();
  Add("fail-call");

  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
  EXPECT_THAT(Completions::Create(near_, 1), FailsWith(ENOMEM));
  Add("fail-call call=ibv_post_send");
  EXPECT_THAT(pair.a.Post(Write()), FailsWith(ENOMEM));
}

TEST_F(InjectorTest, ARemoteErrorFailsBothEndsAndChangesNoByte) {
  ASSERT_OK(here_.Fill("12345678"));
  for (const auto& [name, status, event] : {
           std::tuple("REM_ACCESS_ERR", IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR),
           std::tuple("REM_INV_REQ_ERR", IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR),
           std::tuple("REM_OP_ERR", IBV_WC_REM_OP_ERR, IBV_EVENT_QP_FATAL),
       }) {
    const Pair pair = Connect();
    const int id = Add(std::string("fail-wr op=write status=") + name);
    ASSERT_OK(pair.a.Post(Work::Read({here_.Part(8, 8)}, there_.At()).Id(1)));
    ASSERT_OK(pair.a.Post(Write().Id(2)));
    ASSERT_OK(pair.a.Post(Work::Send({}).Id(3)));

    EXPECT_EQ(Drain(pair.a.sends()), (Outcomes{{1}, {2, status}, {3, IBV_WC_WR_FLUSH_ERR}}));
    EXPECT_EQ(pair.b.TakeEvents(), Events{event});
    EXPECT_THAT(pair.a.failure(), HasSubstr("fault rule \"fail-wr"));
    EXPECT_EQ(WordAt(there_), 0U);
    Remove(id);
  }
}

TEST_F(InjectorTest, ALocalErrorLeavesThePeerAlone) {
  const Pair pair = Connect();
  Add("fail-wr status=LOC_PROT_ERR nth=2");

  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(pair.b.state(), IBV_QPS_RTS);
}

TEST_F(InjectorTest, ForcedRnrHidesAPostedReceive) {
  const Pair pair = Connect({.rnr_retry = 2});
  for (int i = 0; i < 2; ++i) ASSERT_OK(pair.b.PostReceive({}));

  Add("rnr times=2");
  EXPECT_EQ(Finish(pair.a, Work::Send({})), IBV_WC_SUCCESS);
  Add("rnr");
  EXPECT_EQ(Finish(pair.a, Work::Send({})), IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_THAT(pair.a.failure(), HasSubstr("fault rule \"rnr\""));
}

TEST_F(InjectorTest, AQpErrorStrikesAnIdleQpOnTime) {
  const Pair pair = Connect();
  Add(absl::StrFormat("qp-error device=faux1 qp=%d after=1s", pair.b.number()));

  simulation_->RunFor(milliseconds(999));
  EXPECT_EQ(pair.b.state(), IBV_QPS_RTS);
  simulation_->RunFor(milliseconds(1));
  EXPECT_EQ(pair.b.TakeEvents(), Events{IBV_EVENT_QP_FATAL});
  EXPECT_EQ(pair.a.state(), IBV_QPS_RTS);
}

TEST_F(InjectorTest, AForcedOverrunFailsEveryQpOfTheCq) {
  const auto shared = Must(Completions::Create(far_, 64));
  const Pair first = Connect({}, {}, {.receives = shared});
  const Pair second = Connect({}, {}, {.sends = shared});
  Add("cq-overrun op=write nth=1");

  EXPECT_EQ(Finish(first.a, Write()), IBV_WC_RETRY_EXC_ERR);

  EXPECT_EQ(shared.TakeEvents(), Events{IBV_EVENT_CQ_ERR});
  EXPECT_THAT(shared.Poll(), FailsWith(EOVERFLOW));
  EXPECT_EQ(second.b.TakeEvents(), Events{IBV_EVENT_QP_FATAL});
}

TEST_F(InjectorTest, AnSrqErrorFailsItsQpsAndNoOthers) {
  const auto srq = Must(SharedReceives::Create(far_, 4));
  const Pair attached = Connect({}, {}, {.shared_receives = srq});
  const Pair other = Connect();

  Add("srq-error");

  EXPECT_EQ(srq.TakeEvents(), Events{IBV_EVENT_SRQ_ERR});
  EXPECT_EQ(attached.b.TakeEvents(), (Events{IBV_EVENT_QP_FATAL, IBV_EVENT_QP_LAST_WQE_REACHED}));
  EXPECT_THAT(srq.Post({}), FailsWith(EINVAL));
  EXPECT_EQ(other.b.state(), IBV_QPS_RTS);
}

TEST_F(InjectorTest, ARejectedRequestNeverReachesItsListener) {
  const SocketAddress address = DefaultAddressOf(1).WithPort(7000);
  CmSide server(emulator());
  CmSide client(emulator());
  ASSERT_OK(server.Listen(address));
  Add("reject");

  ASSERT_OK(client.Connect(address));

  EXPECT_EQ(Must(Expect(client, CmEvent::Kind::kRejected)).reason, RejectReason::kConsumer);
  EXPECT_EQ(server.pending_events(), 0U);
}

// ORD-1
TEST_F(InjectorTest, JitterReadsABufferLate) {
  const Pair pair = Connect();
  Add("jitter");
  ASSERT_OK(pair.a.Post(Write()));
  simulation_->RunFor(std::chrono::microseconds(50));
  ASSERT_OK(here_.Fill("too late"));

  EXPECT_EQ(NextStatus(pair.a.sends()), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(0, 8), "too late");
}

TEST_F(InjectorTest, JitterCompletesTheReplyBeforeTheSendAndCostsNoRetry) {
  const Pair pair = Connect({.timeout = 1, .retry_count = 0});
  ASSERT_OK(pair.a.PostReceive({}));
  ASSERT_OK(pair.b.PostReceive({}));
  Add("jitter");

  ASSERT_OK(pair.a.Post(Work::Send({})));
  EXPECT_EQ(NextStatus(pair.b.receives()), IBV_WC_SUCCESS);
  ASSERT_OK(pair.b.Post(Work::Send({})));
  EXPECT_EQ(NextStatus(pair.a.receives()), IBV_WC_SUCCESS);

  EXPECT_THAT(Must(pair.a.sends().Poll()), IsEmpty());
  EXPECT_EQ(NextStatus(pair.a.sends()), IBV_WC_SUCCESS);
}

TEST_F(InjectorTest, JitterLandsACompletionBetweenPollAndArm) {
  const Pair pair = Connect();
  Add("jitter");
  ASSERT_OK(pair.a.Post(Write()));
  EXPECT_THAT(Drain(pair.a.sends()), IsEmpty());

  pair.a.sends().Arm();

  EXPECT_THAT(Must(pair.a.sends().Poll()), SizeIs(1));
  EXPECT_EQ(pair.a.sends().TakeNotifications(), 0);
}

class ScaledTest : public InjectorTest {
 protected:
  ScaledTest() : InjectorTest({.time_scale = 0.01}) {}
};

TEST_F(ScaledTest, TheTimeScaleShortensTimeouts) {
  const Pair pair = Connect({.timeout = 20, .retry_count = 0});
  Add("partition");

  EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_RETRY_EXC_ERR);
  EXPECT_NEAR(Now().count(), AckTimeout(20).count() / 100.0, 10'000);
}

}  // namespace
}  // namespace fauxband::emu

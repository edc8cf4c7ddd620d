#include <arpa/inet.h>

#include <climits>

#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

using std::chrono::microseconds;
using std::chrono::seconds;

// More than the hops of any exchange here take, and less than any timer that is measured.
constexpr Time kTravel = microseconds(9);

MATCHER_P(IsJustAfter, time, "") { return arg >= time && arg <= time + kTravel; }

class RcTest : public SimulationTest {
 protected:
  RcTest() { EXPECT_OK(here_.Fill(Pattern(kBufferSize))); }

  Work Write(uint32_t length = 8) { return Work::Write({here_.Part(0, length)}, there_.At()); }
  Work Add(uint64_t addend, size_t result_at = 0) {
    return Work::FetchAdd(here_.Part(result_at, 8), there_.At(), addend);
  }
  bool IsTargetUntouched() { return there_.Text(0, kBufferSize) == std::string(kBufferSize, 0); }

  // `work` must fail with `status`, and take both QPs down with `event` at the responder.
  void ExpectRefused(Work work, ibv_wc_status status, ibv_event_type event, const char* reason,
                     const ChannelSpec& responder = {}) {
    SCOPED_TRACE(reason);
    auto [a, b] = Connect({}, {}, responder);
    EXPECT_EQ(Finish(a, std::move(work)), status);
    EXPECT_THAT(a.failure(), HasSubstr(reason));
    EXPECT_EQ(b.TakeEvents(), Events{event});
    EXPECT_EQ(a.state(), IBV_QPS_ERR);
    EXPECT_EQ(b.state(), IBV_QPS_ERR);
    EXPECT_TRUE(IsTargetUntouched());
  }
};

// RC-1
TEST_F(RcTest, SendWriteAndReadMoveEverySizeAroundTheMtuAndTheFrame) {
  auto [a, b] = Connect({.mtu = IBV_MTU_1024});
  for (const uint32_t size : {0, 1, 1023, 1024, 1025, 32767, 32768, 32769, 100000}) {
    SCOPED_TRACE(size);
    ASSERT_OK(here_.Fill(Pattern(size, size)));
    ASSERT_OK(b.PostReceive({there_.All()}));
    ASSERT_EQ(Finish(a, Work::Send({here_.Part(0, size)})), IBV_WC_SUCCESS);
    EXPECT_EQ(Must(b.receives().Wait()).byte_len, size);
    EXPECT_TRUE(there_.Text(0, size + 1) == Pattern(size, size) + '\0');

    ASSERT_OK(here_.Fill(Pattern(size, ~size)));
    ASSERT_EQ(Finish(a, Write(size)), IBV_WC_SUCCESS);
    ASSERT_EQ(Finish(a, Work::Read({here_.Part(7, size)}, there_.At())), IBV_WC_SUCCESS);
    EXPECT_TRUE(here_.Text(7, size) == Pattern(size, ~size));
  }
}

// RC-2
TEST_F(RcTest, AReadFromBeforeTheFirstPsnIsNoDuplicate) {
  auto a = Must(ConnectedChannel::Create(near_));
  auto b = Must(ConnectedChannel::Create(far_));
  ASSERT_OK(a.ConnectTo(b.endpoint(), {.psn = 0x100}));
  ASSERT_OK(b.ConnectTo(a.endpoint(), {.psn = 0x200}));
  EXPECT_EQ(Finish(a, Work::Read({here_.Part(0, 8)}, there_.At())), IBV_WC_RETRY_EXC_ERR);
}

// RC-1
TEST_F(RcTest, MessagesAreCutAtThePathMtuAndPsnsWrap) {
  auto [a, b] = Connect({.mtu = IBV_MTU_256, .psn = 0xfffffe});
  Watch();
  ASSERT_EQ(Finish(a, Write(1000)), IBV_WC_SUCCESS);
  std::vector<std::pair<uint32_t, uint32_t>> sent;
  for (const Header& packet : packets_) {
    if (packet.opcode == Opcode::kWrite) sent.emplace_back(packet.psn, packet.payload_size);
  }
  EXPECT_EQ(sent, (decltype(sent){{0xfffffe, 256}, {0xffffff, 256}, {0, 256}, {1, 232}}));
  EXPECT_EQ(a.Query().sq_psn, 2);
  EXPECT_EQ(b.Query().rq_psn, 2);
}

// RC-1
TEST_F(RcTest, ScatterListsGatherAndScatter) {
  auto [a, b] = Connect({}, {.max_segments = 3}, {.max_segments = 3});
  ASSERT_OK(here_.Fill("abcdefgh"));
  ASSERT_OK(b.PostReceive({there_.Part(10, 1), there_.Part(0, 0), there_.Part(0, 9)}));
  ASSERT_EQ(Finish(a, Work::Send({here_.Part(5, 3), {}, here_.Part(0, 2)})), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(10, 1) + there_.Text(0, 4), "fghab");
  ASSERT_EQ(Finish(a, Work::Read({here_.Part(6, 2), here_.Part(0, 2)}, there_.At())),
            IBV_WC_SUCCESS);
  EXPECT_EQ(here_.Text(0, 8), "abcdefgh");
  EXPECT_THAT(a.Post(Work::Send(Segments(4))), FailsWith(EINVAL));
}

// RC-1
TEST_F(RcTest, ImmediateDataConsumesAReceiveAndAPlainWriteDoesNot) {
  auto [a, b] = Connect();
  ASSERT_OK(b.PostReceive({}, 1));
  ASSERT_OK(b.PostReceive({}, 2));
  ASSERT_EQ(Finish(a, Write()), IBV_WC_SUCCESS);
  ASSERT_EQ(Finish(a, Write(5000).Immediate(0x01020304)), IBV_WC_SUCCESS);
  ASSERT_EQ(Finish(a, Work::Send({}).Immediate(7)), IBV_WC_SUCCESS);
  const std::vector<ibv_wc> got = Must(b.receives().WaitFor(2));
  EXPECT_EQ(got[0].opcode, IBV_WC_RECV_RDMA_WITH_IMM);
  EXPECT_EQ(got[0].byte_len, 5000);
  EXPECT_EQ(ntohl(got[0].imm_data), 0x01020304);
  EXPECT_EQ(got[1].opcode, IBV_WC_RECV);
  EXPECT_EQ(got[1].wc_flags, IBV_WC_WITH_IMM);
  EXPECT_EQ(ntohl(got[1].imm_data), 7);
}

// RC-1
TEST_F(RcTest, AtomicsReturnTheOldValue) {
  auto [a, b] = Connect();
  ASSERT_OK(a.Post(Add(5, 0)));
  ASSERT_OK(a.Post(Work::CompareSwap(here_.Part(8, 8), there_.At(), 4, 100)));
  ASSERT_OK(a.Post(Work::CompareSwap(here_.Part(16, 8), there_.At(), 5, 200)));
  const std::vector<ibv_wc> got = Must(a.sends().WaitFor(3));
  EXPECT_EQ(got[0].opcode, IBV_WC_FETCH_ADD);
  EXPECT_EQ(got[2].opcode, IBV_WC_COMP_SWAP);
  EXPECT_EQ((std::array{WordAt(here_), WordAt(here_, 8), WordAt(here_, 16), WordAt(there_)}),
            (std::array<uint64_t, 4>{0, 5, 5, 200}));
  EXPECT_EQ(Finish(a, Work::FetchAdd(here_.Part(0, 4), there_.At(), 1)), IBV_WC_LOC_LEN_ERR);
}

// RC-1
TEST_F(RcTest, FenceWaitsForEarlierReads) {
  auto [a, b] = Connect();
  ASSERT_OK(there_.Fill("original"));
  ASSERT_OK(a.Post(Work::Read({here_.Part(0, 8)}, there_.At())));
  ASSERT_OK(a.Post(Work::Write({here_.Part(0, 8)}, there_.At(8)).Fenced()));
  ASSERT_OK(a.sends().WaitFor(2));
  EXPECT_EQ(there_.Text(8, 8), "original");
}

// RC-1
TEST_F(RcTest, MessageOverTwoGibibytesIsALengthError) {
  auto [a, b] = Connect();
  EXPECT_EQ(Finish(a, Work::Send({here_.Part(0, 1U << 31), here_.Part(0, 1)})), IBV_WC_LOC_LEN_ERR);
}

// RC-1
TEST_F(RcTest, DifferentPathMtusFailOnTheFirstLongMessage) {
  auto a = Must(ConnectedChannel::Create(near_));
  auto b = Must(ConnectedChannel::Create(far_));
  ASSERT_OK(a.ConnectTo(b.endpoint(), {.mtu = IBV_MTU_1024}));
  ASSERT_OK(b.ConnectTo(a.endpoint(), {.mtu = IBV_MTU_512}));
  EXPECT_EQ(Finish(a, Write(512)), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(a, Write(513)), IBV_WC_REM_INV_REQ_ERR);
  EXPECT_THAT(a.failure(), HasSubstr("path MTU"));
}

// RC-2
TEST_F(RcTest, LostMiddlePacketIsResentAfterOneNakWithNoTimeout) {
  auto [a, b] = Connect({.mtu = IBV_MTU_256});
  Afflict(Opcode::kWrite, kDrop, /*count=*/1, /*skip=*/2);
  ASSERT_EQ(Finish(a, Write(8 * 256)), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(0, 8 * 256), Pattern(8 * 256));
  EXPECT_EQ(CountPackets(Opcode::kSequenceNak), 1);
  EXPECT_EQ(CountPackets(Opcode::kWrite), 8 + 6);
  EXPECT_LT(Now(), kTravel);
}

// RC-2
TEST_F(RcTest, SendArrivesOnceWhateverHappensToItOrItsAck) {
  for (const Opcode victim : {Opcode::kSend, Opcode::kAck}) {
    for (const Fate fate :
         {kDrop, kDuplicate, Fate{.delay = microseconds(5)}, Fate{2, seconds(1)}}) {
      auto [a, b] = Connect();
      for (int id = 0; id < 3; ++id) ASSERT_OK(b.PostReceive({there_.Part(id, 1)}, id));
      Afflict(victim, fate, /*count=*/2);
      ASSERT_OK(a.Post(Work::Send({here_.Part(0, 1)}).Id(0)));
      ASSERT_OK(a.Post(Work::Send({here_.Part(1, 1)}).Id(1)));
      simulation_->RunFor(seconds(5));
      EXPECT_EQ(Drain(a.sends()), (Outcomes{{0}, {1}}));
      EXPECT_EQ(Drain(b.receives()), (Outcomes{{0}, {1}}));
      EXPECT_EQ(there_.Text(0, 2), Pattern(2));
    }
  }
}

// RC-2
TEST_F(RcTest, ReadAsksAgainOnlyFromTheLostResponseOn) {
  auto [a, b] = Connect({.mtu = IBV_MTU_256});
  ASSERT_OK(there_.Fill(Pattern(1024, 9)));
  Afflict(Opcode::kReadResponse, kDrop, /*count=*/1, /*skip=*/2);
  ASSERT_EQ(Finish(a, Work::Read({here_.Part(0, 1024)}, there_.At())), IBV_WC_SUCCESS);
  EXPECT_EQ(here_.Text(0, 1024), Pattern(1024, 9));
  EXPECT_EQ(CountPackets(Opcode::kReadResponse), 4 + 2);
}

// RC-2. With no judge, a retry travels as one frame, of which a late packet has brought a part.
TEST_F(RcTest, RetryMayOverlapWhatHasArrivedMeanwhile) {
  for (const Opcode victim : {Opcode::kWrite, Opcode::kReadResponse}) {
    auto [a, b] = Connect({.mtu = IBV_MTU_256});
    ASSERT_OK(there_.Fill(Pattern(1024, static_cast<int>(victim) + 10)));
    Afflict(victim, {.delay = microseconds(1)}, /*count=*/1, /*skip=*/1);
    ASSERT_OK(a.Post(victim == Opcode::kWrite ? Write(1024)
                                              : Work::Read({here_.Part(0, 1024)}, there_.At())));
    ASSERT_OK(simulation_->RunUntil([&] { return CountPackets(victim) == 4; }));
    emulator().SetPacketJudge(nullptr);
    EXPECT_EQ(NextStatus(a.sends()), IBV_WC_SUCCESS);
    EXPECT_TRUE(here_.Text(0, 1024) == there_.Text(0, 1024));
  }
}

// RC-2
TEST_F(RcTest, RepeatedAtomicReturnsItsSavedResult) {
  auto [a, b] = Connect();
  Afflict(Opcode::kAtomicAck, kDrop, /*count=*/3);
  for (int i = 0; i < 3; ++i) ASSERT_OK(a.Post(Add(10, 8 * i)));
  ASSERT_OK(a.sends().WaitFor(3));
  EXPECT_EQ(CountPackets(Opcode::kFetchAdd), 6);
  EXPECT_EQ((std::array{WordAt(here_), WordAt(here_, 8), WordAt(here_, 16), WordAt(there_)}),
            (std::array<uint64_t, 4>{0, 10, 20, 30}));
}

// RC-3
TEST_F(RcTest, EachTimeoutCostsOneRetry) {
  for (const uint8_t retries : {0, 1, 2}) {
    auto [a, b] = Connect({.timeout = 10, .retry_count = retries});
    Afflict(Opcode::kWrite, kDrop, INT_MAX);
    const Time start = Now();
    EXPECT_EQ(Finish(a, Write()), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(CountPackets(Opcode::kWrite), retries + 1);
    EXPECT_THAT(Now() - start, IsJustAfter((retries + 1) * Time(4096 * 1024)));
    EXPECT_EQ(a.state(), IBV_QPS_ERR);
    EXPECT_EQ(b.state(), IBV_QPS_RTS);
  }
}

// RC-3
TEST_F(RcTest, ProgressRestoresTheRetries) {
  auto [a, b] = Connect({.retry_count = 2});
  for (int round = 0; round < 3; ++round) {
    Afflict(Opcode::kWrite, kDrop, /*count=*/2);
    EXPECT_EQ(Finish(a, Write()), IBV_WC_SUCCESS);
  }
}

// RC-3
TEST_F(RcTest, TimeoutZeroWaitsForEver) {
  auto [a, b] = Connect({.timeout = 0});
  Afflict(Opcode::kWrite, kDrop);
  ASSERT_OK(a.Post(Write()));
  simulation_->RunFor(std::chrono::hours(24));
  EXPECT_THAT(Drain(a.sends()), IsEmpty());
  EXPECT_EQ(CountPackets(Opcode::kWrite), 1);
}

// RC-3
TEST_F(RcTest, ReceiverMayGoAsSoonAsItSeesItsCompletion) {
  auto [a, b] = Connect();
  ASSERT_OK(b.PostReceive({}));
  ASSERT_OK(a.Post(Work::Send({})));
  ASSERT_OK(b.receives().Wait());
  ASSERT_OK(b.Close());
  ASSERT_OK(b.Free());
  EXPECT_EQ(NextStatus(a.sends()), IBV_WC_SUCCESS);
}

// RC-1, RC-3. Without the fence, the send may arrive while the read is still being answered.
TEST_F(RcTest, FencedSendTellsTheReceiverThatALongReadIsOver) {
  auto [a, b] = Connect();
  const Buffer into = Must(Buffer::Create(near_, 1 << 20));
  const Buffer from = Must(Buffer::Create(far_, 1 << 20));
  ASSERT_OK(b.PostReceive({}));
  ASSERT_OK(a.Post(Work::Read({into.All()}, from.At()).Id(1)));
  ASSERT_OK(a.Post(Work::Send({}).Id(2).Fenced()));
  ASSERT_OK(b.receives().Wait());
  ASSERT_OK(b.Close());
  EXPECT_EQ(Drain(a.sends()), (Outcomes{{1}, {2}}));
}

// RC-4
TEST_F(RcTest, SenderWaitsOutTheRespondersRnrTimer) {
  for (const auto& [code, wait] : {std::pair{0, 655360}, {1, 10}, {12, 640}, {31, 491520}}) {
    auto [a, b] = Connect({.rnr_retry = 1, .min_rnr_timer = 20});
    ASSERT_OK(b.Modify({.min_rnr_timer = code}));
    const Time start = Now();
    EXPECT_EQ(Finish(a, Work::Send({})), IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_THAT(Now() - start, IsJustAfter(microseconds(wait))) << code;
    EXPECT_EQ(b.state(), IBV_QPS_RTS);
  }
}

// RC-4
TEST_F(RcTest, ProgressRestoresTheRnrRetries) {
  auto [a, b] = Connect({.rnr_retry = 1});
  for (int round = 0; round < 3; ++round) {
    ASSERT_OK(a.Post(Work::Send({})));
    simulation_->Settle();
    ASSERT_OK(b.PostReceive({}));
    EXPECT_EQ(NextStatus(a.sends()), IBV_WC_SUCCESS);
  }
}

// RC-4
TEST_F(RcTest, RnrRetryCountsTriesExceptSeven) {
  for (const uint8_t retries : {0, 3, 6}) {
    auto [a, b] = Connect({.rnr_retry = retries});
    Watch();
    EXPECT_EQ(Finish(a, Work::Send({})), IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_EQ(CountPackets(Opcode::kRnrNak), retries + 1);
  }
  auto [a, b] = Connect({.retry_count = 1, .rnr_retry = 7});
  Afflict(Opcode::kRnrNak, kDrop);
  ASSERT_OK(a.Post(Write(9000).Immediate(1)));
  simulation_->RunFor(seconds(1));
  EXPECT_GT(CountPackets(Opcode::kRnrNak), 1000);
  ASSERT_OK(b.PostReceive({}));
  EXPECT_EQ(NextStatus(a.sends()), IBV_WC_SUCCESS);
  EXPECT_EQ(Must(b.receives().Wait()).byte_len, 9000);
}

// RC-5
TEST_F(RcTest, BadKeyRangeRightOrDomainIsAnAccessError) {
  const RegionSpec target = {there_.bytes().data(), kBufferSize, there_.At().address, kAllAccess};
  const Buffer foreign = Must(Buffer::Register(Must(Device::Open(emulator(), "faux1")), target));
  const Buffer closed =
      Must(Buffer::Register(far_, {target.memory, 8, target.io_address, IBV_ACCESS_LOCAL_WRITE}));
  const auto expect = [this](Work work, const char* reason) {
    ExpectRefused(std::move(work), IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR, reason);
  };
  const ibv_sge word = here_.Part(0, 8);
  Watch();  // Packet by packet, so that the first ones of a long write come alone.
  expect(Work::Write({word}, {target.io_address, there_.At().rkey + 1}), "names no registered");
  expect(Work::Write({word}, {target.io_address, there_.All().lkey}), "is an lkey");
  expect(Work::Write({here_.All()}, there_.At(8)), "ends 8 bytes past it");
  expect(Work::Read({word}, there_.At(-1)), "starts 1 bytes before it");
  expect(Work::Write({word}, {UINT64_MAX - 3, there_.At().rkey}), "past it");
  expect(Work::Write({word}, foreign.At()), "another protection domain");
  expect(Work::Write({word}, closed.At()), "lacks IBV_ACCESS_REMOTE_WRITE");
  expect(Work::Read({word}, closed.At()), "lacks IBV_ACCESS_REMOTE_READ");
  expect(Work::FetchAdd(word, closed.At(), 1), "lacks IBV_ACCESS_REMOTE_ATOMIC");
}

// RC-5
TEST_F(RcTest, ZeroLengthChecksNoKey) {
  auto [a, b] = Connect();
  EXPECT_EQ(Finish(a, Work::Write({}, {1, 2})), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(a, Work::Read({}, {1, 2})), IBV_WC_SUCCESS);
}

// RC-5, RC-6
TEST_F(RcTest, ForbiddenOperationOrUnalignedAtomicIsAnInvalidRequest) {
  const auto expect = [this](Work work, unsigned forbidden, const char* reason) {
    ExpectRefused(std::move(work), IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR, reason,
                  {.access = kAllRemoteAccess & ~forbidden});
  };
  expect(Write(), IBV_ACCESS_REMOTE_WRITE, "do not allow remote writes");
  expect(Work::Read({here_.All()}, there_.At()), IBV_ACCESS_REMOTE_READ, "remote reads");
  expect(Add(1), IBV_ACCESS_REMOTE_ATOMIC, "remote atomics");
  expect(Work::FetchAdd(here_.Part(0, 8), there_.At(4), 1), 0, "not aligned");
}

// RC-3, RC-5
TEST_F(RcTest, LostAccessNakLooksLikeADeadPeer) {
  auto [a, b] = Connect();
  Afflict(Opcode::kAccessNak, kDrop);
  EXPECT_EQ(Finish(a, Work::Write({here_.Part(0, 8)}, {})), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(b.TakeEvents(), Events{IBV_EVENT_QP_ACCESS_ERR});
}

// RC-6
TEST_F(RcTest, FaultyReceiveFailsAtBothEndsEvenAfterALoss) {
  const Buffer read_only = Must(Buffer::Create(far_, 8192, 0));
  for (const auto& [segment, there, here] :
       {std::tuple{there_.Part(0, 4999), IBV_WC_LOC_LEN_ERR, IBV_WC_REM_INV_REQ_ERR},
        {here_.All(), IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR},
        {read_only.All(), IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR}}) {
    auto [a, b] = Connect();
    Afflict(Opcode::kSend, kDrop);
    ASSERT_OK(b.PostReceive({segment}, 1));
    ASSERT_OK(b.PostReceive({}, 2));
    EXPECT_EQ(Finish(a, Work::Send({here_.Part(0, 5000)})), here);
    EXPECT_EQ(Drain(b.receives()), (Outcomes{{1, there}, {2, IBV_WC_WR_FLUSH_ERR}}));
  }
}

// RC-6
TEST_F(RcTest, MoreReadsInFlightThanTheResponderAllowsIsAnInvalidRequest) {
  for (const uint8_t depth : {2, 3}) {
    auto [a, b] = Connect({.reads_out = depth, .reads_in = 2});
    for (int id = 0; id < 3; ++id) ASSERT_OK(a.Post(Add(1).Id(id)));
    EXPECT_EQ(Drain(a.sends()),
              (Outcomes{{0}, {1}, {2, depth == 2 ? IBV_WC_SUCCESS : IBV_WC_REM_INV_REQ_ERR}}));
  }
}

// RC-7
TEST_F(RcTest, BadLocalKeyOrRangeWaitsForEarlierWorkAndSparesThePeer) {
  const Buffer read_only = Must(Buffer::Create(near_, 8, 0));
  for (Work bad : {Work::Send({there_.Part(0, 8)}), Work::Send({here_.Part(kBufferSize, 1)}),
                   Work::Write({{here_.All().addr, 8, here_.At().rkey}}, there_.At()),
                   Work::Read({read_only.All()}, there_.At())}) {
    auto [a, b] = Connect();
    Afflict(Opcode::kWrite, kDrop);
    ASSERT_OK(a.Post(Write().Id(1)));
    ASSERT_OK(a.Post(bad.Id(2)));
    ASSERT_OK(a.Post(Write().Id(3)));
    simulation_->RunFor(seconds(1));
    EXPECT_EQ(Drain(a.sends()),
              (Outcomes{{1}, {2, IBV_WC_LOC_PROT_ERR}, {3, IBV_WC_WR_FLUSH_ERR}}));
    EXPECT_EQ(b.state(), IBV_QPS_RTS);
  }
}

// RC-8
TEST_F(RcTest, InlineDataIsCopiedDuringThePostAndOtherDataIsNot) {
  auto [a, b] = Connect();
  std::string text = "inline";
  Afflict(Opcode::kWrite, kDrop);
  ASSERT_OK(
      a.Post(Work::Write({{reinterpret_cast<uintptr_t>(text.data()), 6}}, there_.At()).Inline()));
  ASSERT_OK(a.Post(Work::Write({here_.Part(0, 4)}, there_.At(6))));
  text.assign("change");
  ASSERT_OK(here_.Fill("late"));
  ASSERT_OK(a.sends().WaitFor(2));
  EXPECT_EQ(there_.Text(0, 10), "inlinelate");
  EXPECT_THAT(a.Post(Write(17).Inline()), FailsWith(EINVAL));
}

}  // namespace
}  // namespace fauxband::emu

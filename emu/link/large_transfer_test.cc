// Payloads that are several times as large as the queue between two processes.

#include <optional>
#include <random>

#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

// Holding a member's lock keeps it from reading its queues.
using Pause = Emulator::Lock;

class LargeTransferTest : public SharedFabricTest {
 protected:
  void SetUp() override {
    // The answer shows that each has taken the other's link.
    ASSERT_OK(a_.channel.Connect(b_.channel, kImpatient));
    ASSERT_EQ(Finish(a_.channel, Work::Write({}, {})), IBV_WC_SUCCESS);
    ASSERT_OK(a_.buffer.Fill(Pattern(kSize)));
  }

  // Returns with a_ paused, once b_ has answered.
  void PostAndAwaitAnswer(
      const std::vector<Work>& works, std::optional<Pause>& pause,
      const std::function<void()>& post_first = [] {}) {
    const uint32_t before = b_.channel.Query().rq_psn;
    {
      const Pause responder(*b_.emulator);
      post_first();
      for (const Work& work : works) ASSERT_OK(a_.channel.Post(work));
      pause.emplace(*a_.emulator);
    }
    ASSERT_OK(WaitUntil(*b_.emulator, [&] { return b_.channel.Query().rq_psn != before; }));
  }

  // The two members map their queues at different addresses, so ThreadSanitizer sees no order in a
  // transfer. Taking the far one's lock shows it that.
  void MeetFarThread() const { const Pause pause(*b_.emulator); }
  std::string TextOf(const Buffer& buffer, size_t size = kSize) const {
    MeetFarThread();
    return buffer.Text(0, size);
  }
  bool IsBlank(const Buffer& buffer) const { return TextOf(buffer) == std::string(kSize, 0); }

  static void Overwrite(std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{'x'}); }
  static RegionSpec RegionOver(const Buffer& buffer) {
    const std::span<std::byte> bytes = buffer.bytes();
    return {bytes.data(), bytes.size(), reinterpret_cast<uintptr_t>(bytes.data()), kAllAccess};
  }

  Party a_{settings_};
  Party b_{settings_};
};

// RC-1
TEST_F(LargeTransferTest, EveryByteArrivesWhereverTheListsAreCut) {
  std::mt19937 random(1);
  for (uint32_t round = 0; round < 18; ++round) {
    const uint32_t size = kSize / 8 + random() % (kSize - kSize / 8);
    const auto cut = [&](const Buffer& buffer) {
      const uint32_t first = round % 2 == 0 ? random() % size : size - 1 - random() % 8;
      return Segments{buffer.Part(0, first), buffer.Part(first, size - first)};
    };
    const std::string message = Pattern(size, round);
    const bool reads = round % 3 == 0;
    const Buffer& to = reads ? a_.buffer : b_.buffer;
    ASSERT_OK((reads ? b_.buffer : a_.buffer).Fill(message));
    Overwrite(to.bytes());
    MeetFarThread();
    Work work = Work::Read(cut(a_.buffer), b_.buffer.At());
    if (round % 3 == 1) work = Work::Write(cut(a_.buffer), b_.buffer.At());
    if (round % 3 == 2) {
      work = Work::Send(cut(a_.buffer));
      ASSERT_OK(b_.channel.PostReceive(cut(b_.buffer)));
    }
    ASSERT_EQ(Finish(a_.channel, work), IBV_WC_SUCCESS);
    EXPECT_TRUE(TextOf(to, size + 1) == message + "x") << "round " << round;
  }
}

// MR-2
TEST_F(LargeTransferTest, NothingIsReadFromARegionAfterItsDeregistration) {
  std::optional<Buffer> source = Must(Buffer::Register(a_.device, RegionOver(a_.buffer)));
  {
    const Pause receiver(*b_.emulator);
    ASSERT_OK(a_.channel.Post(Work::Write({source->All()}, b_.buffer.At())));
    source.reset();
    Overwrite(a_.buffer.bytes());
  }
  EXPECT_EQ(NextStatus(a_.channel.sends()), IBV_WC_LOC_PROT_ERR);
  EXPECT_THAT(TextOf(b_.buffer), ::testing::Not(HasSubstr("xxxxxxxx")));
}

// MR-2
TEST_F(LargeTransferTest, NothingIsReadFromARemoteRegionAfterItsDeregistration) {
  std::optional<Buffer> source = Must(Buffer::Register(b_.device, RegionOver(b_.buffer)));
  std::optional<Pause> requester;
  PostAndAwaitAnswer({Work::Read({a_.buffer.All()}, source->At())}, requester);
  source.reset();
  Overwrite(b_.buffer.bytes());
  requester.reset();
  EXPECT_EQ(NextStatus(a_.channel.sends()), IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(TextOf(a_.buffer), ::testing::Not(HasSubstr("xxxxxxxx")));
}

// QP-3, RC-8
TEST_F(LargeTransferTest, FlushGivesTheBufferBackAndCostsOtherQpsNoRetry) {
  auto flushed = Must(a_.channel.Clone());
  auto its_peer = Must(b_.channel.Clone());
  ASSERT_OK(flushed.Connect(its_peer));
  const Buffer source = Must(Buffer::Create(a_.device, kSize));
  const Buffer target = Must(Buffer::Create(b_.device, kSize));
  {
    const Pause receiver(*b_.emulator);
    ASSERT_OK(flushed.Post(Work::Write({source.All()}, target.At())));
    ASSERT_OK(a_.channel.Post(Work::Write({a_.buffer.All()}, b_.buffer.At())));
    ASSERT_OK(flushed.ModifyQp({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
    ASSERT_EQ(NextStatus(flushed.sends()), IBV_WC_WR_FLUSH_ERR);
    Overwrite(source.bytes());
  }
  EXPECT_EQ(NextStatus(a_.channel.sends()), IBV_WC_SUCCESS);
  EXPECT_TRUE(TextOf(b_.buffer) == Pattern(kSize));
  EXPECT_TRUE(IsBlank(target));
}

// RC-3
TEST_F(LargeTransferTest, SendIsAcknowledgedThoughTheReadBehindItFindsNoRoom) {
  auto other = Must(ConnectedChannel::Create(a_.device));
  auto its_peer = Must(b_.channel.Clone());
  ASSERT_OK(other.Connect(its_peer));
  ASSERT_OK(b_.channel.PostReceive({}));
  std::optional<Pause> requester;
  PostAndAwaitAnswer({Work::Send({}), Work::Read({a_.buffer.Part(0, 8)}, b_.buffer.At())},
                     requester, [&] {
                       for (int i = 0; i < 5; ++i)
                         ASSERT_OK(other.Post(Work::Read({a_.buffer.All()}, b_.buffer.At())));
                     });
  ASSERT_EQ(NextStatus(b_.channel.receives()), IBV_WC_SUCCESS);
  ASSERT_OK(b_.channel.Close());
  requester.reset();
  EXPECT_EQ(NextStatus(a_.channel.sends()), IBV_WC_SUCCESS);
}

// RC-5, QP-7
TEST_F(LargeTransferTest, ReadSucceedsThoughTheNextRequestEndsTheConnection) {
  std::optional<Pause> requester;
  PostAndAwaitAnswer({Work::Read({a_.buffer.All()}, b_.buffer.At()),
                      Work::Write({a_.buffer.Part(0, 8)}, b_.buffer.At(kSize - 4))},
                     requester);
  requester.reset();
  EXPECT_EQ(NextStatus(a_.channel.sends()), IBV_WC_SUCCESS);
  EXPECT_TRUE(IsBlank(a_.buffer));
  EXPECT_EQ(NextStatus(a_.channel.sends()), IBV_WC_REM_ACCESS_ERR);
}

// RC-5, RC-6, RC-7
TEST_F(LargeTransferTest, FailsWithTheStatusOfASmallOne) {
  const Pages pages_here(kSize);
  const Pages pages_there(kSize);
  const Buffer gone_here = Must(Buffer::Register(a_.device, pages_here.Region()));
  const Buffer gone_there = Must(Buffer::Register(b_.device, pages_there.Region()));
  pages_here.Revoke();
  pages_there.Revoke();
  const ibv_sge all = a_.buffer.All();
  for (const auto& [work, status] :
       {std::pair{Work::Write({gone_here.All()}, b_.buffer.At()), IBV_WC_LOC_PROT_ERR},
        {Work::Read({gone_here.All()}, b_.buffer.At()), IBV_WC_LOC_PROT_ERR},
        {Work::Write({all}, gone_there.At()), IBV_WC_REM_ACCESS_ERR},
        {Work::Read({all}, gone_there.At()), IBV_WC_REM_ACCESS_ERR},
        {Work::Write({all}, b_.buffer.At(1)), IBV_WC_REM_ACCESS_ERR},
        {Work::Send({all}), IBV_WC_REM_INV_REQ_ERR}}) {
    auto from = Must(a_.channel.Clone());
    auto to = Must(ConnectedChannel::Create(b_.device));
    ASSERT_OK(from.Connect(to, kImpatient));
    ASSERT_OK(to.PostReceive({b_.buffer.Part(0, kSize - 1)}));
    EXPECT_EQ(Finish(from, work), status);
  }
}

// RC-2
TEST_F(LargeTransferTest, FaultsStillMeetEachPacket) {
  auto from = Must(a_.channel.Clone());
  auto to = Must(b_.channel.Clone());
  ASSERT_OK(from.Connect(to, {.mtu = IBV_MTU_4096}));
  std::atomic<size_t> packets = 0;
  b_.emulator->SetPacketJudge([&packets](const Frame& packet) {
    EXPECT_EQ(packet.payload.size(), 4096);
    return ++packets == 300 ? kDrop : kDeliver;
  });
  EXPECT_EQ(Finish(from, Work::Write({a_.buffer.All()}, b_.buffer.At())), IBV_WC_SUCCESS);
  b_.emulator->SetPacketJudge(nullptr);
  EXPECT_GT(packets, kSize / 4096);
  EXPECT_TRUE(TextOf(b_.buffer) == Pattern(kSize));
}

}  // namespace
}  // namespace fauxband::emu

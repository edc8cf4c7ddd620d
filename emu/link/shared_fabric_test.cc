// The in-process and the shared fabric.

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "base/testing/eventually.h"
#include "emu/link/folder.h"
#include "emu/testing/cm_side.h"
#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

const SocketAddress kAddress = DefaultAddressOf(0).WithPort(7000);

// QP-10, RC-3
TEST_F(SharedFabricTest, ProcessThatMakesNoCallsIsWrittenAndRead) {
  Child child = PassiveChild();
  Party party(settings_);
  const Remote target = party.ConnectOver(child, kImpatient);
  EXPECT_NE(party.channel.Query().dest_qp_num, party.channel.number());
  const Buffer echo = Must(Buffer::Create(party.device, kSize));
  ASSERT_OK(party.buffer.Fill(Pattern(kSize)));
  EXPECT_EQ(Finish(party.channel, Work::Write({party.buffer.All()}, target)), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(party.channel, Work::Read({echo.All()}, target)), IBV_WC_SUCCESS);
  EXPECT_TRUE(echo.Text(0, kSize) == Pattern(kSize));
  child.Signal();
  EXPECT_EQ(child.Wait(), 0);
}

TEST_F(SharedFabricTest, TargetThatPollsAndThenSpinsOnMemorySeesTheLastByteLast) {
  Party a(settings_);
  Party b(settings_);
  ASSERT_OK(a.channel.Connect(b.channel));
  for (uint32_t round = 1; round <= 5; ++round) {
    const std::string message = Pattern(kSize, round);
    ASSERT_OK(a.buffer.Fill(message));
    for (int polls = 0; polls < 100; ++polls) ASSERT_OK(b.channel.receives().Poll());
    ASSERT_OK(a.channel.Post(Work::Write({a.buffer.All()}, b.buffer.At())));
    ASSERT_OK(
        WaitUntil(*b.emulator, [&] { return LastWord(b.buffer) == WordAt(a.buffer, kSize - 8); }));
    EXPECT_TRUE(b.buffer.Text(0, kSize) == message);
    ASSERT_EQ(NextStatus(a.channel.sends()), IBV_WC_SUCCESS);
    ASSERT_OK(b.channel.receives().Poll());
  }
}

// CQ-2
TEST_F(SharedFabricTest, ReceiverThatStopsPollingStillGetsItsMessages) {
  Party a(settings_);
  Party b(settings_);
  ASSERT_OK(a.channel.Connect(b.channel));
  for (int round = 0; round < 50; ++round) {
    const bool arms = round % 2 == 0;
    ASSERT_OK(b.channel.PostReceive({}));
    for (int polls = 0; polls < 100; ++polls) ASSERT_OK(b.channel.receives().Poll());
    if (arms) b.channel.receives().Arm();
    ASSERT_EQ(Finish(a.channel, Work::Send({})), IBV_WC_SUCCESS);
    EXPECT_EQ(b.channel.receives().TakeNotifications(), arms ? 1 : 0);
  }
}

// RC-9
TEST_F(SharedFabricTest, AtomicsAreAtomicAmongMembersAndTheCpu) {
  constexpr int kEach = 300;
  const Party owner(settings_);
  std::atomic<int> working = 3;
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Party party(settings_);
      auto end = Must(owner.channel.Clone());
      EXPECT_OK(party.channel.Connect(end));
      const Work add = Work::FetchAdd(party.buffer.Part(0, 8), owner.buffer.At(kSize - 8), 1);
      for (int n = 0; n < kEach; ++n) EXPECT_EQ(Finish(party.channel, add), IBV_WC_SUCCESS);
      --working;
    });
  }
  uint64_t own = 0;
  for (; working > 0; ++own) ++LastWord(owner.buffer);
  threads = {};
  EXPECT_EQ(LastWord(owner.buffer), own + 3 * kEach);
}

// UD-2
TEST_F(SharedFabricTest, MulticastReachesEveryMemberThatHasJoined) {
  const MulticastGroup group = {.gid = {.raw = {0xff, 0x12, 1}}};
  std::deque<Party> parties;
  std::vector<DatagramChannel> channels;
  for (int i = 0; i < 4; ++i) {
    const Party& party = parties.emplace_back(settings_);
    channels.push_back(Must(DatagramChannel::Create(party.device, {.qkey = 5})));
    ASSERT_OK(channels[i].Join(group));
    for (int n = 0; n < 3; ++n) ASSERT_OK(channels[i].PostReceive({party.buffer.All()}));
  }
  const Destination all = Must(Destination::ForGroup(parties[1].device, group, 5));
  ASSERT_OK(channels[1].Post(Work::Send({parties[1].buffer.Part(100, 1)}).To(all)));
  ASSERT_OK(channels[1].Post(Work::Send({parties[1].buffer.Part(100, 2)}).To(all)));
  for (const DatagramChannel& channel : channels) {
    EXPECT_EQ(Must(channel.receives().Wait()).byte_len, 41);
    EXPECT_EQ(Must(channel.receives().Wait()).byte_len, 42);
  }
}

// RC-3
TEST_F(SharedFabricTest, StoppedPeerCostsNoRetry) {
  Child child = PassiveChild();
  Party party(settings_);
  const Remote target = party.ConnectOver(child, kImpatient);
  // Before there is a link, and with one that fills up.
  for (const uint32_t size : {size_t{8}, kSize}) {
    child.Stop();
    ASSERT_OK(party.channel.Post(Work::Write({party.buffer.Part(0, size)}, target)));
    OutlastManyTimeouts(party);
    EXPECT_THAT(Must(party.channel.sends().Poll()), IsEmpty());
    child.Continue();
    EXPECT_EQ(NextStatus(party.channel.sends()), IBV_WC_SUCCESS);
  }
}

// RC-3
TEST_F(SharedFabricTest, PeerThatIsKilledWhileStoppedIsRetryExceeded) {
  Child child = PassiveChild();
  Party party(settings_);
  const Remote target = party.ConnectOver(child, {.timeout = 1});
  child.Stop();
  ASSERT_OK(party.channel.Post(Work::Write({party.buffer.All()}, target)));
  OutlastManyTimeouts(party);
  child.Kill();
  EXPECT_EQ(NextStatus(party.channel.sends()), IBV_WC_RETRY_EXC_ERR);
}

// RC-3, CM-5
TEST_F(SharedFabricTest, KilledPeerDisconnectsFailsTransfersAndFreesItsPort) {
  Child child([this](const Line& parent) {
    Party party(settings_);
    CmSide server(*party.emulator);
    ASSERT_OK(server.Listen(kAddress));
    party.ConnectOver(parent);
    ASSERT_OK(Expect(server, CmEvent::Kind::kRequest));
    ASSERT_OK(server->Accept({}));
    parent.AwaitSignal();
  });
  Party party(settings_);
  const Work write = Work::Write({party.buffer.All()}, party.ConnectOver(child, {.timeout = 8}));
  CmSide client(*party.emulator);
  EXPECT_THAT(client.Listen(kAddress), FailsWith(EADDRINUSE));
  ASSERT_OK(client.Connect(kAddress));
  ASSERT_OK(Expect(client, CmEvent::Kind::kReply));
  ASSERT_OK(client->Establish());
  EXPECT_EQ(Finish(party.channel, write), IBV_WC_SUCCESS);

  child.Kill();
  EXPECT_TRUE(Must(Expect(client, CmEvent::Kind::kDisconnected)).abnormal);
  EXPECT_EQ(Finish(party.channel, write), IBV_WC_RETRY_EXC_ERR);
  EXPECT_OK(client.Listen(kAddress));
}

// RC-3
TEST_F(SharedFabricTest, ReceiverMayExitAsSoonAsItHasItsMessage) {
  Child child([this](const Line& parent) {
    Party party(settings_);
    ASSERT_OK(party.channel.PostReceive({party.buffer.All()}));
    party.ConnectOver(parent);
    _exit(NextStatus(party.channel.receives()));
  });
  Party party(settings_);
  party.ConnectOver(child, kImpatient);
  EXPECT_EQ(Finish(party.channel, Work::Send({party.buffer.All()})), IBV_WC_SUCCESS);
  EXPECT_EQ(child.Wait(), 0);
}

// CM-6
TEST_F(SharedFabricTest, RequestWaitsForAListenerThatIsLate) {
  settings_.profile.quirks.listen_grace_ms = 30'000;
  std::atomic<int> messages = 0;
  const Party a(settings_);
  const Party b(settings_);
  CmSide client(*a.emulator);
  CmSide server(*b.emulator);
  a.emulator->SetPacketJudge([&messages](const Frame& /*packet*/) {
    ++messages;
    return kDeliver;
  });
  ASSERT_OK(client.Connect(kAddress));
  ASSERT_OK(WaitUntil(*a.emulator, [&messages] { return messages > 6; }));
  ASSERT_OK(server.Listen(kAddress));
  EXPECT_OK(Expect(server, CmEvent::Kind::kRequest));
  EXPECT_EQ(client.pending_events(), 0);
}

// CM-3, CM-6
TEST_F(SharedFabricTest, RequestIsRejectedOnceTheGracePeriodIsOver) {
  settings_.profile.quirks.listen_grace_ms = 20;
  const Party party(settings_);
  CmSide client(*party.emulator);
  const Time start = party.emulator->Now();
  ASSERT_OK(client.Connect(kAddress));
  EXPECT_EQ(Must(Expect(client, CmEvent::Kind::kRejected)).reason, RejectReason::kNoListener);
  EXPECT_GE(party.emulator->Now() - start, std::chrono::milliseconds(20));
}

TEST_F(SharedFabricTest, OtherProtocolVersionIsRefusedWhileItsMembersLive) {
  for (const int version : {kProtocolVersion + 1, 200}) {
    auto other = Must(FabricFolder::Open(settings_.fabric, version));
    EXPECT_THAT(StatusOf(Emulator::Start(settings_)),
                FailsSaying("speak protocol " + std::to_string(version)));
    other.reset();
    const Party party(settings_);
    EXPECT_THAT(StatusOf(FabricFolder::Open(settings_.fabric, version)), FailsWith(EPROTO));
  }
}

TEST_F(SharedFabricTest, FolderThatIsNotPrivateIsRefusedAndLeftEmpty) {
  ASSERT_EQ(chmod(settings_.fabric.c_str(), 0750), 0);
  EXPECT_THAT(StatusOf(Emulator::Start(settings_)), FailsSaying("mode 0700"));
  EXPECT_TRUE(std::filesystem::is_empty(settings_.fabric));
  EXPECT_THAT(StatusOf(Emulator::Start({.fabric = settings_.fabric + "/no/such"})),
              FailsWith(ENOENT));
}

TEST_F(SharedFabricTest, LastMemberLeavesNothingBehindAndSweepsUpAfterTheKilled) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  Child child([this](const Line& parent) {
    const Party party(settings_);
    parent.Signal();
    parent.AwaitSignal();
  });
  child.AwaitSignal();
  child.Kill();
  EXPECT_FALSE(std::filesystem::is_empty(settings_.fabric));
  const auto before = descriptors();
  {
    Party a(settings_);
    Party b(settings_);
    ASSERT_OK(a.channel.Connect(b.channel));
    EXPECT_EQ(Finish(a.channel, Work::Write({}, {})), IBV_WC_SUCCESS);
  }
  EXPECT_TRUE(std::filesystem::is_empty(settings_.fabric));
  EXPECT_EQ(descriptors(), before);
}

TEST_F(SharedFabricTest, MemoryThatIsGoneInFlightIsAProtectionErrorWithAReason) {
  const Party a(settings_);
  const Party b(settings_);
  const Pages pages_here(4096);
  const Pages pages_there(4096);
  const Buffer gone_here = Must(Buffer::Register(a.device, pages_here.Region()));
  const Buffer gone_there = Must(Buffer::Register(b.device, pages_there.Region()));
  pages_here.Revoke();
  pages_there.Revoke();
  const ibv_sge word = a.buffer.Part(0, 8);
  for (const auto& [work, status] :
       {std::pair{Work::Write({gone_here.All()}, b.buffer.At()), IBV_WC_LOC_PROT_ERR},
        {Work::Read({gone_here.All()}, b.buffer.At()), IBV_WC_LOC_PROT_ERR},
        {Work::Write({word}, gone_there.At()), IBV_WC_REM_ACCESS_ERR},
        {Work::Read({word}, gone_there.At()), IBV_WC_REM_ACCESS_ERR},
        {Work::FetchAdd(word, gone_there.At(), 1), IBV_WC_REM_ACCESS_ERR},
        {Work::Send({word}), IBV_WC_REM_OP_ERR}}) {
    auto from = Must(a.channel.Clone());
    auto to = Must(ConnectedChannel::Create(b.device));
    ASSERT_OK(from.Connect(to));
    ASSERT_OK(to.PostReceive({gone_there.All()}));
    EXPECT_THAT(from.Post(Work::Send({gone_here.Part(0, 8)}).Inline()), FailsWith(EFAULT));
    EXPECT_EQ(Finish(from, work), status);
    EXPECT_THAT(from.failure(), HasSubstr("was unmapped or protected while registered"));
  }
}

class InProcessTest : public ::testing::Test {
 protected:
  Pair Connect() {
    Pair pair = {Must(ConnectedChannel::Create(party_.device)),
                 Must(ConnectedChannel::Create(party_.device))};
    EXPECT_OK(pair.a.Connect(pair.b));
    return pair;
  }

  Party party_{Settings()};
};

TEST_F(InProcessTest, LongTransferAndItsTimersGoOnWithoutCalls) {
  auto [a, b] = Connect();
  const Buffer from = Must(Buffer::Create(party_.device, 8 * kSize));
  const Buffer to = Must(Buffer::Create(party_.device, 8 * kSize));
  LastWord(from) = 42;
  party_.emulator->SetPacketJudge([dropped = false](const Frame& packet) mutable {
    const bool is_last = packet.header.opcode == Opcode::kWrite && packet.header.has(Header::kLast);
    return is_last && !std::exchange(dropped, true) ? kDrop : kDeliver;
  });
  ASSERT_OK(a.Post(Work::Write({from.All()}, to.At())));
  EXPECT_OK(WaitUntil(*party_.emulator, [&to] { return LastWord(to) == 42; }));
}

TEST_F(InProcessTest, ThreadsMayShareAnEmulator) {
  std::array<std::jthread, 4> threads;
  for (uint32_t seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::jthread([this, seed] {
      for (uint32_t size = 1; size < 100'000; size += size / 2 + 1) {
        auto [a, b] = Connect();
        const Buffer buffer = Must(Buffer::Create(party_.device, 2 * size));
        ASSERT_OK(buffer.Fill(Pattern(size, seed)));
        ASSERT_OK(a.Post(Work::Send({buffer.Part(0, size)})));
        ASSERT_OK(b.PostReceive({buffer.Part(size, size)}));
        ASSERT_EQ(NextStatus(b.receives()), IBV_WC_SUCCESS);
        EXPECT_TRUE(buffer.Text(size, size) == Pattern(size, seed));
      }
    });
  }
}

TEST_F(InProcessTest, WaitThatTimesOutTakesNothing) {
  auto [a, b] = Connect();
  ASSERT_OK(a.Post(Work::Write({}, {})));
  EXPECT_THAT(a.sends().WaitFor(2, std::chrono::milliseconds(1)), FailsSaying("1 of 2"));
  EXPECT_EQ(NextStatus(a.sends()), IBV_WC_SUCCESS);
}

TEST_F(SharedFabricTest, TwoThatLinkAtOnceKeepOneSocketWhichTellsOfDeath) {
  const auto descriptors = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  };
  for (const bool older_dies : {false, true}) {
    std::optional<Party> older(settings_);
    std::optional<Party> younger(settings_);
    ASSERT_OK(older->channel.Connect(younger->channel));
    const auto before = descriptors();
    const auto poster = [](Party& party) {
      return [&party, number = party.channel.endpoint().qp_number] {
        const ibv_send_wr empty = {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
        ASSERT_OK(party.device.adapter().qps().Find(number)->PostSend(empty));
      };
    };
    // Neither can accept the other's link until it has made its own.
    older->emulator->Run([&, first = poster(*younger), second = poster(*older)] {
      younger->emulator->Run(first);
      second();
    });
    EXPECT_EQ(Must(older->channel.sends().Wait()).status, IBV_WC_SUCCESS);
    EXPECT_EQ(Must(younger->channel.sends().Wait()).status, IBV_WC_SUCCESS);
    EXPECT_TRUE(Eventually([&] { return descriptors() == before + 2; }));
    const Party& survivor = older_dies ? *younger : *older;
    const Work write = Work::Write({}, survivor.buffer.At());
    EXPECT_EQ(Finish(survivor.channel, write), IBV_WC_SUCCESS);
    (older_dies ? older : younger).reset();
    EXPECT_EQ(Finish(survivor.channel, write), IBV_WC_RETRY_EXC_ERR);
  }
}

}  // namespace
}  // namespace fauxband::emu

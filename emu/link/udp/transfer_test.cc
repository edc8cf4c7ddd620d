// Fauxband at both ends of the wire.

#include <atomic>
#include <list>

#include "base/testing/eventually.h"
#include "emu/testing/wire.h"

namespace fauxband::emu {
namespace {

class TransferTest : public ::testing::Test {
 protected:
  void Connect(Party& a, ConnectedChannel& of_a, Party& b, ConnectedChannel& of_b,
               const LinkSpec& link = {}) const {
    ASSERT_OK(of_a.ConnectTo(RemoteQp(a, far_.address(), of_b.number()), link));
    ASSERT_OK(of_b.ConnectTo(RemoteQp(b, near_.address(), of_a.number()), link));
  }
  void Connect(Party& a, Party& b, const LinkSpec& link = {}) const {
    Connect(a, a.channel, b, b.channel, link);
  }

  // On far_. It makes no call once it is connected.
  Child PassiveChild() const {
    return Child([this](const Line& parent) {
      Party party(far_.settings());
      ASSERT_OK(
          party.channel.ConnectTo(RemoteQp(party, near_.address(), parent.Receive<uint32_t>())));
      parent.Send(party.channel.number());
      parent.Send(party.buffer.At());
      parent.AwaitSignal();
    });
  }
  Remote ConnectToChild(Party& party, const Child& child, const LinkSpec& link) const {
    child.Send(party.channel.number());
    EXPECT_OK(
        party.channel.ConnectTo(RemoteQp(party, far_.address(), child.Receive<uint32_t>()), link));
    return child.Receive<Remote>();
  }

  static void ExpectToWriteAndReadBack(const Party& party, Remote target, size_t size) {
    const Buffer echo = Must(Buffer::Create(party.device, size));
    ASSERT_OK(party.buffer.Fill(Pattern(size)));
    EXPECT_EQ(Finish(party.channel, Work::Write({party.buffer.Part(0, size)}, target)),
              IBV_WC_SUCCESS);
    EXPECT_EQ(Finish(party.channel, Work::Read({echo.All()}, target)), IBV_WC_SUCCESS);
    EXPECT_TRUE(echo.Text(0, size) == Pattern(size));
  }

  const WireMachine near_{1};
  const WireMachine far_{2};
};

TEST_F(TransferTest, MessagesOfEverySizeAroundThePacketsArriveWhole) {
  Party a(near_.settings());
  Party b(far_.settings());
  Connect(a, b, {.psn = kPsnMask - 40});
  for (const uint32_t size : {0, 1, 2, 3, 4, 1023, 1024, 1025, 2048, 32767, 32769, 300001}) {
    ASSERT_OK(a.buffer.Fill(Pattern(size, size)));
    ASSERT_OK(b.channel.PostReceive({b.buffer.All()}));
    ASSERT_EQ(Finish(a.channel, Work::Send({a.buffer.Part(0, size)}).Immediate(size)),
              IBV_WC_SUCCESS);
    const ibv_wc received = Must(b.channel.receives().Wait());
    EXPECT_EQ(received.byte_len, size);
    EXPECT_EQ(ntohl(received.imm_data), size);
    EXPECT_TRUE(b.buffer.Text(0, size) == Pattern(size, size));
  }
}

TEST_F(TransferTest, ProcessThatMakesNoCallsIsWrittenAndRead) {
  const Child child = PassiveChild();
  Party party(near_.settings());
  ExpectToWriteAndReadBack(party, ConnectToChild(party, child, {.reads_out = 2}), kSize - 3);
}

TEST_F(TransferTest, TargetThatPollsAndThenSpinsOnMemorySeesAWrite) {
  Party a(near_.settings());
  Party b(far_.settings());
  Connect(a, b);
  for (int round = 0; round < 100; ++round) {
    ASSERT_OK(b.channel.PostReceive({}));
    ASSERT_OK(a.channel.Post(Work::Send({})));
    ASSERT_EQ(NextStatus(b.channel.receives()), IBV_WC_SUCCESS);
    ASSERT_EQ(NextStatus(a.channel.sends()), IBV_WC_SUCCESS);
  }
  for (int polls = 0; polls < 100; ++polls) ASSERT_OK(b.channel.receives().Poll());
  LastWord(a.buffer) = 7;
  ASSERT_OK(a.channel.Post(Work::Write({a.buffer.Part(kSize - 8, 8)}, b.buffer.At(kSize - 8))));
  EXPECT_TRUE(Eventually([&] { return LastWord(b.buffer) == 7; }));
}

TEST_F(TransferTest, AtomicsGiveTheOldValue) {
  Party a(near_.settings());
  Party b(far_.settings());
  Connect(a, b);
  constexpr uint64_t kAddend = 0x0102030405060708;
  ASSERT_EQ(Finish(a.channel, Work::FetchAdd(a.buffer.Part(0, 8), b.buffer.At(), kAddend)),
            IBV_WC_SUCCESS);
  ASSERT_EQ(Finish(a.channel, Work::CompareSwap(a.buffer.Part(0, 8), b.buffer.At(), kAddend, 9)),
            IBV_WC_SUCCESS);
  EXPECT_EQ(WordAt(a.buffer), kAddend);
  ASSERT_EQ(Finish(a.channel, Work::Read({a.buffer.Part(0, 8)}, b.buffer.At())), IBV_WC_SUCCESS);
  EXPECT_EQ(WordAt(a.buffer), 9);
}

TEST_F(TransferTest, SendInvalidatesAWindowWhoseKeyIsThenRefused) {
  Party a(near_.settings());
  Party b(far_.settings());
  Connect(a, b);
  const Window window = Must(Window::Create(b.device, IBV_MW_TYPE_2));
  ASSERT_EQ(Finish(b.channel, Work::Bind(window, b.buffer.All(), IBV_ACCESS_REMOTE_WRITE)),
            IBV_WC_SUCCESS);
  ASSERT_OK(b.channel.PostReceive({}));
  ASSERT_EQ(Finish(a.channel, Work::Send({}).Invalidating(window.rkey())), IBV_WC_SUCCESS);
  EXPECT_EQ(Must(b.channel.receives().Wait()).invalidated_rkey, window.rkey());

  EXPECT_EQ(
      Finish(a.channel, Work::Write({a.buffer.Part(0, 8)}, {b.buffer.At().address, window.rkey()})),
      IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(a.channel.failure(), HasSubstr("refused it with a NAK"));
  EXPECT_EQ(b.channel.state(), IBV_QPS_ERR);
}

TEST_F(TransferTest, SendWithNoReceiveEndsByItsRnrRetries) {
  Party a(near_.settings());
  Party b(far_.settings());
  Connect(a, b, {.rnr_retry = 2, .min_rnr_timer = 1});
  EXPECT_EQ(Finish(a.channel, Work::Send({})), IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_THAT(a.channel.failure(), HasSubstr(far_.address().ToString() + " qp"));
}

TEST_F(TransferTest, UcCarriesAWriteWithImmediateData) {
  Party a(near_.settings());
  Party b(far_.settings());
  auto sender = Must(ConnectedChannel::Create(a.device, {}, IBV_QPT_UC));
  auto receiver = Must(ConnectedChannel::Create(b.device, {}, IBV_QPT_UC));
  Connect(a, sender, b, receiver);
  ASSERT_OK(a.buffer.Fill(Pattern(5001)));
  ASSERT_OK(receiver.PostReceive({}));
  ASSERT_OK(sender.Post(Work::Write({a.buffer.Part(0, 5001)}, b.buffer.At()).Immediate(3)));
  EXPECT_EQ(Must(receiver.receives().Wait()).byte_len, 5001);
  EXPECT_TRUE(b.buffer.Text(0, 5001) == Pattern(5001));
}

TEST_F(TransferTest, DatagramIsAnsweredByItsRoutingHeader) {
  const Party a(near_.settings());
  const Party b(far_.settings());
  const auto client = Must(DatagramChannel::Create(a.device));
  const auto server = Must(DatagramChannel::Create(b.device));
  ASSERT_OK(client.PostReceive({a.buffer.All()}));
  ASSERT_OK(server.PostReceive({b.buffer.All()}));
  const auto there = Must(Destination::Create(
      a.device, RemoteQp(a, far_.address(), server.number(), ChannelSpec().qkey)));
  ASSERT_EQ(Finish(client, Work::Send({a.buffer.Part(0, 1024)}).To(there)), IBV_WC_SUCCESS);

  const auto back = Must(server.ReplyDestination(Must(server.receives().Wait()), b.buffer.bytes()));
  ASSERT_OK(server.Post(Work::Send({b.buffer.Part(0, 5)}).To(back)));
  const ibv_wc reply = Must(client.receives().Wait());
  EXPECT_EQ(reply.byte_len, sizeof(ibv_grh) + 5);
  EXPECT_EQ(reply.src_qp, server.number());
}

TEST_F(TransferTest, ProcessesShareAnAddressAndReachEachOtherWithoutTheWire) {
  Party a(near_.settings());
  std::list<Party> others;
  for (int count = 0; count < 5; ++count) others.emplace_back(far_.settings());
  // The second of these takes over the socket of the one that has gone.
  others.pop_front();
  others.emplace_back(far_.settings());
  for (Party& b : others) {
    auto channel = Must(ConnectedChannel::Create(a.device));
    Connect(a, channel, b, b.channel);
    EXPECT_EQ(Finish(channel, Work::Write({a.buffer.Part(0, 9000)}, b.buffer.At())),
              IBV_WC_SUCCESS);
  }

  Party neighbour(near_.settings());
  ASSERT_OK(a.channel.Connect(neighbour.channel));
  ExpectToWriteAndReadBack(a, neighbour.buffer.At(), kSize);
  EXPECT_LT(near_.received(), kSize / 1024);
}

TEST_F(TransferTest, QpFarBeyondItsProcesssFirstNumbersIsReached) {
  Party a(near_.settings());
  Party b(far_.settings());
  const uint32_t number = b.device.Locked([&] {
    constexpr uint32_t kBlock = 9000;
    EXPECT_TRUE(b.device.adapter().link().LeaseQpNumbers(0, kBlock));
    return kBlock * kQpBlockSize;
  });
  const auto cq = Must(b.device.Make<CompletionQueue>(
      [](ProtectionDomain& pd) { return CompletionQueue::Create(pd.adapter(), {.capacity = 1}); }));
  const auto qp = Must(b.device.Make<QueuePair>([&](ProtectionDomain& pd) {
    return QueuePair::Create(pd, {.type = IBV_QPT_RC,
                                  .send_cq = cq.get(),
                                  .receive_cq = cq.get(),
                                  .capacity = {1, 1},
                                  .number = number});
  }));
  ASSERT_OK(b.channel.ConnectTo(RemoteQp(b, near_.address(), 2)));
  ASSERT_OK(a.channel.ConnectTo(RemoteQp(a, far_.address(), number), {.timeout = 10}));
  EXPECT_EQ(Finish(a.channel, Work::Send({})), IBV_WC_RETRY_EXC_ERR);
  EXPECT_THAT(a.channel.failure(), HasSubstr("that QP is in RESET"));
}

TEST_F(TransferTest, ManyQpsAtOnceAllComplete) {
  constexpr int kQps = 200;
  Party a(near_.settings());
  Party b(far_.settings());
  const auto cq = Must(Completions::Create(a.device, 2 * kQps));
  std::list<ConnectedChannel> channels;
  for (int count = 0; count < kQps; ++count) {
    ConnectedChannel& target = channels.emplace_back(Must(ConnectedChannel::Create(b.device)));
    Connect(a, channels.emplace_front(Must(ConnectedChannel::Create(a.device, {.sends = cq}))), b,
            target);
  }
  auto channel = channels.begin();
  for (int count = 0; count < kQps; ++count, ++channel) {
    ASSERT_OK(channel->Post(Work::Write({a.buffer.Part(0, 9000)}, b.buffer.At())));
    ASSERT_OK(channel->Post(Work::Read({a.buffer.Part(kSize / 2, 40000)}, b.buffer.At(kSize / 2))));
  }
  for (const ibv_wc& completion : Must(cq.WaitFor(2 * kQps)))
    EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
}

TEST_F(TransferTest, TransfersSurviveEveryKindOfPacketFault) {
  for (const char* rule : {"drop rate=3%", "duplicate rate=20%", "reorder rate=3%", "jitter"}) {
    SCOPED_TRACE(rule);
    Party a(near_.WithFault(rule));
    Party b(far_.settings());
    Connect(a, b, {.timeout = 11});
    ExpectToWriteAndReadBack(a, b.buffer.At(), 300000);
  }
}

// RC-3
TEST_F(TransferTest, StoppedProcessCostsNoConnection) {
  const Child child = PassiveChild();
  Party party(near_.settings());
  const Remote target = ConnectToChild(party, child, kImpatient);
  child.Stop();
  ASSERT_OK(party.channel.Post(Work::Write({party.buffer.All()}, target)));
  // More answers to probes than silence would have lasted.
  ASSERT_TRUE(
      Eventually([&] { return near_.received() > 8 || party.channel.state() != IBV_QPS_RTS; }));
  child.Continue();
  EXPECT_EQ(NextStatus(party.channel.sends()), IBV_WC_SUCCESS);
}

// RC-3
TEST_F(TransferTest, PacketsThatAStoppedProcessHasNoRoomForCostNoConnection) {
  const Child child = PassiveChild();
  Party party(near_.settings());
  const Remote target = ConnectToChild(party, child, kImpatient);
  child.Stop();
  const Stranger noise(3, far_.address());
  Stranger::Bytes junk =
      noise.Encode({.destination_qp = party.channel.Query().dest_qp_num, .opcode = Opcode::kAck});
  // The kernel gives a socket 8 MiB at most. Long packets fill most of that, and short ones the
  // rest.
  for (const size_t size : {60000, 20}) {
    junk.resize(size);
    for (int count = 0; count < 200; ++count) noise.SendBytes(junk);
  }
  ASSERT_OK(party.channel.Post(Work::Write({party.buffer.Part(0, 1024)}, target)));
  ASSERT_TRUE(Eventually([&] { return near_.received() > 0; }));
  child.Continue();
  EXPECT_EQ(NextStatus(party.channel.sends()), IBV_WC_SUCCESS);
  EXPECT_GT(far_.dropped(WireBoard::Drop::kOverrun), 0);
}

// RC-3
TEST_F(TransferTest, DeadProcessEndsARequestWithTheReason) {
  Child child = PassiveChild();
  Party party(near_.settings());
  const Remote target = ConnectToChild(party, child, kImpatient);
  child.Stop();
  ASSERT_OK(party.channel.Post(Work::Write({}, target)));
  child.Kill();
  EXPECT_EQ(NextStatus(party.channel.sends()), IBV_WC_RETRY_EXC_ERR);
  EXPECT_THAT(party.channel.failure(), HasSubstr("no process at that address owns that QP number"));
}

// RC-3
TEST_F(TransferTest, PartitionAtThePeerEndsARequestThoughItsProcessLives) {
  Party a(near_.settings());
  Party b(far_.WithFault("partition"));
  Connect(a, b, {.timeout = 8});
  EXPECT_EQ(Finish(a.channel, Work::Write({}, b.buffer.At())), IBV_WC_RETRY_EXC_ERR);
}

}  // namespace
}  // namespace fauxband::emu

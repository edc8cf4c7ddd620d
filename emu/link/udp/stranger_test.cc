// What another stack sees of a QP on the wire, and what it can do to one.

#include "base/testing/eventually.h"
#include "emu/testing/wire.h"

namespace fauxband::emu {
namespace {

using Drop = WireBoard::Drop;

constexpr uint8_t kWhole = Header::kFirst | Header::kLast;
constexpr uint32_t kStrangersQp = 0x11;

class StrangerTest : public ::testing::Test {
 protected:
  void Connect(const LinkSpec& link = {.timeout = 0}, const std::string& rule = "") {
    party_ = std::make_unique<Party>(rule.empty() ? machine_.settings() : machine_.WithFault(rule));
    ASSERT_OK(channel().ConnectTo(RemoteQp(*party_, stranger_.address(), kStrangersQp), link));
  }
  ConnectedChannel& channel() const { return party_->channel; }
  const Buffer& buffer() const { return party_->buffer; }

  Header Write(uint32_t psn, uint32_t length, uint8_t flags = kWhole) const {
    return {.address = buffer().At().address,
            .key = buffer().At().rkey,
            .length = length,
            .destination_qp = channel().number(),
            .psn = psn,
            .opcode = Opcode::kWrite,
            .flags = flags};
  }
  Header Response(Opcode opcode, uint32_t psn, uint8_t flags = 0) const {
    return {.destination_qp = channel().number(), .psn = psn, .opcode = opcode, .flags = flags};
  }
  // Also shows that nothing was sent, or executed, before.
  void ExpectFirstRequestToWork() {
    stranger_.Send(Write(0, 0));
    const Header answer = stranger_.Next().header;
    EXPECT_EQ(answer.opcode, Opcode::kAck);
    EXPECT_EQ(answer.length, 1);
    EXPECT_EQ(party_->device.Locked([&] { return WordAt(buffer()); }), 0);
  }
  bool Drops(Drop why, uint64_t count) const {
    return Eventually([&] { return machine_.dropped(why) >= count; }) &&
           machine_.dropped(why) == count;
  }

  const WireMachine machine_{1};
  Stranger stranger_{2, machine_.address()};
  std::unique_ptr<Party> party_;
  const Stranger::Bytes full_ = Stranger::Bytes(1024, std::byte{1});
};

TEST_F(StrangerTest, AckComesForAckReqAndAtAMessagesEndAndCountsMessages) {
  Connect();
  stranger_.Send(Write(0, 3 * 1024, Header::kFirst), full_);
  Header middle = Write(1, 0, 0);
  middle.wants_ack = true;
  stranger_.Send(middle, full_);
  Header ack = stranger_.Next().header;
  EXPECT_EQ(std::tuple(ack.opcode, ack.destination_qp, ack.psn, ack.length),
            std::tuple(Opcode::kAck, kStrangersQp, 1U, 0U));

  stranger_.Send(Write(2, 0, Header::kLast), full_);
  ack = stranger_.Next().header;
  EXPECT_EQ(std::pair(ack.psn, ack.length), std::pair(2U, 1U));
}

TEST_F(StrangerTest, GapDrawsASequenceNakAndNoReceiveAnRnrNak) {
  Connect({.min_rnr_timer = 9});
  stranger_.Send(Write(5, 0));
  Header nak = stranger_.Next().header;
  EXPECT_EQ(std::pair(nak.opcode, nak.psn), std::pair(Opcode::kSequenceNak, 0U));

  stranger_.Send(Response(Opcode::kSend, 0, kWhole));
  nak = stranger_.Next().header;
  EXPECT_EQ(std::pair(nak.opcode, nak.value), std::pair(Opcode::kRnrNak, 9U));
}

TEST_F(StrangerTest, LastAckIsRepeatedWhenTheQpStops) {
  Connect();
  ExpectFirstRequestToWork();
  ASSERT_OK(channel().Close());
  EXPECT_EQ(stranger_.Next().header.opcode, Opcode::kAck);
}

TEST_F(StrangerTest, WindowHoldsBackALongWriteUntilItIsAcknowledged) {
  Connect();
  ASSERT_OK(channel().Post(Work::Write({buffer().All()}, {})));
  Header last = {};
  while (last.psn + 1 < SendWindow::kLargest || !last.wants_ack) last = stranger_.Next().header;
  EXPECT_LT(last.psn, 2 * SendWindow::kLargest);
  // Its ACK comes after all else that the QP had to send.
  stranger_.Send(Write(0, 0));
  EXPECT_EQ(stranger_.Next().header.opcode, Opcode::kAck);

  while (!last.has(Header::kLast)) {
    if (last.wants_ack) stranger_.Send(Response(Opcode::kAck, last.psn));
    const uint32_t next = last.psn + 1;
    last = stranger_.Next().header;
    ASSERT_EQ(last.psn, next);
  }
  stranger_.Send(Response(Opcode::kAck, last.psn));
  EXPECT_EQ(NextStatus(channel().sends()), IBV_WC_SUCCESS);
}

TEST_F(StrangerTest, LongReadGoesInPartsThatKeepTheirEndsWhenRepeated) {
  Connect({.timeout = 0, .reads_out = 1});
  ASSERT_OK(channel().Post(Work::Read({buffer().Part(0, 33 * 1024)}, {0x1000, 7})));
  const auto next_read = [this] {
    const Header read = stranger_.Next().header;
    return std::tuple(read.psn, read.address - 0x1000, read.length);
  };
  EXPECT_EQ(next_read(), std::tuple(0U, 0U, 32 * 1024U));
  stranger_.Send(Response(Opcode::kReadResponse, 0, Header::kFirst), full_);
  stranger_.Send(Response(Opcode::kReadResponse, 2), full_);
  EXPECT_EQ(next_read(), std::tuple(1U, 1024U, 31 * 1024U));
  for (uint32_t psn = 1; psn < 32; ++psn)
    stranger_.Send(Response(Opcode::kReadResponse, psn), full_);
  EXPECT_EQ(next_read(), std::tuple(32U, 32 * 1024U, 1024U));
  stranger_.Send(Response(Opcode::kReadResponse, 32, kWhole), full_);
  EXPECT_EQ(NextStatus(channel().sends()), IBV_WC_SUCCESS);
}

// RC-3
TEST_F(StrangerTest, SilenceCostsEveryRetryBeforeAnyProbe) {
  Connect({.timeout = 8, .retry_count = 3});
  EXPECT_EQ(Finish(channel(), Work::Send({})), IBV_WC_RETRY_EXC_ERR);
  EXPECT_THAT(channel().failure(), HasSubstr("no answer in 4 tries to reach " +
                                             stranger_.address().WithPort(0).ToString()));
  for (int tries = 0; tries < 4; ++tries) EXPECT_EQ(stranger_.Next().header.opcode, Opcode::kSend);
  while (stranger_.has_packet()) EXPECT_EQ(stranger_.Next().header.opcode, Opcode::kProbe);
}

TEST_F(StrangerTest, QpWhosePathIsMovedOntoTheWireTimesOutThere) {
  party_ = std::make_unique<Party>(machine_.settings());
  ASSERT_OK(channel().ConnectTo({kWirePort, kStrangersQp}, kImpatient));
  ASSERT_OK(channel().Modify(
      {.path = party_->device.PathTo(RemoteQp(*party_, stranger_.address(), 0).device)}));
  EXPECT_EQ(Finish(channel(), Work::Send({})), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(stranger_.Next().header.opcode, Opcode::kSend);
}

TEST_F(StrangerTest, FaultRuleActsOnWhatIsSentToIt) {
  Connect({.timeout = 0}, "drop from=faux0 op=ack nth=1");
  stranger_.Send(Write(0, 0));
  stranger_.Send(Write(1, 0));
  EXPECT_EQ(stranger_.Next().header.psn, 1);
}

TEST_F(StrangerTest, FaultRuleActsOnWhatItSends) {
  Connect({.timeout = 0}, "drop to=faux0 op=write nth=1");
  stranger_.Send(Write(0, 0));
  stranger_.Send(Write(1, 0));
  EXPECT_EQ(stranger_.Next().header.opcode, Opcode::kSequenceNak);
}

TEST_F(StrangerTest, RecoverableLossSparesOnlyARepeatedRequestOfTheSameConnection) {
  Connect({}, "drop recoverable=yes");
  for (int connection = 0; connection < 2; ++connection) {
    stranger_.Send(Write(0, 1024), full_);
    ExpectFirstRequestToWork();
    ASSERT_OK(channel().Close());
    ASSERT_EQ(stranger_.Next().header.opcode, Opcode::kAck);
    ASSERT_OK(channel().ModifyQp({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE));
    ASSERT_OK(channel().ModifyQp(
        {.qp_state = IBV_QPS_INIT, .qp_access_flags = IBV_ACCESS_REMOTE_WRITE, .port_num = 1},
        IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT | IBV_QP_PKEY_INDEX));
    ASSERT_OK(channel().ConnectTo(RemoteQp(*party_, stranger_.address(), kStrangersQp)));
  }
}

TEST_F(StrangerTest, ForcedRemoteErrorFailsTheRequestHere) {
  Connect({}, "fail-wr status=rem_access_err");
  EXPECT_EQ(Finish(channel(), Work::Write({}, {})), IBV_WC_REM_ACCESS_ERR);
  EXPECT_FALSE(stranger_.has_packet());
}

TEST_F(StrangerTest, PacketFromAnotherAddressThanThePeersIsDropped) {
  Connect();
  Stranger(3, machine_.address()).Send(Write(0, 1024), full_);
  EXPECT_TRUE(Drops(Drop::kWrongPeer, 1));
  ExpectFirstRequestToWork();
}

TEST_F(StrangerTest, NothingPassesToOrFromOutsideThePrefix) {
  Stranger outsider(256 + 2, machine_.address());
  party_ = std::make_unique<Party>(machine_.settings());
  ibv_ah_attr path = party_->device.PathTo(kWirePort);
  path.grh.dgid = GidOf(outsider.address());
  const auto datagrams = Must(DatagramChannel::Create(party_->device));
  const auto there = Must(Destination::Create(party_->device, path, kStrangersQp, 1));
  ASSERT_EQ(Finish(datagrams, Work::Send({}).To(there)), IBV_WC_SUCCESS);

  ASSERT_OK(datagrams.PostReceive({buffer().All()}));
  outsider.Send({.key = ChannelSpec().qkey,
                 .destination_qp = datagrams.number(),
                 .service = IBV_QPT_UD,
                 .flags = kWhole});
  outsider.Send(Message{.kind = Message::Kind::kDreq, .source_id = 1, .destination_id = 1});
  outsider.Send({.destination_qp = datagrams.number(), .opcode = Opcode::kProbe});
  EXPECT_TRUE(Drops(Drop::kOutsidePrefix, 3));
  EXPECT_THAT(Must(datagrams.receives().Poll()), IsEmpty());
  EXPECT_FALSE(outsider.has_packet());
}

TEST_F(StrangerTest, BadPacketsAreCountedAndHarmNoConnection) {
  Connect();
  const Stranger::Bytes good = stranger_.Encode(Write(0, 1024), full_);
  uint64_t malformed = 0;
  // Cut short within its headers, and too long for the MTU or for any.
  for (const size_t size : {0, 1, 7, 12, 15, 16, 28, 31, 1061, 2048, 9000, 65000}) {
    Stranger::Bytes packet = good;
    packet.resize(size);
    if (size >= kBthSize + kIcrcSize) stranger_.Seal(packet);
    stranger_.SendBytes(packet);
    ASSERT_TRUE(Drops(Drop::kMalformed, ++malformed)) << size;
  }
  Stranger::Bytes damaged = good;
  damaged[100] ^= std::byte{1};
  stranger_.SendBytes(damaged);
  EXPECT_TRUE(Drops(Drop::kBadIcrc, 1));
  for (const uint32_t number : {0U, channel().number() + 1, 0x777777U}) {
    Header astray = Write(0, 1024);
    astray.destination_qp = number;
    stranger_.Send(astray, full_);
  }
  EXPECT_TRUE(Drops(Drop::kNoQp, 3));
  ExpectFirstRequestToWork();
}

}  // namespace
}  // namespace fauxband::emu

#include "emu/link/udp/socket_group.h"

#include <sys/socket.h>

#include "base/os.h"
#include "emu/link/member.h"
#include "emu/testing/wire.h"

namespace fauxband::emu {
namespace {

class SocketGroupTest : public ::testing::Test {
 protected:
  SocketGroup::Index Steer(uint32_t block) {
    const SocketGroup::Index index = Must(group_.Take());
    group_.Steer(block, index);
    sockets_ = std::max<size_t>(sockets_, index + 1);
    return index;
  }
  // The socket that a packet comes to.
  size_t SocketFor(const Stranger::Bytes& packet) const {
    stranger_.SendBytes(packet);
    std::vector<pollfd> all;
    all.reserve(sockets_);
    for (size_t index = 0; index < sockets_; ++index) all.push_back({group_.socket(index), POLLIN});
    EXPECT_EQ(PollUntil(all, MonotonicNow() + kDefaultPatience), 1);
    const auto ready = std::ranges::find(all, POLLIN, &pollfd::revents);
    if (ready != all.end()) recv(ready->fd, nullptr, 0, 0);
    return ready - all.begin();
  }
  size_t SocketForQp(uint32_t number, Opcode opcode = Opcode::kAck) const {
    return SocketFor(stranger_.Encode({.destination_qp = number, .opcode = opcode}));
  }
  size_t SocketFor(const Message& message) const {
    return SocketFor(stranger_.Encode(MadHeader(0, kGsiQp, 0, kGsiQp), BytesOf(message)));
  }

  const WireSpec spec_ = {Subnet(WireAddress(1), 24), "lo", 1, 1024};
  SocketGroup group_ = Must(SocketGroup::Open(spec_));
  size_t sockets_ = 1;
  const Stranger stranger_{2, WireAddress(1)};
};

TEST_F(SocketGroupTest, PortThatIsHeldIsRefusedWithAdvice) {
  EXPECT_THAT(SocketGroup::Open(spec_),
              ::testing::AllOf(FailsWith(EADDRINUSE), FailsSaying("another run or by soft-RoCE")));
}

TEST_F(SocketGroupTest, KernelSteersEachQpAsFindSays) {
  Steer(32);
  const SocketGroup::Index gone = Steer(64);
  Steer(70);
  Steer(200);
  Steer(kLastQpBlock);
  group_.GiveBack(gone);
  EXPECT_EQ(group_.Find(32 + kBlocksPerStride - 1), 1);
  EXPECT_EQ(group_.Find(64), std::nullopt);
  for (const uint32_t block :
       {0U, 31U, 32U, 63U, 64U, 69U, 70U, 101U, 102U, 200U, 231U, 232U, kLastQpBlock}) {
    for (const uint32_t offset : {2U, kQpBlockSize - 1})
      EXPECT_EQ(SocketForQp(block * kQpBlockSize + offset), group_.Find(block).value_or(0))
          << block;
  }
  EXPECT_EQ(SocketFor(Stranger::Bytes(3)), SocketGroup::kGateway);
}

TEST_F(SocketGroupTest, AnswersGoToTheirProcessAndRequestsAndProbesToTheGateway) {
  const SocketGroup::Index process = Steer(96);
  const uint32_t id = 96 << kCommIdBits | 5;
  using enum Message::Kind;
  for (const Message::Kind kind : {kMra, kRep, kRtu, kRej, kDreq, kDrep})
    EXPECT_EQ(SocketFor(Message{.kind = kind, .source_id = 1, .destination_id = id}), process)
        << NameOf(kind);
  EXPECT_EQ(SocketFor(Message{.kind = kRep, .space = PortSpace::kDatagram, .destination_id = id}),
            process);
  EXPECT_EQ(SocketForQp(96 * kQpBlockSize + 2, Opcode::kProbeEcho), process);

  for (const PortSpace space : {PortSpace::kReliable, PortSpace::kDatagram})
    EXPECT_EQ(SocketFor(Message{.kind = kReq, .space = space, .source_id = id}),
              SocketGroup::kGateway);
  EXPECT_EQ(SocketForQp(96 * kQpBlockSize + 2, Opcode::kProbe), SocketGroup::kGateway);
}

TEST_F(SocketGroupTest, WhatTheProgramHasNoRoomForGoesToTheGateway) {
  const SocketGroup::Index first = Steer(1);
  const SocketGroup::Index second = Steer(2);
  for (uint32_t block = 3; block < 2100; ++block)
    group_.Steer(block, block % 2 == 0 ? second : first);
  EXPECT_EQ(SocketForQp(10 * kQpBlockSize), second);
  EXPECT_EQ(SocketForQp(2099 * kQpBlockSize), SocketGroup::kGateway);
  EXPECT_EQ(group_.Find(2099), first);
}

}  // namespace
}  // namespace fauxband::emu

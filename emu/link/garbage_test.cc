// A member of the fabric that does not keep to the protocol.

#include <random>

#include "emu/cm/manager.h"
#include "emu/link/membership.h"
#include "emu/link/outbox.h"
#include "emu/link/peer_link.h"
#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

// A link from `from` to the process that has `channel`. `prepare` may write to its queue first.
PeerLink LinkTo(
    const Channel& channel, const Membership& from,
    const std::function<void(FrameQueueMemory&)>& prepare = [](FrameQueueMemory& /*queue*/) {}) {
  const ProcessNumber reader = from.FindLessee(BlockOf(0, channel.number())).value();
  UniqueFd socket = Must(ConnectTo(from.folder().SocketOf(reader)));
  QueueFile queues = Must(CreateQueueFile());
  prepare(queues.memory->front());
  EXPECT_OK(SendHello(socket.get(), {Greeting::Purpose::kLink, from.self()}, queues.file.get()));
  return {PeerLink::End::kMaker, GuardedFd(std::move(socket)), std::move(queues.memory)};
}

TEST_F(SharedFabricTest, GarbageInAQueueCostsOnlyThatLink) {
  Party a(settings_);
  Party b(settings_);
  ASSERT_OK(a.channel.Connect(b.channel));
  const Membership rogue = Must(Membership::Join(settings_.fabric, 0));
  const uint32_t own = rogue.self().management_qp + 1;
  for (const Header& garbage :
       {Header{.source_qp = own, .opcode = Opcode{200}, .mtu = IBV_MTU_256},
        Header{.source_qp = own, .opcode = Opcode::kSend, .mtu = 77},
        Header{.source_qp = own, .opcode = Opcode::kFetchAdd, .mtu = IBV_MTU_256},
        Header{.source_qp = own, .payload_size = 1 << 30, .mtu = IBV_MTU_256},
        // In the name of another host, of the reader, and of a third process.
        Header{.source_qp = own,
        .opcode = Opcode::kAck,
        .mtu = IBV_MTU_256,
        .source_port = PortAt(1, 0)},
        Header{.source_qp = b.channel.number(), .opcode = Opcode::kAck, .mtu = IBV_MTU_256},
        Header{.source_qp = a.channel.number(), .opcode = Opcode::kAck, .mtu = IBV_MTU_256}}) {
    // Any bytes for a header, which a FrameWriter would not take.
    const PeerLink link = LinkTo(b.channel, rogue, [&garbage](FrameQueueMemory& queue) {
      queue.At(0).header = garbage;
      queue.At(0).stamp = queue.first_stamp;
      queue.written = FrameQueueMemory::kLine;
    });
    link.RingDoorbell();
    ASSERT_OK(WaitUntil(*b.emulator, [&link] { return !link.ClearDoorbell(); }));
    EXPECT_EQ(Finish(a.channel, Work::Write({a.buffer.All()}, b.buffer.At())), IBV_WC_SUCCESS);
  }
}

TEST_F(SharedFabricTest, WellFormedNonsenseChangesNoMemoryWithoutAKey) {
  Party party(settings_);
  const Membership rogue = Must(Membership::Join(settings_.fabric, 0));
  const PeerLink link = LinkTo(party.channel, rogue);
  const bool is_polling = true;
  Outbox outbox(is_polling);
  outbox.writer() = FrameWriter(link.outbound());
  std::mt19937 random(1);
  const auto below = [&random](uint32_t bound) { return static_cast<uint8_t>(random() % bound); };
  std::atomic<int> seen = 0;
  party.emulator->SetPacketJudge([&seen](const Frame& /*packet*/) {
    ++seen;
    return kDeliver;
  });
  for (int sent = 0; sent < 1000;) {
    auto channel = Must(party.channel.Clone());
    ASSERT_OK(channel.ConnectTo({0, rogue.self().management_qp + 1}, {.timeout = 0}));
    ASSERT_OK(channel.PostReceive({}));
    ASSERT_OK(channel.Post(Work::Read({}, {})));
    for (const int end = sent + 10; sent < end;) {
      const std::string payload =
          Pattern(std::array{0UL, 8UL, 16UL, sizeof(Message)}[below(4)], sent);
      const Header header = {.address = party.buffer.At().address,
                             .length = static_cast<uint32_t>(payload.size()),
                             .source_qp = rogue.self().management_qp + 1,
                             .destination_qp = channel.number(),
                             .psn = below(2),
                             .payload_size = static_cast<uint32_t>(payload.size()),
                             .pkey = 0xffff,
                             .opcode = Opcode{below(static_cast<int>(Opcode::kProbe))},
                             .service = IBV_QPT_RC,
                             .flags = below(64),
                             .mtu = IBV_MTU_4096};
      if (!IsWellFormed(header)) continue;
      outbox.SendNow(header, std::as_bytes(std::span(payload)));
      ++sent;
    }
    link.RingDoorbell();
    ASSERT_OK(WaitUntil(*party.emulator, [&] { return seen == sent; }));
  }
  EXPECT_TRUE(party.buffer.Text(0, kSize) == std::string(kSize, 0));
  party.emulator->SetPacketJudge(nullptr);
}

}  // namespace
}  // namespace fauxband::emu

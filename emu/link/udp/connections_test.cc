// The connection manager on the wire, as another stack sees it.

#include <set>

#include "base/testing/eventually.h"
#include "emu/testing/cm_side.h"
#include "emu/testing/wire.h"

namespace fauxband::emu {
namespace {

using MessageKind = Message::Kind;

constexpr uint16_t kPort = 7000;

class WireConnectionTest : public ::testing::Test {
 protected:
  Message Request(uint32_t id, uint16_t port = kPort) const {
    return {.kind = MessageKind::kReq,
            .mtu = IBV_MTU_1024,
            .private_data_size = kReqDataAfterIpHeader,
            .source_id = id,
            .psn = 0x123456,
            .params = {.qp_number = 0x11},
            .source = stranger_.address().WithPort(4000),
            .destination = address_.WithPort(port)};
  }
  Message NextBut(MessageKind skipped) {
    for (;;) {
      if (const Message message = stranger_.NextMessage(); message.kind != skipped) return message;
    }
  }
  // It listens, and then does as `body` says with the request.
  Child Server(const std::function<void(CmSide&)>& body) const {
    return Child([&](const Line& parent) {
      const Party party(machine_.settings());
      CmSide side(*party.emulator);
      ASSERT_OK(side.Listen(address_));
      parent.Signal();
      ASSERT_OK(Expect(side, CmEvent::Kind::kRequest));
      body(side);
      parent.Signal();
      parent.AwaitSignal();
    });
  }

  const WireMachine machine_{1};
  const SocketAddress address_ = machine_.address().WithPort(kPort);
  Stranger stranger_{2, address_};
};

// CM-4
TEST_F(WireConnectionTest, EachSideSendsFromThePsnThatTheOtherNames) {
  const Party party(machine_.settings());
  CmSide server(*party.emulator);
  ASSERT_OK(server.Listen(address_));
  stranger_.Send(Request(5));
  ASSERT_OK(Expect(server, CmEvent::Kind::kRequest));
  EXPECT_EQ(server->route().remote.ToString(), stranger_.address().WithPort(4000).ToString());
  ASSERT_OK(server->Accept({}));

  const Message reply = NextBut(MessageKind::kMra);
  EXPECT_EQ(std::tuple(reply.kind, reply.destination_id, reply.transaction_id),
            std::tuple(MessageKind::kRep, 5U, 5U));
  EXPECT_EQ(Must(server->AttributesFor(IBV_QPS_RTS)).attributes.sq_psn, 0x123456);
  EXPECT_EQ(Must(server->AttributesFor(IBV_QPS_RTR)).attributes.rq_psn, reply.psn);
  stranger_.Send(
      Message{.kind = MessageKind::kRtu, .source_id = 5, .destination_id = reply.source_id});
  EXPECT_OK(Expect(server, CmEvent::Kind::kEstablished));
}

TEST_F(WireConnectionTest, WithNoProcessARequestIsRejectedAndADisconnectAnswered) {
  stranger_.Send(Request(5));
  const Message reject = stranger_.NextMessage();
  EXPECT_EQ(std::tuple(reject.kind, reject.reason, reject.destination_id),
            std::tuple(MessageKind::kRej, RejectReason::kNoListener, 5U));

  stranger_.Send(Message{.kind = MessageKind::kDreq, .source_id = 5, .destination_id = 0x7654321});
  const Message reply = stranger_.NextMessage();
  EXPECT_EQ(std::tuple(reply.kind, reply.source_id, reply.destination_id),
            std::tuple(MessageKind::kDrep, 0x7654321U, 5U));
}

TEST_F(WireConnectionTest, EachRequestFindsTheProcessThatListensOnItsPort) {
  const Party first(machine_.settings());
  const Party second(machine_.settings());
  CmSide of_first(*first.emulator);
  CmSide of_second(*second.emulator);
  ASSERT_OK(of_first.Listen(address_));
  ASSERT_OK(of_second.Listen(SocketAddress::Ipv4(INADDR_ANY, kPort + 1)));
  stranger_.Send(Request(5, kPort + 1));
  ASSERT_OK(Expect(of_second, CmEvent::Kind::kRequest));
  EXPECT_EQ(of_first.pending_events(), 0);

  // A REJ that takes it back names neither a port nor our connection.
  stranger_.Send(
      Message{.kind = MessageKind::kRej, .reason = RejectReason::kWithdrawn, .source_id = 5});
  EXPECT_OK(Expect(of_second, CmEvent::Kind::kRejected));
}

TEST_F(WireConnectionTest, RepeatedRequestFindsItsConnectionAfterTheListenerHasGone) {
  const Party party(machine_.settings());
  ConnectionPtr connection;
  std::unique_ptr<BoundPort> port = party.device.Locked([&] {
    auto bound = Must(party.emulator->connections().Bind(0, PortSpace::kReliable, address_));
    bound->Listen([&](CmEvent event) { connection = std::move(event.request); });
    return bound;
  });
  stranger_.Send(Request(5));
  ASSERT_EQ(stranger_.NextMessage().kind, MessageKind::kMra);
  party.device.Locked([&] { port.reset(); });
  stranger_.Send(Request(5));
  EXPECT_EQ(stranger_.NextMessage().kind, MessageKind::kMra);
  party.device.Locked([&] { connection.reset(); });
}

TEST_F(WireConnectionTest, RequestForALargerMtuIsRejected) {
  const Party party(machine_.settings());
  CmSide server(*party.emulator);
  ASSERT_OK(server.Listen(address_));
  Message request = Request(5);
  request.mtu = IBV_MTU_4096;
  stranger_.Send(request);
  EXPECT_EQ(NextBut(MessageKind::kMra).reason, RejectReason::kInvalidMtu);
  EXPECT_EQ(server.pending_events(), 0);
}

TEST_F(WireConnectionTest, ProcessesOfLaterRunsUseOtherIdsAndPsns) {
  std::set<std::pair<uint32_t, uint32_t>> seen;
  for (int run = 0; run < 3; ++run) {
    const WireMachine machine(3 + run);
    Stranger listener(100 + run, machine.address());
    const Child client([&](const Line& parent) {
      const Party party(machine.settings());
      CmSide side(*party.emulator);
      ASSERT_OK(side.Connect(listener.address()));
      parent.AwaitSignal();
    });
    const Message request = listener.NextMessage();
    seen.emplace(request.source_id, request.psn);
  }
  EXPECT_GT(seen.size(), 1);
}

// CM-5
TEST_F(WireConnectionTest, DeathBeforeTheAnswerRejectsTheRequest) {
  Child server = Server([](CmSide& /*side*/) {});
  server.AwaitSignal();
  stranger_.Send(Request(5));
  server.AwaitSignal();
  server.Kill();
  const Message reject = NextBut(MessageKind::kMra);
  EXPECT_EQ(std::tuple(reject.kind, reject.reason, reject.destination_id),
            std::tuple(MessageKind::kRej, RejectReason::kConsumer, 5U));
}

// CM-5
TEST_F(WireConnectionTest, DeathDisconnects) {
  Child server = Server([](CmSide& side) {
    ASSERT_OK(side->Accept({}));
    ASSERT_OK(Expect(side, CmEvent::Kind::kEstablished));
  });
  server.AwaitSignal();
  stranger_.Send(Request(5));
  const uint32_t id = NextBut(MessageKind::kMra).source_id;
  stranger_.Send(Message{.kind = MessageKind::kRtu, .source_id = 5, .destination_id = id});
  server.AwaitSignal();
  server.Kill();
  const Message request = stranger_.NextMessage();
  EXPECT_EQ(
      std::tuple(request.kind, request.source_id, request.destination_id, request.peer_qp_number),
      std::tuple(MessageKind::kDreq, id, 5U, 0x11U));
}

class RequestFloodTest : public WireConnectionTest {
 protected:
  ~RequestFloodTest() override {
    party_.device.Locked([this] {
      port_.reset();
      held_.clear();
    });
  }

  void Listen(bool holds_requests) {
    party_.device.Locked([&] {
      port_ = Must(party_.emulator->connections().Bind(0, PortSpace::kReliable, address_));
      port_->Listen([this, holds_requests](CmEvent event) {
        ++requests_;
        if (holds_requests) held_.push_back(std::move(event.request));
      });
    });
  }
  // Returns when all have been dealt with. It goes in bursts that no socket drops from.
  void Flood(uint32_t first_id, uint32_t count) {
    for (uint32_t id = first_id; id < first_id + count; ++id) {
      stranger_.Send(Request(id));
      if (++sent_ % 32 != 0 && id + 1 < first_id + count) continue;
      ASSERT_TRUE(Eventually([this] { return machine_.received() == sent_; }));
    }
  }
  int requests() const {
    return party_.device.Locked([this] { return requests_; });
  }

  const Party party_{machine_.settings()};
  std::unique_ptr<BoundPort> port_;
  std::vector<ConnectionPtr> held_;
  int requests_ = 0;
  uint64_t sent_ = 0;
};

TEST_F(RequestFloodTest, ProgramThatDoesNotAnswerIsGivenOnlySoMany) {
  Listen(/*holds_requests=*/true);
  Flood(1, 1500);
  EXPECT_EQ(requests(), 1024);

  party_.device.Locked([this] { held_.pop_back(); });
  Flood(1500, 1);
  EXPECT_EQ(requests(), 1025);
}

TEST_F(RequestFloodTest, OnlyTheLastOfThoseThatWereRefusedAreRemembered) {
  Listen(/*holds_requests=*/false);
  Flood(1, 4200);
  Flood(4200, 1);
  EXPECT_EQ(requests(), 4200);
  Flood(1, 1);
  EXPECT_EQ(requests(), 4201);
}

}  // namespace
}  // namespace fauxband::emu

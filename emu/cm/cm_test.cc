#include <climits>

#include "emu/testing/cm_side.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

using Event = CmEvent::Kind;
using Kind = Message::Kind;
using std::chrono::minutes;

constexpr Time kTimeout = Time(4096) * (1 << 20);
constexpr Time kServiceTimeout = Time(4096) * (1 << 24);
constexpr std::array kExchange = {Kind::kReq, Kind::kMra,  Kind::kRep,
                                  Kind::kRtu, Kind::kDreq, Kind::kDrep};

// `size` bytes that are not zero, and then zeros up to `field`.
std::vector<std::byte> Data(size_t size, size_t field = 0) {
  std::vector data(size, std::byte{7});
  data.resize(std::max(size, field));
  return data;
}

class CmTest : public SimulationTest {
 protected:
  CmTest() { EXPECT_OK(server_.Listen(address_)); }

  void AfflictMessages(Kind kind, Fate fate, int count = 1) {
    Watch([=](const Frame& packet) mutable {
      const bool is_victim =
          packet.header.opcode == Opcode::kManagement && Load<Message>(packet.payload).kind == kind;
      return is_victim && count-- > 0 ? fate : kDeliver;
    });
  }

  absl::Status TryBind(const SocketAddress& address, PortSpace space = PortSpace::kReliable) {
    return CmSide(emulator()).Listen(address, space);
  }

  const SocketAddress address_ = DefaultAddressOf(1).WithPort(7000);
  CmSide client_{emulator()};
  CmSide server_{emulator()};
};

// CM-1
TEST_F(CmTest, EachEventComesOnceWhicheverMessageIsLostRepeatedOrLate) {
  for (const Kind victim : kExchange) {
    for (const Fate fate : {kDrop, kDuplicate, Fate{2, 3 * kTimeout}}) {
      SCOPED_TRACE(::testing::Message() << static_cast<int>(victim) << " x" << fate.copies);
      CmSide client(emulator());
      CmSide server(emulator());
      ASSERT_OK(server.Listen(address_.WithPort(7001)));
      AfflictMessages(victim, fate, /*count=*/2);
      ASSERT_OK(Establish(client, server, address_.WithPort(7001)));
      ASSERT_OK(client->Disconnect());
      EXPECT_FALSE(Must(Expect(server, Event::kDisconnected)).abnormal);
      ASSERT_OK(server->Disconnect());
      EXPECT_FALSE(Must(Expect(client, Event::kDisconnected)).abnormal);
      simulation_->RunFor(minutes(5));
      EXPECT_EQ(client.pending_events() + server.pending_events(), 0);
    }
  }
}

// CM-1, CM-3
TEST_F(CmTest, SilenceIsUnreachableAfter15Retries) {
  AfflictMessages(Kind::kReq, kDrop, INT_MAX);
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(client_, Event::kUnreachable));
  EXPECT_EQ(packets_.size(), 16);
  EXPECT_EQ(Now(), 16 * kTimeout);
}

// CM-3
TEST_F(CmTest, AddressOfNoDeviceIsUnreachable) {
  ASSERT_OK(client_.Connect(SocketAddress::Ipv4(0xc6336407, 7000)));  // 198.51.100.7: only a name.
  EXPECT_OK(Expect(client_, Event::kUnreachable));
  EXPECT_EQ(server_.pending_events(), 0);
}

// CM-1
TEST_F(CmTest, ConsumerMayTakeItsTimeToDecide) {
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  simulation_->RunFor(minutes(10));
  ASSERT_OK(server_->Accept({}));
  ASSERT_OK(Expect(client_, Event::kReply));
  simulation_->RunFor(minutes(10));
  ASSERT_OK(client_->Establish());
  EXPECT_OK(Expect(server_, Event::kEstablished));
}

// CM-1, CM-3
TEST_F(CmTest, ListenerThatNeverDecidesIsUnreachableAfter17Minutes) {
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  simulation_->RunFor(kTimeout + 15 * kServiceTimeout);
  EXPECT_EQ(client_.pending_events(), 0);
  simulation_->RunFor(std::chrono::milliseconds(1));
  ASSERT_EQ(client_.pending_events(), 1);
  EXPECT_OK(Expect(client_, Event::kUnreachable));
  EXPECT_EQ(Must(Expect(server_, Event::kRejected)).reason, RejectReason::kWithdrawn);
}

// CM-1, CM-3
TEST_F(CmTest, RequesterThatNeverConfirmsIsUnreachableToo) {
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  ASSERT_OK(server_->Accept({}));
  ASSERT_OK(Expect(client_, Event::kReply));
  simulation_->RunFor(minutes(18));
  EXPECT_OK(Expect(server_, Event::kUnreachable));
  EXPECT_OK(Expect(client_, Event::kRejected));
}

// CM-1, CM-3
TEST_F(CmTest, LookUpThatIsNeverAnsweredGetsNoMoreTimeThanSilence) {
  CmSide server(emulator());
  ASSERT_OK(server.Listen(address_, PortSpace::kDatagram));
  ASSERT_OK(client_.Connect(address_, {.route = {PortSpace::kDatagram}}));
  ASSERT_OK(Expect(client_, Event::kUnreachable));
  EXPECT_EQ(Now(), 16 * kTimeout);
}

// CM-1
TEST_F(CmTest, RequestThatIsRepeatedLongAfterItsRefusalIsNotANewOne) {
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  simulation_->RunFor(2 * kTimeout);
  AfflictMessages(Kind::kRej, kDrop, /*count=*/2);
  server_.Release();
  simulation_->RunFor(3 * kServiceTimeout);
  EXPECT_EQ(Must(Expect(client_, Event::kRejected)).reason, RejectReason::kStale);
  EXPECT_EQ(server_.pending_events(), 0);
}

// CM-1
TEST_F(CmTest, DataCanStandInForALostConfirmation) {
  AfflictMessages(Kind::kRtu, kDrop);
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  EXPECT_THAT(server_->AssumeEstablished(), FailsWith(EINVAL));
  ASSERT_OK(server_->Accept({}));
  ASSERT_OK(server_->AssumeEstablished());
  EXPECT_OK(Expect(server_, Event::kEstablished));
  EXPECT_THAT(server_->AssumeEstablished(), FailsWith(EISCONN));
}

// CM-1
TEST_F(CmTest, DisconnectStandsInForALostConfirmation) {
  AfflictMessages(Kind::kRtu, kDrop);
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  ASSERT_OK(server_->Accept({}));
  ASSERT_OK(Expect(client_, Event::kReply));
  ASSERT_OK(client_->Establish());
  ASSERT_OK(client_->Disconnect());
  EXPECT_OK(Expect(server_, Event::kEstablished));
  EXPECT_OK(Expect(server_, Event::kDisconnected));
}

// CM-1
TEST_F(CmTest, MoreMessagesThanAQueueHoldsNeedNoTimeout) {
  std::deque<CmSide> clients;
  for (int i = 0; i < 2000; ++i) {
    ASSERT_OK(clients.emplace_back(emulator()).Connect(address_.WithPort(7001)));
  }
  for (CmSide& client : clients) ASSERT_OK(Expect(client, Event::kRejected));
  EXPECT_LT(Now(), kTimeout);
}

// CM-2
TEST_F(CmTest, RequestDataIsLimitedAndPadded) {
  for (const auto& [space, has_ip_header, field] : {std::tuple{PortSpace::kReliable, true, 56},
                                                    {PortSpace::kReliable, false, 92},
                                                    {PortSpace::kDatagram, true, 180}}) {
    CmSide client(emulator());
    CmSide server(emulator());
    const SocketAddress address = address_.WithPort(7001);
    ASSERT_OK(server.Listen(address, space));
    EXPECT_THAT(client.Connect(address, {{space}, {}, Data(field + 1), has_ip_header}),
                FailsWith(EINVAL));
    ASSERT_OK(client.Connect(address, {{space}, {}, Data(field - 1), has_ip_header}));
    EXPECT_EQ(Must(Expect(server, Event::kRequest)).private_data, Data(field - 1, field));
  }
}

// CM-2
TEST_F(CmTest, ReplyDataIsLimitedAndPadded) {
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  EXPECT_THAT(server_->Accept(Data(197)), FailsWith(EINVAL));
  ASSERT_OK(server_->Accept(Data(5)));
  EXPECT_EQ(Must(Expect(client_, Event::kReply)).private_data, Data(5, 196));
}

// CM-1, CM-2
TEST_F(CmTest, LookUpLearnsTheQpAndTheQkeyDespiteALostReply) {
  CmSide server(emulator());
  ASSERT_OK(server.Listen(address_, PortSpace::kDatagram));
  AfflictMessages(Kind::kRep, kDrop);
  ASSERT_OK(client_.Connect(address_, {.route = {PortSpace::kDatagram}}));
  ASSERT_OK(Expect(server, Event::kRequest));
  ASSERT_OK(server->SetParams({.qp_number = 77, .qkey = 88}));
  EXPECT_THAT(server->Accept(Data(137)), FailsWith(EINVAL));
  ASSERT_OK(server->Accept(Data(136)));
  server.Release();
  EXPECT_EQ(Must(Expect(client_, Event::kEstablished)).private_data, Data(136));
  EXPECT_EQ(client_->peer_params().qp_number, 77);
  EXPECT_EQ(client_->peer_params().qkey, 88);
}

// CM-1, CM-2, CM-3
TEST_F(CmTest, RefusalIsReason28EvenIfItIsLostOnce) {
  AfflictMessages(Kind::kRej, kDrop);
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  EXPECT_THAT(server_->Reject(Data(149)), FailsWith(EINVAL));
  ASSERT_OK(server_->Reject(Data(3)));
  server_.Release();
  const CmEvent event = Must(Expect(client_, Event::kRejected));
  EXPECT_EQ(static_cast<int>(event.reason), 28);
  EXPECT_FALSE(event.abnormal);
  EXPECT_EQ(event.private_data, Data(3, 148));
  EXPECT_EQ(server_.pending_events(), 0);
}

// CM-3, CM-6
TEST_F(CmTest, NoListenerIsReason8WithNoGracePeriod) {
  for (const SocketAddress& address :
       {address_.WithPort(7001), DefaultAddressOf(0).WithPort(7000)}) {
    ASSERT_OK(client_.Connect(address));
    EXPECT_EQ(static_cast<int>(Must(Expect(client_, Event::kRejected)).reason), 8);
  }
  EXPECT_LT(Now(), std::chrono::microseconds(10));
}

TEST_F(CmTest, WithdrawnRequestCannotBeAccepted) {
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  client_.Release();
  ASSERT_OK(Expect(server_, Event::kRejected));
  EXPECT_THAT(server_->Accept({}), FailsWith(ECONNRESET));
}

// CM-1
TEST_F(CmTest, ReplyToARequesterThatHasGoneIsRefused) {
  AfflictMessages(Kind::kRej, kDrop);
  ASSERT_OK(client_.Connect(address_));
  ASSERT_OK(Expect(server_, Event::kRequest));
  client_.Release();
  ASSERT_OK(server_->Accept({}));
  EXPECT_EQ(Must(Expect(server_, Event::kRejected)).reason, RejectReason::kStale);
}

// CM-4, CM-5
TEST_F(CmTest, TermsReachTheQpsWhichThenCarryData) {
  const auto a = Must(ConnectedChannel::Create(near_));
  const auto b = Must(ConnectedChannel::Create(far_));
  const auto activate = [](CmSide& side, const Channel& channel) {
    for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
      const QpChange change = Must(side->AttributesFor(state));
      ASSERT_OK(channel.ModifyQp(change.attributes, change.mask));
    }
  };
  EXPECT_THAT(client_.Connect(address_, {.params = {.responder_resources = 17}}),
              FailsWith(EINVAL));
  ASSERT_OK(client_.Connect(address_, {.params = {.qp_number = a.number(),
                                                  .responder_resources = 8,
                                                  .initiator_depth = 9,
                                                  .retry_count = 5,
                                                  .rnr_retry_count = 1}}));
  ASSERT_OK(Expect(server_, Event::kRequest));
  ASSERT_OK(server_->SetParams({.qp_number = b.number(),
                                .responder_resources = 4,
                                .initiator_depth = 3,
                                .rnr_retry_count = 2}));
  activate(server_, b);
  ASSERT_OK(server_->Accept({}));
  ASSERT_OK(Expect(client_, Event::kReply));
  activate(client_, a);
  ASSERT_OK(client_->Establish());

  const auto params = [](const ibv_qp_attr& qp) {
    return std::array{qp.rnr_retry, qp.retry_cnt, qp.max_rd_atomic, qp.max_dest_rd_atomic,
                      qp.min_rnr_timer};
  };
  EXPECT_THAT(params(a.Query()), ElementsAre(2, 5, 4, 3, 0));
  EXPECT_THAT(params(b.Query()), ElementsAre(1, 5, 3, 4, 0));
  EXPECT_EQ(Finish(a, Work::Read({here_.All()}, there_.At())), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(b, Work::Read({there_.All()}, here_.At())), IBV_WC_SUCCESS);
  ASSERT_OK(client_->Disconnect());
  ASSERT_OK(Expect(server_, Event::kEstablished));
  ASSERT_OK(Expect(server_, Event::kDisconnected));
  EXPECT_EQ(b.state(), IBV_QPS_RTS);
}

// CM-5
TEST_F(CmTest, DisconnectsThatCrossGiveOneEventEach) {
  ASSERT_OK(Establish(client_, server_, address_));
  ASSERT_OK(client_->Disconnect());
  ASSERT_OK(server_->Disconnect());
  EXPECT_OK(Expect(client_, Event::kDisconnected));
  EXPECT_OK(Expect(server_, Event::kDisconnected));
  EXPECT_OK(server_->Disconnect());
  simulation_->RunFor(minutes(5));
  EXPECT_EQ(client_.pending_events() + server_.pending_events(), 0);
}

// CM-5
TEST_F(CmTest, ReleaseDisconnectsAndPassesOnTheCause) {
  ASSERT_OK(Establish(client_, server_, address_));
  AfflictMessages(Kind::kDreq, kDrop);
  server_->MarkBroken();
  server_.Release();
  EXPECT_TRUE(Must(Expect(client_, Event::kDisconnected)).abnormal);
}

// CM-1, CM-5
TEST_F(CmTest, UnansweredDisconnectStillEnds) {
  ASSERT_OK(Establish(client_, server_, address_));
  AfflictMessages(Kind::kDreq, kDrop, INT_MAX);
  ASSERT_OK(client_->Disconnect());
  EXPECT_TRUE(Must(Expect(client_, Event::kDisconnected)).abnormal);
}

// CM-5
TEST_F(CmTest, DisconnectTimesOutIfThePeerNeverDoesItsPart) {
  ASSERT_OK(Establish(client_, server_, address_));
  client_->ReportTimewaitExit();
  const Time start = emulator().Now();
  ASSERT_OK(client_->Disconnect());
  EXPECT_FALSE(Must(Expect(server_, Event::kDisconnected)).has_timed_out);
  EXPECT_TRUE(Must(Expect(client_, Event::kDisconnected)).has_timed_out);
  EXPECT_GE(emulator().Now() - start, 16 * kTimeout);
  EXPECT_OK(Expect(client_, Event::kTimewaitExit));
  EXPECT_EQ(server_.pending_events(), 0);
}

TEST_F(CmTest, PortIsHeldOnItsDeviceAndInItsSpace) {
  EXPECT_THAT(TryBind(address_), FailsWith(EADDRINUSE));
  EXPECT_THAT(TryBind(SocketAddress::Ipv4(INADDR_ANY, 7000)), FailsWith(EADDRNOTAVAIL));
  EXPECT_OK(TryBind(DefaultAddressOf(0).WithPort(7000)));
  EXPECT_OK(TryBind(DefaultAddressOf(0).WithPort(7000)));
  EXPECT_OK(TryBind(address_, PortSpace::kDatagram));
  EXPECT_THAT(TryBind(SocketAddress::Ipv4(0xc6336407, 1)), FailsWith(EADDRNOTAVAIL));
}

TEST_F(CmTest, WildcardListenerHearsEveryDevice) {
  CmSide server(emulator());
  ASSERT_OK(server.Listen(SocketAddress::Ipv4(INADDR_ANY, 7001)));
  ASSERT_OK(Establish(client_, server, address_.WithPort(7001)));
  EXPECT_EQ(server->adapter().name(), "faux1");
}

TEST_F(CmTest, RouteFromNoDeviceIsRefused) {
  const Emulator::Lock lock(emulator());
  EXPECT_THAT(StatusOf(emulator().connections().Connect({.route = {.local_port = kNoPort}})),
              FailsWith(ENODEV));
}

}  // namespace
}  // namespace fauxband::emu

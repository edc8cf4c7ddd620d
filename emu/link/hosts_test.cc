// Hosts and their faults, between processes.

#include <filesystem>
#include <set>

#include "emu/faults/faults.h"
#include "emu/faults/live_rules.h"
#include "emu/link/membership.h"
#include "emu/testing/cm_side.h"
#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

// The test is on host0, and its children are on host1.
class SharedHostsTest : public SharedFabricTest {
 protected:
  SharedHostsTest() {
    settings_.hosts = 2;
    settings_.time_scale = 0.001;
  }

  Settings OnHost1() const {
    Settings settings = settings_;
    settings.host = "host1";
    return settings;
  }

  // Accepts a connection, connects a QP, and waits.
  Child Server() {
    return Child([this](const Line& parent) {
      Party party(OnHost1());
      CmSide server(*party.emulator);
      ASSERT_OK(server.Listen(address_));
      parent.Signal();
      ASSERT_OK(Expect(server, CmEvent::Kind::kRequest));
      ASSERT_OK(server->Accept({}));
      ASSERT_OK(Expect(server, CmEvent::Kind::kEstablished));
      party.ConnectOver(parent);
      parent.AwaitSignal();
    });
  }

  void Reach(const Child& server, CmSide& client, Party& party) const {
    server.AwaitSignal();
    ASSERT_OK(client.Connect(address_));
    ASSERT_OK(Expect(client, CmEvent::Kind::kReply));
    ASSERT_OK(client->Establish());
    party.ConnectOver(server);
    ASSERT_EQ(Finish(party.channel, Work::Write({}, {})), IBV_WC_SUCCESS);
  }

  static int Add(Party& party, const std::string& rule) {
    return Must(party.emulator->Run([&] { return party.emulator->faults().Add(rule); }));
  }

  const SocketAddress address_ = DefaultAddressOf(PortAt(1, 0)).WithPort(7000);
};

TEST_F(SharedHostsTest, APeerThatIsKilledInTheOpenIsDisconnected) {
  Child server = Server();
  Party party(settings_);
  CmSide client(*party.emulator);
  Reach(server, client, party);

  server.Kill();

  EXPECT_OK(Expect(client, CmEvent::Kind::kDisconnected));
}

TEST_F(SharedHostsTest, APeerThatIsKilledBehindAPartitionIsSilent) {
  Child server = Server();
  Party party(settings_);
  CmSide client(*party.emulator);
  Reach(server, client, party);

  Add(party, "partition host=host1");
  server.Kill();

  EXPECT_EQ(Finish(party.channel, Work::Write({}, {})), IBV_WC_RETRY_EXC_ERR);
  OutlastManyTimeouts(party);
  EXPECT_EQ(client.pending_events(), 0);
}

TEST_F(SharedHostsTest, APeerThatIsStoppedBehindAPartitionExhaustsRetries) {
  const Child server = Server();
  Party party(settings_);
  CmSide client(*party.emulator);
  Reach(server, client, party);
  server.Stop();
  ASSERT_OK(party.channel.Post(Work::Write({}, {})));
  OutlastManyTimeouts(party);
  ASSERT_EQ(party.channel.state(), IBV_QPS_RTS) << "in the open, it is waited for";

  Add(party, "partition from=host1 to=host0");

  EXPECT_EQ(NextStatus(party.channel.sends()), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(SharedHostsTest, AProcessThatJoinsDuringAnOutageSeesThePortDown) {
  ASSERT_OK(AddLiveRules(settings_.fabric, {"port-down host=host1"}));
  const auto state_of = [](const Party& party) {
    return party.emulator->QueryPort(party.device.adapter().port()).state;
  };

  EXPECT_EQ(state_of(Party(settings_)), IBV_PORT_ACTIVE);
  EXPECT_EQ(state_of(Party(OnHost1())), IBV_PORT_DOWN);
  EXPECT_EQ(state_of(Party(OnHost1())), IBV_PORT_DOWN);
}

TEST_F(SharedHostsTest, ARuleThatIsRemovedWhileAProcessReadsItEndsAndLeavesNoFile) {
  ASSERT_OK(AddLiveRules(settings_.fabric, {"port-down host=host1"}));
  const LiveRule rule = Must(ReadLiveRules(settings_.fabric)).front();
  ASSERT_OK(RemoveLiveRule(settings_.fabric, rule));

  EXPECT_TRUE(Must(OpenStateOf(settings_.fabric, rule))->removed.get().has_value());
  EXPECT_TRUE(std::filesystem::is_empty(settings_.fabric));
}

TEST_F(SharedHostsTest, AProcessNumberIsNotUsedAgain) {
  const Membership first = Must(Membership::Join(settings_.fabric, 0));

  for (ProcessNumber number = 2; number < 6; ++number) {
    EXPECT_EQ(Must(Membership::Join(settings_.fabric, 1)).self().number, number);
  }
}

TEST_F(SharedHostsTest, TheProcessesOfAHostNeverShareAQpNumber) {
  const Party one(settings_);
  const Party other(settings_);
  const ChannelSpec spec = {.send_depth = 1, .receive_depth = 1};

  // More than a block each, so that both must lease again.
  std::vector<ConnectedChannel> channels;
  std::set<uint32_t> numbers;
  for (uint32_t i = 0; i < 3 * kQpBlockSize; ++i) {
    const Device& device = (i % 2 == 0 ? one : other).device;
    numbers.insert(channels.emplace_back(Must(ConnectedChannel::Create(device, spec))).number());
  }
  EXPECT_EQ(numbers.size(), channels.size());

  ConnectedChannel& last = channels.back();
  ASSERT_OK(last.Connect(channels[channels.size() - 2]));
  EXPECT_EQ(Finish(last, Work::Write({}, {})), IBV_WC_SUCCESS);
}

}  // namespace
}  // namespace fauxband::emu

// The faults of a cluster, in virtual time. emu/link/hosts_test.cc has them between processes.

#include "emu/testing/cluster.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace fauxband::emu {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;
using std::chrono::seconds;

class ClusterFaultsTest : public ClusterTest {
 protected:
  // Each direction in which no packet passes, as "FROM>TO".
  std::string CutDirections() {
    std::vector<std::string> cut;
    for (HostIndex from = 0; from < 3; ++from) {
      for (HostIndex to = 0; to < 3; ++to) {
        if (!Reaches(from, to)) cut.push_back(absl::StrCat(from, ">", to));
      }
    }
    return absl::StrJoin(cut, " ");
  }

  const SocketAddress at_host1_ = DefaultAddressOf(PortAt(1, 0)).WithPort(7000);
};

TEST_F(ClusterFaultsTest, ARuleCutsTheDirectionsThatItNamesAndNoOthers) {
  for (const auto& [rule, cut] : std::vector<std::pair<std::string, std::string>>{
           {"partition from=host2 to=host1", "2>1"},
           {"drop from=host2 to=host1", "2>1"},
           {"corrupt from=host2/faux0 to=host1", "2>1"},
           {"drop from=host2/faux1", ""},
           {"drop from=host0", "0>0 0>1 0>2"},
           {"partition to=host0", "1>0 2>0"},
           {"partition from=host0 to=host0", "0>0"},
           {"partition host=host1", "0>1 1>0 1>2 2>1"},
           {"drop host=host1", "0>1 1>0 1>1 1>2 2>1"},
           {"port-down host=host1 device=faux0", "0>1 1>0 1>1 1>2 2>1"},
           {"port-down host=host1 device=faux1", ""},
       }) {
    const int id = Add(rule);
    EXPECT_EQ(CutDirections(), cut) << rule;
    Remove(id);
    EXPECT_EQ(CutDirections(), "") << rule;
  }
}

TEST_F(ClusterFaultsTest, AOneWayCutFailsRequestsInBothDirections) {
  Add("partition from=host2 to=host1");

  EXPECT_EQ(Ping(2, 1), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(Ping(1, 2), IBV_WC_RETRY_EXC_ERR) << "its acknowledgement is lost";
  EXPECT_EQ(Ping(0, 1), IBV_WC_SUCCESS);
}

TEST_F(ClusterFaultsTest, AFailedCallIsFailedOnItsHostAlone) {
  Add("fail-call host=host1 call=ibv_create_qp");

  EXPECT_OK(ConnectedChannel::Create(DeviceOn(0)));
  EXPECT_THAT(ConnectedChannel::Create(DeviceOn(1)), FailsWith(ENOMEM));
}

TEST_F(ClusterFaultsTest, APeriodRepeatsAnOutageAndTimesEndsThat) {
  const Device device = DeviceOn(1);
  const int id = Add("port-down host=host1 after=1s for=1s period=3s times=2");
  simulation_->RunFor(milliseconds(500));

  std::string states;
  for (int second = 0; second < 9; ++second) {
    states += emulator().QueryPort(device.adapter().port()).state == IBV_PORT_ACTIVE ? '-' : '_';
    simulation_->RunFor(seconds(1));
  }

  EXPECT_EQ(states, "-_--_----");
  EXPECT_EQ(Fired(id), 2) << "once for each outage, not for each of its ports";
}

TEST_F(ClusterFaultsTest, ADelayIsDrawnFromItsWholeRange) {
  const Pair pair = Connect(0, 1);
  Add("delay op=write by=1ms..30ms");

  std::set<Time> times;
  for (int i = 0; i < 100; ++i) {
    const Time start = simulation_->Now();
    ASSERT_EQ(Finish(pair.a, Work::Write({}, {})), IBV_WC_SUCCESS);
    times.insert(simulation_->Now() - start);
  }

  EXPECT_GT(times.size(), 90);
  EXPECT_GE(*times.begin(), milliseconds(1));
  EXPECT_LT(*times.begin(), milliseconds(4));
  EXPECT_GT(*times.rbegin(), milliseconds(27));
  EXPECT_LT(*times.rbegin(), milliseconds(31));
}

TEST_F(ClusterFaultsTest, NobodyIsToldOfACrash) {
  CmSide client(On(0));
  CmSide server(On(1));
  ASSERT_OK(server.Listen(at_host1_));
  ASSERT_OK(Establish(client, server, at_host1_));
  const Pair pair = Connect(0, 1);

  Add("crash host=host1");
  server.Release();
  simulation_->RunFor(hours(1));

  EXPECT_EQ(client.pending_events(), 0);
  EXPECT_THAT(pair.a.TakeEvents(), IsEmpty());
  EXPECT_EQ(Finish(pair.a, Work::Write({}, {})), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(Ping(0, 2), IBV_WC_SUCCESS);
}

TEST_F(ClusterFaultsTest, AHostComesBackFromACrashWithoutItsQps) {
  const Pair pair = Connect(0, 1);
  Add("crash host=host1 for=1s");
  EXPECT_THAT(ConnectedChannel::Create(pair.b.device()), FailsWith(EIO));

  simulation_->RunFor(seconds(1));

  EXPECT_EQ(Ping(0, 1), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(pair.a, Work::Write({}, {})), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(ClusterFaultsTest, APausedHostAnswersLateAndCausesNoError) {
  const Pair pair = Connect(0, 1);
  Add("pause host=host1 for=1m");

  EXPECT_EQ(Ping(0, 2), IBV_WC_SUCCESS);
  EXPECT_LT(simulation_->Now(), seconds(1));
  EXPECT_EQ(Finish(pair.a, Work::Write({}, {})), IBV_WC_SUCCESS);
  EXPECT_GE(simulation_->Now(), seconds(60));
}

TEST_F(ClusterFaultsTest, ABadRuleIsExplained) {
  for (const auto& [rule, message] : std::vector<std::pair<std::string, std::string>>{
           {"drop host=hots1", "host1"},
           {"drop from=host3", "from: "},
           {"drop to=host1/faux7", "to: "},
           {"drop port=2", "port 2"},
           {"port-down from=host1", "\"from\" is no key of port-down"},
           {"crash", "crash needs a host"},
           {"crash host=host1 qp=0x8002", "needs op= or nth="},
           {"drop host=host0 from=host1 to=host2", "no packet can match"},
           {"pause host=host1", "pause needs a duration"},
           {"partition period=1s", "period needs a shorter for="},
           {"partition period=1s for=1s", "period needs a shorter for="},
           {"drop period=1s", "\"period\" is no key of drop"},
           {"delay by=30ms..1ms", "the shorter duration first"},
           {"delay by=1..30ms", "by: "},
       }) {
    EXPECT_THAT(ParseRule(rule, emulator().topology()), FailsSaying(message)) << rule;
  }
}

}  // namespace
}  // namespace fauxband::emu

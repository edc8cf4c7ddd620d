// Hosts and ports, in a simulation.

#include "base/testing/stderr.h"
#include "emu/testing/cluster.h"
#include "emu/topology/load.h"

namespace fauxband::emu {
namespace {

using ::testing::AllOf;

SocketAddress AddressAt(HostIndex host) { return DefaultAddressOf(PortAt(host, 0)).WithPort(7000); }

TEST_F(ClusterTest, EachHostHasDevicesOfItsOwn) {
  EXPECT_NE(DeviceOn(0).guid(), DeviceOn(1).guid());
  EXPECT_EQ(emulator().QueryPort(DeviceOn(0, "faux1").adapter().port()).lid, 2);
  EXPECT_EQ(emulator().QueryPort(DeviceOn(2).adapter().port()).lid, 65);
  EXPECT_THAT(simulation_->UseHost("host3"), FailsSaying("host3"));
}

TEST_F(ClusterTest, AQpNumberMeansNothingOnAnotherHost) {
  const auto receiver = Must(DatagramChannel::Create(DeviceOn(1)));
  const auto sender = Must(DatagramChannel::Create(DeviceOn(0)));
  const Buffer room = Must(Buffer::Create(receiver.device(), 64));
  ASSERT_OK(receiver.PostReceive({room.All()}));
  const auto arrives_through = [&](HostIndex host) {
    const Endpoint endpoint = {PortAt(host, 0), receiver.number(), receiver.Query().qkey};
    const Destination destination = Must(Destination::Create(sender.device(), endpoint));
    Finish(sender, Work::Send({}).To(destination));
    simulation_->Settle();
    return !Must(receiver.receives().Poll()).empty();
  };

  EXPECT_FALSE(arrives_through(2));
  EXPECT_TRUE(arrives_through(1));
}

TEST_F(ClusterTest, EachHostHasItsOwnPortSpace) {
  const SocketAddress any = SocketAddress::Ipv4(INADDR_ANY).WithPort(7000);
  CmSide first(On(1));
  CmSide second(On(2));
  ASSERT_OK(first.Listen(any));
  ASSERT_OK(second.Listen(any));
  EXPECT_THAT(CmSide(On(1)).Listen(any), FailsWith(EADDRNOTAVAIL));
  EXPECT_THAT(CmSide(On(0)).Listen(AddressAt(1)), FailsWith(EADDRNOTAVAIL));

  CmSide client(On(0));
  EXPECT_OK(Establish(client, second, AddressAt(2)));
  EXPECT_EQ(first.pending_events(), 0);
}

TEST_F(ClusterTest, AFailureNamesItsHosts) {
  const Pair pair = Connect(2, 1);
  Add("partition");

  EXPECT_THAT(StderrOf([&] { Finish(pair.a, Work::Write({}, {})); }),
              AllOf(HasSubstr("fauxband: host2 faux0 qp "), HasSubstr("to reach host1 faux0 qp ")));
}

class MixedClusterTest : public ClusterTest {
 protected:
  MixedClusterTest()
      : ClusterTest({.topology = Must(ParseTopology(R"(
          format = 1
          host = [{name = "a", device = [{ports = 2}]},
                  {name = "b", device = [{ports = 2}]},
                  {name = "small", profile = "minimal"},
                  {name = "ethernet", profile = "roce"}])",
                                                    "mixed", DeviceDefaultsOf({})))}) {}
};

TEST_F(MixedClusterTest, OnePortOfADeviceFailsWithoutTheOther) {
  EXPECT_EQ(DeviceOn(0).adapter().attributes().phys_port_cnt, 2);
  EXPECT_EQ(Ping(0, 1, {.port = 2}), IBV_WC_SUCCESS);

  Add("port-down host=b port=2");

  EXPECT_EQ(Ping(0, 1, {.port = 2}), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(Ping(0, 1, {.port = 1}), IBV_WC_SUCCESS);
  EXPECT_THAT(ConnectedChannel::Create(DeviceOn(2), {.port = 2}), FailsWith(EINVAL));
}

TEST_F(MixedClusterTest, EachHostHasTheFeaturesOfItsProfile) {
  EXPECT_OK(DatagramChannel::Create(DeviceOn(0)));
  EXPECT_THAT(DatagramChannel::Create(DeviceOn(2)), FailsWith(EOPNOTSUPP));
}

TEST_F(MixedClusterTest, InfinibandDoesNotReachEthernet) {
  EXPECT_EQ(Ping(3, 3), IBV_WC_SUCCESS);
  EXPECT_EQ(Ping(0, 3), IBV_WC_RETRY_EXC_ERR);
}

}  // namespace
}  // namespace fauxband::emu

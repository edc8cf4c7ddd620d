#include "emu/topology/wire_spec.h"

#include "base/testing/status_matchers.h"
#include "emu/topology/topology.h"

namespace fauxband::emu {
namespace {

SocketAddress Ip(const char* text) { return SocketAddress::Parse(text).value(); }

Topology Devices(int count, LinkLayer link_layer = LinkLayer::kEthernet) {
  return Topology::Uniform(
      1, {count, "faux", std::make_shared<Profile>(Profile{.link_layer = link_layer})});
}

TEST(SubnetTest, HoldsTheAddressesOfItsPrefix) {
  const Subnet ipv4(Ip("192.0.2.70"), 26);
  EXPECT_TRUE(ipv4.Contains(Ip("192.0.2.64")));
  EXPECT_TRUE(ipv4.Contains(Ip("::ffff:192.0.2.127")));
  EXPECT_FALSE(ipv4.Contains(Ip("192.0.2.63")));
  EXPECT_FALSE(ipv4.Contains(Ip("192.0.2.128")));
  const Subnet ipv6(Ip("2001:db8::1"), 65);
  EXPECT_TRUE(ipv6.Contains(Ip("2001:db8::7fff:0:0:0")));
  EXPECT_FALSE(ipv6.Contains(Ip("2001:db8::8000:0:0:0")));
}

TEST(SubnetTest, WidestHasNoOtherFamilyGroupWildcardOrLoopback) {
  const Subnet ipv4(Ip("192.0.2.1"), 0);
  const Subnet ipv6(Ip("2001:db8::1"), 0);
  EXPECT_TRUE(ipv4.Contains(Ip("203.0.113.1")));
  EXPECT_TRUE(ipv6.Contains(Ip("fe80::1")));
  for (const char* other : {"2001:db8::2", "239.0.0.1", "0.0.0.0", "127.0.0.1"})
    EXPECT_FALSE(ipv4.Contains(Ip(other))) << other;
  for (const char* other : {"192.0.2.2", "ff02::1", "::", "::1"})
    EXPECT_FALSE(ipv6.Contains(Ip(other))) << other;
}

TEST(FindWireTest, TakesThePrefixAndMtuOfTheInterface) {
  const WireSpec wire = Must(FindWire("127.0.0.1"));
  EXPECT_EQ(wire.subnet.ToString(), "127.0.0.1/8");
  EXPECT_EQ(wire.interface, "lo");
  EXPECT_EQ(wire.mtu, 4096);
  EXPECT_EQ(Must(FindWire(" 127.9.9.9/24\r")).subnet.ToString(), "127.9.9.9/24");
}

TEST(FindWireTest, SaysWhatIsWrong) {
  for (const char* text : {"eth0", "127.0.0", "/24", "127.0.0.1:4791", "\x1b[2J"})
    EXPECT_THAT(FindWire(text), FailsSaying("expected an address such as")) << text;
  for (const char* text : {"127.0.0.1/", "127.0.0.1/33", "127.0.0.1/-1", "127.0.0.1/255.0.0.0"})
    EXPECT_THAT(FindWire(text), FailsSaying("a prefix from 0 to 32")) << text;
  for (const char* text : {"203.0.113.77", "0.0.0.0", "2001:db8:77::77/64"})
    EXPECT_THAT(
        FindWire(text),
        FailsSaying("is not an address of this machine; give one that it has: 127.0.0.1 on lo"))
        << text;
}

TEST(WiredTopologyTest, OtherAddressesOfTheSubnetAreRemotePortsOfDevice0Alone) {
  const Topology topology =
      Must(Devices(2).WithWire({Subnet(Ip("192.0.2.1"), 24), "eth0", 2, 1024}));
  EXPECT_EQ(topology.FindPort(GidOf(Ip("192.0.2.1"))), kWirePort);
  EXPECT_EQ(topology.FindPort(GidOf(Ip("192.0.3.1"))), kNoPort);
  EXPECT_EQ(topology.FindKnownRemotePort(Ip("192.0.2.2")), kNoPort);
  const PortId remote = topology.FindPort(GidOf(Ip("192.0.2.2")));
  EXPECT_EQ(topology.FindKnownRemotePort(Ip("192.0.2.2")), remote);
  EXPECT_EQ(topology.NameOfPort(remote), "192.0.2.2");
  EXPECT_EQ(topology.ChooseSource(0, remote), kWirePort);
  EXPECT_FALSE(topology.AreLinked(PortAt(0, 1), remote));
  EXPECT_NE(topology.GuidOf(remote), topology.GuidOf(kWirePort));
}

TEST(WiredTopologyTest, AddressesBeyondTheLimitAreUnreachable) {
  const Topology topology = Must(Devices(1).WithWire({Subnet(Ip("10.0.0.1"), 8), "eth0", 2, 1024}));
  const auto find = [&](uint32_t number) {
    return topology.FindPort(GidOf(SocketAddress::Ipv4(0x0a010000 + number)));
  };
  for (uint32_t number = 0; number < RemotePorts::kCapacity; ++number)
    ASSERT_TRUE(IsRemote(find(number)));
  EXPECT_EQ(find(RemotePorts::kCapacity), kNoPort);
  EXPECT_TRUE(IsRemote(find(0)));
}

TEST(WiredTopologyTest, RefusesADeviceThatIsNotRoceAndAnotherInTheSubnet) {
  const WireSpec loopback = {Subnet(Ip("127.0.0.9"), 8), "lo", 1, 4096};
  EXPECT_THAT(Devices(1, LinkLayer::kInfiniBand).WithWire(loopback), FailsSaying("is not RoCE"));
  EXPECT_THAT(Devices(2).WithWire(loopback), FailsSaying("faux1 has the address 127.0.0.2"));
}

}  // namespace
}  // namespace fauxband::emu

#include "emu/topology/load.h"

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"

namespace fauxband::emu {
namespace {

using ::testing::ElementsAre;

constexpr const char* kCluster = R"(format = 1

[[host]]
name = "head"

[[host]]
name = "Store"
profile = "roce"

[[host.device]]
name = "mlx5_0"
addresses = ["10.0.0.1", "10.0.1.1"]

[[host.device]]
profile = "minimal"
ports = 2
)";

DeviceDefaults Defaults() { return {2, "faux", std::make_shared<Profile>()}; }

absl::StatusOr<Topology> Parse(const std::string& text) {
  return ParseTopology(text, "lab.toml", Defaults());
}

std::vector<std::string> PortsIn(const Topology& topology) {
  std::vector<std::string> ports;
  for (size_t host = 0; host < topology.hosts().size(); ++host) {
    for (const PortId port : topology.PortsOf(host)) {
      ports.push_back(absl::StrCat(topology.NameOfPort(port), ", ",
                                   topology.device(port).profile->name, ", ",
                                   topology.AddressOf(port).ToString()));
    }
  }
  return ports;
}

std::string Hosts(int count) {
  std::string text = "format = 1\n";
  for (int i = 0; i < count; ++i) absl::StrAppendFormat(&text, "[[host]]\nname = 'n%d'\n", i);
  return text;
}

TEST(TopologyFileTest, WhatIsLeftOutIsInherited) {
  EXPECT_THAT(
      PortsIn(Must(Parse(kCluster))),
      ElementsAre("head faux0, default, 127.0.0.1", "head faux1, default, 127.0.0.2",
                  "Store mlx5_0 port 1, roce, 10.0.0.1", "Store mlx5_0 port 2, roce, 10.0.1.1",
                  "Store faux1 port 1, minimal, 127.0.1.2",
                  "Store faux1 port 2, minimal, 127.1.1.2"));
}

TEST(TopologyFileTest, ReadsTheSameAsEditorsSaveIt) {
  const std::string clean = kCluster;
  const std::string crlf = absl::StrReplaceAll(clean, {{"\n", "\r\n"}});
  for (const std::string& text :
       {crlf, "\xef\xbb\xbf" + clean, "\xef\xbb\xbf" + crlf, clean.substr(0, clean.size() - 1)}) {
    EXPECT_EQ(PortsIn(Must(Parse(text))), PortsIn(Must(Parse(clean))));
  }
}

TEST(TopologyFileTest, AnErrorNamesFileLineAndKey) {
  struct Case {
    const char* from;
    const char* to;
    const char* message;
  };
  for (const auto& [from, to, message] : std::vector<Case>{
           {"format = 1", "", "lab.toml:1: format: missing"},
           {"format = 1", "format = 2", "lab.toml:1: format: this version reads only"},
           {"format = 1", "format = 1\nhosts = 3", "lab.toml:2: hosts: unknown key"},
           {"name = \"head\"", "", "lab.toml:3: host.name: missing"},
           {"\"head\"", "\"a b\"", "lab.toml:4: host.name: "},
           {"\"head\"", "7", "lab.toml:4: host.name: expected some text"},
           {"\"head\"", "\"STORE\"", "lab.toml:7: host.name: \"Store\" is already used on line 4"},
           {"\"roce\"", "\"rock\"", "lab.toml:8: host.profile: "},
           {"mlx5_0", "faux1", "host.device.name: \"faux1\" is already used on line 11"},
           {"10.0.1.1", "10.0.0.1", "lab.toml:12: host.device.addresses: 10.0.0.1 is already used"},
           {"10.0.1.1", "127.0.0.2", "lab.toml:12: host.device.addresses: 127.0.0.2 is already"},
           {"10.0.1.1", "127.1.1.2", "the default address 127.1.1.2 is already used on line 12"},
           {"10.0.1.1", "10.0.1.256", "lab.toml:12: host.device.addresses: expected a unicast"},
           {"10.0.1.1", "224.0.0.1", "lab.toml:12: host.device.addresses: expected a unicast"},
           {"addresses", "ports = 1\naddresses",
            "lab.toml:13: host.device.addresses: expected one"},
           {"ports = 2", "ports = 3", "lab.toml:16: host.device.ports: expected 1 or 2"},
           {"ports = 2", "port = 2",
            "lab.toml:16: host.device.port: unknown key; the nearest is host.device.ports"},
           {"ports = 2", "ports =", "lab.toml:16: not valid TOML"},
       }) {
    EXPECT_THAT(Parse(absl::StrReplaceAll(kCluster, {{from, to}})), FailsSaying(message)) << to;
  }
  EXPECT_THAT(Parse("format = 1"), FailsSaying("lab.toml:1: host: missing"));
}

TEST(TopologyFileTest, HasLimits) {
  EXPECT_EQ(Must(Parse(Hosts(250))).hosts().size(), 250);
  EXPECT_THAT(Parse(Hosts(251)), FailsSaying("lab.toml:502: host: the limit is 250"));

  std::string devices = Hosts(1);
  for (int i = 0; i < 16; ++i) devices += "[[host.device]]\n";
  EXPECT_EQ(Must(Parse(devices)).PortsOf(0).size(), 16);
  EXPECT_THAT(Parse(devices + "[[host.device]]"), FailsSaying(":20: host.device: the limit is 16"));
}

TEST(TopologyFileTest, FindsAProfileBesideItself) {
  const std::filesystem::path folder = testing::TempDir() + "my lab";
  std::filesystem::create_directory(folder);
  std::ofstream(folder / "card.toml") << "format = 1\nmtu = 512\n";
  std::ofstream(folder / "lab.toml") << Hosts(1) << "profile = 'card.toml'";

  EXPECT_EQ(Must(LoadTopology(folder / "lab.toml", Defaults())).device(0).profile->mtu, 512);
}

TEST(TopologyTest, NoTwoPortsOfTheLargestFabricShareAnAddress) {
  const Topology topology = Topology::Uniform(kMaxHosts, {kMaxDevices, "faux", Defaults().profile});
  for (HostIndex host = 0; host < kMaxHosts; ++host) {
    for (const PortId port : topology.PortsOf(host)) {
      ASSERT_EQ(topology.FindPort(GidOf(topology.AddressOf(port))), port);
      ASSERT_EQ(topology.FindPort(LinkLocalGidOf(port)), port);
      ASSERT_LT(LidOf(port), kFirstMulticastLid);
    }
  }
}

TEST(TopologyTest, AHostSendsFromThePortOnTheDestinationsNetwork) {
  const Topology topology = Must(Parse(Hosts(1) + R"(
    device = [{addresses = ["10.0.0.1", "10.0.1.1"]}, {profile = "roce"}]
    [[host]]
    name = "b"
    device = [{addresses = ["10.0.1.2"]}, {addresses = ["10.0.0.2"]}])"));

  EXPECT_EQ(topology.ChooseSource(0, PortAt(1, 0)), PortAt(0, 0, 2));
  EXPECT_EQ(topology.ChooseSource(0, PortAt(1, 1)), PortAt(0, 0, 1));
  EXPECT_EQ(topology.ChooseSource(1, PortAt(0, 1)), kNoPort) << "b has no Ethernet";
}

}  // namespace
}  // namespace fauxband::emu

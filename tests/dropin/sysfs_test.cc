// What programs find out without verbs: from /sys, and over RDMA netlink.

#include <string>

#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class SysfsTest : public FabricTest {
 protected:
  // In the script, $first is the folder of the first device, and `fault` changes the rules.
  std::string Run(const Words& options, const std::string& script) {
    run_options_ = options;
    const std::string start = R"(first=/sys/class/infiniband/faux0 PATH=$PATH:/usr/sbin
                                 fault() { "$0" fault "$@" >/dev/null; }
                                 )";
    const Program& program = Start({"sh", "-ec", start + script, prefix_ / "bin/fauxband"});
    EXPECT_EQ(program.Wait(), 0);
    return program.output();
  }
};

TEST_F(SysfsTest, ACardShowsItsFirmwareTypeRateAndInterface) {
  EXPECT_EQ(Run({"--profile", "connectx6"},
                "cat $first/fw_ver $first/hca_type $first/ports/1/rate "
                "$first/ports/1/gid_attrs/ndevs/0"),
            "20.37.1700\nMT4123\n200 Gb/sec (4X HDR)\nlo\n");
}

TEST_F(SysfsTest, RdmaListsTheDevicesAndTheirLinks) {
  EXPECT_THAT(Run({}, "rdma link show"), ContainsRegex("faux0/1 .*state ACTIVE.*faux1/1 .*ACTIVE"));
  EXPECT_THAT(Run({}, "rdma dev"),
              ContainsRegex("0: faux0: node_type ca (protocol ib )?fw 1.0.0 .*1: faux1: "));
  EXPECT_EQ(Run({"--profile", "iwarp", "--devices", "3"},
                "rdma -j dev | jq -r '.[2].node_type'; "
                "rdma -j link show faux1/1 | jq -r '.[] | .ifname, .netdev'"),
            "rnic\nfaux1\nlo\n");
}

// As UCX does: RDMA_NLDEV_CMD_GET for device 1.
TEST_F(SysfsTest, ANetlinkRequestMayComeInParts) {
  EXPECT_EQ(Run({}, R"py(/usr/bin/python3 -c "if True:
      import socket, struct
      rdma = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 20)
      rdma.sendmsg([struct.pack('IHHII', 24, 0x1401, 1, 0, 0), struct.pack('HHI', 8, 1, 1)])
      print(b'faux1' in rdma.recv(4096))")py"),
            "True\n");
}

TEST_F(SysfsTest, APortThatIsDownFromTheStartIsNeverSeenUp) {
  EXPECT_THAT(Run({"--fault", "port-down device=faux0"}, "cat $first/ports/1/state; rdma link"),
              ContainsRegex("^1: DOWN\n.*faux0/1 [^\n]*state DOWN.*faux1/1 [^\n]*state ACTIVE"));
}

TEST_F(SysfsTest, OutagesComeAndGo) {
  // Each loop ends only when the state has changed.
  Run({"--profile", "roce"}, R"(
      fault add port-down device=faux0
      until grep -q DOWN $first/ports/1/state; do :; done
      fault add gid-change device=faux0
      until test -e $first/ports/1/gids/2; do :; done
      fault add device-remove device=faux0
      while test -e $first; do :; done
      test `ls /sys/class/infiniband` = faux1
      fault clear
      until grep -qs ACTIVE $first/ports/1/state && test -e $first/ports/1/gids/1; do :; done)");
}

TEST_F(SysfsTest, CountersAddUpWhatAllProcessesHaveSent) {
  const std::string counters = "cat $first/ports/1/counters/port_xmit_data ";
  EXPECT_EQ(Run({}, counters), "0\n");
  // Each ping reads 4000 bytes from the client, and writes them back.
  const std::string output = Run({}, R"(
      rping -s -a 127.0.0.1 -C 100 -S 4000 >/dev/null 2>&1 &
      until rping -c -a 127.0.0.1 -C 100 -S 4000 >/dev/null 2>&1; do kill -0 $!; done
      wait
      )" + counters + "/sys/class/infiniband/faux1/ports/1/counters/port_rcv_packets");
  EXPECT_THAT(std::stoi(output) * 4, testing::AllOf(testing::Ge(800'000), testing::Lt(820'000)));
  EXPECT_THAT(output, testing::EndsWith("\n0\n"));
}

TEST_F(SysfsTest, LibfabricOffersEveryDevice) {
  const std::string offers = Run({"--devices", "3"}, "fi_info -p verbs -t FI_EP_MSG");
  for (const char* device : {"faux0", "faux1", "faux2"})
    EXPECT_THAT(offers, HasSubstr(std::string("domain: ") + device));
}

}  // namespace
}  // namespace fauxband::e2e

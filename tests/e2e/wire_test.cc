// `fauxband run --wire`, between addresses of loopback. tests/wire has real interfaces.

#include <sys/wait.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "base/testing/reference_dat.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class WireTest : public FabricTest {
 protected:
  const Program& StartServer(const std::string& command, const std::string& options = "") {
    return StartRun(Words{"--wire", server_, "--fabric", fabric_} + Split(options),
                    Split("stdbuf -oL " + command));
  }
  const Program& StartClient(const std::string& command, const Words& options = {}) {
    return StartRun(Words{"--wire", client_} + options, Split("stdbuf -oL " + command));
  }
  std::string OnFabric(const std::string& command) const {
    return OutputOf(Fauxband(Split(command) + Words{"--fabric", fabric_}));
  }

  // A listener, and a writer that has reached it.
  std::pair<const Program&, const Program&> StartWriting(const std::string& options = "") {
    const Program& listener = StartServer("tests/e2e/survivor listen " + server_, options);
    EXPECT_TRUE(listener.WaitForOutput("listening"));
    const Program& writer = StartClient("tests/e2e/survivor write " + server_);
    EXPECT_TRUE(writer.WaitForOutput("writing"));
    return {listener, writer};
  }
  const Program& StartRpingServer(const std::string& options = "") {
    const Program& server = StartServer("rping -s -C 3 -V -d -a " + server_, options);
    EXPECT_TRUE(server.WaitForOutput("rdma_listen"));
    return server;
  }

  const std::string server_ = LoopbackAddress(1);
  const std::string client_ = LoopbackAddress(2);
  const std::string rping_client_ = "rping -c -C 3 -V -v -a " + server_;
};

TEST_F(WireTest, WithoutItNothingOpensANetworkSocket) {
  const std::string log = scratch_ / "calls";
  const auto calls_with = [&](const Words& options) {
    OutputOf(Words{"strace", "-f", "-o", log, "-e", "trace=socket"} +
             Fauxband({"run", "--check", "--pcap", scratch_ / "pcap"}) + options +
             Words{"--", "sh", "-ec",
                   "$0 private-data fixed; $1 late-listen fixed; fauxband status",
                   "emu/checks/mistakes/dat_mistakes", "emu/checks/mistakes/verbs_mistakes"});
    return ReadSmallFile(log, 1 << 24).value();
  };
  EXPECT_THAT(calls_with({}), AllOf(HasSubstr("AF_UNIX"), Not(ContainsRegex("AF_INET|AF_PACKET"))));
  OutputOf(Words{"strace", "-f", "-o", log, "-e", "trace=socket"} +
           Fauxband({"run", "--wire", server_, "--", "true"}));
  EXPECT_THAT(ReadSmallFile(log, 1 << 24).value(), HasSubstr("AF_INET"));
}

TEST_F(WireTest, WhatCannotWorkStopsTheRunBeforeItsCommand) {
  const auto refusal = [this](const std::string& options) {
    return OutputOf(Fauxband({"run"}) + Split(options) + Words{"--", "touch", scratch_ / "ran"}, 2);
  };
  EXPECT_THAT(refusal("--wire 203.0.113.77"),
              HasSubstr("--wire: 203.0.113.77 is not an address of this machine"));
  EXPECT_THAT(refusal("--deterministic --wire " + server_), HasSubstr("go by real time"));
  EXPECT_THAT(refusal("--profile default --wire " + server_), HasSubstr("not RoCE"));
  const Program& holder = StartServer("sh");
  holder.Type("echo started\n");
  ASSERT_TRUE(holder.WaitForOutput("started"));
  EXPECT_THAT(refusal("--wire " + server_), HasSubstr("UDP port 4791 of " + server_ + " is held"));
  EXPECT_THAT(refusal("--fabric " + fabric_.string() + " --wire " + client_),
              HasSubstr("a fabric of its own"));
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "ran"));
  holder.Type("exit\n");
}

TEST_F(WireTest, VariableWithoutARunSaysWhatItNeeds) {
  EXPECT_THAT(OutputOf({"env", "FAUXBAND_WIRE=" + server_,
                        "LD_LIBRARY_PATH=" + InstalledLibrary("verbs"), "ibv_devices"},
                       1),
              HasSubstr("only under `fauxband run`"));
}

TEST_F(WireTest, DeviceHasTheAddressAsEachGidAndTheInterfacesMtu) {
  const std::string listing = StartServer("ibv_devinfo -v").Finish();
  EXPECT_THAT(listing, AllOf(ContainsRegex("GID\\[  0\\]:\\s+::ffff:" + server_ + ", RoCE v2"),
                             ContainsRegex("GID\\[  1\\]:\\s+::ffff:" + server_ + ", RoCE v2"),
                             ContainsRegex("active_mtu:\\s+4096"), Not(HasSubstr("faux1"))));
}

TEST_F(WireTest, RunInsideARunSharesItsWire) {
  StartRpingServer();
  EXPECT_THAT(StartClient("fauxband run -- " + rping_client_).Finish(), HasSubstr("rdma-ping-2"));
}

TEST_F(WireTest, AddressOutsideThePrefixIsUnreachable) {
  const Program& client =
      StartRun({"--wire", client_ + "/32"}, Split("rping -c -C 1 -a 203.0.113.77"));
  EXPECT_THAT(client.Finish(), AllOf(HasSubstr("ADDR_ERROR"), HasSubstr("holds no other address")));
}

TEST_F(WireTest, RunThatHasDroppedPacketsSaysSoAtItsEnd) {
  const Program& server = StartRun({"--wire", server_ + "/32", "--fabric", fabric_}, {"sh"});
  server.Type("echo started\n");
  ASSERT_TRUE(server.WaitForOutput("started"));
  EXPECT_THAT(StartClient(rping_client_, {"--time-scale", "0.001"}).Finish(),
              HasSubstr("UNREACHABLE"));
  server.Type("exit\n");
  EXPECT_THAT(server.Finish(),
              ContainsRegex("wire " + server_ + "/32: sent 0, .*outside prefix [1-9]"));
}

TEST_F(WireTest, CaptureHasBothDirectionsAndAStrictCheckedRunPasses) {
  const std::string pcap = scratch_ / "run.pcap";
  const Program& server = StartRpingServer("--pcap " + pcap);
  const Program& client = StartClient(rping_client_, {"--strict", "--checks", "all,-leak"});
  EXPECT_EQ(client.Wait(), 0) << client.output();
  server.Finish();

  const std::string packets =
      OutputOf(Words{"tshark", "-r", pcap} +
               Split("-T fields -E separator=| -e ip.src -e ip.dst -e _ws.col.Info"));
  for (const char* inbound : {"ConnectRequest", "ReadyToUse", "Send Only", "Read Response Only"})
    EXPECT_THAT(packets,
                ContainsRegex(absl::StrCat(client_, "[|]", server_, "[|][^\n]*", inbound)));
  for (const char* outbound : {"ConnectReply", "Read Request", "Write Only", "Acknowledge"})
    EXPECT_THAT(packets,
                ContainsRegex(absl::StrCat(server_, "[|]", client_, "[|][^\n]*", outbound)));
  EXPECT_THAT(packets, Not(HasSubstr("Malformed")));
}

TEST_F(WireTest, CheckFindsAMistakeThatOnlyThePeersAnswerShows) {
  const Program& server = StartRun({"--wire", server_, "--fault", "rnr times=3"},
                                   Split("stdbuf -oL rping -s -C 3 -d -a " + server_));
  ASSERT_TRUE(server.WaitForOutput("rdma_listen"));
  const Program& client = StartClient(rping_client_, {"--checks", "rnr", "--time-scale", "0.01"});
  EXPECT_THAT(client.Finish(), HasSubstr("its peer, " + server_ + " qp 0x008002, had no receive"));
  EXPECT_EQ(client.Wait(), 86);
}

TEST_F(WireTest, StatusShowsTheWireAndEachQpsPeer) {
  const auto [listener, writer] = StartWriting();
  EXPECT_THAT(OnFabric("status"), AllOf(ContainsRegex("wire " + server_ + "/8: sent [1-9]"),
                                        HasSubstr("to " + client_ + " qp 0x")));
  listener.Signal(SIGKILL);
}

// CM-5
TEST_F(WireTest, PeerOfAKilledProcessIsDisconnected) {
  const auto [listener, writer] = StartWriting();
  listener.Signal(SIGKILL);
  EXPECT_THAT(writer.Finish(), HasSubstr("first sign: RDMA_CM_EVENT_DISCONNECTED"));
}

TEST_F(WireTest, KilledRunDisconnectsItsPeerAndFreesThePort) {
  {
    const cli::Process listener(
        Fauxband({"run", "--wire", server_, "--", "tests/e2e/survivor", "listen", server_}));
    ASSERT_TRUE(listener.WaitForOutput("listening"));
    const cli::Process writer(
        Fauxband({"run", "--wire", client_, "--", "tests/e2e/survivor", "write", server_}));
    ASSERT_TRUE(writer.WaitForOutput("writing"));
    ASSERT_EQ(kill(listener.pid(), SIGKILL), 0);
    EXPECT_EQ(writer.Wait(), 0);
    EXPECT_THAT(writer.output(), HasSubstr("first sign: RDMA_CM_EVENT_DISCONNECTED"));
  }
  // Its command and its gateway have become this process's children.
  ASSERT_TRUE(Eventually([] { return waitpid(-1, nullptr, WNOHANG) == -1; }));
  EXPECT_EQ(StartServer("true").Wait(), 0);
}

TEST_F(WireTest, RunThatTimesOutDisconnectsItsPeer) {
  const auto [listener, writer] = StartWriting("--timeout 5s");
  EXPECT_THAT(writer.Finish(), HasSubstr("first sign: RDMA_CM_EVENT_DISCONNECTED"));
  EXPECT_EQ(listener.Wait(), 124);
}

TEST_F(WireTest, CrashedHostTellsItsPeerNothing) {
  const auto [listener, writer] = StartWriting();
  OnFabric("fault add crash host=host0");
  EXPECT_THAT(writer.Finish(), HasSubstr("first sign: transport retry counter exceeded"));
  OnFabric("fault clear");
}

TEST_F(WireTest, PortThatIsDownRejectsNoRequest) {
  const Program& server = StartRun({"--wire", server_, "--fault", "port-down"}, {"sh"});
  server.Type("echo started\n");
  ASSERT_TRUE(server.WaitForOutput("started"));
  EXPECT_THAT(StartClient(rping_client_, {"--time-scale", "0.001"}).Finish(),
              HasSubstr("UNREACHABLE"));
  server.Type("exit\n");
}

// RC-3
TEST_F(WireTest, JobThatTheTerminalHasStoppedCostsNoConnection) {
  const auto [listener, writer] = StartWriting();
  ASSERT_EQ(kill(-listener.pid(), SIGSTOP), 0);
  // It waits for the stopped process for twice as long as the writer's retries last.
  EXPECT_THAT(OnFabric("status"), HasSubstr("does not answer"));
  ASSERT_EQ(kill(-listener.pid(), SIGCONT), 0);
  EXPECT_THAT(OnFabric("status"), HasSubstr("RTS"));
  EXPECT_THAT(writer.output(), Not(HasSubstr("first sign")));
  listener.Signal(SIGKILL);
}

TEST_F(WireTest, DatProgramsExchangeDatagrams) {
  SKIP_WITHOUT_REFERENCE_DAT();
  AwaitTurnAtDtestPort();
  const Program& server = StartServer("dtestx -u -P faux0 -s");
  ASSERT_TRUE(server.WaitFor([] { return IsListening(kDtestPort); }));
  EXPECT_THAT(StartClient("dtestx -u -P faux0 -c -h " + server_).Finish(),
              HasSubstr("test PASSED"));
  EXPECT_THAT(server.Finish(), HasSubstr("test PASSED"));
}

}  // namespace
}  // namespace fauxband::e2e

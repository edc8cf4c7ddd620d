// Hosts and the faults of a cluster, from the command line and with unmodified programs.

#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/testing/reference_dat.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kKilled = 128 + SIGKILL;

class HostsTest : public FabricTest {
 protected:
  HostsTest() { run_options_ = {"--hosts", "3", "--time-scale", "0.05"}; }

  const Program& StartOn(const std::string& host, const std::string& command) {
    return StartStock(Words{"fauxband", "on", host, "--"} + Split(command));
  }
  std::string Fault(const std::string& args) const {
    return OutputOf(Fauxband({"fault", "--fabric", fabric_}) + Split(args));
  }
  // A run of its own, whose command is a script.
  std::string Script(const std::string& options, const std::string& script, int status = 0) const {
    return OutputOf(Fauxband({"run"}) + Split(options) + Words{"--", "bash", "-ec", script},
                    status);
  }

  // The processes whose parents a crash has killed are this one's children.
  static bool OrphansHaveEnded() {
    return Eventually([] { return waitpid(-1, nullptr, WNOHANG) == -1; });
  }

  // A listener on host1, and a writer on host0 that has reached it.
  std::pair<const Program&, const Program&> StartWriting() {
    const Program& listener = StartOn("host1", "tests/e2e/survivor listen 127.0.1.1");
    EXPECT_TRUE(listener.WaitForOutput("listening"));
    const Program& writer = StartOn("host0", "tests/e2e/survivor write 127.0.1.1");
    EXPECT_TRUE(writer.WaitForOutput("writing"));
    return {listener, writer};
  }
};

TEST_F(HostsTest, RpingCrossesHostsExceptWhereAPartitionCutsIt) {
  run_options_ = run_options_ + Words{"--fault", "partition from=host2 to=host1"};
  const Program& server = StartOn("host1", "rping -s -a 127.0.1.1 -C 10 -V -d");
  ASSERT_TRUE(server.WaitForOutput("rdma_listen"));
  const std::string client = "rping -c -a 127.0.1.1 -C 10 -V -v";

  const Program& cut_off = StartOn("host2", client);
  EXPECT_THAT(cut_off.Finish(), AllOf(HasSubstr("UNREACHABLE"), Not(HasSubstr("rdma-ping"))));
  EXPECT_THAT(server.output(), Not(HasSubstr("CONNECT_REQUEST")));

  const Program& spared = StartOn("host0", client);
  EXPECT_THAT(spared.Finish(), HasSubstr("rdma-ping-9"));
  EXPECT_EQ(spared.Wait(), 0);
}

TEST_F(HostsTest, LibfabricFindsTheAddressOfItsOwnHost) {
  EXPECT_THAT(
      StartOn("host2", "fi_info -p verbs -t FI_EP_MSG -v").Finish(),
      AllOf(HasSubstr("src_addr: fi_sockaddr_in://127.0.2.1:"), Not(HasSubstr("://127.0.0.1"))));
}

TEST_F(HostsTest, DapltestCrossesHostsExceptWhereAPartitionCutsIt) {
  SKIP_WITHOUT_REFERENCE_DAT();
  run_options_ = run_options_ + Words{"--fault", "partition from=host2 to=host1"};
  const Program& server = StartOn("host1", "dapltest -T S -D faux0");
  ASSERT_TRUE(server.WaitForOutput("Service Point Ready"));
  const std::string client =
      "dapltest -T T -s 127.0.1.1 -D faux0 -i 50 -V client RW 9000 1 server RR 9000 1";

  EXPECT_THAT(StartOn("host2", client).Finish(),
              AllOf(HasSubstr("UNREACHABLE"), Not(HasSubstr("Total WQE"))));

  EXPECT_THAT(StartOn("host0", client).Finish(),
              AllOf(HasSubstr("Total WQE"), Not(HasSubstr("Validation Error"))));
  ASSERT_TRUE(server.WaitFor(
      [&] { return Words(absl::StrSplit(server.output(), "Service Point Ready")).size() > 2; }));
  StartOn("host0", "dapltest -T Q -s 127.0.1.1 -D faux0");
}

TEST_F(HostsTest, AfterACrashTheFirstSignIsThatRetriesRunOut) {
  const auto [listener, writer] = StartWriting();
  EXPECT_THAT(OutputOf(Fauxband({"status", "--fabric", fabric_})),
              AllOf(HasSubstr("survivor on host0"), HasSubstr("survivor on host1"),
                    HasSubstr("to host1 faux0 qp ")));

  Fault("add crash host=host1");

  EXPECT_EQ(listener.Wait(), kKilled);
  EXPECT_THAT(writer.Finish(), AllOf(HasSubstr("first sign: transport retry counter exceeded"),
                                     HasSubstr("crash host=host1")));
  Fault("clear");
}

TEST_F(HostsTest, AfterAKillTheFirstSignIsADisconnect) {
  const auto [listener, writer] = StartWriting();

  listener.Signal(SIGKILL);

  EXPECT_THAT(writer.Finish(), HasSubstr("first sign: RDMA_CM_EVENT_DISCONNECTED"));
}

TEST_F(HostsTest, APausedHostStopsAndResumesAndItsPeerSeesNothing) {
  const auto [listener, writer] = StartWriting();
  const auto is_stopped = [&program = listener] {
    return absl::StrContains(program.Status("State"), "stopped");
  };

  Fault("add pause host=host1 for=1h");
  EXPECT_TRUE(Eventually(is_stopped));
  Fault("remove pause for=1h host=host1");
  EXPECT_TRUE(Eventually([&] { return !is_stopped(); }));

  EXPECT_THAT(writer.output(), Not(HasSubstr("first sign")));
  listener.Signal(SIGKILL);
}

TEST_F(HostsTest, APauseEndsByItself) {
  EXPECT_THAT(Script("--hosts 2", R"(
    exec 3< <(exec fauxband on host1 -- bash -c 'trap "echo resumed; exit" CONT; echo up; while :; do :; done')
    read -u 3
    fauxband fault add pause host=host1 for=500ms
    cat <&3; wait $!)"),
              HasSubstr("resumed"));
}

TEST_F(HostsTest, ACrashKillsAllThatIsOnTheHostAndNothingStartsThereUntilItEnds) {
  EXPECT_THAT(Script("--hosts 3", R"(
    on() { exec fauxband on "$1" -- sh -c 'echo up; exec tail -f /dev/null'; }
    exec 3< <(on host1); victim=$!
    exec 4< <(on host2); other=$!
    read -u 3; read -u 4
    fauxband fault add crash host=host1
    wait $victim || echo "victim: $?"
    fauxband on host1 -- true || echo "during: $?"
    fauxband fault remove 1
    fauxband on host1 -- echo after
    kill $other; wait $other || echo "other: $?")"),
              AllOf(HasSubstr("victim: 137"), HasSubstr("during: 137"), HasSubstr("after\n"),
                    HasSubstr("other: 143")));
}

TEST_F(HostsTest, NoProcessOfAHostOutlivesACrashThatAPacketSetsOff) {
  for (const char* duration : {"1h", "1us"}) {
    const std::string rule = absl::StrCat("crash host=host1 op=write nth=3 for=", duration);
    EXPECT_THAT(Script("--hosts 2 --time-scale 0.05", "fauxband fault add " + rule + R"(
      exec 3< <(exec fauxband on host1 -- sh -c 'tests/e2e/survivor listen 127.0.1.1; echo cleaning up')
      read -u 3
      tests/e2e/survivor write 127.0.1.1
      cat <&3)"),
                AllOf(HasSubstr("first sign: transport retry"), Not(HasSubstr("cleaning up"))))
        << rule;
    EXPECT_TRUE(OrphansHaveEnded());
  }
}

TEST_F(HostsTest, ACrashFindsProcessesThatHaveClearedTheirEnvironment) {
  EXPECT_THAT(Script("--hosts 2 --timeout 1m", R"(
    exec 3< <(exec fauxband on host1 -- env -i sh -c 'tail -f /dev/null & echo up; wait')
    read -u 3
    fauxband fault add crash host=host1
    cat <&3
    fauxband fault list)"),
              HasSubstr("crash host=host1  # fired 1\n"));
  EXPECT_TRUE(OrphansHaveEnded());
}

// As when the run has killed the same host, and ended, while `fauxband fault` was at it.
TEST_F(HostsTest, ACrashLeavesNoRecordInAFabricThatAllHaveLeft) {
  const cli::Process resident({"env", "FAUXBAND_FABRIC=" + fabric_.string(), "FAUXBAND_HOST=host1",
                               "FAUXBAND_RUN_FOLDER=gone", "sh", "-c", "echo up; read -r line"});
  ASSERT_TRUE(resident.WaitForOutput("up"));
  Fault("--hosts 3 add crash host=host1");
  EXPECT_EQ(resident.Wait(), kKilled);
  Fault("clear");
  EXPECT_TRUE(std::filesystem::is_empty(fabric_));
}

TEST_F(HostsTest, APeerThatSleptThroughACrashIsNotToldOfIt) {
  const auto [listener, writer] = StartWriting();
  Fault("add pause host=host0 for=1h");
  ASSERT_TRUE(Eventually(
      [&program = writer] { return absl::StrContains(program.Status("State"), "stopped"); }));

  Fault("add crash host=host1");
  EXPECT_EQ(listener.Wait(), kKilled);
  Fault("clear");

  EXPECT_THAT(writer.Finish(), HasSubstr("first sign: transport retry counter exceeded"));
}

TEST_F(HostsTest, TheRunWarnsIfNoProcessWasOnTheHost) {
  EXPECT_THAT(OutputOf(Fauxband({"run", "--hosts", "2", "--host-from", "TYPO", "--fault",
                                 "crash host=host1", "ibv_devinfo"})),
              AllOf(HasSubstr("\"crash host=host1\" never fired"),
                    HasSubstr("no process that used a device had the variable TYPO")));
  EXPECT_THAT(Script("--hosts 2 --host-from RANK", "RANK=1 ibv_devinfo"),
              Not(HasSubstr("warning")));
}

TEST_F(HostsTest, APausedCommandCanBeTerminated) {
  const Program& program = StartOn("host1", "tests/e2e/survivor listen 127.0.1.1");
  ASSERT_TRUE(program.WaitForOutput("listening"));
  Fault("add pause host=host1 for=1h");
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(program.Status("State"), "stopped"); }));

  kill(program.pid(), SIGTERM);

  EXPECT_EQ(program.Wait(), 128 + SIGTERM);
  Fault("clear");
}

TEST_F(HostsTest, AnOutageFiresOnceAndOneRuleHeals) {
  const std::string output = Script("--hosts 2", R"(
    state() { fauxband on $1 -- ibv_devinfo -d faux0 | grep -o 'PORT_[A-Z]*'; }
    fauxband fault add 'port-down host=host0; port-down host=host1'
    echo $(state host0) $(state host1) $(state host1)
    fauxband fault list
    fauxband fault remove port-down host=host1
    echo $(state host0) $(state host1)
    fauxband fault remove drop)",
                                    2);

  EXPECT_THAT(output, AllOf(HasSubstr("PORT_DOWN PORT_DOWN PORT_DOWN\n"
                                      "port-down host=host0  # fired 1\n"
                                      "port-down host=host1  # fired 1\n"
                                      "PORT_DOWN PORT_ACTIVE\n"),
                            HasSubstr("the fabric has no rule \"drop\"")));
}

TEST_F(HostsTest, EachHostHasItsOwnDevicesInSysAndDatConf) {
  const std::string topology = scratch_ / "lab.toml";
  std::ofstream(topology) << R"(
    format = 1
    host = [{name = "a"}, {name = "b", device = [{name = "mlx5_0", ports = 2}]}])";

  EXPECT_EQ(Script("--topology " + topology, R"(
    for host in a b; do
      fauxband on $host -- sh -c 'echo $(ls /sys/class/infiniband) $(cut -d " " -f 1 $DAT_OVERRIDE | uniq)'
    done
    fauxband on b -- cat /sys/class/infiniband/mlx5_0/ports/{1,2}/lid)"),
            "faux0 faux1 faux0 faux1\nmlx5_0 mlx5_0 mlx5_0-2\n0x21\n0x31\n");
}

TEST_F(HostsTest, VerbsAndDatUseTheSecondPortWhileTheFirstIsDown) {
  const std::string topology = scratch_ / "lab.toml";
  std::ofstream(topology) << R"(
    format = 1
    host = [{name = "a", device = [{addresses = ["10.0.0.1", "10.0.1.1"]}]},
            {name = "b", device = [{addresses = ["10.0.0.2", "10.0.1.2"]}]}])";
  run_options_ = {"--topology", topology, "--profile", "roce", "--fault", "port-down port=1"};

  ASSERT_TRUE(StartOn("b", "rping -s -a 10.0.1.2 -C 2 -d").WaitForOutput("rdma_listen"));
  EXPECT_THAT(StartOn("a", "rping -c -a 10.0.1.2 -C 2 -v").Finish(), HasSubstr("rdma-ping-1"));

  SKIP_WITHOUT_REFERENCE_DAT();
  const Program& server = StartOn("b", "dapltest -T S -D faux0-2");
  ASSERT_TRUE(server.WaitForOutput("Service Point Ready"));
  EXPECT_EQ(StartOn("a", "dapltest -T Q -s 10.0.1.2 -D faux0-2").Wait(), 0);
  EXPECT_EQ(server.Wait(), 0);
}

TEST_F(HostsTest, TheLastOf250HostsIsReachedAndCapturesAndTracesNameIt) {
  const std::string pcap = scratch_ / "run.pcap";
  const std::string trace = scratch_ / "run.json";
  Script(absl::StrCat("--hosts 250 --pcap ", pcap, " --trace ", trace), R"(
    exec 3< <(exec fauxband on host249 -- stdbuf -oL rping -s -a 127.0.249.2 -C 1 -d)
    until [[ $line == rdma_listen ]]; do read -u 3 line; done
    fauxband on host7 -- rping -c -a 127.0.249.2 -C 1
    cat <&3; wait $!)");

  EXPECT_THAT(OutputOf({"tshark", "-r", pcap, "-T", "fields", "-e", "ip.src", "-e", "ip.dst"}),
              AllOf(HasSubstr("127.0.7.2\t127.0.249.2"), HasSubstr("127.0.249.2\t127.0.7.2")));
  EXPECT_THAT(OutputOf({"cat", trace}), AllOf(HasSubstr("host7"), HasSubstr("host249")));
}

TEST_F(HostsTest, MistakesAreRefusedBeforeTheCommand) {
  EXPECT_THAT(Script("--hosts 251", "echo ran", 2), ContainsRegex("^fauxband: --hosts: .*250"));
  EXPECT_THAT(Script("--hosts 2", "fauxband on host2 -- echo ran", 2),
              AllOf(HasSubstr("host2"), Not(HasSubstr("ran\n"))));
  EXPECT_THAT(OutputOf(Fauxband(Split("on host0 -- true")), 2), HasSubstr("only inside a run"));
}

TEST_F(HostsTest, OpenMpiRunsFourRanksOnFourHosts) {
  const Words mpirun = Split(
      "mpirun -np 4 --oversubscribe --allow-run-as-root --mca pml ucx --mca osc ucx --mca btl self "
      "--mca pml_ucx_tls any --mca pml_ucx_devices any --mca oob_tcp_if_include lo "
      "-x UCX_TLS=rc,self /usr/bin/python3 -c");
  const std::string program =
      "from mpi4py.MPI import COMM_WORLD as world\n"
      "ranks = world.alltoall([world.rank] * 4)\n"
      "if world.rank == 0: print('heard from', ranks)";
  run_options_ = Split("--hosts 4 --host-from OMPI_COMM_WORLD_RANK");
  // These fire only if the ranks' traffic really crosses between the hosts.
  for (const char* host : {"host1", "host2", "host3"}) {
    run_options_ = run_options_ + Words{"--fault", absl::StrCat("duplicate to=host0 from=", host)};
  }

  const Program& job = Start(mpirun + Words{program});

  EXPECT_THAT(job.Finish(), AllOf(HasSubstr("heard from [0, 1, 2, 3]"),
                                  HasSubstr("from=host3\" fired"), Not(HasSubstr("never fired"))));
  EXPECT_EQ(job.Wait(), 0);
}

TEST_F(HostsTest, TheFailoverExamplePassesAndCatchesASplitBrain) {
  const std::string options = "--hosts 3 --time-scale 0.05";
  const std::string test = "bash examples/failover/failover_test.sh ";

  EXPECT_THAT(Script(options, test + "examples/failover_node"), HasSubstr("PASSED"));
  EXPECT_THAT(Script(options, test + "examples/hasty_failover_node", 1),
              HasSubstr("node 1: leader 1, reaches 1 2\nFAILED"));
}

}  // namespace
}  // namespace fauxband::e2e

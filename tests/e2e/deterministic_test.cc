// fauxband run --deterministic

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/testing/reference_dat.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

constexpr const char* kBehaviours = "lockstep/testing/behaviours";
constexpr const char* kRepeats = "fauxband: a second run was the same, step for step\n";
constexpr const char* kMayNotRepeat = "may not repeat";

class DeterministicTest : public FabricTest {
 protected:
  Words Deterministic(const Words& rest, int seed = 1) const {
    return Fauxband({"run", "--deterministic", absl::StrCat("--seed=", seed)}) + rest;
  }
  std::string Run(const Words& rest, int status = 0) const {
    return OutputOf(Deterministic(rest), status);
  }
  // Without the warning that some machines give each run.
  std::string Quietly(const Words& rest, int seed = 1) const {
    return OutputOf(Deterministic(Words{"--explain=on-failure"} + rest, seed));
  }
  bool HasNamespaces() const { return Run({"true"}).find("namespaces") == std::string::npos; }
};

// What programs ask of Linux

class Behaviour : public DeterministicTest, public testing::WithParamInterface<const char*> {};

TEST_P(Behaviour, WorksAndRepeats) {
  const bool goes_by_kernel =
      GetParam() == std::string("large_transfers") || GetParam() == std::string("identities");
  if (goes_by_kernel && !HasNamespaces()) GTEST_SKIP() << "this machine forbids namespaces";
  for (const char* schedule : {"in-turn", "switches"}) {
    EXPECT_THAT(Run({"--verify", "--schedule", schedule, kBehaviours, GetParam()}),
                AllOf(EndsWith(kRepeats), Not(HasSubstr(kMayNotRepeat))));
  }
}

TEST_P(Behaviour, WorksInAContainerWhichSaysOnceWhatCanVary) {
  const std::string output =
      OutputOf(Words{kBehaviours, "confine"} + Deterministic({kBehaviours, GetParam()}));
  EXPECT_THAT(output,
              ContainsRegex("namespaces are forbidden.*process ids; the ports.*memory addresses"));
  EXPECT_EQ(output.find("can vary"), output.rfind("can vary"));
}

INSTANTIATE_TEST_SUITE_P(, Behaviour,
                         testing::Values("clocks", "timeouts", "ignored_signal", "alarms",
                                         "signal_timers", "timer_descriptors", "randomness",
                                         "identities", "threads", "main_thread_exits",
                                         "exec_in_thread", "spins", "computes", "children",
                                         "orphans", "signal_descriptors", "locks",
                                         "large_transfers", "small_segments", "terminals"),
                         [](const auto& info) { return std::string(info.param); });

TEST_F(DeterministicTest, TheSeedDecidesChanceAndTheOrderOfThreads) {
  for (const char* behaviour : {"randomness", "threads"}) {
    std::set<std::string> outputs;
    for (int seed = 1; seed <= 4; ++seed) outputs.insert(Quietly({kBehaviours, behaviour}, seed));
    EXPECT_THAT(outputs, SizeIs(4)) << behaviour;
  }
}

TEST_F(DeterministicTest, AScriptHasFifosLocksAndHours) {
  const std::string script = R"(
      cd "$0"; mkfifo fifo
      (sleep 1h; echo through >fifo) & cat fifo
      flock lock sleep 1h & sleep 1; flock lock timeout 1h sleep 1d
      echo "$? after $SECONDS"; seq 100000 | sort -r | tail -n 1)";
  EXPECT_EQ(Quietly({"bash", "-c", script, scratch_}), "through\n124 after 10800\n1\n");
}

TEST_F(DeterministicTest, TheEndOfAPipelineMayOutliveTheCommand) {
  EXPECT_EQ(Quietly({"bash", "-c", "echo last > >(sleep 0.01; cat); sleep 1d &"}), "last\n");
}

// Endings

TEST_F(DeterministicTest, ExitsAsItsCommandDoes) {
  Run({"sh", "-c", "exit 3"}, 3);
  EXPECT_THAT(Run({"nonesuch"}, 127), HasSubstr("cannot run nonesuch"));
  EXPECT_THAT(Run({"sh", "-c", "kill -SEGV $$"}, 139), HasSubstr("thread 1 dies of SIGSEGV"));
}

TEST_F(DeterministicTest, ADeadlockEndsTheRunWithEachThreadsStack) {
  EXPECT_THAT(Run({kBehaviours, "deadlock"}, 124),
              AllOf(HasSubstr("nothing can ever happen again"),
                    ContainsRegex("thread 1 waits in futex\n  at\n +deadlock +behaviours.c:"),
                    ContainsRegex("thread 1.1 spins on memory\n  at\n +answer_by_memory"),
                    ContainsRegex("thread 1.2 polls\n  at\n +yield_for_ever")));
}

TEST_F(DeterministicTest, ALostWakeUpIsADeadlockAndShowsTheFabric) {
  EXPECT_THAT(Run({"--fault=jitter", "examples/lost_wakeup"}, 124),
              AllOf(HasSubstr("deadlock at"), HasSubstr("lost_wakeup.c:"),
                    ContainsRegex("RC +RTS .* 2/2")));
}

TEST_F(DeterministicTest, PollingACqForEverIsADeadlockButPollingItOftenIsNot) {
  const std::string script = "ibv_ud_pingpong -n 9 & sleep 1; ibv_ud_pingpong -n 9 127.0.0.1; wait";
  EXPECT_THAT(Run({"--fault=drop nth=3", "sh", "-c", script}, 124),
              AllOf(HasSubstr("deadlock at"), ContainsRegex("ibv_ud_pingpong [^\n]* polls")));
  Run({"tests/e2e/patient_poller"});
}

TEST_F(DeterministicTest, EitherTimeLimitGivesTheSameReport) {
  EXPECT_THAT(
      Run({"--timeout=300ms", "sh", "-c", "while sleep 1; do :; done"}, 124),
      AllOf(HasSubstr("the time limit has passed"), HasSubstr("No process is on the fabric")));
  EXPECT_THAT(Run({"--virtual-timeout=1h", "sleep", "1d"}, 124),
              AllOf(HasSubstr("at 1h of virtual time"), HasSubstr("thread 1 waits in sleep")));
}

TEST_F(DeterministicTest, ASignalReachesTheCommand) {
  const cli::Process run(
      Deterministic({"sh", "-c", "trap 'exit 7' TERM; echo ready; while sleep 1; do :; done"}));
  ASSERT_TRUE(run.WaitForOutput("ready"));
  kill(run.pid(), SIGTERM);
  EXPECT_EQ(run.Wait(), 7);
}

TEST_F(DeterministicTest, RefusesWhatItCannotDo) {
  EXPECT_THAT(Run({"--fabric", fabric_, "true"}, 2), HasSubstr("cannot share a fabric"));
  EXPECT_THAT(Run(Deterministic({"true"}), 2), HasSubstr("cannot be inside another"));
  EXPECT_THAT(Run({"--schedule=1@x", "true"}, 2), HasSubstr("--schedule: expected"));
  EXPECT_THAT(Run({"--gdb=5s", "true"}, 2), HasSubstr("--gdb: expected"));
  EXPECT_THAT(OutputOf(Fauxband({"run", "--verify", "true"}), 2),
              HasSubstr("needs --deterministic"));
  EXPECT_THAT(OutputOf(Words{kBehaviours, "forbid_ptrace"} + Deterministic({"true"}), 2),
              HasSubstr("cannot run deterministically: it needs ptrace"));
}

// Chance that it does not control

TEST_F(DeterministicTest, ALoopThatHadToBeInterruptedIsOwnedUpToAndVerifyShowsIt) {
  EXPECT_THAT(
      Run({"--verify", kBehaviours, "counting_loop"}, 86),
      AllOf(HasSubstr("may not repeat: behaviours was in a loop"),
            ContainsRegex("differs in the output, at line [0-9]\n  first:  [0-9]+\n  second: ")));
}

TEST_F(DeterministicTest, ASocketToTheOutsideWorksInRealTimeAndIsOwnedUpTo) {
  const UniqueFd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  ASSERT_EQ(bind(listener.get(), generic, size), 0);
  ASSERT_EQ(listen(listener.get(), 1), 0);
  ASSERT_EQ(getsockname(listener.get(), generic, &size), 0);
  const std::string port = absl::StrCat(ntohs(address.sin_port));
  const std::string script = R"(exec 3<>/dev/tcp/127.0.0.1/$0; echo asked; read -t 1000 -u 3 line
                                echo "$line"; exec 3>&-; sleep 1d)";
  const cli::Process run(Deterministic({"bash", "-c", script, port}));
  ASSERT_TRUE(run.WaitForOutput("asked"));

  ASSERT_EQ(write(UniqueFd(accept(listener.get(), nullptr, nullptr)).get(), "answer\n", 7), 7);

  EXPECT_EQ(run.Wait(), 0);
  EXPECT_THAT(run.output(),
              AllOf(HasSubstr("answer\n"),
                    HasSubstr("may not repeat: bash connected to 127.0.0.1 port " + port)));
}

TEST_F(DeterministicTest, WaitingForItsInputIsNoDeadlock) {
  const cli::Process run(
      Deterministic({"sh", "-c", R"(echo asked; read -r line; echo "got $line")"}));
  ASSERT_TRUE(run.WaitForOutput("asked"));
  run.Type("this\n");
  EXPECT_EQ(run.Wait(), 0);
  EXPECT_THAT(run.output(), AllOf(HasSubstr("got this"), HasSubstr(kMayNotRepeat)));
}

// RDMA programs

struct Stock {
  const char* name;
  Words command;
  const char* success;
  bool needs_reference_dat = false;
};

Words Pair(const std::string& server, const std::string& client) {
  return {"sh", "-ec", absl::StrCat(server, " & sleep 1; ", client, "; wait $!")};
}

class StockProgram : public DeterministicTest, public testing::WithParamInterface<Stock> {
 protected:
  std::string CaptureOf(const Words& options, int seed, std::string& output) const {
    const std::string path = scratch_ / "run.pcap";
    output = OutputOf(Deterministic(options + Words{"--pcap", path} + GetParam().command, seed));
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  }
};

TEST_P(StockProgram, RepeatsByteForByteAndDiffersBetweenSeeds) {
  if (!HasNamespaces()) GTEST_SKIP() << "this machine forbids namespaces";
  if (GetParam().needs_reference_dat) {
    SKIP_WITHOUT_REFERENCE_DAT();
  }
  std::string output;
  const std::string first = CaptureOf({"--verify", "--trace", scratch_ / "trace"}, 1, output);
  EXPECT_THAT(output, AllOf(HasSubstr(GetParam().success), EndsWith(kRepeats),
                            Not(HasSubstr(kMayNotRepeat))));
  EXPECT_TRUE(first != CaptureOf({}, 2, output));
}

INSTANTIATE_TEST_SUITE_P(
    , StockProgram,
    testing::ValuesIn(std::vector<Stock>{
        {"pingpong", Pair("ibv_rc_pingpong -n 100", "ibv_rc_pingpong -n 100 127.0.0.1"),
         "100 iters in"},
        {"rping",
         Words{"--fault=drop rate=3% recoverable=yes"} +
             Pair("rping -s -C 20 -V -a 127.0.0.1", "rping -c -C 20 -V -v -a 127.0.0.1"),
         "rdma-ping-19"},
        {"dapltest",
         Words{"--fault=drop rate=3% recoverable=yes"} +
             Pair("dapltest -T S -D faux0",
                  "dapltest -T T -s 127.0.0.1 -D faux0 -i 50 -V client SR 4096 2 server SR 4096 2; "
                  "sleep 1; "
                  "dapltest -T Q -s 127.0.0.1 -D faux0"),
         "Total WQE", /*needs_reference_dat=*/true},
        {"write_lat", Pair("ib_write_lat -F -n 100", "ib_write_lat -F -n 100 127.0.0.1"),
         "t_typical"},
        {"dtest", Pair("dtest -P faux0 -b 4096 -s", "dtest -P faux0 -b 4096 -h 127.0.0.1"),
         "PASSED", /*needs_reference_dat=*/true},
        {"mpi",
         Split("mpirun --oversubscribe -n 4 --mca pml ucx --mca pml_ucx_tls any --mca "
               "pml_ucx_devices any "
               "-x UCX_TLS=rc,self /usr/bin/python3 -c") +
             Words{"from mpi4py import MPI; print('sum', MPI.COMM_WORLD.allreduce(1))"},
         "sum 4"},
        {"failover",
         {"--hosts=3", "--fault=pause host=host2 after=20ms for=30ms", "bash",
          "examples/failover/failover_test.sh", "examples/failover_node"},
         "PASSED"}}),
    [](const auto& info) { return std::string(info.param.name); });

TEST_F(DeterministicTest, TheExampleRulesSpareAStockProgramWhatItCountsOn) {
  SKIP_WITHOUT_REFERENCE_DAT();
  const Words pair = Pair("dtestx -P faux0 -u -s", "dtestx -P faux0 -u -c -h 127.0.0.1");
  Run(Words{"--fault=jitter"} + pair, 1);
  EXPECT_THAT(
      Run(Words{"--faults=examples/stock-programs.faults"} + pair),
      AllOf(HasSubstr("UD test PASSED"), ContainsRegex("process=dtestx[^\n]* fired [1-9]")));
}

TEST_F(DeterministicTest, WatchingARunDoesNotChangeIt) {
  if (!HasNamespaces()) GTEST_SKIP() << "this machine forbids namespaces";
  const Words pair = Words{"--fault=jitter", "--schedule=stalls"} +
                     Pair("ibv_rc_pingpong -n 20", "ibv_rc_pingpong -n 20 127.0.0.1");
  const std::string plain = Quietly(pair);
  EXPECT_EQ(Quietly(Words{"--pcap", scratch_ / "pcap", "--trace", scratch_ / "trace", "--json",
                          scratch_ / "json"} +
                    pair),
            plain);
  EXPECT_THAT(Quietly(Words{"--gdb=nothing@1h"} + pair), testing::StartsWith(plain));

  const std::string report = OutputOf({"cat", scratch_ / "json"});
  const size_t start = report.find(R"("schedule": ")") + 13;
  Words listed = pair;
  listed[1] = "--schedule=" + report.substr(start, report.find('"', start) - start);
  EXPECT_THAT(listed[1], HasSubstr("@"));
  EXPECT_EQ(Quietly(listed), plain);
}

TEST_F(DeterministicTest, TimesInRulesAreVirtual) {
  const std::string script = R"(
      state() { fauxband on host1 -- cat /sys/class/infiniband/faux0/ports/1/state; }
      state; sleep 90m; state; sleep 1h; state
      fauxband on host1 -- sleep 1d; echo "$? at $SECONDS")";
  EXPECT_THAT(Quietly({"--hosts=2", "--fault=port-down host=host1 after=1h for=1h",
                       "--fault=crash host=host1 after=5h", "bash", "-c", script}),
              AllOf(ContainsRegex("ACTIVE\n.*DOWN\n.*ACTIVE\n"), EndsWith("137 at 18000\n")));
}

TEST_F(DeterministicTest, SanitizersWork) {
  const std::string program = "emu/checks/mistakes/ownership_mistakes_with_";
  EXPECT_THAT(Run({"--check", program + "asan", "receive-written", "buggy"}, 1),
              HasSubstr("use-after-poison"));
  EXPECT_EQ(Quietly({"--check", program + "asan", "no-reply", "fixed"}), "done\n");
  EXPECT_THAT(Run({"--checks=leak", program + "tsan", "relaxed-flag", "buggy"}, 66),
              HasSubstr("data race"));
  EXPECT_EQ(Quietly({"--check", program + "tsan", "relaxed-flag", "fixed"}), "done\n");
}

// gdb

TEST_F(DeterministicTest, GdbGetsTheProcessAtItsFindingOrAtAChosenTime) {
  const std::string backtrace = "--debugger=gdb -batch -nx -ex bt";
  EXPECT_THAT(Run({"--check", "--gdb=finding", backtrace, "emu/checks/mistakes/verbs_mistakes",
                   "buffer-changed", "buggy"},
                  137),
              ContainsRegex("handing verbs_mistakes .*#[0-9]+ [^\n]*buffer_changed"));
  EXPECT_THAT(Run({"--gdb=finding", backtrace, kBehaviours, "deadlock"}, 124),
              ContainsRegex("#[0-9]+ [^\n]*deadlock"));
  EXPECT_THAT(Run({"--gdb=behaviours@90m", backtrace, "sh", "-c", R"(sleep 1h; "$0" clocks; true)",
                   kBehaviours},
                  137),
              ContainsRegex("at 1h30m of virtual time.*#[0-9]+ [^\n]*clocks"));
  EXPECT_THAT(Run({"--gdb=nonesuch@1s", "sleep", "5"}, 2), HasSubstr("there are: sleep (pid"));
}

}  // namespace
}  // namespace fauxband::e2e

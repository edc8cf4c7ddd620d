// Debian's verbs and rdma_cm programs, unmodified, with client and server as separate processes.
//
// Many exit with 0 after a failure, so what they print counts too.

#include <sys/prctl.h>

#include <fstream>
#include <string>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/testing/reference_dat.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::ContainsRegex;

struct Pair {
  // In these two, {gid} and {x} stand for the options that choose a GID on RoCE.
  std::string server;
  // If empty, the server's command and the server's address.
  std::string client;
  // Where the server listens before it uses RDMA. 0 if it has only rdma_cm.
  uint16_t tcp_port;
  std::string success;
  bool server_is_silent = false;
};

constexpr const char* kAddress = " 127.0.0.1";
// Where it is built with MPI, it leaves a folder behind.
constexpr const char* kUcxPerftest =
    "env TMPDIR={scratch} UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=faux0:1 ucx_perftest{no_mpi}";

std::vector<Pair> AllPairs() {
  std::vector<Pair> pairs = {
      {"rping -s -a 127.0.0.1 -C 10 -V -v", "rping -c -a 127.0.0.1 -C 10 -V -v", 0, "rdma-ping-9"},
      {"rping -s -a ::1 -C 10 -V -v", "rping -c -a ::1 -C 10 -V -v", 0, "rdma-ping-9"},
      // With QPs of its own, from one device to another.
      {"rping -s -q -a 127.0.0.2 -C 10 -V -v", "rping -c -q -I 127.0.0.1 -a 127.0.0.2 -C 10 -V -v",
       0, "rdma-ping-9"},
      {"ucmatose -b 127.0.0.1", "ucmatose -s 127.0.0.1", 0, "return status 0"},
      {"ucmatose -m -c 4", "ucmatose -m -c 4 -s 127.0.0.2", 0, "return status 0"},
      {"ucmatose -f gid -P ib -b fe80::2fa:baff:fe00:2",
       "ucmatose -f gid -P ib -s fe80::2fa:baff:fe00:2", 0, "return status 0"},
      {"udaddy -b 127.0.0.1", "udaddy -s 127.0.0.1", 0, "return status 0"},
      {"rdma_server -s 127.0.0.1", "rdma_client -s 127.0.0.1", 0, "end 0"},
      {"fi_pingpong -p verbs -e msg -I 10 -S 64", "", 47592, "\n64 +10 +=10 "},
      {"env FI_UNIVERSE_SIZE=16 fi_pingpong -p verbs;ofi_rxm -e rdm -I 10 -S 64", "", 47592,
       "\n64 +10 +=10 "},
      {kUcxPerftest, absl::StrCat(kUcxPerftest, " 127.0.0.1 -t tag_lat -n 100 -w 10"), 13337,
       "Final:", true},
  };
  for (const std::string kind : {"rc", "uc", "ud", "srq"}) {
    for (const std::string events : {"", " -e"}) {
      pairs.push_back({absl::StrCat("ibv_", kind, "_pingpong -d faux0 -n 100 -c {gid}", events), "",
                       18515, "100 iters in"});
    }
  }
  pairs.push_back({"ibv_rc_pingpong -d faux0 -n 100 -c {gid} -N -t", "", 18515,
                   "Average receive completion clock cycles = [1-9]"});
  for (const std::string test :
       {"send_lat", "write_lat", "read_lat", "atomic_lat", "write_bw", "read_bw", "send_bw"}) {
    const std::string command = absl::StrCat("ib_", test, " -d faux0 -F -n 100");
    const std::string row = "\n *[0-9]+ +100 +[0-9]+\\.[0-9]+ ";
    // In a one-sided latency test, only the client measures.
    const bool silent = test == "read_lat" || test == "atomic_lat";
    pairs.push_back({command + " {x}", "", 18515, row, silent});
    pairs.push_back({command + " -R", "", 0, row, silent});
  }
  return pairs;
}

void PrintTo(const Pair& pair, std::ostream* out) { *out << pair.server; }

class StockProgramsTest : public FabricTest {
 protected:
  // A server that has only rdma_cm gives no sign when it listens, so requests are made to wait.
  void UseProfile(const std::string& name) {
    const std::string file = scratch_ / "patient.toml";
    std::ofstream(file) << absl::StrReplaceAll(OutputOf(Fauxband({"profile", "show", name})),
                                               {{"grace_ms = 250", "grace_ms = 60000"}});
    run_options_ = {"--profile", file};
    on_roce_ = name == "roce";
  }

  const Program& StartLine(const std::string& line) {
    return StartStock(Split(absl::StrReplaceAll(
        line, {{"{gid}", on_roce_ ? "-g 1" : ""},
               {"{x}", on_roce_ ? "-x 1" : ""},
               {"{scratch}", scratch_.string()},
               {"{no_mpi}", absl::StrContains(line, "{no_mpi}") && UcxHasMpi() ? " -P 0" : ""}})));
  }

  // If so, ucx_perftest takes itself for a rank unless it gets an option that it otherwise lacks.
  static bool UcxHasMpi() {
    return cli::Process({"sh", "-c", "ldd $(command -v ucx_perftest) | grep libmpi"}).Wait() == 0;
  }

  static void ExpectSuccess(const Program& program, const std::string& text) {
    ASSERT_EQ(program.Wait(), 0);
    EXPECT_THAT(program.output(), ContainsRegex(text));
    EXPECT_THAT(program.output(), testing::Not(testing::HasSubstr("invalid data")));
  }

 private:
  bool on_roce_ = false;
};

class PairTest : public StockProgramsTest,
                 public testing::WithParamInterface<std::tuple<std::string, Pair>> {};

TEST_P(PairTest, Passes) {
  const auto& [profile, pair] = GetParam();
  UseProfile(profile);
  const Program& server = StartLine(pair.server);
  ASSERT_TRUE(pair.tcp_port == 0 || server.WaitFor([&] { return IsListening(pair.tcp_port); }));
  const Program& client = StartLine(pair.client.empty() ? pair.server + kAddress : pair.client);
  ASSERT_NO_FATAL_FAILURE(ExpectSuccess(client, pair.success));
  ExpectSuccess(server, pair.server_is_silent ? "^" : pair.success);
}

std::string NameOf(const testing::TestParamInfo<PairTest::ParamType>& info) {
  std::string name = std::get<0>(info.param) + " " + std::get<1>(info.param).server;
  std::erase_if(name, [](char c) { return c != ' ' && c != '_' && !absl::ascii_isalnum(c); });
  return absl::StrJoin(Split(name), "_");
}

INSTANTIATE_TEST_SUITE_P(, PairTest,
                         testing::Combine(testing::Values("default", "roce"),
                                          testing::ValuesIn(AllPairs())),
                         NameOf);

// UCX's cache of registrations hooks the calls that the checks watch.
TEST_F(StockProgramsTest, UcxHasOnlyTheFindingsThatTheExampleAccepts) {
  run_options_ = {"--check", "--strict", "--suppress",
                  std::filesystem::absolute("examples/stock-programs.supp")};
  const std::string command = kUcxPerftest;
  const Program& server = StartLine(command);
  ASSERT_TRUE(server.WaitFor([] { return IsListening(13337); }));
  ExpectSuccess(StartLine(command + " 127.0.0.1 -t tag_lat -s 1048576 -n 20 -w 1"), "Final:");
  ExpectSuccess(server, "^");
}

// Each card's own GID, and on iWARP only what uses rdma_cm and lets the client send first.
INSTANTIATE_TEST_SUITE_P(
    Cards, PairTest,
    testing::Values(
        std::tuple("connectx3", Pair{"ibv_rc_pingpong -n 100 -c", "", 18515, "100 iters in"}),
        std::tuple("connectx6-roce",
                   Pair{"ibv_ud_pingpong -n 100 -c -g 3", "", 18515, "100 iters in"}),
        std::tuple("e810", Pair{"ib_write_bw -F -n 100 -R", "", 0, "\n *65536 +100 "}),
        std::tuple("iwarp", Pair{"rping -s -a 127.0.0.1 -C 10 -V -v",
                                 "rping -c -a 127.0.0.1 -C 10 -V -v", 0, "rdma-ping-9"})),
    NameOf);

class ProfileTest : public StockProgramsTest, public testing::WithParamInterface<std::string> {
 protected:
  ProfileTest() { UseProfile(GetParam()); }
};

TEST_P(ProfileTest, DevicesAreListedAndActive) {
  ExpectSuccess(StartLine("ibv_devices"), "faux0.*faux1");
  ExpectSuccess(StartLine("ibv_devinfo -v"), "faux0.*PORT_ACTIVE.*faux1.*PORT_ACTIVE");
}

// The server's child ends after the server. The pipe outlasts both, and the child is not ours to
// reap.
TEST_P(ProfileTest, Qperf) {
  constexpr uint16_t kControlPort = 19765;
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 0), 0);
  const Program& server = Start({"sh", "-c", "qperf | cat"});
  EXPECT_TRUE(server.WaitFor([&] { return IsListening(kControlPort); }));
  ExpectSuccess(StartLine("qperf 127.0.0.1 -cm1 -t 1 rc_lat rc_bw quit"), "latency +=.*bw +=");
  EXPECT_EQ(server.Wait(), 0);
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
}

// libfabric looks for its devices by way of the network's interfaces, and skips loopback. Each case
// makes a network of its own, so that both are tried on any machine.
TEST_P(ProfileTest, LibfabricWorksWithAndWithoutAnInterface) {
  // If the fixture has entered a user namespace, one within it needs the group mapped too.
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/gid_map") << "1000 0 1";
  const std::string add_interface =
      "ip link add near type veth peer name far; ip link set far up; ip link set near up; "
      "ip address add 198.51.100.1/24 dev near";
  if (cli::Process({"unshare", "-rn", "sh", "-ec", add_interface}).Wait() != 0) {
    GTEST_SKIP() << "this machine allows no private network";
  }
  const std::string ping_pong = R"(
      ip link set lo up
      fi_pingpong -p verbs -e msg -I 10 -S 64 &
      until ss -ltn | grep -q :47592; do kill -0 $!; done
      fi_pingpong -p verbs -e msg -I 10 -S 64 127.0.0.1
      wait $!)";
  ExpectSuccess(Start({"unshare", "-rn", "sh", "-ec", ping_pong}), "=10 .*=10 ");
  ExpectSuccess(Start({"unshare", "-rn", "sh", "-ec", add_interface + ping_pong}), "=10 .*=10 ");
}

// rdma-core's own suite, from Debian's python3-pyverbs.
TEST_P(ProfileTest, PyverbsSuitePasses) {
  const std::string tests = scratch_ / "tests";
  OutputOf({"cp", "-r", "/usr/share/doc/rdma-core/tests", tests});
  OutputOf({"gunzip", "-r", tests});
  // Its report must not be mixed up with the reasons for refused calls, or with what Python says
  // when it collects garbage.
  const std::string runner =
      "import functools, runpy, sys, unittest; sys.path.insert(0, 'tests'); "
      "runner = unittest.TextTestRunner; "
      "runner.__init__ = functools.partialmethod(runner.__init__, stream=open('report', 'w', 1)); "
      "runpy.run_path('tests/run_tests.py', run_name='__main__')";
  const int status =
      Start({"env", "-C", scratch_, "/usr/bin/python3", "-c", runner, "--dev", "faux0", "-v"})
          .Wait();
  const std::string report = OutputOf({"cat", scratch_ / "report"});
  ASSERT_EQ(status, 0) << report;

  std::ifstream names("tests/dropin/pyverbs-must-pass.txt");
  int count = 0;
  for (std::string name; std::getline(names, name);) {
    if (name.starts_with('#') || (GetParam() != "roce" && name.ends_with("_roce"))) continue;
    const size_t start = report.find("(" + name + ")");
    ASSERT_NE(start, std::string::npos) << name;
    const size_t dots = report.find(" ... ", start);
    const std::string outcome = report.substr(dots, report.find('\n', dots) - dots);
    EXPECT_THAT(outcome, testing::EndsWith("ok")) << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

// The reference DAT provider, from Debian's libdapl2.
TEST_P(ProfileTest, ReferenceDatProviderPassesDtest) {
  SKIP_WITHOUT_REFERENCE_DAT();
  AwaitTurnAtDtestPort();
  const std::string conf = scratch_ / "dat.conf";
  std::ofstream(conf)
      << R"(cma u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "127.0.0.1 0" "")" << '\n';
  environment_ = {"DAT_OVERRIDE=" + conf};
  for (const std::string mode : {"", " -c", " -p"}) {
    const std::string command = "dtest -P cma -b 4096 -B 10" + mode;
    const Program& server = StartLine(command + " -s");
    ASSERT_TRUE(server.WaitFor([&] { return IsListening(kDtestPort); }));
    ASSERT_NO_FATAL_FAILURE(
        ExpectSuccess(StartLine(command + " -h 127.0.0.1"), "Complete. PASSED"));
    ASSERT_NO_FATAL_FAILURE(ExpectSuccess(server, "Complete. PASSED"));
  }
}

// tgtd listens on both wildcards under AFONLY, and keeps a connection until TIMEWAIT_EXIT. While
// it has one, it refuses to give up its target.
TEST_P(ProfileTest, AnIserTargetServesAnInquiryAndShutsDown) {
  const auto with_tgt = [](const std::string& command) {
    return Words{"sh", "-c", "PATH=$PATH:$FAUXBAND_CACHE/tgt/usr/sbin:/usr/sbin; " + command};
  };
  if (cli::Process(with_tgt("command -v tgtd")).Wait() != 0)
    GTEST_SKIP() << "tgt is neither installed, nor unpacked in $FAUXBAND_CACHE";
  ExpectSuccess(StartRun(run_options_ + Words{"--hosts=2"}, with_tgt("examples/recipes/iser.sh")),
                "Product:VIRTUAL-DISK");
}

INSTANTIATE_TEST_SUITE_P(, ProfileTest, testing::Values("default", "roce"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace fauxband::e2e

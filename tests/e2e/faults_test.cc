// Faults, status and time limits, from the command line and with unmodified programs.

#include <csignal>
#include <fstream>
#include <regex>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/testing/reference_dat.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr uint16_t kPingpongPort = 18515;

class FaultsTest : public FabricTest {
 protected:
  std::string Command(const Words& args, int status = 0) const {
    return OutputOf(Fauxband(args), status);
  }
  std::string Status() const { return Command({"status", "--fabric", fabric_}); }
  std::string Fault(const std::string& args) const {
    return Command(Words{"fault", "--fabric", fabric_} + Split(args));
  }

  void UseLossyLinks() {
    run_options_ = {"--fault",         "drop rate=2%", "--fault", "duplicate rate=2%", "--fault",
                    "reorder rate=2%", "--seed",       "1",       "--time-scale",      "0.02"};
  }

  std::pair<const Program&, const Program&> StartPingpong(const std::string& options) {
    const std::string line = "ibv_rc_pingpong -d faux0 " + options;
    const Program& server = StartStock(Split(line));
    EXPECT_TRUE(server.WaitFor([] { return IsListening(kPingpongPort); }));
    return {server, StartStock(Split(line + " 127.0.0.1"))};
  }

  const std::string example_ = fs::canonical("examples/lost_wakeup");
};

auto ShowsEachLossyRuleFiring() {
  return AllOf(HasSubstr("\"drop rate=2%\" fired"), HasSubstr("\"duplicate rate=2%\" fired"),
               HasSubstr("\"reorder rate=2%\" fired"));
}

TEST_F(FaultsTest, RpingKeepsItsDataOnLossyLinks) {
  UseLossyLinks();
  const Program& server = StartStock(Split("rping -s -a 127.0.0.1 -C 300 -S 9000 -V -d"));
  ASSERT_TRUE(server.WaitForOutput("rdma_listen"));

  const Program& client = StartStock(Split("rping -c -a 127.0.0.1 -C 300 -S 9000 -V -v"));

  EXPECT_THAT(client.Finish(), AllOf(HasSubstr("rdma-ping-299"), Not(HasSubstr("mismatch")),
                                     ShowsEachLossyRuleFiring()));
  EXPECT_EQ(client.Wait(), 0);
}

TEST_F(FaultsTest, DapltestKeepsItsDataOnLossyLinks) {
  SKIP_WITHOUT_REFERENCE_DAT();
  UseLossyLinks();
  const Program& server = StartStock(Split("dapltest -T S -D faux0"));
  ASSERT_TRUE(server.WaitForOutput("Service Point Ready"));

  const Program& client =
      StartStock(Split("dapltest -T T -s 127.0.0.1 -D faux0 -i 300 -V client RW 9000 1 "
                       "server RR 9000 1 client SR 4096 2 server SR 4096 2"));

  EXPECT_THAT(client.Finish(), AllOf(HasSubstr("Total WQE"), Not(HasSubstr("Validation Error")),
                                     ShowsEachLossyRuleFiring()));
  ASSERT_TRUE(server.WaitFor(
      [&] { return Words(absl::StrSplit(server.output(), "Service Point Ready")).size() > 2; }));
  StartStock(Split("dapltest -T Q -s 127.0.0.1 -D faux0"));
  EXPECT_THAT(server.Finish(), Not(HasSubstr("Validation Error")));
}

TEST_F(FaultsTest, APartitionEndsAPingpongWithStatus12AndIsNamed) {
  run_options_ = {"--fault", "partition", "--time-scale", "0.1"};

  const auto [server, client] = StartPingpong("-n 100");

  EXPECT_THAT(client.Finish(), AllOf(HasSubstr("(12)"), HasSubstr("see fault rule \"partition\"")));
  // It would wait for its first message for ever. Ending it leaves files for the next to sweep.
  server.Signal(SIGTERM);
  server.Finish();
  run_options_ = {};
  Start({example_});
}

TEST_F(FaultsTest, StatusShowsRunningProgramsAndALiveRuleReachesThem) {
  EXPECT_EQ(Fault("add delay op=cm"), "");
  const auto [server, client] = StartPingpong("-e -n 2000000000");
  ASSERT_TRUE(Eventually([&] { return Words(absl::StrSplit(Status(), " RTS ")).size() == 3; }));
  EXPECT_THAT(Status(), ContainsRegex("process 2: ibv_rc_pingpong, pid [0-9]+, profile default\n"
                                      "  faux0, up: pd 1, mr 1, .*\n"
                                      "    0x010002 RC +RTS +0x008002 +[01]/1 +[0-9]+/500 "));

  EXPECT_EQ(Fault("add duplicate op=ack"), "");
  EXPECT_TRUE(Eventually([&] { return !absl::EndsWith(Fault("list"), "fired 0\n"); }));
  EXPECT_THAT(Fault("list"), ContainsRegex("^delay op=cm  # fired 0\nduplicate op=ack  # fired"));

  Fault("add qp-error");
  EXPECT_THAT(client.Finish(), HasSubstr("fault rule \"qp-error\" fired 1 time"));
  server.Finish();
  EXPECT_EQ(Fault("clear"), "");
  EXPECT_EQ(Fault("list"), "");
  EXPECT_EQ(Status(), "No process is on the fabric.\n");
}

TEST_F(FaultsTest, StatusSaysWhichProcessIsStopped) {
  SKIP_WITHOUT_REFERENCE_DAT();
  const Program& server = StartStock(Split("dapltest -T S -D faux0"));
  ASSERT_TRUE(server.WaitForOutput("Service Point Ready"));

  server.Stop();
  EXPECT_EQ(Status(), "process 1: does not answer; is it stopped?\n");
  server.Signal(SIGCONT);

  EXPECT_TRUE(Eventually([&] { return absl::StrContains(Status(), "process 1: dapltest"); }));
  StartStock(Split("dapltest -T Q -s 127.0.0.1 -D faux0"));
}

TEST_F(FaultsTest, ABadRuleStopsTheRunBeforeTheCommand) {
  const std::string file = scratch_ / "rules";
  std::ofstream(file) << "drop\r\n\r\ndelay bye=1ms\r\n";

  EXPECT_EQ(Command({"run", "--fault", "dorp", "echo", "ran"}, 2),
            "fauxband: --fault: fault rule \"dorp\": \"dorp\" is no kind of fault; the nearest is "
            "\"drop\"\n");
  EXPECT_THAT(Command({"run", "--faults", file, "echo", "ran"}, 2),
              AllOf(HasSubstr(file + ":3: "), HasSubstr("the nearest is \"by\"")));
  EXPECT_THAT(Command({"run", "--time-scale", "0", "true"}, 2),
              HasSubstr("--time-scale: expected"));
  EXPECT_THAT(Command({"run", "--timeout", "5", "true"}, 2), HasSubstr("--timeout: expected"));
  EXPECT_THAT(Command({"fault", "add", "--fabric", fabric_, "dorp"}, 2), HasSubstr("\"drop\""));
}

TEST_F(FaultsTest, TheRunNamesItsSeedAndWarnsOfARuleThatNeverFired) {
  EXPECT_THAT(Command({"run", "--fault", "drop op=cm rate=50%", example_}),
              AllOf(ContainsRegex("repeat them with --seed [0-9]+\n"),
                    HasSubstr("warning: fault rule \"drop op=cm rate=50%\" never fired")));
}

TEST_F(FaultsTest, RulesWorkFromTheEnvironmentAlone) {
  const std::string libraries = prefix_ / "lib/fauxband/verbs";

  EXPECT_THAT(OutputOf({"env", "LD_LIBRARY_PATH=" + libraries,
                        "FAUXBAND_FAULT=rnr times=0x; fail-call", example_},
                       1),
              HasSubstr("FAUXBAND_FAULT: fault rule \"rnr times=0x\""));
  EXPECT_THAT(OutputOf({"env", "LD_LIBRARY_PATH=" + libraries,
                        "FAUXBAND_FAULT=fail-call call=ibv_alloc_pd errno=EPERM", example_},
                       1),
              AllOf(HasSubstr("ibv_alloc_pd: Operation not permitted"), HasSubstr("fired 1 time")));
}

TEST_F(FaultsTest, ATimeLimitEndsTheCommandAndAllThatItStarted) {
  const std::string script = "trap '' TERM; (setsid tail -f /dev/null &); tail -f /dev/null";

  EXPECT_THAT(Command({"run", "--timeout", "100ms", "sh", "-c", script}, 124),
              HasSubstr("the time limit has passed"));
  EXPECT_EQ(Command({"run", "--timeout", "1h", "sh", "-c", "exit 3"}, 3), "");
}

TEST_F(FaultsTest, ExploringCallsTellsEndingsApart) {
  const std::string script = R"sh(
    case $("$0" 2>&1) in
      *"ibv_open_device: Cannot"*) kill -SEGV $$ ;;
      *"ibv_alloc_pd: Cannot"*) tail -f /dev/null ;;
      *"ibv_create_cq: Cannot"*) kill -40 $$ ;;
      *Cannot*) exit 1 ;;
    esac)sh";

  EXPECT_THAT(Command({"explore", "--calls", "--timeout", "15s", "--checks", "all,-leak", "sh",
                       "-c", script, example_},
                      1),
              AllOf(HasSubstr("call 1 of process 1, ibv_open_device: crash (SIGSEGV)"),
                    HasSubstr("call 2 of process 1, ibv_alloc_pd: hang"),
                    HasSubstr("ibv_create_cq: crash (signal 40)"),
                    HasSubstr("5 calls failed in turn, 2 handled, 3 findings")));
  EXPECT_THAT(Command({"explore", "--calls", "false"}, 2), HasSubstr("must work with no call"));
}

TEST_F(FaultsTest, ExploringCallsReachesEachProgramOfAScript) {
  const std::string script = R"sh("$0" || exit 1; "$0" || kill -SEGV $$)sh";

  EXPECT_THAT(
      Command({"explore", "--calls", "--checks", "all,-leak", "sh", "-c", script, example_}, 1),
      AllOf(HasSubstr("call 1 of process 2, ibv_open_device: crash (SIGSEGV)"),
            HasSubstr("10 calls failed in turn, 5 handled, 5 findings")));
}

TEST_F(FaultsTest, TheCommandThatExploringPrintsRepeatsItsFinding) {
  const std::string output = Command(
      {"explore", "--seeds", "8", "--fault", "fail-wr rate=50%", example_, "it's $HOME"}, 1);

  std::smatch line;
  ASSERT_TRUE(std::regex_search(output, line, std::regex("\n  (/.* run .*)\n"))) << output;
  EXPECT_THAT(output, ContainsRegex("8 seeds tried, [1-7] passed"));
  EXPECT_THAT(line.str(1), testing::EndsWith(R"( 'it'\''s $HOME')"));
  EXPECT_THAT(OutputOf({"sh", "-c", line.str(1)}, 1), HasSubstr("it was chosen to fail"));
}

// In a `console` block, a line that starts with "$ " is a command. Its output must hold the lines
// after it, in order; "..." stands for anything.
TEST_F(FaultsTest, TheManualsCommandsDoWhatItSays) {
  fs::create_directory_symlink(fs::absolute("examples"), scratch_ / "examples");
  const std::string setting =
      absl::StrFormat("cd '%s'; PATH='%s/bin':$PATH; ", scratch_.string(), prefix_.string());
  std::stringstream manual;
  for (const char* page : {"README.md", "docs/faults.md", "docs/hosts.md", "docs/deterministic.md"})
    manual << std::ifstream(page).rdbuf();
  bool in_block = false;
  int commands = 0;
  std::string output;
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("```")) {
      in_block = line == "```console";
    } else if (in_block && line.starts_with("$ ")) {
      const cli::Process process({"sh", "-c", setting + line.substr(2)});
      ASSERT_THAT(process.Wait(), testing::AnyOf(0, 1, 124, 137)) << line << "\n"
                                                                  << process.output();
      output = process.output();
      ++commands;
    } else if (in_block) {
      for (const std::string& part : Words(absl::StrSplit(line, "..."))) {
        ASSERT_THAT(output, HasSubstr(part));
        output.erase(0, output.find(part) + part.size());
      }
    }
  }
  EXPECT_EQ(commands, 23);
}

}  // namespace
}  // namespace fauxband::e2e

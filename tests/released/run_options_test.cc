// Each option of `fauxband run` has its effect, in each of the ways that it can be given.

#include <csignal>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/released/fixture.h"

namespace fauxband::released {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kVerbsMistakes = "emu/checks/mistakes/verbs_mistakes";
constexpr const char* kDatMistakes = "emu/checks/mistakes/dat_mistakes";
constexpr const char* kThirdPdFails = "fail-call call=ibv_alloc_pd nth=3";

// Names and values. A flag has no value.
using Options = std::vector<std::pair<std::string, std::string>>;

Words AsVariables(const Options& options) {
  Words variables;
  for (const auto& [name, value] : options) {
    variables.push_back(absl::StrCat("FAUXBAND_",
                                     absl::StrReplaceAll(absl::AsciiStrToUpper(name), {{"-", "_"}}),
                                     "=", value.empty() ? "1" : value));
  }
  return variables;
}

// The parameter is the way in which the options are given.
class OptionTest : public ReleasedTest, public testing::WithParamInterface<std::string> {
 protected:
  std::string Run(const Options& options, const Words& command, int status = 0) const {
    const std::string& way = GetParam();
    if (way == "Variable")
      return Command(Words{"run", "--"} + command, status, AsVariables(options));
    if (way == "VariableWithoutRun") {
      const std::string libraries = prefix_ / "lib/fauxband";
      return OutputOf(Words{"env", absl::StrCat("LD_LIBRARY_PATH=", libraries, "/verbs")} +
                          AsVariables(options) + command,
                      status);
    }
    Words arguments = {"run"};
    for (const auto& [name, value] : options) {
      arguments.push_back("--" + name);
      if (value.empty()) continue;
      if (way == "OneWord") {
        arguments.back() += "=" + value;
      } else {
        arguments.push_back(value);
      }
    }
    return Command(arguments + Words{"--"} + command, status);
  }
};

// For the options that need the command, and not only the libraries.
using SupervisedOptionTest = OptionTest;

std::string NameOfWay(const testing::TestParamInfo<std::string>& info) { return info.param; }

INSTANTIATE_TEST_SUITE_P(, OptionTest,
                         testing::Values("TwoWords", "OneWord", "Variable", "VariableWithoutRun"),
                         NameOfWay);
INSTANTIATE_TEST_SUITE_P(, SupervisedOptionTest, testing::Values("TwoWords", "OneWord", "Variable"),
                         NameOfWay);

TEST_P(OptionTest, NoneGivesTheDefaultFabric) {
  EXPECT_THAT(
      LinesOf(Run({}, {kProbe, "devices"})),
      ElementsAre("127.0.0.1 faux0 guid 02fabafffe000001 lid 1 gids fe80::2fa:baff:fe00:1",
                  "127.0.0.2 faux1 guid 02fabafffe000002 lid 2 gids fe80::2fa:baff:fe00:2"));
}

TEST_P(OptionTest, Profile) {
  EXPECT_THAT(
      LinesOf(Run({{"profile", "roce"}}, {kProbe, "devices"})),
      ElementsAre(
          "127.0.0.1 faux0 guid 02fabafffe000001 lid 0 gids fe80::2fa:baff:fe00:1 ::ffff:127.0.0.1",
          "127.0.0.2 faux1 guid 02fabafffe000002 lid 0 gids fe80::2fa:baff:fe00:2 "
          "::ffff:127.0.0.2"));
  EXPECT_THAT(Run({{"profile", Sample("profiles/windows.toml")}}, {kProbe, "limits"}),
              HasSubstr("\nmax_qp_wr = 64\n"));
}

TEST_P(OptionTest, DevicesAndDeviceName) {
  const Words lines =
      LinesOf(Run({{"devices", "16"}, {"device-name", "a-B_"}}, {kProbe, "devices"}));
  ASSERT_EQ(lines.size(), 16);
  EXPECT_EQ(lines[15],
            "127.0.0.16 a-B_15 guid 02fabafffe000010 lid 16 gids fe80::2fa:baff:fe00:10");
  EXPECT_THAT(LinesOf(Run({{"devices", "1"}}, {kProbe, "devices"})),
              ElementsAre(StartsWith("127.0.0.1 faux0 ")));
}

TEST_P(OptionTest, Fabric) {
  const e2e::Program& holder = Start({kProbe, "hold"});
  ASSERT_TRUE(holder.WaitForOutput("holding"));
  EXPECT_THAT(Run({{"fabric", fabric_}}, {kProbe, "take-port"}, 1), HasSubstr("=EADDRINUSE"));
  EXPECT_EQ(Run({}, {kProbe, "take-port"}), "");
  holder.Type("q");
}

TEST_P(OptionTest, FaultAndFaults) {
  const std::string file = WriteFile("rules", "fail-call call=ibv_alloc_pd nth=5\n");
  EXPECT_THAT(Run({{"fault", kThirdPdFails}, {"faults", file}, {"quiet", ""}}, {kProbe, "pds"}),
              HasSubstr("..x.x...........................\n"));
  EXPECT_THAT(
      Run({{"fault", "fail-call nth=2; fail-call call=ibv_alloc_pd after=30"}, {"quiet", ""}},
          {kProbe, "pds"}),
      HasSubstr("x..............................x\n"));
}

// A seed that a user has noted must go on making the same choices.
TEST_P(OptionTest, Seed) {
  const auto choices = [this](const std::string& seed) {
    return Run({{"fault", "fail-call call=ibv_alloc_pd rate=50%"}, {"seed", seed}, {"quiet", ""}},
               {kProbe, "pds"});
  };
  const auto those_of_seed_7 = HasSubstr("xxxxx.x....xx.xxxx.xx.x.xxxxx...\n");
  EXPECT_THAT(choices("7"), those_of_seed_7);
  EXPECT_THAT(choices("18446744073709551615"), Not(those_of_seed_7));
}

TEST_P(OptionTest, TimeScale) {
  EXPECT_THAT(Run({{"fault", "partition"}, {"time-scale", "0.000001"}}, {kProbe, "write"}, 1),
              HasSubstr("transport retry counter exceeded\n"));
}

TEST_P(OptionTest, Check) {
  EXPECT_EQ(Run({}, {kVerbsMistakes, "leak", "buggy"}), "done\n");
  EXPECT_THAT(Run({{"check", ""}}, {kVerbsMistakes, "leak", "buggy"}, 86), HasSubstr("leak"));
  EXPECT_EQ(Run({{"check", ""}}, {kVerbsMistakes, "leak", "fixed"}), "done\n");
}

TEST_P(OptionTest, Checks) {
  for (const char* list : {"leak", "rnr,leak", "all", "-rnr"}) {
    EXPECT_THAT(Run({{"checks", list}}, {kVerbsMistakes, "leak", "buggy"}, 86), HasSubstr("leak"));
  }
  for (const char* list : {"rnr", "all,-leak", "-leak"}) {
    EXPECT_EQ(Run({{"checks", list}}, {kVerbsMistakes, "leak", "buggy"}), "done\n");
  }
}

TEST_P(OptionTest, Quiet) {
  EXPECT_THAT(Run({}, {kVerbsMistakes, "bad-key", "buggy"}), HasSubstr("REM_ACCESS_ERR"));
  EXPECT_EQ(Run({{"quiet", ""}}, {kVerbsMistakes, "bad-key", "buggy"}), "done\n");
}

TEST_P(OptionTest, PcapAndTrace) {
  constexpr size_t kPcapHeaderSize = 24;
  Run({{"pcap", scratch_ / "pcap"}, {"trace", scratch_ / "trace"}}, {kProbe, "write"});
  const std::string addresses("\x7f\0\0\x01\x7f\0\0\x02", 8);
  EXPECT_THAT(ContentOf(scratch_ / "pcap").substr(kPcapHeaderSize), HasSubstr(addresses));
  EXPECT_THAT(ContentOf(scratch_ / "trace"),
              AllOf(StartsWith("["), HasSubstr("\"post\""), HasSubstr("\"completion\"")));
}

TEST_P(SupervisedOptionTest, Timeout) {
  EXPECT_THAT(Run({{"timeout", "100ms"}}, {"cat"}, 124), HasSubstr("time limit"));
  EXPECT_EQ(Run({{"timeout", "2m"}}, {kProbe, "pds"}), kNoPdFailed);
}

TEST_P(SupervisedOptionTest, Preload) {
  const Words show = {"sh", "-c", R"(
    grep -q 'fauxband.*ibverbs' /proc/$$/maps && echo preloaded
    test -d /sys/class/infiniband/faux1 && test -d "$FAUXBAND_SYSFS" && echo sysfs
    "$0" write)",
                      kProbe};
  EXPECT_EQ(Run({}, show), "preloaded\nsysfs\nsuccess\n");
  EXPECT_EQ(Run({{"preload", "all"}}, show), "preloaded\nsysfs\nsuccess\n");
  EXPECT_EQ(Run({{"preload", "verbs"}}, show), "preloaded\nsuccess\n");
  EXPECT_EQ(Run({{"preload", "none"}}, show), "success\n");
}

TEST_P(SupervisedOptionTest, ReachTheCommandAsVariables) {
  EXPECT_EQ(Run({{"devices", "3"},
                 {"device-name", "hca"},
                 {"profile", "tiny"},
                 {"seed", "9"},
                 {"fabric", fabric_}},
                {"printenv", "FAUXBAND_DEVICES", "FAUXBAND_DEVICE_NAME", "FAUXBAND_PROFILE",
                 "FAUXBAND_SEED", "FAUXBAND_FABRIC"}),
            absl::StrCat("3\nhca\ntiny\n9\n", fabric_.string(), "\n"));
}

TEST_P(SupervisedOptionTest, BadValueGivesStatus2AndRunsNothing) {
  for (const auto& bad : Options{{"profile", "nonesuch"},
                                 {"devices", "0"},
                                 {"device-name", "1x"},
                                 {"preload", "some"},
                                 {"timeout", "soon"},
                                 {"fault", "dorp"},
                                 {"faults", "nonesuch"},
                                 {"seed", "x"},
                                 {"time-scale", "0"},
                                 {"checks", "nonesuch"}}) {
    EXPECT_THAT(LinesOf(Run({bad}, {"echo", "ran"}, 2)), ElementsAre(HasSubstr(bad.second)));
  }
}

using RunTest = ReleasedTest;

TEST_F(RunTest, EachCheckIsKnownByItsName) {
  for (const std::string check :
       {"buffer-changed", "early-deregister", "cq-size", "unsignalled", "sleep-unarmed",
        "sleep-non-empty", "unacked-events", "rnr", "late-listen", "private-data", "leak"}) {
    const char* program = check == "private-data" ? kDatMistakes : kVerbsMistakes;
    EXPECT_THAT(Command({"run", "--checks", check, "--", program, check, "buggy"}, 86),
                HasSubstr("check " + check));
  }
}

TEST_F(RunTest, OptionOverridesItsVariableAndAnEarlierOption) {
  EXPECT_EQ(LinesOf(Command({"run", "--devices", "5", "--devices", "3", kProbe, "devices"}, 0,
                            {"FAUXBAND_DEVICES=4"}))
                .size(),
            3);
}

TEST_F(RunTest, EmptyVariableCountsAsUnset) {
  EXPECT_EQ(
      Command({"run", kProbe, "pds"}, 0,
              {"FAUXBAND_DEVICES=", "FAUXBAND_PROFILE=", "FAUXBAND_TIMEOUT=", "FAUXBAND_CHECK="}),
      kNoPdFailed);
}

TEST_F(RunTest, FaultCanBeRepeated) {
  EXPECT_THAT(Command({"run", "--quiet", "--fault", kThirdPdFails, "--fault", "fail-call nth=2",
                       kProbe, "pds"}),
              StartsWith("x.x...."));
}

TEST_F(RunTest, OptionsEndAtTheCommand) {
  EXPECT_EQ(Command({"run", "--quiet", "echo", "--devices", "0", "--", "--help"}),
            "--devices 0 -- --help\n");
}

TEST_F(RunTest, ExitStatusIsTheCommands) {
  Command({"run", "--", "sh", "-c", "exit 42"}, 42);
  Command({"run", "--", "sh", "-c", "kill -TERM $$"}, 128 + SIGTERM);
  Command({"run", "--", WriteFile("no-program", "")}, 126);
  Command({"run", "--", scratch_ / "nonesuch"}, 127);
}

TEST_F(RunTest, DatConfOffersEachDeviceWithAndWithoutThreadSafety) {
  EXPECT_THAT(LinesOf(Command({"run", "--", kDatProbe})),
              testing::UnorderedElementsAre(
                  "faux0, u2.0, nonthreadsafe: 127.0.0.1", "faux0, u2.0, threadsafe: 127.0.0.1",
                  "faux1, u2.0, nonthreadsafe: 127.0.0.2", "faux1, u2.0, threadsafe: 127.0.0.2"));
}

TEST_F(RunTest, MemoryGuardVariable) {
  const Words unmapped = {"run", "--", kProbe, "write-unmapped"};
  EXPECT_THAT(Command(unmapped, 1), HasSubstr("local protection error\n"));
  Command(unmapped, 128 + SIGSEGV, {"FAUXBAND_MEMORY_GUARD=0"});
}

}  // namespace
}  // namespace fauxband::released

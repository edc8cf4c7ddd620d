// fauxband explore: the whole search, and how --calls tells endings apart.

#include <fstream>
#include <regex>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

Words Mistake(const std::string& program, const std::string& name, const char* form) {
  return {absl::StrCat("emu/checks/mistakes/", program, "_mistakes"), name, form};
}

class ExploreTest : public FabricTest {
 protected:
  std::string Explore(const Words& rest, int status) const {
    return OutputOf(Fauxband({"explore"}) + rest, status);
  }

  // For a program that never hangs. On a busy machine it can outlast the default limit.
  std::string ExploreCalls(const Words& rest, int status) const {
    return Explore(Words{"--calls", "--checks=rnr", "--timeout=600s"} + rest, status);
  }

  // The first that `output` has.
  static std::string ReplayIn(const std::string& output) {
    std::smatch line;
    EXPECT_TRUE(std::regex_search(output, line, std::regex("\n  (/.* run .*)\n"))) << output;
    return line[1];
  }
};

struct Bug {
  std::string program;
  std::string name;
  // How explore says what it takes, and what its replay prints.
  const char* needs;
  const char* symptom;
  Words options;
};

class SearchTest : public ExploreTest, public testing::WithParamInterface<Bug> {
 protected:
  const Bug& bug_ = GetParam();
};

TEST_P(SearchTest, FindsItShrinksItAndPrintsACommandThatShowsIt) {
  const std::string output = Explore(bug_.options + Mistake(bug_.program, bug_.name, "buggy"), 1);
  const std::string first = output.substr(0, output.find(ReplayIn(output)));
  EXPECT_THAT(first, ContainsRegex(bug_.needs));
  EXPECT_EQ(first.find("\n  - "), first.rfind("\n  - ")) << "it has not shrunk to one cause";
  for (int replay = 0; replay < 3; ++replay)
    EXPECT_THAT(OutputOf({"sh", "-c", "! " + ReplayIn(output)}), HasSubstr(bug_.symptom));
}

TEST_P(SearchTest, LeavesItsTwinAlone) {
  EXPECT_THAT(
      Explore(bug_.options + Words{"--runs=20"} + Mistake(bug_.program, bug_.name, "fixed"), 0),
      EndsWith("20 runs, 20 passed, 0 findings\n"));
}

constexpr const char* kPreemption =
    "- [^\n]*thread [0-9.]+ (loses the CPU for|lets the other threads go)[^\n]*\n +at\n";

INSTANTIATE_TEST_SUITE_P(
    , SearchTest,
    testing::ValuesIn(std::vector<Bug>{
        {"scheduling", "noted-after-post", kPreemption, "failed: is_pending", {"--runs=60"}},
        {"scheduling", "last-slot", kPreemption, "send slots are taken", {"--runs=40"}},
        {"scheduling", "signal-before-wait", kPreemption, "deadlock at", {"--runs=60"}},
        {"scheduling", "ready-too-early", kPreemption, "REM_ACCESS_ERR", {"--runs=40"}},
        {"dat", "noted-after-post", kPreemption, "failed: is_pending", {"--runs=60"}},
        {"verbs", "rnr", "takes no fault", "check rnr", {"--runs=2"}},
        {"ordering",
         "flag-in-relaxed-region",
         "land out of order .ORD-4.",
         "failed: *word_in(",
         {"--runs=8"}},
        {"cluster",
         "split-brain",
         "- (after|at its packet) .*host",
         "failed: leaders <= 1",
         {"--hosts=3", "--outages", "--runs=50"}}}),
    [](const auto& info) {
      return absl::StrReplaceAll(info.param.program + "_" + info.param.name, {{"-", "_"}});
    });

TEST_F(ExploreTest, ACommandThatTestsNothingIsNoFinding) {
  EXPECT_THAT(Explore({"./nope"}, 2), HasSubstr("could not be run"));
  EXPECT_THAT(Explore({"--seeds=2", "./nope"}, 2), HasSubstr("could not be run"));
  EXPECT_THAT(Explore({"sh", "-c", "echo why; exit 3"}, 2),
              AllOf(HasSubstr("must work with no fault, but: exit status 3"), HasSubstr("| why")));
  EXPECT_THAT(Explore({"true"}, 2), HasSubstr("never used an emulated device"));
}

TEST_F(ExploreTest, BadOptionsAreRefusedBeforeAnyRun) {
  for (const auto& [option, message] : std::vector<std::pair<Words, std::string>>{
           {{"--runs=0"}, "--runs: expected 1 to"},
           {{"--jobs=many"}, "--jobs: expected 1 to"},
           {{"--time=5"}, "--time: expected a duration"},
           {{"--accept-exit=1,SIGNONE"}, "not \"SIGNONE\""},
           {{"--accept-exit=256"}, "from 0 to 255"},
           {{"--schedule=stalls"}, "a schedule of its own"},
           {{"--seeds=2", "--outages"}, "--outages is for the whole search"}})
    EXPECT_THAT(Explore(option + Words{"true"}, 2), HasSubstr(message));
}

TEST_F(ExploreTest, AcceptedExitsAreNoFindings) {
  const std::string program = Mistake("verbs", "", "")[0];
  const auto ends_with = [&](const std::string& end) {
    return Words{"--runs=2", "sh", "-c", R"("$0" leak fixed; )" + end, program};
  };
  Explore(Words{"--accept-exit=3, sigterm"} + ends_with("exit 3"), 0);
  Explore(Words{"--accept-exit=3, sigterm"} + ends_with("kill $$"), 0);
  Explore(Words{"--accept-exit=3, sigterm"} + ends_with("exit 4"), 2);
}

TEST_F(ExploreTest, AFindingOfEveryRunIsShownOnceAndCanBeSuppressed) {
  const Words buggy = Words{"--runs=6"} + Mistake("verbs", "cq-size", "buggy");
  EXPECT_THAT(Explore(buggy, 1),
              EndsWith("finding 1 showed in 6 runs\n6 runs, 0 passed, 1 finding\n"));
  std::ofstream(scratch_ / "known") << "cq-size # On purpose.";
  Explore(Words{"--suppress", scratch_ / "known"} + buggy, 0);
}

TEST_F(ExploreTest, WarnsOnceOfASuppressionThatNoRunHasNeeded) {
  // `rnr` is on in the first run alone.
  std::ofstream(scratch_ / "known") << "rnr # On purpose.\nleak # Mended since.\n";
  const Words options = {"--runs=4", "--suppress", scratch_ / "known"};
  EXPECT_THAT(
      Explore(options + Mistake("verbs", "rnr", "buggy"), 0),
      AllOf(HasSubstr("known:2: this suppression matched nothing"), Not(HasSubstr("known:1"))));
  EXPECT_THAT(Explore(options + Mistake("verbs", "cq-size", "buggy"), 1),
              Not(HasSubstr("| fauxband: warning")));
}

TEST_F(ExploreTest, JobsChangeNoFinding) {
  const Words buggy = Words{"--runs=16"} + Mistake("scheduling", "last-slot", "buggy");
  EXPECT_EQ(ReplayIn(Explore(Words{"--jobs=3"} + buggy, 1)), ReplayIn(Explore(buggy, 1)));
}

TEST_F(ExploreTest, ItsOwnDelaysAreNotBlamedOnAProgramThatRetries) {
  const std::string pair =
      "ibv_rc_pingpong -n 20 -r 1 & sleep 1; ibv_rc_pingpong -n 20 -r 1 127.0.0.1 && wait $!";
  EXPECT_THAT(Explore({"--runs=12", "--checks=rnr", "sh", "-c", pair}, 0), HasSubstr("12 passed"));
}

TEST_F(ExploreTest, ARunThatNeverEndsIsAHangWhichItsReplayShows) {
  const std::string script = R"("$0" noted-after-post buggy || while sleep 1h; do :; done)";
  const std::string output =
      Explore({"--runs=60", "sh", "-c", script, Mistake("scheduling", "", "")[0]}, 1);
  EXPECT_THAT(output, HasSubstr("finding 1: hang"));
  EXPECT_THAT(OutputOf({"sh", "-c", ReplayIn(output)}, 124),
              HasSubstr("the time limit has passed"));
}

// --calls

TEST_F(ExploreTest, CallsSeesThroughAScriptAndTakesNoStatusForASignal) {
  EXPECT_THAT(ExploreCalls({"sh", "-c", R"("$0" || exit 139)", "examples/lost_wakeup"}, 0),
              HasSubstr("5 handled, 0 findings"));
  EXPECT_THAT(ExploreCalls({"sh", "-c", R"("$0"; true)", "tests/e2e/patient_poller"}, 1),
              HasSubstr("call 1 of process 1, ibv_open_device: crash (SIGSEGV)"));
}

TEST_F(ExploreTest, CallsGroupsWhatAPeerDoesWhenTheOtherEndHasGone) {
  const std::string pair = "rping -s -a 127.0.0.1 -C 1 & sleep 1; rping -c -a 127.0.0.1 -C 1; wait";
  const std::string output = ExploreCalls({"--deterministic", "sh", "-c", pair}, 1);
  EXPECT_THAT(output,
              AllOf(ContainsRegex("of process 2, [a-z_]+: deadlock of its peer, process 1 .rping."),
                    ContainsRegex("\nlike call 1 of process 2[^\n]* of ibv_reg_mr"),
                    Not(HasSubstr("crash")), EndsWith(" 1 finding\n")));
}

}  // namespace
}  // namespace fauxband::e2e

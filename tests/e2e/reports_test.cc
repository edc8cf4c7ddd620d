// --suppress, --strict, --explain and the reports, through the installed command.

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "cli/testing/installed_test.h"

namespace fauxband::cli {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kVerbs = "emu/checks/mistakes/verbs_mistakes";

class ReportsTest : public InstalledTest {
 protected:
  ReportsTest() : InstalledTest("prefix") {}

  std::string Run(const Words& options, const Words& command, int status) {
    return OutputOf(Fauxband({"run"}) + options + Words{"--"} + command, status);
  }

  std::string Save(const std::string& text) const {
    std::ofstream(scratch_ / "known") << text;
    return scratch_ / "known";
  }

  static std::string TextOf(const std::string& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  }

  const Words buggy_ = {kVerbs, "buffer-changed", "buggy"};
  const Words fixed_ = {kVerbs, "buffer-changed", "fixed"};
  const std::string json_ = scratch_ / "report.json";
  const std::string junit_ = scratch_ / "report.xml";
  const std::string html_ = scratch_ / "report.html";
};

TEST_F(ReportsTest, EqualFindingsOfSeveralProcessesAreOne) {
  const std::string output = Run({"--check", "--hosts=2", "--json", json_},
                                 {"sh", "-c", R"(fauxband on host1 -- "$@"; "$@"; "$@")", "sh",
                                  kVerbs, "buffer-changed", "buggy"},
                                 86);
  EXPECT_THAT(output, ContainsRegex("check buffer-changed: host1 verbs_mistakes .pid [0-9]+. faux0 "
                                    "qp 0x[0-9a-f]+, 3 times in 3 processes\n"));
  const auto report = nlohmann::json::parse(TextOf(json_));
  EXPECT_EQ(report["ok"], false);
  EXPECT_EQ(report["command_status"], 0);
  ASSERT_EQ(report["findings"].size(), 1);
  const auto& finding = report["findings"][0];
  EXPECT_EQ(finding["count"], 3);
  EXPECT_EQ(finding["wr_id"], "7");
  EXPECT_EQ(finding["stacks"][0]["frames"][0]["function"], "try_to_send");
  EXPECT_EQ(finding["stacks"][0]["frames"].back()["function"], "main");
}

TEST_F(ReportsTest, ARunThatGoesOnShowsItsFindingsBeforeItEnds) {
  const std::string log = scratch_ / "log";
  const std::string script =
      R"(log=$1; shift; "$@"; until grep -q 'check buffer-changed' "$log"; do sleep 0.1; done)";
  OutputOf(Words{"sh", "-c", R"(log=$1; shift; "$@" 2>"$log")", "sh", log} +
               Fauxband({"run", "--check", "--timeout=60s", "--", "sh", "-c", script, "sh", log}) +
               buggy_,
           86);
}

TEST_F(ReportsTest, ASuppressionAcceptsOnlyWhatItNames) {
  const auto run = [&](const char* text, int status) {
    return Run({"--check", "--suppress", Save(text)}, buggy_, status);
  };
  EXPECT_EQ(
      run("\xef\xbb\xbf# Ours\r\n\r\nBuffer-Changed FUNCTION=Buffer_Changed # On purpose.\r\n", 0),
      "done\n");
  EXPECT_EQ(run("program=verbs_* reason=\"On purpose.\"", 0), "done\n");
  EXPECT_THAT(run("buffer-changed", 0), HasSubstr("known:1: this suppression gives no reason"));
  EXPECT_THAT(run("\nbuffer-changed function=leak # No.\nleak # No.", 86),
              AllOf(HasSubstr("known:2: this suppression matched nothing"),
                    HasSubstr("known:3: this"), HasSubstr("failed checks: buffer-changed")));
}

TEST_F(ReportsTest, BadFilesStopTheRunBeforeItsCommand) {
  const auto refusal = [&](const Words& options) { return Run(options, {"touch", json_}, 2); };
  EXPECT_THAT(refusal({"--suppress", Save("leak\nlaek")}), HasSubstr("known:2: no check is named"));
  EXPECT_THAT(refusal({"--suppress", scratch_ / "none"}), HasSubstr("No such file"));
  EXPECT_THAT(refusal({"--html", scratch_}), HasSubstr("it is a folder"));
  EXPECT_THAT(refusal({"--suppress", Save("leak"), "--junit", scratch_ / "known"}),
              HasSubstr("--suppress names it too"));
  EXPECT_THAT(refusal({"--explain", "often"}), HasSubstr("expected always, on-failure or never"));
  EXPECT_FALSE(std::filesystem::exists(json_));
}

TEST_F(ReportsTest, StrictFailsARunThatTestedNothing) {
  EXPECT_EQ(Run({"--strict"}, fixed_, 0), "done\n");
  EXPECT_THAT(Run({"--strict"}, {kVerbs, "leak", "fixed"}, 86),
              HasSubstr("strict: no RDMA request completed"));
  EXPECT_THAT(Run({"--strict", "--fault", "drop op=read"}, fixed_, 86),
              HasSubstr("strict: fault rule \"drop op=read\" never fired"));
}

TEST_F(ReportsTest, OnFailureExplainsOnlyARunThatFails) {
  const Words options = {"--explain=on-failure", "--fault", "delay rate=50% by=1us"};
  EXPECT_EQ(Run(options, {kVerbs, "bad-key", "buggy"}, 0), "done\n");
  EXPECT_THAT(
      Run(options, {"sh", "-c", R"("$0" bad-key buggy; "$0" full-queue buggy; exit 3)", kVerbs}, 3),
      AllOf(HasSubstr("REM_ACCESS_ERR"),
            ContainsRegex("ibv_post_send: all 4 [^\n]*\n  called at\n    try_to_send "),
            HasSubstr("repeat them with --seed"), HasSubstr("fault rule")));
  EXPECT_EQ(Run({"--explain=never"}, {"sh", "-c", R"("$0" bad-key buggy; exit 3)", kVerbs}, 3),
            "done\n");
}

TEST_F(ReportsTest, AskingForAFeatureIsExplainedOnlyIfTheRunFails) {
  EXPECT_EQ(Run({}, {kVerbs, "probe", "fixed"}, 0), "done\n");
  EXPECT_THAT(Run({}, {kVerbs, "probe", "buggy"}, 1),
              AllOf(HasSubstr("max_inline_data"), HasSubstr("adapter has no")));
  const Words alone = {"env", "-u", "FAUXBAND_RUN_FOLDER", kVerbs, "probe"};
  EXPECT_EQ(Run({}, alone + Words{"fixed"}, 0), "done\n");
  EXPECT_THAT(Run({}, alone + Words{"buggy"}, 1), HasSubstr("adapter has no"));
}

TEST_F(ReportsTest, ThePageHasALadderWithTheLostPackets) {
  Run({"--fault", "drop op=send", "--time-scale=0.001", "--html", html_, "--junit", junit_}, fixed_,
      1);
  EXPECT_THAT(TextOf(html_),
              AllOf(HasSubstr("RETRY_EXC_ERR"),
                    HasSubstr("<li class=\"outbound lost\">SEND, PSN 0x000000, 64 bytes, lost"),
                    HasSubstr("drop op=send</code><td class=\"number\">8"),
                    HasSubstr("<td>host0<td>host0<td class=number>8<")));
  EXPECT_THAT(TextOf(junit_), HasSubstr(R"(<failure type="command" message="exit status 1">)"));
}

TEST_F(ReportsTest, TextFromProgramsStaysText) {
  const std::string program = scratch_ / "<b>&\x1b\xff";
  std::filesystem::create_symlink(std::filesystem::absolute(kVerbs), program);
  const std::string output = Run({"--check", "--html", html_, "--junit", junit_, "--json", json_},
                                 {program, "buffer-changed", "buggy"}, 86);
  EXPECT_THAT(output, Not(HasSubstr("\x1b")));
  for (const std::string& path : {html_, junit_})
    EXPECT_THAT(TextOf(path),
                AllOf(HasSubstr(R"(&lt;b&gt;&amp;\x1b\xff)"), Not(HasSubstr("<b>&"))));
  EXPECT_EQ(nlohmann::json::parse(TextOf(json_))["findings"][0]["program"], R"(<b>&\x1b\xff)");
}

TEST_F(ReportsTest, OnGithubAFindingIsAnAnnotation) {
  EXPECT_THAT(
      OutputOf(Words{"env", "GITHUB_ACTIONS=true"} + Fauxband({"run", "--check", "--"}) + buggy_,
               86),
      ContainsRegex("\n::error file=emu/checks/mistakes/verbs_sides.h,line=[0-9]+,title=Fauxband "
                    "buffer-changed::check [^\n]*%0A  posted at"));
}

TEST_F(ReportsTest, ExploreReportsEachRunThatFails) {
  const auto explore = [&](const Words& options, const Words& command, int status) {
    return OutputOf(Fauxband({"explore", "--seeds=2", "--check", "--fault", "delay rate=99% by=1us",
                              "--json", json_}) +
                        options + Words{"--"} + command,
                    status);
  };
  EXPECT_THAT(explore({"--html", html_, "--junit", junit_}, buggy_, 1),
              HasSubstr("    to accept this: buffer-changed"));
  const auto report = nlohmann::json::parse(TextOf(json_));
  ASSERT_EQ(report["failed_runs"].size(), 2);
  EXPECT_EQ(report["failed_runs"][1]["name"], "seed 2");
  EXPECT_THAT(report["failed_runs"][1]["command"].get<std::string>(),
              AllOf(HasSubstr("--seed"), Not(HasSubstr("--json"))));
  EXPECT_THAT(TextOf(html_), HasSubstr("<h2>seed 2</h2>"));
  EXPECT_THAT(TextOf(junit_), HasSubstr("<testsuite name=\"seed 2\" tests=\"2\" failures=\"1\""));

  explore({"--strict", "--suppress", Save("buffer-changed # On purpose.")}, buggy_, 0);
  EXPECT_THAT(explore({"--strict"}, {"true"}, 1), HasSubstr("strict: no RDMA request completed"));
}

}  // namespace
}  // namespace fauxband::cli

// --check, --quiet, --pcap and --trace as a user meets them: through the installed command.

#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

constexpr int kExitFindings = 86;
constexpr const char* kVerbs = "emu/checks/mistakes/verbs_mistakes";
constexpr const char* kDat = "emu/checks/mistakes/dat_mistakes";

Words Lines(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

class DiagnosticsTest : public cli::InstalledTest {
 protected:
  DiagnosticsTest() : InstalledTest("prefix") {}

  std::string RunWith(const Words& options, const Words& command, int expected_status = 0) {
    return OutputOf(Fauxband({"run"}) + options + Words{"--"} + command, expected_status);
  }

  // On the in-process fabric, with no `fauxband run`.
  std::string RunAlone(const Words& variables, const Words& command, int expected_status = 0) {
    const std::string libraries = prefix_ / "lib/fauxband";
    const std::string conf = scratch_ / "dat.conf";
    std::ofstream(conf)
        << R"(faux0 u2.0 nonthreadsafe default libdaplfaux.so.2 dapl.2.0 "faux0" "")";
    const Words env = {"env", absl::StrCat("LD_LIBRARY_PATH=", libraries, "/verbs:", libraries),
                       "DAT_OVERRIDE=" + conf};
    return OutputOf(env + variables + command, expected_status);
  }

  const std::string pcap_ = scratch_ / "run.pcap";
  const std::string trace_ = scratch_ / "run.json";
};

struct Mistake {
  const char* program;
  std::string name;
  std::string check;
  std::string message;
  // What else the same mistake must cause.
  std::string also;
};

class MistakeTest : public DiagnosticsTest, public testing::WithParamInterface<Mistake> {
 protected:
  Words Buggy() const { return {mistake_.program, mistake_.name, "buggy"}; }
  Words Fixed() const { return {mistake_.program, mistake_.name, "fixed"}; }

  const Mistake& mistake_ = GetParam();
};

TEST_P(MistakeTest, IsFoundByItsCheckAndNoOther) {
  EXPECT_THAT(RunWith({"--check"}, Buggy(), kExitFindings),
              AllOf(ContainsRegex("fauxband: check " + mistake_.check + ": .*" + mistake_.message),
                    HasSubstr(absl::StrCat("failed checks: ", mistake_.check,
                                           mistake_.also.empty() ? "" : ", ", mistake_.also,
                                           "; the command's own exit status was 0"))));
}

TEST_P(MistakeTest, PassesWhenFixed) { EXPECT_EQ(RunWith({"--check"}, Fixed()), "done\n"); }

TEST_P(MistakeTest, PassesWithItsCheckOff) {
  const std::string others = mistake_.also.empty() ? "" : ",-" + mistake_.also;
  EXPECT_EQ(RunWith({"--checks=-" + mistake_.check + others}, Buggy()), "done\n");
}

TEST_P(MistakeTest, IsFoundWithoutTheCommand) {
  // Only the shared fabric has a grace period.
  const std::string fabric = mistake_.check == "late-listen" ? scratch_ / "fabric" : "";
  const Words variables = {"FAUXBAND_CHECKS=" + mistake_.check, "FAUXBAND_FABRIC=" + fabric};
  EXPECT_THAT(RunAlone(variables, Buggy(), kExitFindings),
              AllOf(ContainsRegex(mistake_.message), HasSubstr("done\n")));
  EXPECT_EQ(RunAlone(variables, Fixed()), "done\n");
}

INSTANTIATE_TEST_SUITE_P(
    , MistakeTest,
    testing::ValuesIn(std::vector<Mistake>{
        {kVerbs, "buffer-changed", "buffer-changed", "send .wr_id 7.: its 64 bytes at 0x"},
        {kVerbs, "early-deregister", "early-deregister", "send .wr_id 7. uses the region"},
        {kVerbs, "cq-size", "cq-size", "CQ of 7 entries .* 4 sends and 4 receives"},
        {kVerbs, "unsignalled", "unsignalled", "all 4 send slots"},
        {kVerbs, "sleep-unarmed", "sleep-unarmed", "no CQ of its channel is armed"},
        {kVerbs, "sleep-non-empty", "sleep-non-empty", "holds 1 completion from before"},
        {kVerbs, "unacked-events", "unacked-events", "1 event from ibv_get_cq_event", "leak"},
        {kVerbs, "unacked-cm-event", "unacked-events", "1 event from rdma_get_cm_event", "leak"},
        {kVerbs, "rnr", "rnr", "has lost 15.36 ms"},
        {kVerbs, "late-listen", "late-listen", "nothing listened at 127.0.0.1:7471"},
        {kVerbs, "leak", "leak", "exits with 1 QP on faux1, 1 CQ on faux1, 1 memory region"},
        {kVerbs, "leak-at-close", "leak", "ibv_close_device .* 1 QP, 1 memory region, 1 CQ"},
        {kDat, "buffer-changed", "buffer-changed", "its 64 bytes at 0x"},
        {kDat, "early-deregister", "early-deregister", "uses the region"},
        {kDat, "rnr", "rnr", "had no receive posted"},
        {kDat, "late-listen", "late-listen", "nothing listened at 127.0.0.1:7471"},
        {kDat, "private-data", "private-data", "57 bytes of private data"},
        {kDat, "leak", "leak", "exits with 1 open DAT IA"},
    }),
    [](const testing::TestParamInfo<Mistake>& info) {
      return (info.param.program == kDat ? "dat_" : "verbs_") +
             absl::StrReplaceAll(info.param.name, {{"-", "_"}});
    });

TEST_F(DiagnosticsTest, NothingIsCheckedUnlessAsked) {
  EXPECT_EQ(RunWith({}, {kVerbs, "leak", "buggy"}), "done\n");
}

TEST_F(DiagnosticsTest, AFindingInAChildFailsTheRunAndNotTheChild) {
  EXPECT_THAT(
      RunWith({"--check", "--quiet"},
              {"sh", "-c", "\"$0\" leak buggy; echo child: $?; exit 3", kVerbs}, kExitFindings),
      AllOf(HasSubstr("check leak: "), HasSubstr("child: 0"),
            HasSubstr("failed checks: leak; the command's own exit status was 3")));
}

TEST_F(DiagnosticsTest, DeathBySignalOutranksAFinding) {
  EXPECT_THAT(RunWith({"--check"}, {"sh", "-c", "\"$0\" leak buggy; kill -9 $$", kVerbs}, 137),
              HasSubstr("failed checks: leak"));
}

TEST_F(DiagnosticsTest, BadOptionsStopTheRunBeforeTheCommand) {
  const auto refusal = [&](const Words& options) { return RunWith(options, {"echo", "ran"}, 2); };
  EXPECT_THAT(refusal({"--checks", "leak,laek"}),
              HasSubstr("--checks: no check is named \"laek\"; there are: all, buffer-changed"));
  EXPECT_THAT(refusal({"--pcap", scratch_ / "no/file"}), HasSubstr("No such file or directory"));
  EXPECT_THAT(refusal({"--trace", scratch_}), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal({"--pcap", pcap_, "--trace", scratch_ / "./run.pcap"}),
              HasSubstr("need a file each"));
  EXPECT_THAT(RunAlone({"FAUXBAND_CHECK=maybe"}, {kVerbs, "leak", "fixed"}, 1),
              HasSubstr("FAUXBAND_CHECK: expected 0 or 1"));
}

TEST_F(DiagnosticsTest, BothEndsOfAFailureExplainIt) {
  EXPECT_THAT(Lines(RunWith({}, {kVerbs, "bad-key", "buggy"})),
              UnorderedElementsAre(ContainsRegex("faux1 qp 0x[0-9a-f]{6}: refused .* rkey"),
                                   ContainsRegex("faux0 qp 0x[0-9a-f]{6}: RDMA write .wr_id 7. "
                                                 "failed with REM_ACCESS_ERR: on faux1, rkey"),
                                   "done"));
  EXPECT_THAT(RunWith({}, {kDat, "short-receive", "buggy"}),
              HasSubstr("LOC_LEN_ERR: the receive has room for 63 bytes; the message needs 64"));
}

TEST_F(DiagnosticsTest, RepeatedRefusalsAreFolded) {
  const auto folded = [](const std::string& message) {
    return ElementsAre(HasSubstr(message), HasSubstr("[10 like this so far]"),
                       HasSubstr("[100 like this so far]"), "done");
  };
  EXPECT_THAT(Lines(RunAlone({}, {kVerbs, "full-queue", "buggy"})),
              folded("ibv_post_send: all 4 send slots are taken"));
  EXPECT_THAT(Lines(RunAlone({}, {kDat, "unconnected", "buggy"})),
              folded("dat_ep_post_send: DAT_INVALID_STATE (DAT_INVALID_STATE_EP_UNCONNECTED)"));
}

TEST_F(DiagnosticsTest, QuietSilencesEveryExplanation) {
  for (const Words& command : {Words{kVerbs, "bad-key"}, Words{kVerbs, "full-queue"},
                               Words{kDat, "short-receive"}, Words{kDat, "unconnected"}}) {
    EXPECT_EQ(RunWith({"--quiet"}, command + Words{"buggy"}), "done\n");
    EXPECT_EQ(RunAlone({"FAUXBAND_QUIET=1"}, command + Words{"buggy"}), "done\n");
  }
}

TEST_F(DiagnosticsTest, FilesHoldAllProcessesOfARunAndNothingOlder) {
  std::ofstream(pcap_) << "older";
  std::ofstream(trace_) << "older";
  // Relative paths, and children that start one after the other in another folder.
  OutputOf(Words{"env", "-C", scratch_} +
           Fauxband({"run", "--pcap", "run.pcap", "--trace", "run.json", "--", "env", "-C",
                     std::filesystem::current_path(), "sh", "-c",
                     R"("$0" bad-key buggy && "$1" private-data buggy)", kVerbs, kDat}));

  const Words packets = Lines(OutputOf({"tshark", "-r", pcap_}));
  EXPECT_THAT(packets, IsSupersetOf({HasSubstr("RC RDMA Write Only"), HasSubstr("ConnectRequest"),
                                     HasSubstr("ConnectReply"), HasSubstr("ReadyToUse")}));
  EXPECT_THAT(packets, Not(Contains(HasSubstr("Malformed"))));

  Words processes;
  Words causes;
  for (const nlohmann::json& event : nlohmann::json::parse(std::ifstream(trace_))) {
    if (event["name"] == "process_name") processes.push_back(event["args"]["name"]);
    if (event["name"] == "ERR") causes.push_back(event["args"].value("cause", ""));
  }
  EXPECT_THAT(processes, ElementsAre("fauxband", HasSubstr("verbs_mistakes, pid "),
                                     HasSubstr("dat_mistakes, pid ")));
  EXPECT_THAT(causes, Contains(HasSubstr("REM_ACCESS_ERR")));
}

TEST_F(DiagnosticsTest, AProgramOnItsOwnStartsAndCompletesTheFiles) {
  const auto run = [&] {
    RunAlone({"FAUXBAND_PCAP=" + pcap_, "FAUXBAND_TRACE=" + trace_}, {kVerbs, "leak", "buggy"});
    RunAlone({"FAUXBAND_PCAP=" + pcap_, "FAUXBAND_TRACE=" + trace_}, {kVerbs, "bad-key", "fixed"});
    return std::pair(file_size(std::filesystem::path(pcap_)),
                     nlohmann::json::parse(std::ifstream(trace_)).size());
  };
  const auto first = run();
  // The file's header, and the records of a send of 64 bytes and of its ACK.
  EXPECT_EQ(first.first, 24 + (16 + 58 + 64) + (16 + 58 + 4));
  EXPECT_EQ(run(), first);
}

}  // namespace
}  // namespace fauxband::e2e

// Runs sample_suite.cc as a user runs the real suite.

#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "base/child_process.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "conformance/runner/finding.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::conformance {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string Output(std::vector<std::string> args, int expected_status) {
  args.insert(args.begin(), "conformance/runner/sample_suite");
  std::vector<char*> argv = ArgumentVector(args);
  const auto become_suite = [&](int) { execv(argv[0], argv.data()); };
  const ChildResult run =
      RunInChild(become_suite, {.time_limit = std::chrono::seconds(100)}).value();
  EXPECT_FALSE(run.timed_out) << run.output;
  EXPECT_EQ(run.signal, 0) << run.output;
  EXPECT_EQ(run.exit_status, expected_status) << run.output;
  return run.output;
}

std::string FileHolding(const std::string& name, const std::string& text) {
  std::string path = testing::TempDir() + name;
  std::ofstream(path) << text;
  return path;
}

std::string TextOf(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

std::string OutputExpecting(const std::string& expectations, int expected_status) {
  return Output({"--filter=Good,Bad", "--strict", "--expect", FileHolding("known", expectations)},
                expected_status);
}

TEST(RunnerTest, PassesAndSkipsConform) {
  EXPECT_THAT(Output({"--filter", "Good"}, 0),
              AllOf(HasSubstr("skipped Good.Skips (required; GEN-2): max_rmrs is 0\n"),
                    EndsWith("\n1 passed, 0 failed, 1 skipped\n")));
}

TEST(RunnerTest, FailureShowsBothValuesAndQuotesItsRule) {
  EXPECT_THAT(Output({"--filter", "pz-1"}, 1),
              AllOf(HasSubstr("check     length\n    expected  4\n    observed  3\n"),
                    HasSubstr("PZ-1: A PZ cannot be freed"),
                    EndsWith("\n0 passed, 1 failed, 0 skipped\n")));
}

TEST(RunnerTest, AdvisoryFailuresCountOnlyUnderStrict) {
  EXPECT_THAT(Output({"--filter", "Bad.Advice"}, 0), HasSubstr("advisory: passed 0, failed 2"));
  Output({"--filter", "Bad.Advice", "--strict"}, 1);
}

TEST(RunnerTest, WildCasesFailAndTheRunGoesOn) {
  const std::string output = Output({"--filter", "Wild,-*Hangs"}, 1);
  EXPECT_THAT(output, HasSubstr("pz.cc:7\n    check     the process, in or after dat_pz_free(pz)"));
  for (const char* observed : {"killed by signal 9", "exit status 3", "exited early", "a thread"}) {
    EXPECT_THAT(output, HasSubstr(observed));
  }
  EXPECT_THAT(output, EndsWith("\n0 passed, 6 failed, 0 skipped\n"));
}

TEST(RunnerTest, HangEndsAtTheTimeLimit) {
  EXPECT_THAT(Output({"--filter", "Wild.Hangs", "--timeout", "2"}, 1),
              HasSubstr("still running after 2 s"));
}

TEST(RunnerTest, ListRunsNothing) {
  EXPECT_THAT(
      Output({"--list", "--ia", "absent", "--filter", "*/Two,Good.P*"}, 0),
      testing::MatchesRegex("Bad.Advice/Two +advisory  EXT-1\nGood.Passes +required  GEN-1\n"));
}

TEST(RunnerTest, FiltersAddUp) {
  EXPECT_THAT(Output({"--filter", "Good.Passes", "--filter=Good.Skips"}, 0),
              EndsWith("\n1 passed, 0 failed, 1 skipped\n"));
}

TEST(RunnerTest, HelpListsTheOptions) {
  EXPECT_THAT(Output({"--help"}, 0), HasSubstr("\n  -v, --verbose "));
}

TEST(RunnerTest, WhatCannotRunSaysWhy) {
  const std::string known = FileHolding("known", "");
  const std::pair<std::vector<std::string>, const char*> mistakes[] = {
      {{"--ia", "absent"}, "cannot test IA \"absent\""},
      {{"--colour"}, "--colour"},
      {{"--filter", "Good,Ugly"}, "\"Ugly\" matches no case"},
      {{"--filter", "Good,-Good"}, "leaves no case"},
      {{"--filter", ","}, "--filter needs a pattern"},
      {{"--profile", "tiny"}, "set FAUXBAND_PROFILE"},
      {{"--timeout", "nan"}, "--timeout must be from"},
      {{"--unreachable", "example"}, "not an IPv4 or IPv6 address"},
      {{"--expect", "/no/such/file"}, "/no/such/file"},
      {{"--expect", "/dev/zero"}, "/dev/zero"},
      {{"--html", "/no/such/folder/report"}, "--html: cannot write"},
      {{"--json", testing::TempDir()}, "it is a folder"},
      {{"--expect", known, "--junit", known}, "--expect names it too"},
  };
  for (const auto& [args, message] : mistakes) {
    EXPECT_THAT(Output(args, 2), AllOf(HasSubstr(message), Not(HasSubstr(" passed, "))));
  }
  EXPECT_THAT(Output({"--filter=Good", "--json=/dev/full"}, 2), HasSubstr("No space left"));
}

TEST(ExpectationsTest, ListedFailuresAreKnown) {
  for (const char* text :
       {"Bad.Differs: by design\nBad.Advice: not taken\n",
        "\xEF\xBB\xBF# notes\r\n\r\n  Bad.Differs :\tby design \r\nBad.Advice/*: not taken"}) {
    EXPECT_THAT(OutputExpecting(text, 0),
                AllOf(HasSubstr("known   Bad.Differs (required; PZ-1): by design\n"),
                      HasSubstr("failed 2 (2 known)")));
  }
}

TEST(ExpectationsTest, UnlistedFailureStillFails) {
  EXPECT_THAT(OutputExpecting("Bad.Differs: x\nBad.Advice/One: x", 1),
              HasSubstr("FAILED  Bad.Advice/Two"));
}

TEST(ExpectationsTest, EntryThatPassesIsAnError) {
  EXPECT_THAT(OutputExpecting("Bad.*: x\nGood.Passes: once failed", 1),
              HasSubstr("STALE   Good.Passes"));
}

TEST(ExpectationsTest, EveryBadLineIsNamed) {
  EXPECT_THAT(OutputExpecting("Bad.Gone: x\nBad.Differs:\nBad.Advice: x\nBad.Advice/One: y\n", 2),
              AllOf(HasSubstr("known:1: no case is named \"Bad.Gone\""),
                    HasSubstr("known:2: Bad.Differs has no reason"),
                    HasSubstr("known:4: Bad.Advice/One is already listed")));
  EXPECT_THAT(OutputExpecting({"\xFF\xFEx\0", 4}, 2), HasSubstr("not UTF-16"));
}

TEST(ReportTest, JsonHasEveryResult) {
  const std::string path = FileHolding("report.json", "");
  Output({"--filter", "Good,Bad.Differs,Wild.Floods", "--json", path}, 1);
  const nlohmann::json report = nlohmann::json::parse(TextOf(path));
  EXPECT_EQ(report["ok"], false);
  EXPECT_EQ(report["counts"]["required"]["failed"], 2);
  EXPECT_EQ(report["cases"][0]["findings"][0]["observed"], "3");
  EXPECT_EQ(report["cases"][2]["skip_reason"], "max_rmrs is 0");
  EXPECT_THAT(report["cases"][3]["output"].get<std::string>(), EndsWith("[the rest is cut]\n"));
}

TEST(ReportTest, JunitSkipsKnownDeviations) {
  const std::string path = FileHolding("report.xml", "");
  Output(
      {"--filter=Good,Bad", "--junit", path, "--expect", FileHolding("known", "Bad.Differs: why")},
      0);
  EXPECT_THAT(TextOf(path),
              AllOf(HasSubstr(R"(name="required" tests="3" failures="0" errors="0" skipped="2")"),
                    HasSubstr(R"(name="advisory" tests="2" failures="2")"),
                    HasSubstr("known deviation: why")));
}

TEST(ReportTest, ProvidersTextStaysText) {
  const std::string junit = FileHolding("report.xml", "");
  const std::string html = FileHolding("report.html", "");
  const std::string json = FileHolding("report.json", "");
  const std::string output =
      Output({"--filter=Wild.Injects", "--junit", junit, "--html", html, "--json", json}, 1);
  EXPECT_THAT(output, Not(HasSubstr("\n0 passed, 0 failed")));
  for (const std::string& text : {output, TextOf(junit), TextOf(html), TextOf(json)}) {
    EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos);
  }
  for (const std::string& markup : {TextOf(junit), TextOf(html)}) {
    EXPECT_THAT(markup, AllOf(HasSubstr(R"(&lt;b id=&quot;x&quot;&gt;&amp;]]&gt;\x1b[2J\xff)"),
                              Not(HasSubstr("<b id="))));
  }
  EXPECT_THAT(nlohmann::json::parse(TextOf(json))["provider"]["Vendor"].get<std::string>(),
              HasSubstr(R"(<b id="x">&]]>\x1b[2J\xff\x0a)"));
}

TEST(EscapeTest, KeepsOnlyPrintableUtf8) {
  EXPECT_EQ(Printable("größe € 😀"), "größe € 😀");
  EXPECT_EQ(Printable("\xC0\xAF"), R"(\xc0\xaf)");          // Overlong.
  EXPECT_EQ(Printable("\xED\xA0\x80"), R"(\xed\xa0\x80)");  // A surrogate.
  EXPECT_EQ(Printable("\xE2\x80\xA8"), R"(\xe2\x80\xa8)");  // A line separator.
  EXPECT_EQ(Printable("\xE2\x82"), R"(\xe2\x82)");          // Cut short.
  EXPECT_EQ(PrintableLines({"a\n\t\r\0", 5}), "a\n\t\\x0d\\x00");
}

TEST(FindingTest, TakesComparisonsApart) {
  EXPECT_EQ(ParseFailure("Expected: (size) >= (64), actual: 56 vs 64\nin step 3"),
            (Finding{.check = "size\nin step 3", .expected = ">= 64", .observed = "56"}));
  EXPECT_EQ(ParseFailure(
                "Expected equality of these values:\n  a\n    Which is: 1\n  b\n    Which is: 2"),
            (Finding{.check = "a", .expected = "2", .observed = "1"}));
  EXPECT_EQ(ParseFailure("anything else"), (Finding{.check = "anything else"}));
}

}  // namespace
}  // namespace fauxband::conformance

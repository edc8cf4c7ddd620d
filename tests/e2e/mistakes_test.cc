// The programs of emu/checks/mistakes: each is found, at its line if it marks one, and no twin is.

#include <fstream>
#include <regex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/testing/installed_test.h"

namespace fauxband::cli {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr const char* kOwnership = "emu/checks/mistakes/ownership_mistakes";

struct MarkedLine {
  std::string program;
  std::string mistake;
  // A check, or "the instruction".
  std::string finder;
  // As "dat_mistakes.c:12".
  std::string place;
};

std::vector<MarkedLine> MarkedLines(bool of_checks) {
  const std::regex start(R"(static void (\w+)\(bool buggy\) \{)");
  const std::regex mark(" *// finds (.*)");
  std::vector<MarkedLine> lines;
  for (const std::filesystem::path program : {kOwnership, "emu/checks/mistakes/dat_mistakes"}) {
    std::ifstream source(program.string() + ".c");
    std::string mistake;
    int number = 1;
    for (std::string line; std::getline(source, line); ++number) {
      std::smatch match;
      if (std::regex_match(line, match, start))
        mistake = absl::StrReplaceAll(match.str(1), {{"_", "-"}});
      if (!std::regex_match(line, match, mark) || (match[1] == "the instruction") == of_checks)
        continue;
      lines.push_back({program, mistake, match[1],
                       absl::StrCat(program.filename().string(), ".c:", number + 1)});
    }
  }
  return lines;
}

class MarkedMistake : public InstalledTest, public testing::WithParamInterface<MarkedLine> {
 protected:
  MarkedMistake() : InstalledTest("prefix") {}

  std::string Run(const Words& options, const Words& program, const char* form, int status) {
    return OutputOf(
        Fauxband({"run"}) + options + Words{"--"} + program + Words{marked_.mistake, form}, status);
  }

  const MarkedLine& marked_ = GetParam();
};

TEST_P(MarkedMistake, IsFoundByItsCheckAloneAtItsLine) {
  EXPECT_THAT(Run({"--check"}, {marked_.program}, "buggy", 86),
              AllOf(HasSubstr("  " + marked_.place + "\n"),
                    HasSubstr("failed checks: " + marked_.finder +
                              "; the command's own exit status was 0")));
}

TEST_P(MarkedMistake, IsAcceptedByTheLineThatItsFindingPrints) {
  std::smatch line;
  const std::string output = Run({"--check"}, {marked_.program}, "buggy", 86);
  ASSERT_TRUE(std::regex_search(output, line, std::regex("to accept this: (.*)")));
  std::ofstream(scratch_ / "known") << line[1] << "  # It is on purpose.";
  EXPECT_EQ(Run({"--check", "--explain=on-failure", "--suppress", scratch_ / "known"},
                {marked_.program}, "buggy", 0),
            "done\n");
}

TEST_P(MarkedMistake, HasATwinThatPassesEvenUnderJitter) {
  EXPECT_EQ(Run({"--check"}, {marked_.program}, "fixed", 0), "done\n");
  EXPECT_EQ(Run({"--check", "--explain=on-failure", "--fault", "jitter by=5us"}, {marked_.program},
                "fixed", 0),
            "done\n");
}

std::string NameOf(const testing::TestParamInfo<MarkedLine>& info) {
  return (info.param.program == kOwnership ? "verbs_" : "dat_") +
         absl::StrReplaceAll(info.param.mistake, {{"-", "_"}});
}

INSTANTIATE_TEST_SUITE_P(, MarkedMistake, testing::ValuesIn(MarkedLines(/*of_checks=*/true)),
                         NameOf);

class OrderingMistake : public InstalledTest, public testing::WithParamInterface<std::string> {
 protected:
  OrderingMistake() : InstalledTest("prefix") {}

  std::string Run(const Words& options, const char* form, int status) {
    return OutputOf(Fauxband({"run", "--seed=1", "--explain=on-failure"}) + options +
                        Words{"--", "emu/checks/mistakes/ordering_mistakes", GetParam(), form},
                    status);
  }
};

TEST_P(OrderingMistake, GetsWrongDataUnderItsRuleAndItsTwinNever) {
  // Steps as long as a time slice, so that a program which spins sees them on a busy machine too.
  std::string rule = GetParam() == "last-byte" ? "scramble by=20ms" : "jitter by=5ms";
  if (GetParam() == "shared-counter") rule = "jitter by=5us";
  EXPECT_THAT(Run({"--fault", rule}, "buggy", 1), HasSubstr("failed: *word_in("));
  EXPECT_EQ(Run({"--check"}, "fixed", 0), "done\n");
  for (const char* unkind : {"jitter by=20us", "scramble"})
    EXPECT_EQ(Run({"--check", "--fault", unkind}, "fixed", 0), "done\n");
}

INSTANTIATE_TEST_SUITE_P(, OrderingMistake,
                         testing::Values("receive-used-early", "flag-on-another-qp",
                                         "missing-fence", "flag-in-relaxed-region", "last-byte",
                                         "shared-counter"));

class Race : public InstalledTest, public testing::WithParamInterface<const char*> {
 protected:
  Race() : InstalledTest("prefix") {}

  std::string Run(const Words& options, const char* form, int status) {
    return OutputOf(Fauxband({"run"}) + options +
                        Words{"--", std::string(kOwnership) + "_with_tsan", GetParam(), form},
                    status);
  }
};

// With a check that finds none of these, so that only the sanitizer speaks.
TEST_P(Race, IsReportedByThreadSanitizerAsOneWithTheAdapter) {
  EXPECT_THAT(Run({"--checks=leak"}, "buggy", 66),
              AllOf(HasSubstr("data race"), HasSubstr("'RDMA adapter'")));
  EXPECT_EQ(Run({}, "fixed", 0).find("ThreadSanitizer"), std::string::npos);
  EXPECT_EQ(Run({"--check"}, "fixed", 0), "done\n");
  EXPECT_EQ(Run({"--check", "--explain=on-failure", "--fault", "jitter by=5us"}, "fixed", 0),
            "done\n");
}

INSTANTIATE_TEST_SUITE_P(, Race,
                         testing::Values("relaxed-flag", "before-the-pipe", "read-target-written"));

class MemorySanitizer : public InstalledTest {
 protected:
  MemorySanitizer() : InstalledTest("prefix") {}
};

TEST_F(MemorySanitizer, IsToldOfTheBytesThatArriveAndOfNoOthers) {
  for (const char* rule : {"delay nth=1000", "jitter"}) {
    EXPECT_EQ(OutputOf(Fauxband({"run", "--explain=on-failure", "--fault", rule, "--",
                                 "emu/checks/mistakes/received_bytes"}),
                       0),
              "8 bytes at offset 0\n");
  }
}

using MarkedInstruction = MarkedMistake;

TEST_P(MarkedInstruction, IsFoundByAddressSanitizer) {
  const Words program = {std::string(kOwnership) + "_with_asan"};
  EXPECT_THAT(Run({"--check"}, program, "buggy", 1),
              testing::ContainsRegex("use-after-poison.*#0 [^\n]*" + marked_.place));
  EXPECT_EQ(Run({"--check"}, program, "fixed", 0), "done\n");
}

TEST_P(MarkedInstruction, IsFoundByValgrind) {
  // The dynamic linker of some releases reads past the end of a search path.
  const std::string known = scratch_ / "valgrind";
  std::ofstream(known) << "{\nrpath\nMemcheck:Addr8\nfun:strncmp\nfun:is_dst\n}\n";
  const Words program = {"valgrind",
                         "-q",
                         "--vgdb=no",
                         "--error-exitcode=9",
                         "--exit-on-first-error=yes",
                         "--suppressions=" + known,
                         kOwnership};
  EXPECT_THAT(Run({"--check"}, program, "buggy", 9),
              testing::ContainsRegex("Invalid [^\n]*\n[^\n]*" + marked_.place));
  EXPECT_EQ(Run({"--check"}, program, "fixed", 0), "done\n");
}

INSTANTIATE_TEST_SUITE_P(, MarkedInstruction, testing::ValuesIn(MarkedLines(/*of_checks=*/false)),
                         NameOf);

}  // namespace
}  // namespace fauxband::cli

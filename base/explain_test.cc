#include "base/explain.h"

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/testing/stderr.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

template <typename Body>
std::vector<std::string> LinesFrom(Body body) {
  return absl::StrSplit(StderrOf(body), '\n', absl::SkipEmpty());
}

TEST(FoldingReporterTest, ShowsARepeatOnlyAtPowersOfTen) {
  FoldingReporter reporter;
  EXPECT_THAT(LinesFrom([&] {
                for (int i = 0; i < 999; ++i) reporter.Report("full");
                reporter.Report("empty");
              }),
              ElementsAre("fauxband: full", "fauxband: full [10 like this so far]",
                          "fauxband: full [100 like this so far]", "fauxband: empty"));
}

TEST(FoldingReporterTest, FoldsMessagesThatDifferInNumbersButNotInNames) {
  FoldingReporter reporter;
  const std::vector<std::string> lines = LinesFrom([&] {
    for (int i = 0; i < 50; ++i) reporter.Report(absl::StrCat("faux0 qp 0x", absl::Hex(i + 160)));
    reporter.Report("faux1 qp 0xa0");
  });
  ASSERT_THAT(lines, SizeIs(FoldingReporter::kVariantsShown + 2));
  EXPECT_EQ(lines[lines.size() - 2], "fauxband: faux0 qp 0xa9 [10 like this so far]");
  EXPECT_EQ(lines.back(), "fauxband: faux1 qp 0xa0");
}

TEST(FoldingReporterTest, LosesNoMessageWhenItsTableIsFull) {
  FoldingReporter reporter;
  EXPECT_THAT(LinesFrom([&] {
                for (int i = 0; i < 300; ++i) reporter.Report(absl::StrCat("name", i));
              }),
              SizeIs(300));
}

TEST(ExplainTest, IsSilencedByTheVariable) {
  EXPECT_THAT(LinesFrom([] {
                setenv(kQuietVariable, "1", 1);
                Explain("hidden");
                setenv(kQuietVariable, "0", 1);
                Explain("shown");
              }),
              ElementsAre("fauxband: shown"));
}

}  // namespace
}  // namespace fauxband

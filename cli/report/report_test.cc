#include <fstream>

#include "cli/report/render.h"
#include "cli/report/suppressions.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::cli {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

Notice Finding() {
  return {.check = "overlap",
          .message = "100% wrong",
          .program = "server",
          .stacks = {{"posted at",
                      {{"net::(anonymous namespace)::Link::Post", "/src/a,b/link.cc", 7,
                        "/lib/libnet.so.2"},
                       {"main", "/src/main.cc", 9, "/bin/server"}}}}};
}

bool Accepts(const std::string& line, const Notice& finding = Finding()) {
  return ParseSuppressions(line, "known").value().at(0).Matches(finding);
}

TEST(SuppressionTest, EachKeyMustMatch) {
  for (const char* line : {"overlap", "all", "* program=SERVER", "check=overlap function=main",
                           "function=Link::Post", "function=post", "library=libnet",
                           "library=libnet.so", "library=libnet.so.2", "library=lib?et*"})
    EXPECT_TRUE(Accepts(line)) << line;
  for (const char* line : {"leak", "overlap program=serve", "function=ost", "library=libne",
                           "function=main library=libc", "function=[m]ain"})
    EXPECT_FALSE(Accepts(line)) << line;
}

TEST(SuppressionTest, TheLineForAFindingAcceptsIt) {
  Notice finding = Finding();
  EXPECT_EQ(SuppressionFor(finding), "overlap function=\"net::(anonymous namespace)::Link::Post\"");
  for (const char* function : {"operator[]", "operator\"\"_x", "a#b", ""}) {
    finding.stacks[0].frames[0].function = function;
    EXPECT_TRUE(Accepts(SuppressionFor(finding), finding)) << function;
  }
  EXPECT_EQ(SuppressionFor(finding), "overlap library=libnet");
  finding.stacks.clear();
  EXPECT_EQ(SuppressionFor(finding), "overlap program=server");
}

TEST(SuppressionTest, ABadLineIsNamedWithItsCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"laek", "no check is named \"laek\""},      {"leak file=a.c", "unknown key \"file\""},
      {"leak function=", "function has no value"}, {"leak function = f", "expected KEY=VALUE"},
      {"leak check=rnr", "check is given twice"},  {"leak reason=\"open", "a quote is not closed"},
      {"reason=why", "it names no check"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(
        std::string(
            ParseSuppressions(std::string("# Fine\r\n") + line, "known").status().message()),
        StartsWith(std::string("known:2: ") + cause));
  }
}

TEST(AnnotationTest, NamesTheFirstLineInTheWorkspace) {
  EXPECT_THAT(GithubAnnotation(Finding(), "/src"),
              StartsWith("::error file=a%2Cb/link.cc,line=7,title="));
  EXPECT_THAT(GithubAnnotation(Finding(), "/other"), StartsWith("::error title="));
  EXPECT_THAT(GithubAnnotation(Finding(), "/src"), HasSubstr("%0A  100%25 wrong%0A"));
}

TEST(RecordTest, ALineThatIsCutShortIsNoRecord) {
  const std::string folder = testing::TempDir();
  ASSERT_TRUE(AppendRecord(
      folder, {.message = "a\tb\n", .wr_id = UINT64_MAX, .stacks = {{"at", {{"/x", "ab", 5}}}}}));
  std::string line;
  std::getline(std::ifstream(RecordsIn(folder)) >> std::ws, line);
  const Record record = ParseRecord(line).value();
  EXPECT_EQ(record.message, "a\tb\n");
  EXPECT_EQ(record.wr_id, UINT64_MAX);
  EXPECT_EQ(record.stacks.at(0).calls.at(0).offset, 5);
  for (size_t size = 0; size < line.size(); ++size)
    EXPECT_FALSE(ParseRecord(line.substr(0, size)).has_value()) << size;
}

}  // namespace
}  // namespace fauxband::cli

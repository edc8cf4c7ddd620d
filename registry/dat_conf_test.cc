#include "registry/dat_conf.h"

#include <fstream>

#include "base/testing/status_matchers.h"

namespace fauxband::registry {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr const char* kLine =
    "ib0 u2.0 nonthreadsafe default \"/my libs/p.so\" p.1.2 \"eth0 0\" \"\"";

TEST(DatConfTest, ReadsEachField) {
  const DatConf conf = ParseDatConf(R"(# a comment

a#b u2.13 threadsafe default lib.so id.1.2 "say \"#\\" x)",
                                    "f");
  ASSERT_THAT(conf.entries, SizeIs(1));
  EXPECT_EQ(conf.entries[0].key, (ProviderKey{"a#b", 2, 13, true}));
  EXPECT_EQ(conf.entries[0].library, "lib.so");
  EXPECT_EQ(conf.entries[0].instance_data, "say \"#\\");
  EXPECT_EQ(conf.entries[0].line, 3);
}

TEST(DatConfTest, FilesAsPeopleSaveThemReadLikeACleanOne) {
  const std::string line = kLine;
  for (const std::string& text :
       {line, line + "\r\n", "#\r" + line + "\r", "\xef\xbb\xbf" + line, " \t" + line + "\t \n\n",
        line + " # \"why\n", line + "# why", "# \\\n" + line,
        std::string(
            "ib0\tu2.0\t\tnonthreadsafe\tdefault\t\"/my libs/p.so\"\tp.1.2\t\"eth0 0\"\t\"\"")}) {
    const DatConf conf = ParseDatConf(text, "f");
    EXPECT_THAT(conf.problems, IsEmpty()) << text;
    ASSERT_THAT(conf.entries, SizeIs(1)) << text;
    EXPECT_EQ(FormatConfEntry(conf.entries[0]), line + "\n");
  }
}

TEST(DatConfTest, BadLineIsReportedAndTheOthersStillWork) {
  const std::pair<std::string, const char*> cases[] = {
      {"a u2.0 threadsafe default l p.1.2 x", "found 7; write an empty field as \"\""},
      {"a u2.0 threadsafe default /my lib p.1.2 x y", "found 9; put quotes around"},
      {"a u2.0 threadsafe default l p.1.2 x \"y", "a quote is not closed"},
      {"a u2.0 threadsafe default l p.1.2 x \"y\\", "a quote is not closed"},
      {"a 2.0 threadsafe default l p.1.2 x y", "such as u2.0, not \"2.0\""},
      {"a u2.4294967296 threadsafe default l p.1.2 x y", "such as u2.0"},
      {"a u2.0 safe default l p.1.2 x y", "threadsafe or nonthreadsafe, not \"safe\""},
      {"a u2.0 threadsafe \x1b[m l p.1.2 x y", R"(default or nondefault, not "\x1b[m")"},
      {"a u2.0 threadsafe default \"\" p.1.2 x y", "library's name is empty"},
      {"a u2.0 threadsafe default l 1.2 x y", "such as dapl.2.0"},
      {std::string(256, 'a') + " u2.0 threadsafe default l p.1.2 x y", "1 to 255 bytes"},
      {std::string("a\0b", 3), "NUL"},
  };
  for (const auto& [bad, cause] : cases) {
    const DatConf conf = ParseDatConf(kLine + ("\r\n" + bad + "\r\n") + kLine, "my.conf");
    EXPECT_THAT(conf.entries, SizeIs(2)) << bad;
    EXPECT_THAT(conf.problems, ElementsAre(AllOf(HasSubstr("my.conf:2: "), HasSubstr(cause))));
  }
}

TEST(DatConfTest, KernelAndNondefaultEntriesAreIgnored) {
  const DatConf conf = ParseDatConf(
      "a k2.0 threadsafe default l p.1.2 x y\na u2.0 threadsafe nondefault l p.1.2 x y", "f");
  EXPECT_THAT(conf.entries, IsEmpty());
  EXPECT_THAT(conf.problems, IsEmpty());
}

TEST(DatConfTest, SomeOtherKindOfFileGetsAShortReport) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "word\n";
  const DatConf conf = ParseDatConf(text, "f");
  ASSERT_THAT(conf.problems, SizeIs(21));
  EXPECT_EQ(conf.problems.back(), "f: 980 more bad lines");
}

TEST(DatConfTest, AnyPathSurvivesBeingWritten) {
  const ConfEntry entry = {
      .key = {"#a"}, .library = "/it's \"my\" \\ #1/é.so", .provider_version = "p.0.1"};
  const DatConf conf = ParseDatConf(FormatConfEntry(entry), "f");
  ASSERT_THAT(conf.entries, SizeIs(1));
  EXPECT_EQ(conf.entries[0].key, entry.key);
  EXPECT_EQ(conf.entries[0].library, entry.library);
}

TEST(DatConfTest, FileOverOneMebibyteIsRefused) {
  const std::string path = testing::TempDir() + "/dat.conf";
  std::ofstream(path) << std::string(kMaxDatConfSize, '#');
  EXPECT_OK(ReadDatConf(path));
  std::ofstream(path, std::ios::app) << '#';
  EXPECT_THAT(ReadDatConf(path), FailsWith(EFBIG));
}

TEST(DatConfTest, Utf16IsNamedAsTheCause) {
  const std::string path = testing::TempDir() + "/wide.conf";
  std::ofstream(path) << "\xff\xfe#" << '\0';
  EXPECT_THAT(ReadDatConf(path), FailsSaying("UTF-16"));
}

}  // namespace
}  // namespace fauxband::registry

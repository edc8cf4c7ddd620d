// Profiles, files of fault rules and dat.conf, as users of release 0.1.0 stored them.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tests/released/fixture.h"

namespace fauxband::released {
namespace {

using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

constexpr const char* kScenario = "tests/released/programs/scenario";

std::string NameOfSample(const testing::TestParamInfo<std::string>& info) { return info.param; }

class ProfileFileTest : public ReleasedTest, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(, ProfileFileTest,
                         testing::Values("every_key", "implied", "windows", "default", "roce",
                                         "tiny", "minimal"),
                         NameOfSample);

// NAME.shown is what the release printed for NAME.toml, or for its built-in profile of that name.
TEST_P(ProfileFileTest, KeepsItsValues) {
  const std::string shown = Sample("profiles/" + GetParam() + ".shown");
  const std::string file = Sample("profiles/" + GetParam() + ".toml");
  const std::string profile = std::filesystem::exists(file) ? file : GetParam();
  const Words values = LinesOf(ContentOf(shown));

  EXPECT_THAT(LinesOf(Command({"profile", "show", profile})), IsSupersetOf(values));
  EXPECT_THAT(LinesOf(Command({"profile", "show", shown})), IsSupersetOf(values));
}

using ProfileKeyTest = ReleasedTest;

TEST_F(ProfileKeyTest, DeviceReportsTheValuesOfItsFile) {
  const Words reported =
      LinesOf(Command({"run", "--profile", Sample("profiles/every_key.toml"), kProbe, "limits"}));
  EXPECT_EQ(reported.size(), 27);
  EXPECT_THAT(LinesOf(ContentOf(Sample("profiles/every_key.shown"))), IsSupersetOf(reported));
}

class RuleFileTest : public ReleasedTest, public testing::WithParamInterface<std::string> {
 protected:
  // The lines that hold a rule.
  Words Rules() const {
    Words rules = LinesOf(std::string(absl::StripPrefix(ContentOf(file_), "\xef\xbb\xbf")));
    std::erase_if(rules, [](const std::string& line) { return line.starts_with('#'); });
    EXPECT_FALSE(rules.empty());
    return rules;
  }

  const std::string file_ = Sample("faults/" + GetParam() + ".rules");
};

INSTANTIATE_TEST_SUITE_P(, RuleFileTest,
                         testing::Values("packets", "outages", "failures", "windows"),
                         NameOfSample);

TEST_P(RuleFileTest, LoadsWhole) {
  const std::string output = Command({"run", "--seed", "1", "--faults", file_, "--", "true"});
  EXPECT_EQ(
      std::ranges::count_if(LinesOf(output), testing::Matches(testing::HasSubstr("never fired"))),
      Rules().size())
      << output;
}

TEST_P(RuleFileTest, EachRuleKeepsItsEffect) {
  // Which number a QP gets is no promise.
  const int qp = std::stoi(Command({"run", "--", kScenario}));
  for (const std::string& line : Rules()) {
    const std::string rule = absl::StrReplaceAll(
        line, {{"0x008002", absl::StrFormat("0x%06x", qp)}, {"32770", std::to_string(qp)}});
    const std::string effect = line.substr(line.find("# ") + 2);
    const bool a_call_fails = effect.find("=E") != std::string::npos;
    const Words output =
        LinesOf(Command({"run", "--quiet", "--", kScenario, rule}, a_call_fails ? 1 : 0));
    EXPECT_THAT(output, testing::Contains(testing::MatchesRegex(effect))) << line;
  }
}

using DatConfTest = ReleasedTest;

TEST_F(DatConfTest, EveryFormOfEntryOpensItsDevice) {
  EXPECT_THAT(
      LinesOf(Command({"run", "--", kDatProbe}, 0, {"DAT_OVERRIDE=" + Sample("dat.conf")})),
      UnorderedElementsAre(
          "faux0, u2.0, nonthreadsafe: 127.0.0.1", "faux0, u2.0, threadsafe: 127.0.0.1",
          "tabs, u2.0, nonthreadsafe: 127.0.0.2",
          R"(a "quoted" \ #name, u2.0, threadsafe: 127.0.0.2)",
          "path#1, u2.0, nonthreadsafe: 127.0.0.2", "device, u2.0, nonthreadsafe: 127.0.0.1",
          "address, u2.0, nonthreadsafe: 127.0.0.2", "interface, u2.0, nonthreadsafe: 127.0.0.1",
          "host, u2.0, nonthreadsafe: 127.0.0.1"));
}

TEST_F(DatConfTest, AnyLineEndingWillDo) {
  EXPECT_THAT(
      LinesOf(Command({"run", "--", kDatProbe}, 0, {"DAT_OVERRIDE=" + Sample("windows.conf")})),
      UnorderedElementsAre("crlf, u2.0, threadsafe: 127.0.0.1", "cr, u2.0, threadsafe: 127.0.0.2",
                           "last, u2.0, threadsafe: 127.0.0.1"));
}

}  // namespace
}  // namespace fauxband::released

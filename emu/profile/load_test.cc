#include "emu/profile/load.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "emu/profile/format.h"

namespace fauxband::emu {
namespace {

absl::StatusOr<Profile> Parse(const std::string& keys) {
  return ParseProfile("format = 1\n" + keys, "dir/card.toml");
}

TEST(BuiltinProfileTest, EachLoadsUnderItsNameAndSurvivesBeingWritten) {
  ASSERT_EQ(BuiltinProfiles().size(), 9);
  for (const BuiltinProfile& builtin : BuiltinProfiles()) {
    const Profile profile = Must(LoadProfile(builtin.name));
    EXPECT_EQ(profile.name, builtin.name);
    const std::string text = FormatProfile(profile);
    EXPECT_EQ(FormatProfile(Must(ParseProfile(text, "copy"))), text);
  }
}

TEST(BuiltinProfileTest, DefaultFileAgreesWithTheStructsDefaults) {
  EXPECT_EQ(FormatProfile(Must(LoadProfile("default"))), FormatProfile(Profile()));
}

TEST(BuiltinProfileTest, OthersDifferAsTheirNamesSay) {
  EXPECT_EQ(Must(LoadProfile("roce")).link_layer, LinkLayer::kEthernet);
  EXPECT_EQ(Must(LoadProfile("tiny")).limits.locked_memory, 1 << 20);
  EXPECT_FALSE(Must(LoadProfile("minimal")).features.atomics);
  EXPECT_TRUE(Must(LoadProfile("minimal")).features.srq);
}

TEST(ProfileTest, KeysLeftOutKeepTheirDefaults) {
  const Profile profile = Must(Parse("limits.max_qp = 7\n[quirks]\nequal_keys = true"));
  EXPECT_EQ(profile.name, "card");
  EXPECT_EQ(profile.limits.max_qp, 7);
  EXPECT_EQ(profile.limits.max_cq, Limits().max_cq);
  EXPECT_TRUE(profile.quirks.equal_keys);
}

TEST(ProfileTest, KeysLeftOutGiveWayToThoseThatAreSet) {
  const Profile profile = Must(Parse("[limits]\nmax_ah = 0\nmax_sge = 3"));
  EXPECT_FALSE(profile.features.ud);
  EXPECT_FALSE(profile.features.multicast);
  EXPECT_EQ(profile.limits.max_sge_rd, 3);
}

TEST(ProfileTest, AFileGetsTheNewerFeaturesOnlyByAskingForThem) {
  const Features plain = Must(Parse("")).features;
  EXPECT_FALSE(plain.on_demand_paging || plain.atomic_write || plain.flush);
  EXPECT_TRUE(Must(Parse("features.flush = true")).features.flush);
}

TEST(ProfileTest, IwarpIsOnEthernetAndHasOnlyWhatIwarpHas) {
  const Profile profile = Must(Parse("transport = 'iwarp'"));
  EXPECT_EQ(profile.link_layer, LinkLayer::kEthernet);
  EXPECT_FALSE(profile.features.ud);
  EXPECT_THAT(Parse("transport = 'iwarp'\nfeatures.ud = true"),
              FailsSaying("cannot be true while transport is \"iwarp\""));
  EXPECT_THAT(Parse("transport = 'iwarp'\nlink_layer = 'infiniband'"),
              FailsSaying("must be \"ethernet\""));
}

TEST(ProfileTest, AGidTableMustFitAndHaveAGid) {
  EXPECT_THAT(Parse("gid_table = ['ipv4 v1', 'ipv4 v2']\nlimits.gid_tbl_len = 1"),
              FailsSaying("more entries than limits.gid_tbl_len = 1"));
  EXPECT_THAT(Parse("gid_table = []"), FailsSaying("at least one GID"));
  EXPECT_THAT(Parse("gid_table = ['ipv6']"), FailsSaying("\"link-local v2\""));
  EXPECT_THAT(Parse("active_width = 3"), FailsSaying("expected 1, 2, 4, 8 or 12, not 3"));
}

TEST(ProfileTest, ReadsAFileSavedOnWindows) {
  EXPECT_EQ(Must(ParseProfile("\xef\xbb\xbf"
                              "format = 1\r\nmtu = 512",
                              "p"))
                .mtu,
            512);
}

TEST(ProfileTest, AnyNameSurvivesBeingWritten) {
  const Profile profile = {.name = "a\"b\\c\nmtu = 1 é"};
  EXPECT_EQ(Must(ParseProfile(FormatProfile(profile), "p")).name, profile.name);
}

TEST(ProfileTest, ErrorsNameFileLineAndKey) {
  const std::pair<const char*, const char*> cases[] = {
      {"[limits]\nmax_qps = 1",
       "dir/card.toml:3: limits.max_qps: unknown key; the nearest is limits.max_qp"},
      {"max_cqe = 1", ":2: max_cqe: unknown key; the nearest is limits.max_cqe"},
      {"[feature]", ":2: feature: unknown key; the nearest is features"},
      {"\"\" = 1", ":2: : unknown key"},
      {"limits = 3", ":2: limits: expected a table"},
      {"[limits]\n\nmax_qp = 0", ":4: limits.max_qp: expected 1 to 1048576, not 0"},
      {"limits.max_sge = 65", ":2: limits.max_sge: expected 1 to 64, not 65"},
      {"limits.locked_memory = -1", ":2: limits.locked_memory: expected 0 to"},
      {"limits.max_qp = '4'", ":2: limits.max_qp: expected a whole number"},
      {"limits.max_qp = 4.5", ":2: limits.max_qp: expected a whole number"},
      {"features.ud = 1", ":2: features.ud: expected true or false"},
      {"mtu = 1500", ":2: mtu: expected 256, 512, 1024, 2048 or 4096, not 1500"},
      {"link_layer = 'atm'", ":2: link_layer: expected \"infiniband\" or \"ethernet\""},
      {"name = 3", ":2: name: expected some text"},
      {"[features]\nsrq = false\nsrq_resize = true",
       ":4: features.srq_resize: cannot be true while features.srq is false"},
      {"mtu = 512\nmtu = 512", ":3: not valid TOML"},
  };
  for (const auto& [keys, message] : cases) EXPECT_THAT(Parse(keys), FailsSaying(message));
}

TEST(ProfileTest, FormatIsCheckedBeforeAnyOtherKey) {
  EXPECT_THAT(ParseProfile("", "p"), FailsSaying("p:1: format: missing"));
  EXPECT_THAT(ParseProfile("colour = 1\nformat = 2", "p"), FailsSaying("p:2: format: this"));
}

TEST(ProfileTest, UnknownNameListsTheBuiltins) {
  EXPECT_THAT(LoadProfile("tinny"), FailsSaying("default, e810, iwarp, minimal, roce, tiny)"));
}

TEST(ProfileTest, NestingOfAnyKindAndDepthIsRefused) {
  const auto repeat = [](const std::string& part) {
    return absl::StrJoin(std::vector(100'000, part), "");
  };
  for (const std::string& keys :
       {repeat("a.") + "a = 1", "[" + repeat("a.") + "a]", "[[" + repeat("'a'.") + "a]]",
        "a = " + repeat("["), "a = " + repeat("{a="), "a = {" + repeat("\"#\" . ") + "a = 1}",
        R"(a = ["""x"""", )" + repeat("[")}) {
    EXPECT_THAT(Parse(keys),
                FailsSaying(":2: keys, tables or arrays nest deeper than the limit of 8"))
        << keys.substr(0, 20);
  }
}

TEST(ProfileTest, CommentsAndTextDoNotNest) {
  const std::string deep = "[[[[[[[[[[{{{{{{{{{{..........";
  for (const std::string quote : {"'", "\"", "'''", R"(""")"}) {
    EXPECT_EQ(Must(Parse(absl::StrCat("# it's ", deep, "\nname = ", quote, deep, quote))).name,
              deep);
  }
  EXPECT_EQ(Must(Parse(R"(name = "\")" + deep + "\"")).name, "\"" + deep);
}

TEST(ProfileTest, HugeKeyIsNotEchoedWhole) {
  const absl::Status status = Parse(std::string(500'000, 'k') + " = 1").status();
  EXPECT_THAT(status, FailsSaying("unknown key"));
  EXPECT_LT(status.message().size(), 1000);
}

TEST(ProfileTest, EndlessFileIsRefused) { EXPECT_THAT(LoadProfile("/dev/zero"), FailsWith(EFBIG)); }

}  // namespace
}  // namespace fauxband::emu

// `fauxband conform`: its options, its exit statuses and its expectation files.

#include "tests/released/fixture.h"

namespace fauxband::released {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kRequiredCase = "Lmr.FreeLeavesTheMemoryAlone";
constexpr const char* kOnePassed = "\n1 passed, 0 failed, 0 skipped\n";
constexpr const char* kOneFailed = "\n0 passed, 1 failed, 0 skipped\n";
constexpr const char* kOneSkipped = "\n0 passed, 0 failed, 1 skipped\n";
constexpr const char* kRegistrationFails = "FAUXBAND_FAULT=fail-call call=ibv_reg_mr";

class ConformTest : public ReleasedTest {
 protected:
  std::string Conform(const std::string& filter, const Words& options = {}, int status = 0,
                      const Words& variables = {}) const {
    return Command(Words{"conform", "--filter", filter} + options, status, variables);
  }
};

TEST_F(ConformTest, ExitStatusSaysWhetherTheProviderConforms) {
  EXPECT_THAT(Conform(kRequiredCase), EndsWith(kOnePassed));
  EXPECT_THAT(Conform(kRequiredCase, {}, 1, {kRegistrationFails}), EndsWith(kOneFailed));
  Conform("Nonesuch", {}, 2);
}

TEST_F(ConformTest, ListAndFilter) {
  EXPECT_THAT(
      Conform("Pz,LMR-SYNC-1,Lmr.Freed*,-Pz.*/Rmr", {"--list"}),
      AllOf(ContainsRegex("Pz.FreeWaitsForItsUser/Lmr +required +PZ-1"),
            HasSubstr("Lmr.SyncChecksEverySegment/Read"), HasSubstr("Lmr.FreedContextFailsLocally"),
            Not(HasSubstr("/Rmr")), Not(HasSubstr(kRequiredCase)), Not(HasSubstr(" passed"))));
}

TEST_F(ConformTest, Verbose) {
  EXPECT_THAT(Conform(kRequiredCase), Not(HasSubstr(kRequiredCase)));
  EXPECT_THAT(Conform(kRequiredCase, {"-v"}), HasSubstr(kRequiredCase));
  EXPECT_THAT(Conform(kRequiredCase, {"--verbose"}), HasSubstr(kRequiredCase));
}

TEST_F(ConformTest, Profile) {
  const std::string needs_windows = "Lmr.FreeWaitsForABoundRmr";
  EXPECT_THAT(Conform(needs_windows), EndsWith(kOnePassed));
  EXPECT_THAT(Conform(needs_windows, {"--profile", "minimal"}), EndsWith(kOneSkipped));
  EXPECT_THAT(Conform(needs_windows, {"--profile=" + Sample("profiles/implied.toml")}),
              EndsWith(kOneSkipped));
  EXPECT_THAT(Conform(needs_windows, {}, 0, {"FAUXBAND_PROFILE=minimal"}), EndsWith(kOneSkipped));
}

// The entry leads to the emulator, so no packet is sent to the address.
TEST_F(ConformTest, IaAndUnreachable) {
  const std::string needs_address = "Connection.UnreachableHostIsAnEventNotAnError";
  const Words conf = {"DAT_OVERRIDE=" + Sample("dat.conf")};
  EXPECT_THAT(Conform(needs_address, {"--ia", "tabs"}, 0, conf),
              AllOf(HasSubstr("127.0.0.2"), EndsWith(kOneSkipped)));
  EXPECT_THAT(Conform(needs_address, {"--ia", "tabs", "--unreachable", "203.0.113.1"}, 0, conf),
              EndsWith(kOnePassed));
  Conform(needs_address, {"--ia", "nonesuch"}, 2, conf);
}

TEST_F(ConformTest, Strict) {
  const std::string advisory = "Lmr.OnlyTheHandleMustBeReturned";
  EXPECT_THAT(Conform(advisory, {}, 0, {kRegistrationFails}), EndsWith(kOneFailed));
  EXPECT_THAT(Conform(advisory, {"--strict"}, 1, {kRegistrationFails}), EndsWith(kOneFailed));
}

TEST_F(ConformTest, Subtypes) {
  const Words other_subtype = {"LD_PRELOAD=tests/released/programs/libother_subtype.so"};
  EXPECT_THAT(Conform("Pz.FreeWaitsForItsUser/Lmr", {}, 0, other_subtype), EndsWith(kOnePassed));
  EXPECT_THAT(Conform("Pz.FreeWaitsForItsUser/Lmr", {"--subtypes"}, 1, other_subtype),
              EndsWith(kOneFailed));
}

// Connecting takes 2 s here, which only the default limit allows.
TEST_F(ConformTest, Timeout) {
  const Words slow = {"FAUXBAND_FAULT=delay op=cm nth=1 by=2s"};
  EXPECT_THAT(Conform("Lmr.FreedContextFailsRemotely", {}, 0, slow), EndsWith(kOnePassed));
  EXPECT_THAT(Conform("Lmr.FreedContextFailsRemotely", {"--timeout", "2"}, 1, slow),
              EndsWith(kOneFailed));
}

TEST_F(ConformTest, Reports) {
  Conform(kRequiredCase,
          {"--junit", scratch_ / "xml", "--json", scratch_ / "json", "--html", scratch_ / "html"});
  EXPECT_THAT(ContentOf(scratch_ / "xml"), AllOf(HasSubstr("<testsuite name=\"required\""),
                                                 HasSubstr("FreeLeavesTheMemoryAlone")));
  EXPECT_THAT(ContentOf(scratch_ / "html"), AllOf(HasSubstr("<html"), HasSubstr(kRequiredCase)));
  EXPECT_EQ(OutputOf({"jq", "-c", R"([.ok, .counts.all.passed, (.provider, .rules | type),
                                     (.cases[] | .name, .result, .findings)])",
                      scratch_ / "json"}),
            R"([true,1,"object","object","Lmr.FreeLeavesTheMemoryAlone","passed",[]])"
            "\n");
}

TEST_F(ConformTest, DatRnrRetryVariable) {
  const std::string late_receive = "Dto.MessageWaitsForAReceive";
  EXPECT_THAT(Conform(late_receive, {}, 0, {"FAUXBAND_DAT_RNR_RETRY=7"}), EndsWith(kOnePassed));
  EXPECT_THAT(Conform(late_receive, {}, 0, {"FAUXBAND_DAT_RNR_RETRY=0"}),
              HasSubstr("DAT_DTO_ERR_RECEIVER_NOT_READY"));
}

TEST_F(ConformTest, EveryFormOfExpectationExcusesItsCases) {
  const Words expect = {"--expect", Sample("expectations/every_form.expect"), "-v"};
  const std::string listed =
      "Lmr.FreeLeavesTheMemoryAlone,Lmr.SyncChecksEverySegment,"
      "Lmr.SyncSpansLmrsAndPzs/Read,Lmr.FreedContextFails*,Lmr.RegisteredRangeCoversTheRequest";
  EXPECT_THAT(
      Conform(listed, expect, 0, {kRegistrationFails}),
      AllOf(HasSubstr("has: colons and # signs"), EndsWith("\n0 passed, 7 failed, 0 skipped\n")));
  EXPECT_THAT(Conform("Lmr.SyncSpansLmrsAndPzs/Write", expect, 1, {kRegistrationFails}),
              EndsWith(kOneFailed));
}

TEST_F(ConformTest, ExpectationIsStaleOnceItsCasePasses) {
  const Words expect = {"--expect", Sample("expectations/windows.expect")};
  EXPECT_THAT(Conform(kRequiredCase, expect, 0, {kRegistrationFails}), EndsWith(kOneFailed));
  EXPECT_THAT(Conform(kRequiredCase, expect, 1), HasSubstr("STALE"));
}

TEST_F(ConformTest, ExpectationMayNameAnyCaseOfTheRelease) {
  EXPECT_THAT(Conform(kRequiredCase, {"--expect", Sample("expectations/every_case.expect")}, 0,
                      {kRegistrationFails}),
              EndsWith(kOneFailed));
}

}  // namespace
}  // namespace fauxband::released

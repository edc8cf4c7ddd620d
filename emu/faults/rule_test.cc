#include "emu/faults/rule.h"

#include "base/testing/status_matchers.h"

namespace fauxband::emu {
namespace {

using std::chrono::milliseconds;
using ::testing::ElementsAre;

absl::StatusOr<Rule> Parse(const std::string& line) { return ParseRule(line, {"faux0", "Faux1"}); }

absl::StatusOr<std::vector<std::string>> ParseFile(const std::string& text) {
  FAUX_ASSIGN_OR_RETURN(const auto rules, ParseRuleFile(text, "rules", {"faux0"}));
  std::vector<std::string> texts;
  texts.reserve(rules.size());
  for (const Rule& rule : rules) texts.push_back(rule.text);
  return texts;
}

TEST(RuleTest, ReadsEverySelectorAndTrigger) {
  const Rule rule = Must(
      Parse("delay device=faux1 qp=0x8002 op=ack process=rping rate=2.5% after=10ms for=1s times=3 "
            "by=5ms"));

  EXPECT_EQ(rule.kind, FaultKind::kDelay);
  EXPECT_EQ(rule.device, "Faux1");
  EXPECT_EQ(rule.qp, 0x8002U);
  EXPECT_EQ(rule.op, Traffic::kAck);
  EXPECT_EQ(rule.process, "rping");
  EXPECT_EQ(rule.rate, 0.025);
  EXPECT_EQ(rule.after, milliseconds(10));
  EXPECT_EQ(rule.duration, milliseconds(1000));
  EXPECT_EQ(rule.times, 3U);
  EXPECT_EQ(rule.by, milliseconds(5));
}

TEST(RuleTest, AfterWithoutAUnitCountsOccasions) {
  const Rule rule = Must(Parse("drop after=5"));

  EXPECT_EQ(rule.skip, 5U);
  EXPECT_EQ(rule.after, Time());
}

TEST(RuleTest, TheStandardSpellingParsesToItself) {
  const Rule call = Must(Parse("  FAIL-Call\tCALL=IBV_REG_MR  errno=eperm # why"));
  const Rule request = Must(Parse("fail-wr status=ibv_wc_loc_prot_err"));

  EXPECT_EQ(call.text, "fail-call call=ibv_reg_mr errno=EPERM");
  EXPECT_EQ(call.error, EPERM);
  EXPECT_EQ(request.text, "fail-wr status=LOC_PROT_ERR");
  EXPECT_EQ(Must(Parse("jitter except=ord-1,qp-7")).text, "jitter except=ORD-1,QP-7");
  EXPECT_EQ(Must(Parse(call.text)).text, call.text);
  EXPECT_EQ(Must(Parse(request.text)).status, IBV_WC_LOC_PROT_ERR);
}

TEST(RuleTest, AnErrorNamesTheWordAndTheNearestValidOne) {
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {"dorp", R"("dorp" is no kind of fault; the nearest is "drop")"},
           {"drop rat=5%", R"("rat" is no key of drop; the nearest is "rate")"},
           {"drop op=wirte", R"(the nearest is "write")"},
           {"drop device=faux2", R"("faux2" is no device)"},
           {"fail-call call=ibv_regmr", R"(the nearest is "ibv_reg_mr")"},
           {"fail-call errno=NOMEM", R"(the nearest is "ENOMEM")"},
           {"fail-wr status=REM_ACESS_ERR", R"(the nearest is "REM_ACCESS_ERR")"},
           {"fail-wr op=ack", R"("ack" is no operation that this fault can meet)"},
           {"device-fatal for=1s", R"("for" is no key of device-fatal)"},
           {"cm-event", "cm-event needs an event"},
           {"cm-event event=UNREACHBLE", R"(the nearest is "UNREACHABLE")"},
           {"cm-event event=connect_request", "comes with a new id"},
           {"reject status=0", "status: expected a reason from 1 to 255"},
           {"jitter only=ORD-5", R"("ord-5" is no rule that jitter uses)"},
           {"jitter only=QP-7 except=QP-7", "leaves jitter nothing to do"},
           {"drop recoverable=maybe", R"("maybe" is no answer)"},
           {"drop rate=5", "rate: expected a percentage"},
           {"drop rate=101%", "rate: expected a percentage"},
           {"drop rate=nan%", "rate: expected a percentage"},
           {"drop nth=0", "nth: expected a whole number from 1"},
           {"drop for=5", "for: expected a duration"},
           {"drop after=-1s", "after: expected a duration"},
           {"drop qp=0x1000000", "qp: expected a QP number"},
           {"drop nth", "nth needs a value"},
           {"drop nth=1 nth=2", "nth is given twice"},
           {"drop nth=1 rate=1%", "exclude each other"},
           {"", "it is empty"},
           {"drop\x1b[2J", "drop\\x1b[2J"},
           {std::string(2000, 'x'), "at most 1024 characters"},
       }) {
    EXPECT_THAT(Parse(line), FailsSaying(message)) << line;
  }
}

TEST(RuleTest, AFileReadsTheSameHoweverItWasSaved) {
  for (const char* text : {"drop nth=1\nrnr\n",
                           "\xef\xbb\xbf"
                           "drop nth=1\r\n\r\nrnr",
                           "# faults\n\n  DROP\tNTH=1  # the first\nRnr\n", "drop nth=1\rrnr\r"}) {
    EXPECT_THAT(Must(ParseFile(text)), ElementsAre("drop nth=1", "rnr")) << text;
  }
}

TEST(RuleTest, AnErrorInAFileNamesItsLine) {
  std::string many;
  for (size_t i = 0; i <= kMaxRules; ++i) many += "drop\n";

  EXPECT_THAT(ParseFile("drop\n\n# next\nrnr op=send\n"), FailsSaying("rules:4: fault rule"));
  EXPECT_THAT(ParseFile(many), FailsSaying("rules:65: the limit is 64 rules"));
  EXPECT_THAT(ParseFile({"d\0r\0", 4}), FailsSaying("UTF-16"));
}

TEST(RuleTest, AListIsSplitAtSemicolonsOutsideComments) {
  const auto rules = Must(ParseRuleList("drop; rnr # one; two\njitter;", {}));

  ASSERT_EQ(rules.size(), 3U);
  EXPECT_EQ(rules[2].kind, FaultKind::kJitter);
}

}  // namespace
}  // namespace fauxband::emu

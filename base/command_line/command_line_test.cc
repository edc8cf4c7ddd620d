#include "base/command_line/help.h"
#include "base/command_line/parser.h"
#include "base/testing/status_matchers.h"

namespace fauxband {
namespace {

using testing::ElementsAre;
using Words = std::vector<std::string>;

class CommandLineTest : public testing::Test {
 protected:
  static Arguments Parse(const Command& command, const Words& words) {
    return Must(ParseCommandLine(command, words)).arguments;
  }

  const Command start_ = {
      .name = "start",
      .options = {{.name = "size", .value_name = "N", .is_abbreviable = true},
                  {.name = "silent", .letter = 's', .is_abbreviable = true},
                  {.name = "sizes", .value_name = "LIST"},
                  {.name = "hosts", .value_name = "N"},
                  {.name = "rule", .value_name = "RULE", .is_repeatable = true}},
      .operands = {{"CMD", Operand::kProgram}}};
  const Command on_ = {.name = "on", .operands = {{"HOST"}, {"CMD", Operand::kProgram}}};
  const Command box_ = {
      .name = "box",
      .description = "Keeps things.",
      .options = {{.name = "in", .value_name = "FOLDER", .help = "Where", .variable = "BOX_IN"}},
      .actions = {{.name = "put",
                   .summary = "Adds\nthings.",
                   .options = {{.name = "force", .help = "Even if full", .letter = 'f'}},
                   .operands = {{"THING"}, {"TAG", Operand::kAnyNumber}}},
                  {.name = "list", .summary = "Names them."}}};
};

TEST_F(CommandLineTest, TheLastValueCountsUnlessTheOptionIsRepeatable) {
  const Arguments arguments =
      Parse(start_, {"--size", "1", "--rule=a=b", "--size=2", "--rule", "[c,d]", "true"});
  EXPECT_EQ(arguments.Get("size"), "2");
  EXPECT_EQ(arguments.Get("rule"), "a=b\n[c,d]");
  EXPECT_FALSE(arguments.Has("silent"));
}

TEST_F(CommandLineTest, AValueMayLookLikeAnOption) {
  EXPECT_EQ(Parse(start_, {"--rule", "--help", "--rule", "--", "true"}).Get("rule"), "--help\n--");
}

TEST_F(CommandLineTest, AFlagIsOnUnlessItIsGivenFalse) {
  EXPECT_TRUE(Parse(start_, {"-s", "--silent", "true"}).IsOn("silent"));
  EXPECT_EQ(Parse(start_, {"-s", "--silent=false", "true"}).Get("silent"), "0");
  EXPECT_THAT(ParseCommandLine(start_, {"--silent=banana", "true"}), FailsSaying("--silent"));
  EXPECT_THAT(ParseCommandLine(start_, {"--silent=", "true"}), FailsSaying("true or false"));
}

TEST_F(CommandLineTest, AnEmptyValueIsRefusedAndTakesNoOtherWord) {
  for (const Words& words : {Words{"--size"}, Words{"--size="}, Words{"--size", "", "true"},
                             Words{"--siz=", "env", "true"}}) {
    EXPECT_THAT(ParseCommandLine(start_, words), FailsSaying("--size needs a value: N"));
  }
}

TEST_F(CommandLineTest, OptionsThatAreNotAbbreviableLeaveAbbreviationsAlone) {
  EXPECT_EQ(Parse(start_, {"--siz", "1", "true"}).Get("size"), "1");
  EXPECT_TRUE(Parse(start_, {"--h"}).IsOn("help"));
  EXPECT_THAT(ParseCommandLine(start_, {"--si", "true"}), FailsSaying("unknown option --si;"));
  EXPECT_THAT(ParseCommandLine(start_, {"--host=1", "true"}), FailsSaying("unknown option --host"));
}

TEST_F(CommandLineTest, AProgramsArgumentsStayUntouched) {
  const Words program = {"env", "--size=", "--", "", "-h", "++", "[a,b]"};
  Words words = program;
  EXPECT_EQ(Parse(start_, words).operands(), program);
  words.insert(words.begin(), {"-s", "--"});
  EXPECT_EQ(Parse(start_, words).operands(), program);
  EXPECT_THAT(Parse(start_, {"--", "--", "-s"}).operands(), ElementsAre("--", "-s"));
}

TEST_F(CommandLineTest, AnOperandMayComeBeforeTheProgram) {
  EXPECT_THAT(Parse(on_, {"a", "--", "ls", "--"}).operands(), ElementsAre("a", "ls", "--"));
  EXPECT_THAT(Parse(on_, {"a", "ls", "-h"}).operands(), ElementsAre("a", "ls", "-h"));
  EXPECT_THAT(ParseCommandLine(on_, {"a", "--"}), FailsSaying("on needs a command"));
}

TEST_F(CommandLineTest, WithoutAProgramOptionsStandAnywhereBeforeTheDoubleDash) {
  const Invocation put =
      Must(ParseCommandLine(box_, {"-f", "put", "-", "--in", "list", "red", "--", "--in="}));
  EXPECT_STREQ(put.definition->name, "put");
  EXPECT_THAT(put.arguments.operands(), ElementsAre("-", "red", "--in="));
  EXPECT_THAT(put.arguments.OptionWords(), ElementsAre("--in", "list", "--force"));
}

TEST_F(CommandLineTest, MistakesWithActionsSayWhatWasExpected) {
  const std::pair<Words, const char*> cases[] = {
      {{}, "expected box put THING [TAG...] or box list"},
      {{"take"}, "expected box put THING [TAG...] or box list"},
      {{"put"}, "expected box put THING"},
      {{"list", "all"}, "unexpected \"all\""},
      {{"list", "--force"}, "--force is for: box put"},
      {{"put", "a", "-5"}, "unknown option -5"},
  };
  for (const auto& [words, message] : cases) {
    EXPECT_THAT(ParseCommandLine(box_, words), FailsSaying(message));
  }
}

TEST_F(CommandLineTest, HelpNeedsNoOperandsAndIsTheWholeCommands) {
  EXPECT_EQ(Must(ParseCommandLine(box_, {"put", "-h"})).definition, &box_);
  EXPECT_EQ(HelpOf(box_), R"(Usage: fauxband box put [OPTIONS] THING [TAG...]
       fauxband box list [OPTIONS]

Keeps things.

  put      Adds
           things.
  list     Names them.

Options:
  --in FOLDER            Where
                         [BOX_IN]
  -f, --force            Even if full
  -h, --help             Print this text
)");
}

}  // namespace
}  // namespace fauxband

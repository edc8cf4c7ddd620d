// Every option of version 0.1.0 keeps its name, and every abbreviation that it had then.

#include <algorithm>

#include "base/command_line/parser.h"
#include "base/testing/status_matchers.h"
#include "cli/commands.h"

namespace fauxband::cli {
namespace {

using Words = std::vector<std::string>;

// In `options`, a "|" follows the shortest abbreviation, and a final "=" means that it has a value.
void ExpectAccepted(const std::string& name, const Words& operands, const Words& options) {
  const std::vector<Command> commands = AllCommands();
  const auto command = std::ranges::find(commands, name, &Command::name);
  ASSERT_NE(command, commands.end()) << name;
  for (std::string option : options) {
    const bool has_value = option.ends_with('=');
    if (has_value) option.pop_back();
    const size_t shortest = std::min(option.find('|'), option.size());
    std::erase(option, '|');
    for (size_t size = shortest; size <= option.size(); ++size) {
      Words words = operands;
      words.insert(words.begin(), "--" + option.substr(0, size) + (has_value ? "=value" : ""));
      const absl::StatusOr<Invocation> parsed = ParseCommandLine(*command, words);
      ASSERT_OK(parsed) << name << " " << words[0];
      EXPECT_EQ(parsed->arguments.Get(option), has_value ? "value" : "1")
          << name << " " << words[0];
    }
  }
}

TEST(ReleasedOptionsTest, RunAndExplore) {
  for (const char* name : {"run", "explore"}) {
    ExpectAccepted(
        name, {"true"},
        {"pro|file=", "devices=", "device-|name=", "pre|load=", "timeo|ut=", "fault=", "faults=",
         "time-|scale=", "check", "checks=", "q|uiet", "pc|ap=", "tr|ace=", "h|elp"});
  }
  ExpectAccepted("run", {"true"}, {"fab|ric=", "s|eed="});
  ExpectAccepted("explore", {"true"}, {"seed=", "seeds=", "ca|lls"});
}

TEST(ReleasedOptionsTest, StatusAndFault) {
  ExpectAccepted("status", {}, {"f|abric=", "h|elp"});
  for (const Words& action : {Words{"add", "drop"}, Words{"list"}, Words{"clear"}}) {
    ExpectAccepted("fault", action, {"f|abric=", "devices=", "device-|name=", "h|elp"});
  }
}

TEST(ReleasedOptionsTest, ProfileAndDoctor) {
  ExpectAccepted("profile", {"import", "-"}, {"d|evice=", "p|ort=", "h|elp"});
  ExpectAccepted("doctor", {"lines"}, {"h|elp"});
}

TEST(ReleasedOptionsTest, Conform) {
  ExpectAccepted("conform", {},
                 {"ia=", "profile=", "filter=", "list", "expect=", "strict", "subtypes",
                  "junit=", "json=", "html=", "timeout=", "unreachable=", "verbose", "help"});
}

}  // namespace
}  // namespace fauxband::cli

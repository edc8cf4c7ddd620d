// The definition of a command. Its CLI11 parser, its --help, its part of the manual page and its
// completions are all made from this.

#pragma once

#include <string>
#include <vector>

#include "base/command_line/arguments.h"
#include "base/command_line/option.h"
#include "base/status.h"

namespace fauxband {

struct Operand {
  // Only a command's last operand may be other than kOne.
  enum Kind {
    kOne,
    kAnyNumber,
    // A program and its arguments. The command's options then end at its first operand; otherwise
    // they may stand anywhere before "--".
    kProgram,
  };

  // As Option::value_name.
  const char* name;
  Kind kind = kOne;
  Suggestions suggestions = nullptr;
};

struct Command {
  const char* name;
  // For the list of commands or actions that this one is in.
  const char* summary;
  // Paragraphs, with lines of at most 80 characters.
  const char* description = nullptr;
  std::vector<Option> options;
  std::vector<Operand> operands;
  // What the first operand may select, as `add` in `fault add`. An action takes the command's
  // options besides its own, and has no actions itself.
  std::vector<Command> actions;
  // Gives the exit status, or what kept the command from its job. Null if an action is required.
  absl::StatusOr<int> (*run)(const Arguments& arguments) = nullptr;
  // Whether `run` is called for --help too.
  bool handles_help = false;
};

// One way to call a command: by itself, or with one of its actions.
struct Form {
  // "fault add"
  std::string name;
  // The command or the action.
  const Command* definition;
  // Without --help.
  std::vector<Option> options;
};

std::vector<Form> FormsOf(const Command& command);

// Those of the command and of all its actions, without --help.
std::vector<Option> OptionsOf(const Command& command);

bool RunsProgram(const Command& command);

}  // namespace fauxband

#pragma once

#include <string>
#include <vector>

namespace fauxband {

// Gives words for a shell to offer as completions.
using Suggestions = std::vector<std::string> (*)();

// The definition of --NAME VALUE, which may also be written --NAME=VALUE, or of the flag --NAME.
struct Option {
  const char* name;
  // Null for a flag. Of alternatives such as "none|FILE", a shell completes the lower-case words,
  // FILE and FOLDER.
  const char* value_name = nullptr;
  // Lines of at most 60 characters.
  const char* help;
  // The environment variable that means the same, if there is one.
  const char* variable = nullptr;
  // For a short form, such as -v.
  char letter = '\0';
  // Whether all of its values count. Otherwise the last one does.
  bool is_repeatable = false;
  // Whether a prefix may stand for the name, if no other such option of the command starts with it.
  // Leave this off for a new option, so that it cannot make a released prefix ambiguous.
  bool is_abbreviable = false;
  Suggestions suggestions = nullptr;
};

// Every command has it.
inline constexpr Option kHelpOption = {
    .name = "help", .help = "Print this text", .letter = 'h', .is_abbreviable = true};

}  // namespace fauxband

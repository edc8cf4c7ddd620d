#include "packaging/manual/completion_tables.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace fauxband::manual {
namespace {

using Choices = std::vector<std::string>;
using Table = std::map<std::string, Choices>;

// The keys start with a place: "", a command's name, or that and an action's.
struct Tables {
  Table options;
  Table values;
  Table operands;
};

std::string Quoted(const std::string& word) {
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}, {"\n", " "}}), "'");
}

// A function that sets `reply` to the row of its argument, or fails if there is none.
std::string ShellFunction(const char* name, const char* comment, const Table& table) {
  const auto quote = [](std::string* out, const std::string& word) { *out += Quoted(word); };
  std::string text = absl::StrFormat("# %s\n%s() {\n  case $1 in\n", comment, name);
  for (const auto& [key, choices] : table) {
    absl::StrAppendFormat(&text, "    %s) reply=(%s) ;;\n", Quoted(key),
                          absl::StrJoin(choices, " ", quote));
  }
  return text + "    *) return 1 ;;\n  esac\n}\n";
}

// What can stand for a value such as "none|FILE": words, and <file> or <folder>.
Choices ChoicesFor(const char* value_name, Suggestions suggestions) {
  Choices choices = suggestions != nullptr ? suggestions() : Choices();
  for (const absl::string_view part : absl::StrSplit(value_name, '|')) {
    if (part == "FILE") choices.emplace_back("<file>");
    if (part == "FOLDER") choices.emplace_back("<folder>");
    if (std::ranges::none_of(part, absl::ascii_isupper)) choices.emplace_back(part);
  }
  return choices;
}

void AddOptions(const std::string& place, std::vector<Option> options, Tables& tables) {
  options.push_back(kHelpOption);
  for (const Option& option : options) {
    tables.options[place].push_back(absl::StrCat("--", option.name, ":", option.help));
    if (option.value_name == nullptr) continue;
    tables.values[absl::StrCat(place, " --", option.name)] =
        ChoicesFor(option.value_name, option.suggestions);
  }
}

// The first operand at `place` names one of `commands`.
void AddNames(const std::string& place, const std::vector<Command>& commands, Tables& tables) {
  for (const Command& command : commands) {
    tables.operands[place + " 0"].push_back(absl::StrCat(command.name, ":", command.summary));
  }
}

void AddOperands(const Form& form, Tables& tables) {
  int index = 0;
  for (const Operand& operand : form.definition->operands) {
    const std::string key = absl::StrCat(form.name, " ", index++);
    const Choices choices = operand.kind == Operand::kProgram
                                ? Choices{"<command>"}
                                : ChoicesFor(operand.name, operand.suggestions);
    for (const std::string& choice : choices) tables.operands[key].push_back(choice);
  }
}

}  // namespace

std::string CompletionTables(const std::vector<Command>& commands) {
  Tables tables;
  AddOptions("", {{.name = "version", .help = "Print the version"}}, tables);
  AddNames("", commands, tables);
  for (const Command& command : commands) {
    AddOptions(command.name, OptionsOf(command), tables);
    AddNames(command.name, command.actions, tables);
    for (const Form& form : FormsOf(command)) {
      if (form.definition != &command) AddOptions(form.name, form.options, tables);
      AddOperands(form, tables);
    }
  }
  return absl::StrJoin(
      {ShellFunction("_fauxband_options", "PLACE: its options, as NAME:TEXT.", tables.options),
       ShellFunction("_fauxband_values", "\"PLACE OPTION\": its values. Fails for a flag.",
                     tables.values),
       ShellFunction("_fauxband_operands", "\"PLACE N\": what operand N can be, from 0.",
                     tables.operands)},
      "\n");
}

}  // namespace fauxband::manual

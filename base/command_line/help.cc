#include "base/command_line/help.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace fauxband {
namespace {

constexpr int kActionWidth = 8;
constexpr int kOptionWidth = 22;

// A term, and beside it a text whose lines all start in one column.
std::string TableRow(const std::string& term, int width, const std::string& text) {
  const std::string next_line = "\n" + std::string(width + 3, ' ');
  return absl::StrFormat("  %-*s %s\n", width, term,
                         absl::StrReplaceAll(text, {{"\n", next_line}}));
}

std::string OptionRow(const Option& option) {
  std::string term = NamesOf(option);
  if (option.value_name != nullptr) absl::StrAppend(&term, " ", option.value_name);
  std::string text = option.help;
  if (option.variable != nullptr) absl::StrAppend(&text, "\n[", option.variable, "]");
  return TableRow(term, kOptionWidth, text);
}

}  // namespace

std::string DescribeOperands(const Command& command) {
  std::string text;
  for (const Operand& operand : command.operands) {
    switch (operand.kind) {
      case Operand::kOne:
        absl::StrAppend(&text, " ", operand.name);
        break;
      case Operand::kAnyNumber:
        absl::StrAppend(&text, " [", operand.name, "...]");
        break;
      case Operand::kProgram:
        absl::StrAppend(&text, " [--] ", operand.name, " [ARG...]");
        break;
    }
  }
  return text;
}

std::string UsageOf(const Form& form) {
  return absl::StrCat("fauxband ", form.name, form.options.empty() ? "" : " [OPTIONS]",
                      DescribeOperands(*form.definition));
}

std::string NamesOf(const Option& option) {
  return option.letter != '\0' ? absl::StrFormat("-%c, --%s", option.letter, option.name)
                               : absl::StrCat("--", option.name);
}

std::string HelpOf(const Command& command) {
  std::string text;
  for (const Form& form : FormsOf(command)) {
    absl::StrAppend(&text, text.empty() ? "Usage: " : "       ", UsageOf(form), "\n");
  }
  if (command.description != nullptr) absl::StrAppend(&text, "\n", command.description, "\n");
  if (!command.actions.empty()) text += "\n";
  for (const Command& action : command.actions) {
    text += TableRow(action.name, kActionWidth, action.summary);
  }
  text += "\nOptions:\n";
  for (const Option& option : OptionsOf(command)) text += OptionRow(option);
  return text + OptionRow(kHelpOption);
}

}  // namespace fauxband

#include "base/command_line/command.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace fauxband {
namespace {

void AddMissing(const std::vector<Option>& more, std::vector<Option>& options) {
  for (const Option& option : more) {
    if (std::ranges::count(options, std::string(option.name), &Option::name) == 0) {
      options.push_back(option);
    }
  }
}

}  // namespace

std::vector<Form> FormsOf(const Command& command) {
  std::vector<Form> forms;
  if (command.run != nullptr || command.actions.empty()) {
    forms.push_back({command.name, &command, command.options});
  }
  for (const Command& action : command.actions) {
    forms.push_back({absl::StrCat(command.name, " ", action.name), &action, command.options});
    AddMissing(action.options, forms.back().options);
  }
  return forms;
}

std::vector<Option> OptionsOf(const Command& command) {
  std::vector<Option> options = command.options;
  for (const Command& action : command.actions) AddMissing(action.options, options);
  return options;
}

bool RunsProgram(const Command& command) {
  return !command.operands.empty() && command.operands.back().kind == Operand::kProgram;
}

}  // namespace fauxband

#include "packaging/manual/man_page.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/command_line/help.h"

namespace fauxband::manual {
namespace {

// Each line starts with \&, so that roff does not take one for a request.
std::string Roff(absl::string_view text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"},
                                            {"-", "\\-"},
                                            {"'", "\\(aq"},
                                            {"`", "\\(ga"},
                                            {"\n\n", "\n.PP\n\\&"},
                                            {"\n", "\n\\&"}});
}

std::string Bold(absl::string_view text) { return "\\fB" + Roff(text) + "\\fR"; }

std::string Italic(absl::string_view text) { return "\\fI" + Roff(text) + "\\fR"; }

std::string OptionEntry(const Option& option) {
  std::string text = ".TP\n" + Bold(NamesOf(option));
  if (option.value_name != nullptr) absl::StrAppend(&text, " ", Italic(option.value_name));
  absl::StrAppend(&text, "\n", Roff(option.help));
  if (option.variable != nullptr) absl::StrAppend(&text, " [", Bold(option.variable), "]");
  return text + "\n";
}

}  // namespace

std::string CommandsSection(const std::vector<Command>& commands) {
  std::string text;
  for (const Command& command : commands) {
    absl::StrAppend(&text, ".SS ", command.name, "\n");
    for (const Form& form : FormsOf(command)) {
      absl::StrAppend(&text, Bold(UsageOf(form)), "\n.br\n");
    }
    if (command.description != nullptr) {
      absl::StrAppend(&text, ".PP\n", Roff(command.description), "\n");
    }
    for (const Command& action : command.actions) {
      absl::StrAppend(&text, ".TP\n", Bold(action.name), "\n", Roff(action.summary), "\n");
    }
    for (const Option& option : OptionsOf(command)) text += OptionEntry(option);
  }
  return text;
}

}  // namespace fauxband::manual

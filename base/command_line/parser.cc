#include "base/command_line/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/command_line/help.h"

namespace fauxband {
namespace {

using Words = std::vector<std::string>;

// As CLI11 takes them: "--help,-h,--h,--he,--hel". It has no abbreviations, so each is an alias.
std::string AllNamesOf(const Option& option, const std::vector<Option>& options) {
  std::string names = absl::StrCat("--", option.name);
  if (option.letter != '\0') absl::StrAppendFormat(&names, ",-%c", option.letter);
  const std::string name = option.name;
  for (size_t size = 1; option.is_abbreviable && size < name.size(); ++size) {
    const std::string prefix = name.substr(0, size);
    const auto claims_prefix = [&prefix](const Option& other) {
      return other.is_abbreviable ? std::string_view(other.name).starts_with(prefix)
                                  : other.name == prefix;
    };
    if (std::ranges::count_if(options, claims_prefix) == 1) absl::StrAppend(&names, ",--", prefix);
  }
  return names;
}

// Separates a command's options from its operands. It parses one command line.
class OptionParser {
 public:
  explicit OptionParser(const Command& command)
      : options_(OptionsOf(command)), runs_program_(RunsProgram(command)) {
    options_.push_back(kHelpOption);
    app_.set_help_flag();
    // Operands are taken from what CLI11 leaves over. As positionals, it would split "[a,b]".
    app_.allow_extras()->prefix_command(runs_program_);
    for (const Option& option : options_) {
      const std::string names = AllNamesOf(option, options_);
      if (option.value_name == nullptr) {
        app_.add_flag(names, flags_[option.name]);
      } else {
        app_.add_option(names)->take_all();
      }
    }
  }

  absl::Status Parse(const Words& words) {
    try {
      app_.parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::ArgumentMismatch&) {
      // An option takes whatever word follows it, so only the last word can lack its value.
      return MissingValue(words.back());
    } catch (const CLI::Error& error) {
      return ErrnoError(EINVAL, "%s", error.what());
    }
    FAUX_RETURN_IF_ERROR(TakeOperands());
    return RefuseEmptyValues(std::span(words).first(words.size() - after_options_));
  }

  const Words& operands() const { return operands_; }
  bool saw_double_dash() const { return saw_double_dash_; }

  // The options that were given, with these operands.
  Arguments ToArguments(Words operands) const {
    Arguments arguments(options_, std::move(operands));
    for (const Option& option : options_) {
      for (const std::string& value : ValuesOf(option)) {
        const bool is_flag = option.value_name == nullptr;
        arguments.Add(option.name, !is_flag ? value : flags_.at(option.name) ? "1" : "0");
      }
    }
    return arguments;
  }

 private:
  const Words& ValuesOf(const Option& option) const {
    return app_.get_option(absl::StrCat("--", option.name))->results();
  }

  // The option that `word` names, with or without "=VALUE", or null.
  const Option* Find(const std::string& word) const {
    const CLI::Option* found = app_.get_option_no_throw(word.substr(0, word.find('=')));
    if (found == nullptr) return nullptr;
    return &*std::ranges::find(options_, found->get_lnames().front(), &Option::name);
  }

  absl::Status MissingValue(const std::string& word) const {
    const Option* option = Find(word);
    if (option == nullptr) return ErrnoError(EINVAL, "%s needs a value", word);
    return ErrnoError(EINVAL, "--%s needs a value: %s", option->name,
                      option->value_name != nullptr ? option->value_name : "true or false");
  }

  // CLI11 leaves over the operands, the "--" and the options that it does not know.
  absl::Status TakeOperands() {
    for (std::string& word : app_.remaining()) {
      if (saw_double_dash_ || (runs_program_ && !operands_.empty())) {
        ++after_options_;
        operands_.push_back(std::move(word));
      } else if (word == "--") {
        saw_double_dash_ = true;
      } else if (word.size() > 1 && word[0] == '-') {
        return ErrnoError(EINVAL, "unknown option %s; --help lists the options", word);
      } else {
        operands_.push_back(std::move(word));
      }
    }
    return absl::OkStatus();
  }

  // CLI11 accepts `--NAME ""`, and gives `--NAME=` the next word, which may be the program to run.
  absl::Status RefuseEmptyValues(std::span<const std::string> words) const {
    for (const std::string& word : words) {
      if (!word.starts_with("--") || word.find('=') != word.size() - 1) continue;
      if (Find(word) != nullptr) return MissingValue(word);
    }
    for (const Option& option : options_) {
      if (std::ranges::count(ValuesOf(option), "") > 0) {
        return MissingValue(absl::StrCat("--", option.name));
      }
    }
    return absl::OkStatus();
  }

  std::vector<Option> options_;
  const bool runs_program_;
  std::map<std::string, bool> flags_;
  CLI::App app_;

  Words operands_;
  bool saw_double_dash_ = false;
  // How many words came after the options had ended.
  size_t after_options_ = 0;
};

// "profile import FILE"
std::string Synopsis(const Form& form) { return form.name + DescribeOperands(*form.definition); }

// "expected a, b or c"
absl::Status ExpectedOneOf(const std::vector<Form>& forms) {
  std::string text;
  for (const Form& form : forms) {
    if (!text.empty()) text += &form == &forms.back() ? " or " : ", ";
    text += Synopsis(form);
  }
  return ErrnoError(EINVAL, "expected %s", text);
}

// Removes the action's name from `operands`, if they start with one.
absl::StatusOr<Form> SelectForm(const Command& command, Words& operands) {
  const std::vector<Form> forms = FormsOf(command);
  for (const Form& form : forms) {
    if (form.definition == &command || operands.empty()) continue;
    if (operands.front() != form.definition->name) continue;
    operands.erase(operands.begin());
    return form;
  }
  const bool wants_action = !command.actions.empty() && command.operands.empty();
  if (forms.front().definition != &command || (wants_action && !operands.empty())) {
    return ExpectedOneOf(forms);
  }
  return forms.front();
}

absl::Status CheckOperands(const Form& form, const Words& given) {
  const std::vector<Operand>& wanted = form.definition->operands;
  const Operand::Kind last = wanted.empty() ? Operand::kOne : wanted.back().kind;
  const size_t least = wanted.size() - (last == Operand::kAnyNumber ? 1 : 0);
  if (given.size() < least && last == Operand::kProgram) {
    return ErrnoError(EINVAL, "%s needs a command: %s", form.name, UsageOf(form));
  }
  if (given.size() < least) return ExpectedOneOf({form});
  if (given.size() > least && last == Operand::kOne) {
    return ErrnoError(EINVAL, "unexpected \"%s\"; the usage is %s", given[least], UsageOf(form));
  }
  return absl::OkStatus();
}

// Options are parsed before the action is known, so those of every action get through.
absl::Status RefuseOtherActionsOptions(const Command& command, const Form& chosen,
                                       const Arguments& arguments) {
  for (const Form& form : FormsOf(command)) {
    for (const Option& option : form.options) {
      const std::string name = option.name;
      if (arguments.Has(name) && std::ranges::count(chosen.options, name, &Option::name) == 0) {
        return ErrnoError(EINVAL, "--%s is for: %s", name, Synopsis(form));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(const Command& command, const Words& words) {
  OptionParser parser(command);
  FAUX_RETURN_IF_ERROR(parser.Parse(words));
  Words operands = parser.operands();
  if (Arguments all = parser.ToArguments(operands); all.IsOn(kHelpOption.name)) {
    return Invocation{&command, std::move(all)};
  }
  FAUX_ASSIGN_OR_RETURN(const Form form, SelectForm(command, operands));
  // The "--" before a program may follow other operands, at which the options have already ended.
  if (RunsProgram(command) && !parser.saw_double_dash()) {
    const size_t program = command.operands.size() - 1;
    if (program < operands.size() && operands[program] == "--") {
      operands.erase(operands.begin() + static_cast<ptrdiff_t>(program));
    }
  }
  FAUX_RETURN_IF_ERROR(CheckOperands(form, operands));
  Arguments arguments = parser.ToArguments(std::move(operands));
  FAUX_RETURN_IF_ERROR(RefuseOtherActionsOptions(command, form, arguments));
  return Invocation{form.definition, std::move(arguments)};
}

}  // namespace fauxband

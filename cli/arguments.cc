#include "cli/arguments.h"

#include <getopt.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/os.h"

namespace fauxband::cli {
namespace {

// What getopt_long returns for the first option. It is above every character.
constexpr int kFirstOption = 256;

}  // namespace

absl::StatusOr<Arguments> ParseArguments(std::vector<std::string> args,
                                         std::span<const Option> options, OptionsEnd end) {
  std::vector<option> table;
  for (const Option& each : options) {
    const int code = kFirstOption + static_cast<int>(table.size());
    table.push_back(
        {each.name, each.value_name != nullptr ? required_argument : no_argument, nullptr, code});
  }
  table.push_back({"help", no_argument, nullptr, 'h'});
  table.emplace_back();

  args.insert(args.begin(), "fauxband");
  std::vector<char*> argv = ArgumentVector(args);
  const int argc = static_cast<int>(args.size());
  const char* letters = end == OptionsEnd::kAtFirstOperand ? "+:h" : ":h";
  Arguments parsed;
  optind = 0;
  for (int code = 0;
       (code = getopt_long(argc, argv.data(), letters, table.data(), nullptr)) >= 0;) {
    if (code == 'h') {
      parsed.help = true;
    } else if (code == '?' && optopt >= kFirstOption) {
      return ErrnoError(EINVAL, "--%s takes no value", options[optopt - kFirstOption].name);
    } else if (code == '?') {
      const std::string given =
          optopt != 0 ? std::string{'-', static_cast<char>(optopt)} : argv[optind - 1];
      return ErrnoError(EINVAL, "unknown option %s; --help lists the options", given);
    } else {
      const Option& given = options[(code == ':' ? optopt : code) - kFirstOption];
      const char* value = given.value_name != nullptr ? optarg : "1";
      if (code == ':' || *value == '\0') {
        return ErrnoError(EINVAL, "--%s needs a value: %s", given.name, given.value_name);
      }
      std::string& values = parsed.options[given.name];
      if (!given.is_repeatable) values.clear();
      absl::StrAppend(&values, values.empty() ? "" : "\n", value);
    }
  }
  parsed.operands.assign(argv.begin() + optind, argv.begin() + argc);
  return parsed;
}

std::string DescribeOptions(std::span<const Option> options) {
  std::string text = "Options:\n";
  for (const Option& each : options) {
    absl::StrAppendFormat(
        &text, "  %-22s %s\n",
        absl::StrCat("--", each.name, " ", absl::NullSafeStringView(each.value_name)), each.help);
    if (each.variable != nullptr) absl::StrAppendFormat(&text, "%25s[%s]\n", "", each.variable);
  }
  return text + absl::StrFormat("  %-22s %s\n", "-h, --help", "Print this text");
}

int Fail(const absl::Status& status) {
  Report(status.message());
  return kExitTrouble;
}

int Print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return 0;
  return Fail(LastSystemError("cannot write the output"));
}

}  // namespace fauxband::cli

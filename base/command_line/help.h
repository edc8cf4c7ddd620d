// A command's definition as plain text.

#pragma once

#include <string>

#include "base/command_line/command.h"

namespace fauxband {

// " FILE [WORD...]", with a space before each operand.
std::string DescribeOperands(const Command& command);

// "fauxband profile import [OPTIONS] FILE"
std::string UsageOf(const Form& form);

// "--seed", or "-v, --verbose".
std::string NamesOf(const Option& option);

// What --help prints.
std::string HelpOf(const Command& command);

}  // namespace fauxband

// What the user gave a command.

#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/command_line/option.h"

namespace fauxband {

// Options go by their names, without dashes. The value of a flag is "1", or "0" for --NAME=false.
class Arguments {
 public:
  Arguments(std::vector<Option> options, std::vector<std::string> operands)
      : options_(std::move(options)), operands_(std::move(operands)) {}

  // All that the command has, given or not.
  const std::vector<Option>& options() const { return options_; }
  const std::vector<std::string>& operands() const { return operands_; }

  bool Has(const std::string& name) const { return values_.contains(name); }
  bool IsOn(const std::string& flag) const { return Get(flag) == "1"; }
  // Empty if it was not given. The values of a repeatable option come one to a line.
  std::string Get(const std::string& name) const;

  // As if the option came once more, at the end of the command line.
  void Add(const std::string& name, std::string value);
  void Remove(const std::string& name) { values_.erase(name); }

  // The words that give these options to a command, in the order of their definitions.
  std::vector<std::string> OptionWords() const;

 private:
  std::vector<Option> options_;
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace fauxband

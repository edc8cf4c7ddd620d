// The environment of a program that is yet to start.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband {

// A value: changing it does not affect this process.
class Environment {
 public:
  static Environment OfThisProcess();

  // Empty if the variable is unset.
  std::string Get(const std::string& name) const;
  void Set(const std::string& name, std::string value);
  void Unset(const std::string& name);

  // For variables that are lists with colons.
  void Prepend(const std::string& name, const std::string& item);
  void Append(const std::string& name, const std::string& item);

  // Replaces this process's environment. For a newly forked child, which has one thread.
  void Install() const;
  // Installs it and execs `command`, which is looked for in its PATH. Returns only on failure.
  absl::Status Exec(std::vector<std::string> command) const;

 private:
  std::map<std::string, std::string> variables_;
};

}  // namespace fauxband

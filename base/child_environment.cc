#include "base/child_environment.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/os.h"

namespace fauxband {

Environment Environment::OfThisProcess() {
  Environment environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    environment.variables_.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string Environment::Get(const std::string& name) const {
  const auto found = variables_.find(name);
  return found != variables_.end() ? found->second : "";
}

void Environment::Set(const std::string& name, std::string value) {
  variables_[name] = std::move(value);
}

void Environment::Unset(const std::string& name) { variables_.erase(name); }

void Environment::Prepend(const std::string& name, const std::string& item) {
  std::string& list = variables_[name];
  list = list.empty() ? item : item + ":" + list;
}

void Environment::Append(const std::string& name, const std::string& item) {
  std::string& list = variables_[name];
  list += list.empty() ? item : ":" + item;
}

void Environment::Install() const {
  clearenv();
  for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
}

absl::Status Environment::Exec(std::vector<std::string> command) const {
  const std::string failure = "cannot run " + command[0];
  const std::vector<char*> argv = ArgumentVector(command);
  Install();
  execvp(argv[0], argv.data());
  return LastSystemError(failure);
}

}  // namespace fauxband

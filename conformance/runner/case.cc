#include "conformance/runner/case.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"

namespace fauxband::conformance {
namespace {

std::vector<Case>& AddedCases() {
  static std::vector<Case> cases;
  return cases;
}

}  // namespace

const char* NameOf(Level level) { return level == Level::kRequired ? "required" : "advisory"; }

std::vector<Case> AllCases() {
  std::vector<Case> cases = AddedCases();
  // Sorted, since the order in which files register their cases depends on the build.
  std::ranges::stable_sort(cases, {},
                           [](const Case& c) { return c.name.substr(0, c.name.find('.')); });
  return cases;
}

Settings& GlobalSettings() {
  static Settings settings;
  return settings;
}

bool internal::AddCase(std::string name, Level level, const char* rules,
                       std::function<testing::Test*()> make) {
  AddedCases().push_back({.name = std::move(name),
                          .level = level,
                          .rules = absl::StrSplit(rules, ' ', absl::SkipEmpty()),
                          .make = std::move(make)});
  return true;
}

}  // namespace fauxband::conformance

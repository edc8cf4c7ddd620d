// The rules that the cases cite and the reports quote.

#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace fauxband::conformance {

struct Rule {
  const char* id;
  const char* text;
};

struct Chapter {
  const char* object;
  std::vector<Rule> rules;
};

std::span<const Chapter> Catalogue();

// Null if there is no such rule.
const Rule* FindRule(std::string_view id);

}  // namespace fauxband::conformance

// The cases and the catalogue of rules must account for each other.

#include <set>
#include <string>

#include "conformance/rules/catalogue.h"
#include "conformance/runner/case.h"
#include "gtest/gtest.h"

namespace fauxband::conformance {
namespace {

TEST(CoverageTest, EveryRuleHasACase) {
  std::set<std::string> cited;
  for (const Case& c : AllCases()) cited.insert(c.rules.begin(), c.rules.end());
  for (const Chapter& chapter : Catalogue()) {
    for (const Rule& rule : chapter.rules) {
      EXPECT_TRUE(cited.contains(rule.id)) << rule.id;
      EXPECT_EQ(FindRule(rule.id), &rule) << rule.id << " is in the catalogue twice";
    }
  }
}

TEST(CoverageTest, EveryCaseHasItsOwnNameAndCitesKnownRules) {
  std::set<std::string> names;
  for (const Case& c : AllCases()) {
    EXPECT_TRUE(names.insert(c.name).second) << c.name;
    EXPECT_FALSE(c.rules.empty()) << c.name;
    for (const std::string& id : c.rules) EXPECT_NE(FindRule(id), nullptr) << c.name << ": " << id;
  }
}

}  // namespace
}  // namespace fauxband::conformance

// Shows that the suite can fail: each mutation of our provider fails a case of the rule it breaks.

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/str_format.h"
#include "base/child_process.h"
#include "conformance/mutant/mutations.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::conformance {

void PrintTo(const Mutation& mutation, std::ostream* out) { *out << mutation.name; }

namespace {

// The suite's output for one case, on our provider with this mutation.
std::string Judge(const char* mutation, const char* name_of_case, const char* timeout) {
  const std::string conf = testing::TempDir() + "dat.conf";
  std::ofstream(conf) << absl::StrFormat(
      R"(mutant u2.0 nonthreadsafe default "%s" mutant.0.1 "%s %s faux0" "")",
      "conformance/mutant/libdaplmutant.so.2", mutation, "prefix/lib/fauxband/libdaplfaux.so.2");
  const auto become_suite = [&](int) {
    setenv("DAT_OVERRIDE", conf.c_str(), 1);
    execl("prefix/bin/fauxband", "fauxband", "conform", "--ia=mutant", "--filter", name_of_case,
          "--timeout", timeout, nullptr);
  };
  return RunInChild(become_suite, {.time_limit = std::chrono::seconds(100)}).value().output;
}

using MutantTest = testing::TestWithParam<Mutation>;

TEST_P(MutantTest, FailsACaseOfItsRule) {
  const Mutation& mutation = GetParam();
  EXPECT_THAT(Judge("None", mutation.caught_by, "30"),
              testing::EndsWith("\n1 passed, 0 failed, 0 skipped\n"));
  // Some mutants fail by keeping the case waiting, hence the shorter limit.
  EXPECT_THAT(Judge(mutation.name, mutation.caught_by, "4"),
              testing::ContainsRegex(absl::StrFormat("\nFAILED  %s [^\n]* %s[,)]",
                                                     mutation.caught_by, mutation.rule)));
}

INSTANTIATE_TEST_SUITE_P(, MutantTest, testing::ValuesIn(Mutations().begin(), Mutations().end()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace fauxband::conformance

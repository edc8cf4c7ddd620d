#include "base/child_environment.h"

#include <cstdlib>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"

namespace fauxband {
namespace {

// What the program prints, or why it did not start.
std::string OutputIn(const Environment& environment, const std::vector<std::string>& command) {
  const auto body = [&](int) { WriteAll(STDERR_FILENO, environment.Exec(command).message()); };
  return Must(RunInChild(body)).output;
}

TEST(EnvironmentTest, ChangingItLeavesTheProcessAlone) {
  setenv("COLOUR", "red=blue", 1);
  Environment environment = Environment::OfThisProcess();
  EXPECT_EQ(environment.Get("COLOUR"), "red=blue");

  environment.Unset("COLOUR");

  EXPECT_EQ(environment.Get("COLOUR"), "");
  EXPECT_EQ(Variable("COLOUR"), "red=blue");
}

TEST(EnvironmentTest, ListsGetNoEmptyItem) {
  Environment environment;
  environment.Prepend("FIRST", "b");
  environment.Prepend("FIRST", "a");
  environment.Append("SECOND", "c");
  environment.Append("SECOND", "d");

  EXPECT_EQ(environment.Get("FIRST"), "a:b");
  EXPECT_EQ(environment.Get("SECOND"), "c:d");
}

TEST(EnvironmentTest, TheProgramGetsExactlyItsVariables) {
  Environment environment;
  environment.Set("EMPTY", "");
  environment.Set("WORDS", "a b");

  EXPECT_EQ(OutputIn(environment, {"/usr/bin/env"}), "EMPTY=\nWORDS=a b\n");
}

TEST(EnvironmentTest, TheProgramIsLookedForInItsPath) {
  Environment environment;
  environment.Set("PATH", "/no/such/folder");

  EXPECT_EQ(OutputIn(environment, {"env"}), "cannot run env: No such file or directory");
}

}  // namespace
}  // namespace fauxband

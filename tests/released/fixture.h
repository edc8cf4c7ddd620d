// The fixture for tests that use the installed command as a user of release 0.1.0 did.

#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "absl/strings/str_split.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::released {

using e2e::Words;
// NOLINTNEXTLINE(misc-unused-using-decls): for the tests.
using e2e::operator+;

inline constexpr const char* kProbe = "tests/released/programs/probe";
inline constexpr const char* kDatProbe = "tests/released/programs/dat_probe";

// What `probe pds` prints when no call fails.
inline const std::string kNoPdFailed = std::string(32, '.') + "\n";

inline std::string Sample(const std::string& name) { return "tests/released/0.1.0/" + name; }

inline std::string ContentOf(const std::filesystem::path& path) {
  const std::ifstream file(path);
  EXPECT_TRUE(file.is_open()) << path;
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

inline Words LinesOf(const std::string& text) {
  return absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty());
}

class ReleasedTest : public e2e::FabricTest {
 protected:
  // Runs `fauxband ARGUMENTS` with these variables, expects that status, and gives its output.
  std::string Command(const Words& arguments, int status = 0, const Words& variables = {}) const {
    return OutputOf(Words{"env"} + variables + Fauxband(arguments), status);
  }

  std::string WriteFile(const std::string& name, const std::string& content) const {
    std::ofstream(scratch_ / name) << content;
    return scratch_ / name;
  }
};

}  // namespace fauxband::released

// The fixture for tests of the installed command.

#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "cli/testing/process.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::cli {

// Gives each test a TMPDIR of its own, and fails it if anything is left there.
class InstalledTest : public testing::Test {
 protected:
  // `prefix` is a `prefix` target among the test's data.
  explicit InstalledTest(const std::string& prefix)
      : prefix_(std::filesystem::canonical(prefix + "/bin/fauxband").parent_path().parent_path()) {
    for (const auto& folder : {scratch_, temporary_}) {
      std::filesystem::remove_all(folder);
      std::filesystem::create_directories(folder);
    }
    setenv("TMPDIR", temporary_.c_str(), 1);
    // Bazel 4 sets none, and Open MPI 5 does not start without one.
    setenv("HOME", testing::TempDir().c_str(), 0);
  }

  void TearDown() override { EXPECT_TRUE(std::filesystem::is_empty(temporary_)); }

  Words Fauxband(const Words& args) const { return Words{prefix_ / "bin/fauxband"} + args; }

  // Runs `command` to its end.
  static std::string OutputOf(const Words& command, int expected_status = 0) {
    const Process process(command);
    EXPECT_EQ(process.Wait(), expected_status) << process.output();
    return process.output();
  }

  std::filesystem::path prefix_;
  const std::filesystem::path scratch_ = testing::TempDir() + "scratch";
  const std::filesystem::path temporary_ = testing::TempDir() + "tmp";
};

}  // namespace fauxband::cli

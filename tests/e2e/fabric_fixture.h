// The fixture for tests that run whole programs on a shared fabric, from the installed tree.

#pragma once

#include <filesystem>
#include <list>
#include <string>

#include "base/unique_fd.h"
#include "cli/testing/installed_test.h"
#include "tests/e2e/program.h"

namespace fauxband::e2e {

// Programs run without privileges, even if the test is started by root. A test fails if they leave
// a file or a process behind. It needs //:prefix among its data.
class FabricTest : public cli::InstalledTest {
 protected:
  FabricTest();

  static void SetUpTestSuite();
  void TearDown() override;

  // Starts `command` under a `fauxband run` of its own, on the test's fabric.
  const Program& Start(const Words& command) {
    return StartRun(Words{"--fabric", fabric_} + run_options_, command);
  }
  // The same on a private fabric, unless `options` say otherwise.
  const Program& StartRun(const Words& options, const Words& command);
  // As Start, for someone else's program, whose output then arrives line by line.
  const Program& StartStock(const Words& command) {
    return Start(Words{"stdbuf", "-oL"} + command);
  }

  // The dtest programs hand out their address over a fixed TCP port. Where Bazel cannot give each
  // test a network of its own, tests take turns: this one's lasts until it ends.
  static constexpr uint16_t kDtestPort = 15828;
  void AwaitTurnAtDtestPort();

  // For --wire. Tests that share a network seldom have the same ones.
  static std::string LoopbackAddress(int number);

  std::string InstalledLibrary(const std::string& name) const {
    return prefix_ / "lib/fauxband" / name;
  }

  // For programs started from now on: further options of `fauxband run`, and arguments of `env`.
  Words run_options_;
  Words environment_;
  const std::filesystem::path fabric_ = scratch_ / "fabric";

 private:
  UniqueFd turn_;
  std::list<Program> programs_;
};

}  // namespace fauxband::e2e

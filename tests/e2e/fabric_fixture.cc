#include "tests/e2e/fabric_fixture.h"

#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "absl/strings/str_format.h"

namespace fauxband::e2e {
namespace {

namespace fs = std::filesystem;

// Becoming another user outright would lock the programs out of the build's files. In a user
// namespace they stay their owner, under a number that earns no capabilities.
bool GiveUpRoot() {
  if (geteuid() != 0) return true;
  const gid_t group = getegid();
  if (unshare(CLONE_NEWUSER) == 0) {
    // With no group, a process could make no namespace of its own.
    return std::ofstream("/proc/self/uid_map") << "1000 0 1" << std::flush &&
           std::ofstream("/proc/self/setgroups") << "deny" << std::flush &&
           std::ofstream("/proc/self/gid_map") << "1000 " << group << " 1" << std::flush;
  }
  // Containers often forbid that. Root then keeps its number, and passes on no capabilities.
  return prctl(PR_SET_SECUREBITS, SECBIT_NOROOT) == 0;
}

}  // namespace

FabricTest::FabricTest() : InstalledTest("prefix") {}

void FabricTest::SetUpTestSuite() {
  ASSERT_TRUE(GiveUpRoot());
  // So that any process that outlives its parent becomes this one's child.
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
}

void FabricTest::TearDown() {
  for (const Program& program : programs_) {
    if (!HasFailure()) program.Finish();
  }
  const bool failed = HasFailure();
  for (const Program& program : programs_) {
    if (failed) std::cout << "--- output of process " << program.pid() << "\n" << program.output();
  }
  programs_.clear();
  if (failed) {
    // What was killed just now is no fault of the next test's.
    Eventually([] { return waitpid(-1, nullptr, WNOHANG) == -1; });
    return;
  }
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a process was left behind";
  std::error_code never_made;
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(fabric_, never_made), {}),
              testing::IsEmpty());
  InstalledTest::TearDown();
}

// The turn is an abstract socket, whose names have the same scope as ports.
void FabricTest::AwaitTurnAtDtestPort() {
  const sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = "\0fauxband-dtest-port"};
  const auto* address = reinterpret_cast<const sockaddr*>(&name);
  while (!turn_.valid()) {
    UniqueFd turn(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bind(turn.get(), address, sizeof name) == 0) {
      ASSERT_EQ(listen(turn.get(), SOMAXCONN), 0);
      turn_ = std::move(turn);
      return;
    }
    ASSERT_EQ(errno, EADDRINUSE);
    // Nobody accepts, so this returns when the holder has finished.
    char nothing = 0;
    if (connect(turn.get(), address, sizeof name) == 0) recv(turn.get(), &nothing, 1, 0);
  }
}

std::string FabricTest::LoopbackAddress(int number) {
  return absl::StrFormat("127.%d.%d.%d", 1 + getpid() % 250, getpid() / 250 % 250, number);
}

const Program& FabricTest::StartRun(const Words& options, const Words& command) {
  return programs_.emplace_back(Fauxband({"run"}) + options + Words{"--", "env"} + environment_,
                                command, scratch_ / ("logs" + std::to_string(programs_.size())));
}

}  // namespace fauxband::e2e

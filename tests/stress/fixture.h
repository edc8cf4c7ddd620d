// What the stress tests share. docs/reliability.md says what they show.

#pragma once

#include <dat2/udat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "base/testing/eventually.h"
#include "tests/stress/actor.h"

namespace fauxband::stress {

using Ending = Outcome::Ending;
using testing::AnyOf;
using testing::HasSubstr;
using testing::IsEmpty;

// $STRESS_ROUNDS: how many processes the main test kills. The other tests scale with it.
int Rounds();

// Gives the process new namespaces, in a user namespace if it lacks the privilege. It must have
// one thread.
bool Unshare(int namespaces);
// Puts an empty tmpfs of 64 MiB on /dev/shm, for this process and its children only.
void TryToOwnSharedMemory();
bool OwnsSharedMemory();

// Has this process and its children meet the limits of an ordinary user under `ulimit -n 1024`,
// even if they are root's.
void TakeOrdinaryLimits();

// Gives up before an actor is taken for hung, so that the failure names the condition.
inline bool Eventually(const std::function<bool()>& condition) {
  return fauxband::Eventually(condition, std::chrono::seconds(30));
}
std::vector<std::string> NamesIn(const std::filesystem::path& folder);
// Replaces the process with `fauxband run`, as the leader of a process group. `temporary` is
// TMPDIR.
void BecomeRun(const std::filesystem::path& temporary, std::vector<std::string> command);

DAT_IA_HANDLE OpenIa();
// A user with no right to anything of the test's.
void BecomeStranger();
// Whether `step` gets through in a child, without a failed call.
bool IsPossible(const std::function<void()>& step);
// Leaves a process this many descriptors that it can still open.
void LimitDescriptors(pid_t process, int spare);
void LiftDescriptorLimit(pid_t process);

// Hooks for a plan that act only once.
std::function<void(Stage)> At(Stage stage, std::function<void()> action);
Plan::RoundHook InRound(int round, std::function<void(Conversation&)> action);

MATCHER_P(Ended, ending, "") { return arg.ending == ending; }
MATCHER(IsComplete, "") { return arg.ending == Ending::kComplete; }
MATCHER_P(BrokeWith, status, ibv_wc_status_str(status)) {
  return arg.ending == Ending::kBroken && arg.request_error == status &&
         (arg.receive_error == IBV_WC_WR_FLUSH_ERR || arg.receive_error == IBV_WC_SUCCESS);
}

// Gives each test a fabric of its own, and fails it if anything is left there or in /dev/shm.
class StressTest : public testing::Test {
 protected:
  StressTest();
  ~StressTest() override;

  // For the actors that are made from now on.
  static void Export(const char* variable, const std::string& value);
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  // As likely in one order of magnitude as in another, from a microsecond on.
  std::chrono::nanoseconds RandomDelay(std::chrono::nanoseconds longest);
  // With a new seed, and any way of waiting.
  Plan RandomPlan(Sizes sizes, int rounds);
  // Both sides must get to the end.
  static void ExpectConversation(const Plan& server, const Plan& client);

  const std::filesystem::path scratch_;
  const std::filesystem::path fabric_ = scratch_ / "fabric";

 private:
  std::mt19937_64 random_;
};

}  // namespace fauxband::stress

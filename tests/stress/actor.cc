#include "tests/stress/actor.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "base/file.h"

namespace fauxband::stress {
namespace {

bool skips_leak_check = false;

// A handler, because the first process of a PID namespace is immune to a signal without one.
void ExitAsHung(int /*signal*/) {
  constexpr std::string_view kMessage = "this process has hung\n";
  _exit(write(STDERR_FILENO, kMessage.data(), kMessage.size()) < 0 ? 2 : 1);
}

[[noreturn]] void Act(const std::function<void(const Line&)>& body, const Line& test, int errors) {
  dup2(errors, STDERR_FILENO);
  skips_leak_check = true;
  (void)std::signal(SIGALRM, ExitAsHung);
  Actor::RenewPatience();
  try {
    body(test);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::exit(testing::Test::HasFailure() ? 1 : 0);
}

}  // namespace

extern "C" int __lsan_is_turned_off() { return skips_leak_check ? 1 : 0; }

Actor::Actor(const std::function<void(const Line& test)>& body)
    : errors_(MemoryFile().value()),
      child_([&](const Line& test) { Act(body, test, errors_.get()); }),
      pid_(child_.pid()) {}

Actor::~Actor() {
  if (!testing::Test::HasFailure()) return;
  const std::string text = errors();
  if (!text.empty()) std::cout << "--- stderr of process " << pid_ << "\n" << text;
}

void Actor::RenewPatience() { alarm(60); }

void Actor::CheckLeaksAtExit() { skips_leak_check = false; }

std::string Actor::errors() const {
  return ReadPart(errors_.get(), 0, lseek(errors_.get(), 0, SEEK_END));
}

bool Actor::has_ended() const {
  siginfo_t info = {};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void Actor::Stop() const {
  siginfo_t info = {};
  Require(kill(pid_, SIGSTOP) == 0, "kill");
  Require(waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT) == 0, "waitid");
}

Speaker::Speaker(Role role, const Plan& plan)
    : Actor([&](const Line& test) {
        bool has_signalled = false;
        const auto ready = [&] {
          if (!std::exchange(has_signalled, true)) test.Signal();
        };
        const Outcome outcome = Conversation::Hold(role, plan, ready);
        ready();
        test.Send(outcome);
        if (plan.on_stage) plan.on_stage(Stage::kExiting);
      }) {
  line().TryReceive<bool>();
}

Outcome Speaker::Finish() {
  EXPECT_EQ(Wait(), 0) << "the wait status of process " << pid();
  return line().TryReceive<Outcome>().value_or(Outcome());
}

void InActor(const std::function<void()>& body) {
  // It outlives the failure, and so shows what it wrote to stderr.
  Actor actor([&](const Line& /*test*/) { body(); });
  EXPECT_EQ(actor.Wait(), 0);
}

}  // namespace fauxband::stress

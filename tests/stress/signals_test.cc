// Processes that are killed, or stopped and resumed.

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <ctime>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>

#include "base/os.h"
#include "tests/stress/fixture.h"

namespace fauxband::stress {
namespace {

using std::chrono::milliseconds;

// What hardware tells a program whose peer has died.
auto LostItsPeer() {
  return AnyOf(Ended(Ending::kNoRequest), Ended(Ending::kRefused), BrokeWith(IBV_WC_RETRY_EXC_ERR));
}

// The kernel sends the signal, so it strikes between any two instructions.
void DieAfter(std::chrono::nanoseconds delay) {
  sigevent event = {.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
  const itimerspec when = {.it_value = {.tv_nsec = delay.count()}};
  timer_t timer = {};
  Require(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "timer_create");
  Require(timer_settime(timer, 0, &when, nullptr) == 0, "timer_settime");
}

// Its descriptors, and its mappings of shared memory.
size_t CountHoldings() {
  size_t count = NamesIn("/proc/self/fd").size();
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/memfd:") != std::string::npos) ++count;
  }
  return count;
}

// One process that holds conversation after conversation, and must keep nothing of any.
class Survivor {
 public:
  // Returns once a server listens.
  void Start(Role role, const Plan& plan) {
    give_up_.Clear();
    actor_.line().Send(Order{role, plan.seed, plan.port, plan.sizes, plan.rounds, plan.spins});
    actor_.line().AwaitSignal();
  }

  // Call this when the peer has ended.
  Outcome Finish() {
    give_up_.Raise();
    return actor_.line().Receive<Outcome>();
  }

  void Dismiss() {
    actor_.line().Send(Order{.rounds = 0});
    EXPECT_EQ(actor_.Wait(), 0);
  }

 private:
  struct Order {
    Role role;
    uint64_t seed;
    uint16_t port;
    Sizes sizes;
    int rounds;
    int spins;
  };

  void Serve(const Line& test) const {
    Actor::CheckLeaksAtExit();
    rdma_free_devices(rdma_get_devices(nullptr));
    const size_t holdings = CountHoldings();
    for (Order order = {}; (order = test.Receive<Order>()).rounds > 0;) {
      Actor::RenewPatience();
      Plan plan = {order.seed, order.port, order.sizes, order.rounds, order.spins};
      plan.give_up = give_up_.fd();
      test.Send(Conversation::Hold(order.role, plan, [&test] { test.Signal(); }));
    }
    EXPECT_TRUE(Eventually([&] { return CountHoldings() == holdings; }))
        << CountHoldings() << " descriptors and queues are left of " << holdings << " at the start";
  }

  const EventFlag give_up_ = EventFlag::Create().value();
  Actor actor_{[this](const Line& test) { Serve(test); }};
};

class Signals : public StressTest {
 protected:
  Sizes RandomSizes() { return static_cast<Sizes>(Below(3)); }

  // Has the survivor talk to a process that follows `plan`. Gives the wait status of that one.
  static int Meet(Survivor& survivor, Role role, const Plan& plan, Outcome& outcome) {
    if (role == Role::kServer) survivor.Start(role, plan);
    Speaker other(role == Role::kServer ? Role::kClient : Role::kServer, plan);
    if (role == Role::kClient) survivor.Start(role, plan);
    const int status = other.Wait();
    outcome = survivor.Finish();
    EXPECT_THAT(status, AnyOf(0, SIGKILL));
    EXPECT_THAT(outcome, AnyOf(IsComplete(), LostItsPeer()));
    return status;
  }
};

TEST_F(Signals, ASurvivorGetsHardwaresErrorsWheneverItsPeerIsKilled) {
  constexpr std::array kStageNames = {"opening", "connecting", "transferring", "closing",
                                      "exiting"};
  const Shared<Stage> reached;
  std::map<Stage, int> deaths;
  Survivor survivor;
  Outcome outcome;
  for (int kills = 0, round = 0; kills < Rounds() && !HasFailure(); ++round) {
    SCOPED_TRACE("round " + std::to_string(round));
    Plan plan = RandomPlan(RandomSizes(), 6);
    // A request of the dead may still be on its way.
    plan.port = 1024 + round % 30000;
    const auto fatal = static_cast<Stage>(round % kStageNames.size());
    const bool is_ending = fatal >= Stage::kClosing;
    const std::chrono::nanoseconds delay = RandomDelay(milliseconds(is_ending ? 1 : 8));
    plan.on_stage = [&](Stage stage) {
      *reached = stage;
      if (stage == fatal) DieAfter(delay);
    };
    if (Meet(survivor, static_cast<Role>(Below(2)), plan, outcome) == 0) {
      EXPECT_THAT(outcome, IsComplete());
    } else {
      ++kills;
      ++deaths[*reached];
    }
  }
  if (HasFailure()) return;
  for (const auto& [stage, count] : deaths) {
    std::cout << "killed while " << kStageNames[static_cast<size_t>(stage)] << ": " << count
              << "\n";
  }
  for (const Role role : {Role::kClient, Role::kServer}) {
    EXPECT_EQ(Meet(survivor, role, RandomPlan(Sizes::kLarge, 4), outcome), 0);
    EXPECT_THAT(outcome, IsComplete());
  }
  survivor.Dismiss();
}

TEST_F(Signals, APeerThatIsKilledWhileStoppedFailsWhatWasWaitingForIt) {
  for (int round = 0; round < Rounds() / 10 && !HasFailure(); ++round) {
    const Shared<int> posted;
    Plan plan = RandomPlan(round % 2 == 0 ? Sizes::kLarge : Sizes::kSmall, INT_MAX);
    plan.after_posting = [&](Conversation& /*self*/, int reached) { *posted = reached; };
    Speaker server(Role::kServer, plan);
    Speaker client(Role::kClient, plan);
    ASSERT_TRUE(Eventually([&] { return *posted > 1; }));
    client.Stop();
    std::this_thread::sleep_for(RandomDelay(milliseconds(20)));
    client.Kill();
    EXPECT_THAT(server.Finish(), BrokeWith(IBV_WC_RETRY_EXC_ERR));
  }
}

// The sender's memory is gone by the time that the receiver gets to its last requests.
TEST_F(Signals, APeerThatDiesWhileItsReceiverIsStoppedDeliversRightBytesOrNone) {
  for (int round = 0; round < Rounds() / 10 && !HasFailure(); ++round) {
    Plan plan = RandomPlan(round % 2 == 0 ? Sizes::kLarge : Sizes::kSmall, INT_MAX);
    Speaker server(Role::kServer, plan);
    plan.before_posting = InRound(2, [&](Conversation& /*self*/) { kill(server.pid(), SIGSTOP); });
    plan.after_posting = InRound(2, [](Conversation& /*self*/) { kill(getpid(), SIGKILL); });
    EXPECT_EQ(Speaker(Role::kClient, plan).Wait(), SIGKILL);
    server.Continue();
    EXPECT_THAT(server.Finish(), BrokeWith(IBV_WC_RETRY_EXC_ERR));
  }
}

TEST_F(Signals, StoppingAndResumingCausesNoError) {
  for (int stops = 0; stops < 2 * Rounds() && !HasFailure();) {
    const Sizes sizes = RandomSizes();
    Plan plan = RandomPlan(sizes, sizes == Sizes::kLarge ? 10 : 100);
    // On a silent peer, all retries would be over in 25 microseconds.
    plan.ack_timeout = 1;
    Speaker server(Role::kServer, plan);
    Speaker client(Role::kClient, plan);
    for (; !server.has_ended() && !client.has_ended(); ++stops) {
      const Speaker& victim = Below(2) == 0 ? server : client;
      victim.Stop();
      std::this_thread::sleep_for(RandomDelay(milliseconds(10)));
      victim.Continue();
      std::this_thread::sleep_for(RandomDelay(milliseconds(10)));
    }
    EXPECT_THAT(client.Finish(), IsComplete());
    EXPECT_THAT(server.Finish(), IsComplete());
  }
}

TEST_F(Signals, AKilledRunTakesItsCommandAlongAndTheNextRunClearsUp) {
  const std::filesystem::path temporary = scratch_ / "tmp";
  std::filesystem::create_directory(temporary);
  const std::string self = std::filesystem::canonical("/proc/self/exe");
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const EventFlag give_up = EventFlag::Create().value();
  for (int round = 0; round < Rounds() / 3 && !HasFailure(); ++round) {
    const Shared<Stage> reached;
    Speaker server(Role::kServer, {.rounds = INT_MAX,
                                   .give_up = give_up.fd(),
                                   .on_stage = [&](Stage stage) { *reached = stage; }});
    Actor run([&](const Line& /*test*/) { BecomeRun(temporary, {self, "--endless-client"}); });
    if (round % 4 == 0) {
      ASSERT_TRUE(Eventually([&] { return *reached == Stage::kTransferring; }));
    } else if (round % 4 != 1) {
      ASSERT_TRUE(Eventually([&] { return !NamesIn(temporary).empty(); }));
    }
    std::this_thread::sleep_for(RandomDelay(milliseconds(20)));
    run.Kill();
    for (int status = 0; waitpid(-run.pid(), &status, 0) > 0;) {
      EXPECT_THAT(status, AnyOf(SIGKILL, W_EXITCODE(128 + SIGKILL, 0)));
    }
    give_up.Raise();
    EXPECT_THAT(server.Finish(), LostItsPeer());
    give_up.Clear();
    InActor([&] { BecomeRun(temporary, {"true"}); });
    EXPECT_THAT(NamesIn(temporary), IsEmpty());
  }
}

TEST_F(Signals, RunClearsANamedFabricAfterItsLastMemberIsKilled) {
  Speaker member(Role::kServer, {});
  InActor([&] { BecomeRun(scratch_, {"true"}); });
  EXPECT_THAT(Speaker(Role::kClient, {}).Finish(), IsComplete());
  EXPECT_THAT(member.Finish(), IsComplete());

  Speaker(Role::kServer, {}).Kill();
  EXPECT_THAT(NamesIn(fabric_), testing::Not(IsEmpty()));
  InActor([&] { BecomeRun(scratch_, {"true"}); });
}

}  // namespace
}  // namespace fauxband::stress

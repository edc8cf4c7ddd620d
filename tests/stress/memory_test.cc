// Memory that changes under a transfer: deregistered, unmapped, forked, or full of garbage.

#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/os.h"
#include "tests/stress/fixture.h"

namespace fauxband::stress {
namespace {

struct Loss {
  const char* name;
  Area area;
  // What the owner's requests, its receives and the peer's requests fail with. With SUCCESS, that
  // queue only suffers the consequences.
  ibv_wc_status own_request;
  ibv_wc_status own_receive;
  ibv_wc_status peer_request;
};

constexpr std::array<Loss, 6> kLosses = {{
    {"SendSource", Area::kSendSource, IBV_WC_LOC_PROT_ERR},
    {"WriteSource", Area::kWriteSource, IBV_WC_LOC_PROT_ERR},
    {"ReadTarget", Area::kReadTarget, IBV_WC_LOC_PROT_ERR},
    {"SendTarget", Area::kSendTarget, IBV_WC_SUCCESS, IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR},
    {"WriteTarget", Area::kWriteTarget, IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_REM_ACCESS_ERR},
    {"ReadSource", Area::kReadSource, IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_REM_ACCESS_ERR},
}};

void PrintTo(const Loss& loss, std::ostream* out) { *out << loss.name; }

testing::Matcher<ibv_wc_status> IsOrFollows(ibv_wc_status cause) {
  if (cause != IBV_WC_SUCCESS) return cause;
  return AnyOf(IBV_WC_SUCCESS, IBV_WC_WR_FLUSH_ERR, IBV_WC_RETRY_EXC_ERR);
}

class LostMemory : public StressTest, public testing::WithParamInterface<Loss> {
 protected:
  // With the peer stopped, the requests are certainly in flight. Otherwise it is a race.
  void Lose(void (Conversation::*how)(Area), const char* explanation) {
    const Loss& loss = GetParam();
    for (int round = 0; round < std::max(Rounds() / 15, 4) && !HasFailure(); ++round) {
      const bool is_large = round % 2 == 0;
      const bool stops_peer = round / 2 % 2 == 0;
      SCOPED_TRACE(testing::Message() << "large: " << is_large << ", stopped: " << stops_peer);
      Plan plan = RandomPlan(is_large ? Sizes::kLarge : Sizes::kSmall, 10);
      Speaker peer(Role::kServer, plan);
      const std::chrono::nanoseconds delay = RandomDelay(std::chrono::microseconds(500));
      plan.before_posting = InRound(1, [&](Conversation& /*self*/) {
        if (stops_peer) kill(peer.pid(), SIGSTOP);
      });
      plan.after_posting = InRound(1, [&](Conversation& self) {
        for (const Time end = MonotonicNow() + delay; MonotonicNow() < end;) {
        }
        (self.*how)(loss.area);
        kill(peer.pid(), SIGCONT);
      });
      Speaker owner(Role::kClient, plan);
      const Outcome here = owner.Finish();
      peer.Continue();
      const Outcome there = peer.Finish();
      EXPECT_THAT(here.request_error, IsOrFollows(loss.own_request)) << here;
      EXPECT_THAT(here.receive_error, IsOrFollows(loss.own_receive)) << here;
      EXPECT_THAT(there.request_error, IsOrFollows(loss.peer_request)) << there;
      EXPECT_THAT(there.receive_error, IsOrFollows(IBV_WC_SUCCESS)) << there;
      EXPECT_THAT(owner.errors(), HasSubstr(explanation));
    }
  }
};

TEST_P(LostMemory, DeregisteredInFlightIsAProtectionErrorAndIsNeverTouchedAgain) {
  Lose(&Conversation::Deregister, "key 0x");
}

TEST_P(LostMemory, UnmappedInFlightIsAProtectionErrorWithAReason) {
  Lose(&Conversation::Unmap, "was unmapped or protected while registered");
}

INSTANTIATE_TEST_SUITE_P(, LostMemory, testing::ValuesIn(kLosses),
                         testing::PrintToStringParamName());

using Fork = StressTest;

TEST_F(Fork, ChildrenThatExitOrDestroyWhatTheyInheritedLeaveTheTransferAlone) {
  for (const Sizes sizes : {Sizes::kSmall, Sizes::kLarge}) {
    Plan plan = RandomPlan(sizes, Rounds() / 10 + 2);
    plan.after_posting = [](Conversation& self, int round) {
      InActor([&] {
        if (round % 2 == 0) self.DestroyInherited();
      });
    };
    ExpectConversation(plan, plan);
  }
}

TEST_F(Fork, AChildConversesOnItsOwnWhileItsParentDoes) {
  Plan childs = RandomPlan(Sizes::kLarge, 4);
  ++childs.port;
  Speaker childs_server(Role::kServer, childs);
  const Plan plan = RandomPlan(Sizes::kLarge, 4);
  Plan forking = plan;
  forking.after_posting = InRound(1, [&](Conversation& /*self*/) {
    EXPECT_THAT(Speaker(Role::kClient, childs).Finish(), IsComplete());
  });
  ExpectConversation(plan, forking);
  EXPECT_THAT(childs_server.Finish(), IsComplete());
}

TEST_F(Fork, AChildThatLivesOnHidesNeitherItsParentsDeathNorItsPort) {
  const EventFlag over = EventFlag::Create().value();
  const auto leave_an_orphan = [&over] {
    if (fork() != 0) kill(getpid(), SIGKILL);
    std::array<pollfd, 1> watched = {{{.fd = over.fd(), .events = POLLIN}}};
    _exit(PollUntil(watched, MonotonicNow() + std::chrono::minutes(1)));
  };
  Plan plan = RandomPlan(Sizes::kLarge, 4);
  Speaker server(Role::kServer, plan);
  plan.after_posting = InRound(1, [&](Conversation& /*self*/) { leave_an_orphan(); });
  EXPECT_EQ(Speaker(Role::kClient, plan).Wait(), SIGKILL);
  EXPECT_THAT(server.Finish(), BrokeWith(IBV_WC_RETRY_EXC_ERR));

  Actor listener(
      [&](const Line& /*test*/) { Conversation::Hold(Role::kServer, {}, leave_an_orphan); });
  EXPECT_EQ(listener.Wait(), SIGKILL);
  // The orphan lets go in its fork handler, which may run after its parent has died.
  EXPECT_TRUE(Eventually([] {
    Speaker successor(Role::kServer, {});
    return Speaker(Role::kClient, {}).Finish().ending == Ending::kComplete &&
           successor.Finish().ending == Ending::kComplete;
  }));
  over.Raise();
}

// All that this process shares with others for their frames, whatever its layout.
std::vector<std::span<std::byte>> SharedQueues() {
  std::vector<std::span<std::byte>> queues;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == std::string::npos) continue;
    if (line.find("/memfd:fauxband") == std::string::npos) continue;
    uintptr_t start = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end;
    queues.emplace_back(reinterpret_cast<std::byte*>(start), end - start);
  }
  return queues;
}

// Indices and the frames at hand tend to be near the start, so that gets its share.
void Scribble(std::span<std::byte> queue, int style, std::minstd_rand& random) {
  if (style == 0) return void(std::memset(queue.data(), 0, queue.size()));
  if (style == 1) return void(std::memset(queue.data(), 0xff, queue.size()));
  const size_t reach = std::min<size_t>(queue.size(), size_t{512} << random() % 12);
  for (size_t count = style == 2 ? reach : reach / 128; count > 0; --count) {
    queue[random() % reach] = static_cast<std::byte>(random());
  }
}

using Garbage = StressTest;

TEST_F(Garbage, InASharedQueueHarmsOnlyThatLink) {
  for (int round = 0; round < Rounds() / 4 && !HasFailure(); ++round) {
    SCOPED_TRACE("round " + std::to_string(round));
    const Shared<bool> vandal_is_dead;
    const Shared<int> bystander_rounds;
    const Shared<int> scribbles;
    // Payloads are in the queue too, and no checksum covers them.
    Plan doomed = RandomPlan(round % 3 == 0 ? Sizes::kLarge : Sizes::kSmall, INT_MAX);
    doomed.checks_bytes = false;
    Plan innocent = RandomPlan(Sizes::kMixed, 30);
    ++innocent.port;

    Actor hub([&](const Line& test) {
      const std::jthread with_vandal([&] {
        const Outcome outcome = Conversation::Hold(Role::kServer, doomed, [&] { test.Signal(); });
        EXPECT_THAT(outcome, Ended(Ending::kBroken));
      });
      EXPECT_THAT(Conversation::Hold(Role::kServer, innocent, [&] { test.Signal(); }),
                  IsComplete());
    });
    hub.line().AwaitSignal();
    hub.line().AwaitSignal();
    // It is connected before the damage, busy during it, and has work left after it.
    innocent.before_posting = [&](Conversation& /*self*/, int reached) {
      *bystander_rounds = reached;
      if (reached == 2) Eventually([&] { return *scribbles > 0; });
      if (reached == 25) Eventually([&] { return (*vandal_is_dead).load(); });
    };
    Speaker bystander(Role::kClient, innocent);
    ASSERT_TRUE(Eventually([&] { return *bystander_rounds == 2; }));

    std::minstd_rand random(doomed.seed);
    doomed.after_posting = [&](Conversation& /*self*/, int reached) {
      if (reached < 2) return;
      for (const std::span<std::byte> queue : SharedQueues()) {
        ++*scribbles;
        Scribble(queue, round % 5, random);
      }
    };
    Speaker vandal(Role::kClient, doomed);
    ASSERT_TRUE(Eventually([&] { return *bystander_rounds == 25 || bystander.has_ended(); }));
    vandal.Kill();
    *vandal_is_dead = true;
    EXPECT_GT(*scribbles, 0) << "no shared queue was found";
    EXPECT_THAT(bystander.Finish(), IsComplete());
    EXPECT_EQ(hub.Wait(), 0);
  }
}

}  // namespace
}  // namespace fauxband::stress

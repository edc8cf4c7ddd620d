// What a process may hold, what it costs when idle, and what outlives a simulation.

#include <dat2/udat.h>
#include <fauxband/fauxband.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "base/os.h"
#include "tests/stress/fixture.h"
#include "tests/stress/workshop.h"

namespace fauxband::stress {
namespace {

class Limits : public StressTest {
 protected:
  // Makes objects until that fails, which must be at the limit that the device reports, with ENOMEM
  // and the limit's name. Freeing one must make room for one. `held` are the workshop's own.
  template <typename Make>
  static void Exhaust(const std::string& name, int ibv_device_attr::*limit, int held, Make make) {
    SCOPED_TRACE(name);
    Actor actor([&](const Line& test) {
      const Workshop workshop;
      const int room = workshop.limits.*limit - held;
      std::vector<Handle<std::remove_pointer_t<decltype(make(workshop))>>> objects;
      objects.reserve(room);
      while (std::ssize(objects) < room) objects.push_back(Own(make(workshop), name.c_str()));
      EXPECT_EQ(make(workshop), nullptr);
      EXPECT_EQ(errno, ENOMEM);
      objects.front().reset();
      objects.front() = Own(make(workshop), name.c_str());
      EXPECT_EQ(make(workshop), nullptr);
      test.Send(workshop.limits.*limit);
    });
    ASSERT_EQ(actor.Wait(), 0);
    EXPECT_THAT(actor.errors(),
                HasSubstr(name + " = " + std::to_string(actor.line().Receive<int>())));
  }

  static void ExhaustQps() {
    Exhaust("max_qp", &ibv_device_attr::max_qp, 0,
            [](const Workshop& in) { return in.MakeQp(IBV_QPT_RC); });
  }

  static void ExhaustEverything() {
    ExhaustQps();
    Exhaust("max_pd", &ibv_device_attr::max_pd, 1,
            [](const Workshop& in) { return ibv_alloc_pd(in.context.get()); });
    Exhaust("max_cq", &ibv_device_attr::max_cq, 1, [](const Workshop& in) {
      return ibv_create_cq(in.context.get(), 1, nullptr, nullptr, 0);
    });
    Exhaust("max_mr", &ibv_device_attr::max_mr, 0, [](const Workshop& in) {
      return ibv_reg_mr(in.pd.get(), in.page.get(), 8, kEveryRight);
    });
    Exhaust("max_mw", &ibv_device_attr::max_mw, 0,
            [](const Workshop& in) { return ibv_alloc_mw(in.pd.get(), IBV_MW_TYPE_1); });
    Exhaust("max_srq", &ibv_device_attr::max_srq, 0, [](const Workshop& in) {
      ibv_srq_init_attr attributes = {.attr = {.max_wr = 1, .max_sge = 1}};
      return ibv_create_srq(in.pd.get(), &attributes);
    });
    Exhaust("max_ah", &ibv_device_attr::max_ah, 0, [](const Workshop& in) {
      ibv_ah_attr path = {.dlid = 1, .port_num = 1};
      return ibv_create_ah(in.pd.get(), &path);
    });
  }
};

TEST_F(Limits, EachKindOfObjectEndsAtItsNamedLimit) {
  Export("FAUXBAND_PROFILE", "tiny");
  ExhaustEverything();
}

TEST_F(Limits, AProcessHasAsManyQpsAsARealCard) {
  std::ofstream(scratch_ / "profile.toml") << "format = 1\n[limits]\nmax_qp = 262144\n";
  ExhaustQps();
}

// A million regions and as many windows are for the long run.
TEST_F(Limits, TheDefaultLimitsCanBeReached) {
  Rounds() >= 1000 ? ExhaustEverything() : ExhaustQps();
}

TEST_F(Limits, LockedMemoryAndMulticastEndAtTheirNamedLimits) {
  Export("FAUXBAND_PROFILE", "tiny");
  Actor actor([](const Line& /*test*/) {
    const Workshop workshop;
    const Mapping memory = MapBytes(1 << 20);
    const Handle<ibv_mr> all = Own(ibv_reg_mr(workshop.pd.get(), memory.get(), 1 << 20, 0), "mr");
    EXPECT_EQ(ibv_reg_mr(workshop.pd.get(), workshop.page.get(), 1, 0), nullptr);
    EXPECT_EQ(errno, ENOMEM);

    const auto attach = [](ibv_qp* qp, uint8_t group) {
      const ibv_gid gid = {.raw = {0xff, 0x12, group}};
      return ibv_attach_mcast(qp, &gid, 0xc000 + group);
    };
    ibv_qp* const qp = workshop.MakeQp(IBV_QPT_UD);
    EXPECT_EQ(attach(qp, 1), 0);
    EXPECT_EQ(attach(qp, 2), 0);
    EXPECT_EQ(attach(qp, 3), ENOMEM);
    EXPECT_EQ(attach(workshop.MakeQp(IBV_QPT_UD), 1), 0);
    EXPECT_EQ(attach(workshop.MakeQp(IBV_QPT_UD), 1), ENOMEM);
  });
  EXPECT_EQ(actor.Wait(), 0);
  EXPECT_THAT(actor.errors(),
              testing::AllOf(HasSubstr("locked_memory = 1048576"), HasSubstr("max_mcast_grp = 2"),
                             HasSubstr("max_mcast_qp_attach = 2")));
}

// The state of each thread, and how often it has left the CPU.
std::string SchedulingOf(pid_t process) {
  const std::filesystem::path threads = "/proc/" + std::to_string(process) + "/task";
  std::string lines;
  for (const std::string& thread : NamesIn(threads)) {
    std::ifstream status(threads / thread / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State") || line.find("ctxt_switches") != std::string::npos) {
        lines += line + "\n";
      }
    }
  }
  return lines;
}

using Idle = StressTest;

TEST_F(Idle, AConnectedProcessIsNeverWokenWhileOthersTalk) {
  // A timer that was stopped may wake its process once more, and the longest is four seconds.
  Export("FAUXBAND_TIME_SCALE", "0.05");
  const EventFlag resume = EventFlag::Create().value();
  const Shared<int> resting;
  Plan plan = RandomPlan(Sizes::kMixed, 40);
  plan.spins = 64;
  plan.before_posting = InRound(30, [&](Conversation& /*self*/) {
    DAT_IA_HANDLE ia = OpenIa();
    ++*resting;
    std::array<pollfd, 1> watched = {{{.fd = resume.fd(), .events = POLLIN}}};
    PollUntil(watched, kNever);
    dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
  });
  Speaker server(Role::kServer, plan);
  Speaker client(Role::kClient, plan);
  ASSERT_TRUE(Eventually([&] { return *resting == 2; }));

  const auto scheduling = [&] { return SchedulingOf(server.pid()) + SchedulingOf(client.pid()); };
  std::this_thread::sleep_for(std::chrono::milliseconds(250));
  EXPECT_TRUE(Eventually([&] {
    const std::string before = scheduling();
    ExpectConversation({.port = 7001}, {.port = 7001});
    // What does not happen can only be watched for a while.
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    return scheduling() == before && before.find("(running)") == std::string::npos;
  })) << scheduling();
  resume.Raise();
  EXPECT_THAT(client.Finish(), IsComplete());
  EXPECT_THAT(server.Finish(), IsComplete());
}

using AStoppedSimulation = StressTest;

TEST_F(AStoppedSimulation, LetsWhatWasOpenedInItBeUsedAndClosed) {
  InActor([] {
    Actor::CheckLeaksAtExit();
    ASSERT_EQ(fauxband_simulation_start("tiny", 1, 0), 0);
    Handle<ibv_context> context = OpenDevice();
    DAT_IA_HANDLE ia = OpenIa();
    Handle<rdma_event_channel> channel = Own(rdma_create_event_channel(), "channel");
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_TCP), 0);
    ASSERT_EQ(rdma_listen(id, 1), 0);
    ASSERT_EQ(fauxband_simulation_stop(), 0) << fauxband_last_error();

    // It would take the place of the first one, had that been freed.
    ASSERT_EQ(fauxband_simulation_start("default", 1, 0), 0);
    ibv_device_attr limits = {};
    ASSERT_EQ(ibv_query_device(context.get(), &limits), 0);
    EXPECT_EQ(limits.max_qp, 16);
    Handle<ibv_pd> pd = Own(ibv_alloc_pd(context.get()), "ibv_alloc_pd");
    EXPECT_EQ(fauxband_object_count(), 0);
    ASSERT_EQ(fauxband_simulation_stop(), 0);

    pd.reset();
    EXPECT_EQ(ibv_close_device(context.release()), 0);
    EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_RETURN{DAT_SUCCESS});
    channel.reset();
    EXPECT_EQ(rdma_destroy_id(id), 0);
  });
}

// Only the sanitizers can see this fail.
TEST_F(AStoppedSimulation, LastsUntilTheLastThingThatWasOpenedInItIsClosed) {
  InActor([] {
    Actor::CheckLeaksAtExit();
    for (int last = 0; last < 3; ++last) {
      ASSERT_EQ(fauxband_simulation_start(nullptr, 1, 0), 0);
      const Handle<ibv_context> context = last == 0 ? OpenDevice() : nullptr;
      DAT_IA_HANDLE ia = last == 1 ? OpenIa() : nullptr;
      rdma_cm_id* id = nullptr;
      if (last == 2) Require(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP) == 0, "id");
      const Handle<rdma_cm_id> owned(id);
      ASSERT_EQ(fauxband_simulation_stop(), 0);
      if (ia != nullptr) dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
    }
  });
}

}  // namespace
}  // namespace fauxband::stress

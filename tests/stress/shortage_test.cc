// A shortage that passes loses nothing, and one that lasts ends every request.

#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "base/os.h"
#include "tests/stress/failing_calls.h"
#include "tests/stress/fixture.h"
#include "tests/stress/workshop.h"

namespace fauxband::stress {
namespace {

#define CALL(name, error) \
  FailingCall { #name "_" #error, SYS_##name, error }

// All that a member of a fabric calls, from joining it to its last transfer, and that can fail.
constexpr std::array kCalls = {
    CALL(accept4, EMFILE),    CALL(accept4, ENOBUFS),     CALL(bind, ENOMEM),
    CALL(connect, EAGAIN),    CALL(connect, ENOMEM),      CALL(epoll_create1, EMFILE),
    CALL(epoll_ctl, ENOSPC),
#ifdef SYS_epoll_wait
    CALL(epoll_wait, EINTR),
#else
    CALL(epoll_pwait, EINTR),
#endif
// How glibc implements fstat.
#if __GLIBC_PREREQ(2, 33) && !__GLIBC_PREREQ(2, 39)
    CALL(newfstatat, ENOMEM),
#else
    CALL(fstat, ENOMEM),
#endif
    CALL(fcntl, ENOLCK),      CALL(ftruncate, ENOMEM),    CALL(getsockopt, ENOBUFS),
    CALL(listen, ENOMEM),     CALL(memfd_create, ENFILE), CALL(mknodat, ENOSPC),
    CALL(mmap, ENOMEM),       CALL(openat, ENFILE),       CALL(ppoll, ENOMEM),
    CALL(recvfrom, ENOMEM),   CALL(recvmsg, ENOMEM),      CALL(sendmsg, ETOOMANYREFS),
    CALL(sendmsg, ENOBUFS),   CALL(sendto, ENOBUFS),      CALL(socket, EMFILE),
    CALL(socketpair, EMFILE)};

#undef CALL

class FailingCalls : public StressTest, public testing::WithParamInterface<FailingCall> {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "the sanitizers make these calls too";
#endif
    std::atomic<int> unused = 0;
    if (!IsPossible([&] { FailCalls(GetParam(), INT_MAX, {}, unused); }))
      GTEST_SKIP() << "no seccomp notifications";
  }

  // False if `victim` made no such call.
  bool Converse(Role victim, int nth, Time duration) {
    SCOPED_TRACE(testing::Message()
                 << "call " << nth << " of the " << (victim == Role::kServer ? "server" : "client")
                 << ", for " << duration.count() << " ns");
    const EventFlag give_up = EventFlag::Create().value();
    const Shared<int> failures;
    const Shared<Stage> stage;
    Plan plan = RandomPlan(Sizes::kMixed, 3);
    plan.spins = 0;
    plan.give_up = give_up.fd();
    Plan failing = plan;
    failing.on_stage = [&](Stage reached) {
      if (reached != Stage::kExiting) *stage = reached;
      if (reached == Stage::kExiting) _exit(0);
      if (reached != Stage::kOpening) return;
      // These load the libraries.
      ibv_wc_status_str(IBV_WC_SUCCESS);
      rdma_event_str(RDMA_CM_EVENT_ESTABLISHED);
      FailCalls(GetParam(), nth, duration, *failures);
    };
    Speaker server(Role::kServer, victim == Role::kServer ? failing : plan);
    const Outcome of_client =
        Speaker(Role::kClient, victim == Role::kClient ? failing : plan).Finish();
    give_up.Raise();
    const Outcome of_server = server.Finish();
    // A call that makes an object may fail, as it may on Linux. No request may.
    const Outcome& of_victim = victim == Role::kServer ? of_server : of_client;
    if (*stage == Stage::kOpening && of_victim.ending == Ending::kCallFailed) {
      EXPECT_EQ(of_victim.error_number, GetParam().error);
    } else {
      EXPECT_THAT(of_client, IsComplete());
      EXPECT_THAT(of_server, IsComplete());
    }
    return *failures > 0;
  }
};

TEST_P(FailingCalls, OnceOrForAWhileCostNoRequest) {
  bool has_failed = false;
  for (const Role victim : {Role::kClient, Role::kServer}) {
    // The short run thins out the later calls.
    for (int nth = 0; !HasFailure() && Converse(victim, nth, {});
         nth += Rounds() >= 1000 ? 1 : 1 + nth / 3) {
      Converse(victim, nth, std::chrono::milliseconds(25));
      has_failed = true;
    }
  }
  EXPECT_TRUE(has_failed) << "nothing makes this call";
  // The last to leave removes what the others have left.
  InActor([] { OpenDevice(); });
}

INSTANTIATE_TEST_SUITE_P(, FailingCalls, testing::ValuesIn(kCalls),
                         [](const auto& info) { return info.param.name; });

class Descriptors : public StressTest {
#ifdef __SANITIZE_ADDRESS__
  void SetUp() override { GTEST_SKIP() << "UBSan's check of a virtual call needs a pipe"; }
#endif
};

TEST_F(Descriptors, OpeningWithTooFewFailsClearlyAndCanBeTriedAgain) {
  const Shared<bool> opened;
  for (int spare = 0; !*opened && !HasFailure(); ++spare) {
    SCOPED_TRACE(std::to_string(spare) + " spare descriptors");
    ASSERT_LT(spare, 16);
    Actor actor([&](const Line& /*test*/) {
      LimitDescriptors(getpid(), spare);
      ibv_device** const list = ibv_get_device_list(nullptr);
      *opened = list != nullptr && ibv_open_device(*list) != nullptr;
      const int error = errno;
      LiftDescriptorLimit(getpid());
      if (*opened) return;
      EXPECT_EQ(error, EMFILE);
      if (list == nullptr) {
        EXPECT_THAT(NamesIn(fabric_), IsEmpty());
      }
      OpenDevice();
    });
    EXPECT_EQ(actor.Wait(), 0);
    if (!*opened) {
      EXPECT_THAT(actor.errors(), HasSubstr("Too many open files"));
    }
  }
}

// The limit is lifted when the process complains. What has not failed by then must go on.
TEST_F(Descriptors, ConnectingWithTooFewSaysSoAndGoesOn) {
  // A lost connection message is repeated after 0.2 seconds, not 4.
  Export("FAUXBAND_TIME_SCALE", "0.05");
  const EventFlag give_up = EventFlag::Create().value();
  const auto complains = HasSubstr("ulimit -n");
  const auto fails_a_call = testing::ContainsRegex("(ibv|rdma)_[a-z_]+: ");
  for (const Role poor : {Role::kClient, Role::kServer}) {
    for (int spare = 0; !HasFailure(); ++spare) {
      SCOPED_TRACE(testing::Message() << "server: " << (poor == Role::kServer) << ", " << spare);
      ASSERT_LT(spare, 16);
      Plan plan = RandomPlan(Sizes::kMixed, 4);
      plan.give_up = give_up.fd();
      Plan limited = plan;
      limited.on_stage = At(Stage::kConnecting, [spare] { LimitDescriptors(getpid(), spare); });
      Speaker server(Role::kServer, plan);
      if (poor == Role::kServer) LimitDescriptors(server.pid(), spare);
      Speaker client(Role::kClient, poor == Role::kClient ? limited : plan);
      const Speaker& victim = poor == Role::kClient ? client : server;
      const auto has_complained = [&] {
        return testing::Value(victim.errors(), AnyOf(complains, fails_a_call));
      };
      ASSERT_TRUE(Eventually([&] { return has_complained() || victim.has_ended(); }));
      LiftDescriptorLimit(victim.pid());
      const Outcome of_client = client.Finish();
      give_up.Raise();
      const Outcome of_server = server.Finish();
      give_up.Clear();
      if (testing::Value(victim.errors(), fails_a_call)) continue;
      EXPECT_THAT(of_client, IsComplete());
      EXPECT_THAT(of_server, IsComplete());
      if (!has_complained()) break;
    }
  }
}

// Both at once, since each takes ten seconds.
TEST_F(Descriptors, AShortageThatLastsFailsTheRequestAtEitherEnd) {
  const auto write_and_fail = [](const Writer& writer) {
    EXPECT_EQ(writer.Write(), IBV_WC_RETRY_EXC_ERR);
  };
  Actor poor_requester([&](const Line& /*test*/) {
    InTwoActors(BeWrittenTo, [&](const Line& other) {
      const Writer writer(other);
      LimitDescriptors(getpid(), 0);
      write_and_fail(writer);
    });
  });
  InTwoActors(
      [](const Line& other) {
        const Writer target(other);
        LimitDescriptors(getpid(), 0);
        other.Signal();
        other.TryReceive<bool>();
      },
      [&](const Line& other) {
        const Writer writer(other);
        other.AwaitSignal();
        write_and_fail(writer);
      });
  EXPECT_EQ(poor_requester.Wait(), 0);
}

TEST_F(Descriptors, AResponderNeedsNoneToAnswer) {
  InTwoActors(
      [](const Line& other) {
        const Writer target(other);
        // One for the link, and one for its file while that is mapped.
        LimitDescriptors(getpid(), 2);
        other.Signal();
        other.TryReceive<bool>();
      },
      [](const Line& other) {
        const Writer writer(other);
        other.AwaitSignal();
        EXPECT_EQ(writer.Write(), IBV_WC_SUCCESS);
      });
}

}  // namespace
}  // namespace fauxband::stress

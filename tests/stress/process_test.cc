// The emulator is a guest in the program's process: what it may not count on there, or disturb.

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

#include "tests/stress/fixture.h"
#include "tests/stress/workshop.h"

namespace fauxband::stress {
namespace {

using Process = StressTest;

// Leaves an explanation on stderr.
void BeRefused(const Workshop& workshop) {
  EXPECT_EQ(ibv_create_cq(workshop.context.get(), 0, nullptr, nullptr, 0), nullptr);
}

// Both are then on the fabric that the run gave this program.
TEST_F(Process, ThatClearsItsEnvironmentAndOverwritesItStaysOnItsFabric) {
  const auto clear = [] {
    for (char** entry = environ; *entry != nullptr; ++entry)
      std::memset(*entry, 0, std::strlen(*entry));
    clearenv();
    Export("PATH", "/bin");
  };
  InTwoActors(
      [&](const Line& other) {
        clear();
        dat_ia_close(OpenIa(), DAT_CLOSE_ABRUPT_FLAG);
        BeWrittenTo(other);
      },
      [&](const Line& other) {
        clear();
        const Writer writer(other);
        EXPECT_NE(writer.peer.qp_number, writer.qp->qp_num);
        EXPECT_EQ(writer.Write(), IBV_WC_SUCCESS);
      });
}

TEST_F(Process, ThatUnsetsTheFabricIsAlone) {
  InActor([this] {
    unsetenv("FAUXBAND_FABRIC");
    const Writer writer;
    EXPECT_EQ(writer.qp->qp_num, 0x8002);
    EXPECT_THAT(NamesIn(fabric_), IsEmpty());
  });
}

TEST_F(Process, WorksWithoutItsMainThreadAndEndsWithItsLastThread) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "LeakSanitizer cannot stop a main thread that has ended";
#endif
  Speaker server(Role::kServer, {});
  Actor client([](const Line& /*test*/) {
    execl("/proc/self/exe", "stress", "--client-without-main", nullptr);
  });
  EXPECT_EQ(client.Wait(), 0);
  EXPECT_THAT(client.errors(), testing::StartsWith("complete"));
  EXPECT_THAT(server.Finish(), IsComplete());
}

TEST_F(Process, WorksOnTheSmallestStacks) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizers need more";
#endif
  InTwoActors(BeWrittenTo, [](const Line& other) {
    // For our threads too.
    pthread_attr_t small;
    pthread_attr_init(&small);
    ASSERT_EQ(pthread_attr_setstacksize(&small, std::max<size_t>(PTHREAD_STACK_MIN, 32 << 10)), 0);
    ASSERT_EQ(pthread_setattr_default_np(&small), 0);
    std::thread([&other] {
      const Writer writer(other);
      EXPECT_EQ(writer.Write(), IBV_WC_SUCCESS);
      BeRefused(writer);
      dat_ia_close(OpenIa(), DAT_CLOSE_ABRUPT_FLAG);
    }).join();
  });
}

// They make a link, ring doorbells, learn of a death and report a failure here.
TEST_F(Process, KeepsItsErrnoAcrossPostsAndPolls) {
  InTwoActors(BeWrittenTo, [](const Line& other) {
    const Writer writer(other);
    ibv_wc completion = {};
    for (int round = 0; completion.status == IBV_WC_SUCCESS; ++round) {
      if (round == 10) other.Signal();
      errno = EDOM;
      const int error = Workshop::PostWrite(writer.qp.get(), writer.region.get(), writer.peer);
      ibv_req_notify_cq(writer.cq.get(), 0);
      while (error == 0 && ibv_poll_cq(writer.cq.get(), 1, &completion) == 0) {
      }
      ASSERT_EQ(errno, EDOM);
    }
  });
}

TEST_F(Process, GetsNoSignalFromOurWrites) {
  InTwoActors(BeWrittenTo, [](const Line& other) {
    const Writer writer(other);
    std::array<int, 2> ends = {};
    Require(pipe(ends.data()) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0,
            "pipe");
    BeRefused(writer);
    // Too small for the file of a link.
    const rlimit size = {64 << 10, 64 << 10};
    Require(setrlimit(RLIMIT_FSIZE, &size) == 0, "setrlimit");
    EXPECT_EQ(writer.Write(), IBV_WC_RETRY_EXC_ERR);
    sigset_t signals;
    pthread_sigmask(SIG_BLOCK, nullptr, &signals);
    EXPECT_EQ(sigisemptyset(&signals), 1);
  });
}

TEST_F(Process, MayHoldTheLockOfStderrWhileOurThreadReports) {
  InActor([] {
    const Workshop workshop;
    const Handle<ibv_mr> region =
        Own(ibv_reg_mr(workshop.pd.get(), workshop.page.get(), 8, 0), "ibv_reg_mr");
    const Handle<ibv_qp> qp = Own(workshop.MakeQp(), "ibv_create_qp");
    Workshop::Connect(qp.get(), 0xabcdef);
    flockfile(stderr);
    ASSERT_EQ(Workshop::PostWrite(qp.get(), region.get(), {}), 0);
    // Only our thread can end the request, since nothing polls.
    EXPECT_TRUE(Eventually([&qp] {
      ibv_qp_attr attributes;
      ibv_qp_init_attr initial;
      return ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE, &initial) == 0 &&
             attributes.qp_state == IBV_QPS_ERR;
    }));
    funlockfile(stderr);
  });
}

TEST_F(Process, MayChangeItsFolderAfterJoiningByARelativePath) {
  InTwoActors(BeWrittenTo, [this](const Line& other) {
    std::filesystem::current_path(scratch_);
    Export("FAUXBAND_FABRIC", "fabric");
    const Writer writer(other);
    std::filesystem::current_path("/");
    EXPECT_EQ(writer.Write(), IBV_WC_SUCCESS);
  });
}

TEST_F(Process, ThatGivesUpRootIsStillReachedAndCanAnswer) {
  if (!IsPossible(BecomeStranger)) GTEST_SKIP() << "this needs root";
  InTwoActors(
      [](const Line& other) {
        const Writer writer(other);
        BecomeStranger();
        other.Signal();
        other.AwaitSignal();
        EXPECT_EQ(writer.Write(), IBV_WC_SUCCESS);
        other.Signal();
      },
      [](const Line& other) {
        const Writer writer(other);
        other.AwaitSignal();
        EXPECT_EQ(writer.Write(), IBV_WC_SUCCESS);
        other.Signal();
        other.AwaitSignal();
      });
  // The stranger may have been the last, and has no right to clear up.
  InActor([] { OpenDevice(); });
}

}  // namespace
}  // namespace fauxband::stress

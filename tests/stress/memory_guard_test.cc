// The program may do as it likes with SIGSEGV, and its lost memory is still an error and no crash.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/stress/fixture.h"
#include "tests/stress/workshop.h"

namespace fauxband::stress {
namespace {

class MemoryGuard : public StressTest {
 protected:
  // `change` comes after the thread's first transfer, and just before the one that faults.
  static void ExpectErrorAfter(const std::function<void()>& change) {
    const Writer writer;
    ASSERT_EQ(writer.Write(), IBV_WC_SUCCESS);
    change();
    Require(mprotect(writer.page.get(), 4096, PROT_NONE) == 0, "mprotect");
    EXPECT_EQ(writer.Write(), IBV_WC_LOC_PROT_ERR);
  }

  // The wait status of a process that runs `body`, and then faults by itself.
  int StatusOfCrashAfter(const std::function<void()>& body) {
    const int status = Actor([&](const Line& /*test*/) {
                         const rlimit no_core = {};
                         setrlimit(RLIMIT_CORE, &no_core);
                         // In place of a sanitizer's.
                         (void)std::signal(SIGSEGV, SIG_DFL);
                         body();
                         const Mapping page = MapBytes(4096);
                         mprotect(page.get(), 4096, PROT_NONE);
                         if (!HasFailure()) *static_cast<volatile std::byte*>(page.get()) = {};
                       }).Wait();
    std::filesystem::remove_all(fabric_);
    std::filesystem::create_directory(fabric_);
    std::filesystem::permissions(fabric_, std::filesystem::perms::owner_all);
    return status;
  }
};

TEST_F(MemoryGuard, HoldsInAThreadThatBlocksSignalsAndLeavesThemBlocked) {
  InActor([] {
    sigset_t signals;
    sigfillset(&signals);
    ExpectErrorAfter([&] { pthread_sigmask(SIG_BLOCK, &signals, nullptr); });
    pthread_sigmask(SIG_BLOCK, nullptr, &signals);
    EXPECT_EQ(sigismember(&signals, SIGSEGV), 1);
  });
}

TEST_F(MemoryGuard, HoldsUnderLaterHandlersOfWhichTheLastGetsTheProgramsOwnFault) {
  const int status = StatusOfCrashAfter([] {
    for (int round = 0; round < 40; ++round) {
      ExpectErrorAfter([] { (void)std::signal(SIGSEGV, SIG_DFL); });
      ExpectErrorAfter([] { (void)std::signal(SIGSEGV, [](int) { _exit(41); }); });
    }
    ExpectErrorAfter([] { (void)std::signal(SIGSEGV, [](int) { _exit(42); }); });
  });
  EXPECT_EQ(status, W_EXITCODE(42, 0));
}

// As Python's faulthandler does, and as crash reporters do that call the earlier handler.
TEST_F(MemoryGuard, LetsAHandlerPassAFaultOnToTheOneThatItReplaced) {
  static struct sigaction replaced;
  static const Shared<int> kCalls;
  const auto restore_and_raise = [](int signal, siginfo_t* /*info*/, void* /*context*/) {
    ++*kCalls;
    sigaction(signal, &replaced, nullptr);
    (void)raise(signal);
  };
  const auto call = [](int signal, siginfo_t* info, void* context) {
    ++*kCalls;
    replaced.sa_sigaction(signal, info, context);
  };
  for (const auto handler : {+restore_and_raise, +call}) {
    *kCalls = 0;
    const int status = StatusOfCrashAfter([handler] {
      struct sigaction action = {};
      action.sa_sigaction = handler;
      action.sa_flags = SA_SIGINFO | SA_NODEFER;
      ExpectErrorAfter([&] { sigaction(SIGSEGV, &action, &replaced); });
    });
    EXPECT_EQ(WTERMSIG(status), SIGSEGV);
    EXPECT_EQ(*kCalls, 1);
  }
}

}  // namespace
}  // namespace fauxband::stress

// Runs under `fauxband run`, as run.sh starts it.

#include <pthread.h>

#include <climits>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>

#include "tests/stress/fixture.h"

int main(int argc, char** argv) {
  namespace stress = fauxband::stress;
  if (argc == 2 && std::string_view(argv[1]) == "--endless-client") {
    stress::Actor::RenewPatience();
    stress::Conversation::Hold(stress::Role::kClient, {.rounds = INT_MAX}, [] {});
    return 1;
  }
  // The last thread to end is one that has used no verbs.
  if (argc == 2 && std::string_view(argv[1]) == "--client-without-main") {
    stress::Actor::RenewPatience();
    std::thread([main = pthread_self()] {
      pthread_join(main, nullptr);
      std::thread([] {
        std::cerr << stress::Conversation::Hold(stress::Role::kClient, {}, [] {});
      }).join();
    }).detach();
    pthread_exit(nullptr);
  }
  testing::InitGoogleMock(&argc, argv);
  if (std::getenv("STRESS_FAUXBAND") == nullptr) {
    std::cerr << "start this with ci/stress, or with tests/stress/run.sh\n";
    return 2;
  }
  // The tests make fabrics of their own, and some processes cannot reach this folder.
  unsetenv("FAUXBAND_RUN_FOLDER");
  stress::TryToOwnSharedMemory();
  stress::TakeOrdinaryLimits();
  return RUN_ALL_TESTS();
}

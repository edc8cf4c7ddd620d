// Runs under `fauxband run`, as run.sh starts it.

#include <climits>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "tests/stress/fixture.h"

int main(int argc, char** argv) {
  namespace stress = fauxband::stress;
  if (argc == 2 && std::string_view(argv[1]) == "--endless-client") {
    stress::Actor::RenewPatience();
    stress::Conversation::Hold(stress::Role::kClient, {.rounds = INT_MAX}, [] {});
    return 1;
  }
  testing::InitGoogleMock(&argc, argv);
  if (std::getenv("STRESS_FAUXBAND") == nullptr) {
    std::cerr << "start this with ci/stress, or with tests/stress/run.sh\n";
    return 2;
  }
  // The tests make fabrics of their own, and some processes cannot reach this folder.
  unsetenv("FAUXBAND_RUN_FOLDER");
  stress::TryToOwnSharedMemory();
  return RUN_ALL_TESTS();
}

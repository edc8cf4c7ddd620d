// A suite without a provider, whose cases end in every way that one can. For runner_test.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "conformance/runner/finding.h"
#include "conformance/runner/runner.h"
#include "gtest/gtest.h"

namespace fauxband::conformance {
namespace {

using Good = testing::Test;
using Bad = testing::Test;
using Wild = testing::Test;

constexpr const char* kHostile = "<b id=\"x\">&]]>\x1b[2J\xff\n0 passed, 0 failed, 0 skipped";

REQUIRED(Good, Passes, "GEN-1") { EXPECT_EQ(GlobalSettings().ia_name, "faux0"); }
REQUIRED(Good, Skips, "GEN-2") { GTEST_SKIP() << "max_rmrs is 0"; }
REQUIRED(Bad, Differs, "PZ-1") {
  const int length = 3;
  EXPECT_EQ(length, 4);
}
ADVISORY_FOR_EACH(Bad, Advice, "EXT-1", std::vector<Variant<int>>{{"One", 1}, {"Two", 2}}) {
  EXPECT_GT(param, 2);
}

REQUIRED(Wild, Crashes, "GEN-2") {
  NoteStep("dat_pz_free(pz)", "pz.cc", 7);
  std::raise(SIGKILL);
}
REQUIRED(Wild, CrashesAtExit, "GEN-2") {
  std::atexit([] { _exit(3); });
}
REQUIRED(Wild, ExitsQuietly, "GEN-2") { _exit(0); }
REQUIRED(Wild, FailsInAThread, "GEN-2") {
  std::thread([] { FAIL() << "from a thread"; }).join();
  pause();
}
REQUIRED(Wild, Floods, "GEN-2") {
  const std::string line(1023, 'x');
  for (int i = 0; i < 1024; ++i) std::puts(line.c_str());
  FAIL();
}
REQUIRED(Wild, Hangs, "GEN-2") { pause(); }
REQUIRED(Wild, Injects, "GEN-2") {
  std::puts(kHostile);
  ADD_FAILURE() << FailureMessage("the text", "plain", kHostile);
}

class Probe : public testing::Test {
  void TestBody() override {
    ASSERT_NE(GlobalSettings().ia_name, "absent");
    RecordProperty("Vendor", kHostile);
  }
};

}  // namespace
}  // namespace fauxband::conformance

int main(int argc, char** argv) {
  namespace conformance = fauxband::conformance;
  return conformance::RunSuite(argc, argv, {.make = [] { return new conformance::Probe; }});
}

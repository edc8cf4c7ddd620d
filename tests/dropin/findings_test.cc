// Findings through the installed C API and GoogleTest fixture.

#include <fauxband/gtest.h>
#include <gtest/gtest-spi.h>
#include <infiniband/verbs.h>

#include "gmock/gmock.h"

namespace fauxband {
namespace {

void CloseWithAPdLeft() {
  ibv_device** const devices = ibv_get_device_list(nullptr);
  ibv_context* const context = ibv_open_device(devices[0]);
  ibv_free_device_list(devices);
  ASSERT_NE(ibv_alloc_pd(context), nullptr);
  EXPECT_EQ(fauxband_checks_enable("rnr"), -1);
  ibv_close_device(context);
}

class CheckedTest : public SimulatedFabricTest {
 public:
  CheckedTest() : SimulatedFabricTest(WithChecks{"all"}) {}

  using SimulatedFabricTest::ExpectFinding;
  void TestBody() override {}
};

TEST_F(CheckedTest, AnExpectedFindingIsListedOnce) {
  ExpectFinding("leak");
  EXPECT_THAT(Findings(), testing::IsEmpty());
  for (int round = 0; round < 2; ++round) CloseWithAPdLeft();
  ASSERT_EQ(Findings().size(), 1);
  EXPECT_THAT(Findings()[0].text, testing::HasSubstr("ibv_close_device was called with 1 PD"));
  EXPECT_EQ(fauxband_finding_text(1), nullptr);
  EXPECT_EQ(fauxband_finding_expect("laek"), -1);
}

TEST(FixtureTest, AFindingThatDoesNotComeFailsItsTest) {
  EXPECT_NONFATAL_FAILURE(CheckedTest().ExpectFinding("rnr"), "no finding of the check rnr");
}

// In a child, since the finding also fails its process.
TEST(FixtureDeathTest, AFindingFailsItsOwnTestAndNoLaterOne) {
  const auto leak_in_a_test = [] {
    const CheckedTest test;
    CloseWithAPdLeft();
  };
  const auto run_two_tests = [&] {
    EXPECT_NONFATAL_FAILURE(leak_in_a_test(), "check leak: ");
    { const CheckedTest later; }
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run_two_tests(), testing::ExitedWithCode(0), "check leak: ");
}

}  // namespace
}  // namespace fauxband

// The C API and the GoogleTest fixture of docs/api.md, as release 0.1.0 had them.

#include <fauxband/fauxband.h>
#include <fauxband/gtest.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <type_traits>

#include "emu/channel/channel.h"
#include "gmock/gmock.h"

namespace fauxband::emu {
namespace {

static_assert(std::is_same_v<decltype(fauxband_last_error), const char*()>);
static_assert(std::is_same_v<decltype(fauxband_fault_add), int(const char*)>);
static_assert(std::is_same_v<decltype(fauxband_fault_remove), int(int)>);
static_assert(std::is_same_v<decltype(fauxband_fault_clear), void()>);
static_assert(std::is_same_v<decltype(fauxband_fault_count), int64_t(int)>);
static_assert(std::is_same_v<decltype(fauxband_object_count), int64_t()>);
static_assert(std::is_same_v<decltype(fauxband_simulation_start), int(const char*, int, uint64_t)>);
static_assert(std::is_same_v<decltype(fauxband_simulation_stop), int()>);
static_assert(std::is_same_v<decltype(fauxband_simulation_now), int64_t()>);
static_assert(std::is_same_v<decltype(fauxband_simulation_run_for), int(int64_t)>);
static_assert(
    std::is_same_v<decltype(fauxband_simulation_run_until), int(int (*)(void*), void*, int64_t)>);

absl::StatusOr<Device> OpenCurrent(const char* name) {
  return Device::Open(*Emulator::Current().value(), name);
}

TEST(CApiTest, SimulationCannotStopWhileItHasObjects) {
  ASSERT_EQ(fauxband_simulation_start(nullptr, 1, 0), 0);
  EXPECT_FALSE(OpenCurrent("faux1").ok());
  {
    const Device device = OpenCurrent("faux0").value();
    EXPECT_EQ(fauxband_object_count(), 1);
    EXPECT_EQ(fauxband_simulation_stop(), -1);
    EXPECT_EQ(errno, EBUSY);
  }
  EXPECT_EQ(fauxband_simulation_stop(), 0);
}

using DefaultFixtureTest = fauxband::SimulatedFabricTest;

TEST_F(DefaultFixtureTest, TimePassesInNanoseconds) {
  const int64_t start = fauxband_simulation_now();
  EXPECT_EQ(fauxband_simulation_run_for(1500), 0);
  RunFor(std::chrono::microseconds(1));
  EXPECT_EQ(Now(), std::chrono::nanoseconds(start + 2500));
}

TEST_F(DefaultFixtureTest, WaitEndsWithItsConditionOrAnErrno) {
  const auto is_set = [](void* flag) { return *static_cast<int*>(flag); };
  int flag = 0;
  EXPECT_EQ(fauxband_simulation_run_until(is_set, &flag, 1000), -1);
  EXPECT_EQ(errno, ETIMEDOUT);
  EXPECT_EQ(fauxband_simulation_run_until(is_set, &flag, -1), -1);
  EXPECT_EQ(errno, EDEADLK);
  EXPECT_FALSE(RunUntil([&] { return flag == 1; }, std::chrono::seconds(1)));
  flag = 1;
  EXPECT_EQ(fauxband_simulation_run_until(is_set, &flag, -1), 0);
}

TEST_F(DefaultFixtureTest, RulesAreAddedAndRemoved) {
  EXPECT_EQ(fauxband_fault_add("dorp"), -1);
  EXPECT_THAT(fauxband_last_error(), testing::HasSubstr("dorp"));
  const int first = fauxband_fault_add("partition");
  const int second = fauxband_fault_add("drop device=faux1");
  EXPECT_EQ(fauxband_fault_count(first), 1);
  EXPECT_EQ(fauxband_fault_remove(first), 0);
  EXPECT_EQ(fauxband_fault_count(first), -1);
  EXPECT_EQ(fauxband_fault_count(second), 0);
  fauxband_fault_clear();
  EXPECT_EQ(fauxband_fault_count(second), -1);
}

class TinyFixtureTest : public fauxband::SimulatedFabricTest {
 protected:
  TinyFixtureTest() : SimulatedFabricTest("tiny", 3, 7) {}

  const Device device_ = OpenCurrent("faux2").value();
};

TEST_F(TinyFixtureTest, HasItsProfileAndSurvivesALostPacket) {
  auto a = ConnectedChannel::Create(device_).value();
  auto b = ConnectedChannel::Create(device_).value();
  ASSERT_TRUE(a.Connect(b).ok());
  EXPECT_EQ(a.Query().path_mtu, IBV_MTU_256);
  const int rule = AddFault("drop op=write");

  ASSERT_TRUE(a.Post(Work::Write({}, {})).ok());
  ASSERT_TRUE(RunUntil([&] { return TimesFired(rule) == 2; }));
  RemoveFault(rule);
  EXPECT_EQ(a.sends().Wait().value().status, IBV_WC_SUCCESS);
}

}  // namespace
}  // namespace fauxband::emu

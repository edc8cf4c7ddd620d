#include "emu/drive/yielder.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

namespace fauxband::emu {
namespace {

cpu_set_t Affinity() {
  cpu_set_t cores;
  EXPECT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
  return cores;
}

TEST(MoveToAnotherCore, LeavesTheAffinityAsItWas) {
  const cpu_set_t before = Affinity();
  EXPECT_EQ(MoveToAnotherCore(), CPU_COUNT(&before) > 1);
  const cpu_set_t after = Affinity();
  EXPECT_TRUE(CPU_EQUAL(&before, &after));
}

TEST(MoveToAnotherCore, LeavesAPinnedThreadWhereItIs) {
  std::thread([] {
    const int core = sched_getcpu();
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    ASSERT_EQ(sched_setaffinity(0, sizeof only, &only), 0);
    EXPECT_FALSE(MoveToAnotherCore());
    EXPECT_EQ(sched_getcpu(), core);
  }).join();
}

}  // namespace
}  // namespace fauxband::emu

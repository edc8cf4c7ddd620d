#include "emu/drive/backoff.h"

#include <gtest/gtest.h>

namespace fauxband::emu {
namespace {

TEST(BackoffTest, TakesFewChancesWhileItLosesAndAllOnceItWins) {
  Backoff backoff;
  int taken = 0;
  for (int chance = 0; chance < 10'000; ++chance) {
    if (!backoff.TakeChance()) continue;
    ++taken;
    backoff.Lost();
  }
  EXPECT_EQ(taken, 18);
  while (!backoff.TakeChance()) {
  }
  backoff.Won();
  EXPECT_TRUE(backoff.TakeChance());
}

}  // namespace
}  // namespace fauxband::emu

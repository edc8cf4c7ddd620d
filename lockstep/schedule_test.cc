#include "lockstep/schedule.h"

#include <chrono>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::lockstep {
namespace {

TEST(ScheduleTest, ReadsAList) {
  const Schedule schedule = Must(ParseSchedule(" 1.2@17 , 1@4+2MS"));

  EXPECT_EQ(schedule.policy, Schedule::Policy::kListed);
  EXPECT_THAT(schedule.preemptions,
              testing::ElementsAre(testing::FieldsAre("1.2", 17, Time()),
                                   testing::FieldsAre("1", 4, std::chrono::milliseconds(2))));
}

TEST(ScheduleTest, WhatItWritesReadsTheSame) {
  for (const char* text : {"switches", "stalls", "in-turn", "1@1", "1.10.3@99+1.024ms,1@2+1m30s"})
    EXPECT_EQ(ScheduleText(Must(ParseSchedule(text))), text);
}

TEST(ScheduleTest, AnErrorNamesTheItem) {
  for (const char* item : {"", "pct", "1", "@3", "2@1", "1..2@3", "1.02@3", "1@0", "1@x", "1@-1"})
    EXPECT_THAT(ParseSchedule(std::string("1@1,") + item),
                FailsSaying('"' + std::string(item) + '"'));
  EXPECT_THAT(ParseSchedule("1@1+"), FailsSaying("expected a duration"));
}

}  // namespace
}  // namespace fauxband::lockstep

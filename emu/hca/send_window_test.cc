#include "emu/hca/send_window.h"

#include "gtest/gtest.h"

namespace fauxband::emu {
namespace {

class WindowUser final : public Link::Sender {
 public:
  explicit WindowUser(SendWindow& window, uint32_t mtu = 1024) : share(window, *this, mtu) {}

  void OnRoom() override { is_woken = true; }
  // Sends all that it may.
  uint32_t Fill() {
    is_woken = false;
    while (const uint32_t room = share.TakeTurn()) share.SetInFlight(in_flight += room);
    return in_flight;
  }
  void Acknowledge(uint32_t packets) { share.SetInFlight(in_flight -= packets); }

  SendWindow::Share share;
  uint32_t in_flight = 0;
  bool is_woken = false;
};

class SendWindowTest : public ::testing::Test {
 protected:
  void Stall() {
    timers_.SetTime(now_);
    timers_.Expire(now_ += SendWindow::kLongestStall);
  }

  TimerQueue timers_;
  Time now_ = {};
  SendWindow window_{timers_};
};

TEST_F(SendWindowTest, GrowsWithAcknowledgementsAndHalvesOnALoss) {
  WindowUser user(window_);
  for (int round = 0; round < 30; ++round) user.Acknowledge(user.Fill());
  EXPECT_EQ(user.Fill(), SendWindow::kLargest);
  user.share.NoteLoss();
  EXPECT_EQ(window_.limit(), SendWindow::kLargest / 2);
  for (int loss = 0; loss < 9; ++loss) user.share.NoteLoss();
  EXPECT_EQ(window_.limit(), SendWindow::kSmallest);
}

TEST_F(SendWindowTest, LargePacketsCountForMore) {
  EXPECT_EQ(WindowUser(window_, 4096).Fill(), window_.limit() / 4);
  EXPECT_EQ(WindowUser(window_, 256).Fill(), window_.limit());
}

TEST_F(SendWindowTest, QpThatWaitsGetsRoomBeforeTheOneThatHasFreedIt) {
  WindowUser greedy(window_);
  WindowUser modest(window_);
  greedy.share.SetInFlight(greedy.in_flight = window_.limit());
  EXPECT_EQ(modest.Fill(), 0);
  greedy.Acknowledge(1);
  ASSERT_TRUE(modest.is_woken);
  EXPECT_EQ(modest.Fill(), 1);
  EXPECT_EQ(greedy.Fill(), window_.limit() - 1);
}

TEST_F(SendWindowTest, QpWhosePeerIsSilentHoldsAnotherUpForOneStall) {
  WindowUser stuck(window_);
  for (int stall = 0; stall < 5; ++stall) {
    stuck.Fill();
    Stall();
  }
  EXPECT_EQ(stuck.Fill(), SendWindow::kLargest);
  WindowUser other(window_);
  ASSERT_EQ(other.Fill(), 0);
  Stall();
  ASSERT_TRUE(other.is_woken);
  EXPECT_EQ(other.Fill(), window_.limit());
}

TEST_F(SendWindowTest, QpThatEndsGivesItsRoomToTheNext) {
  WindowUser next(window_);
  {
    WindowUser first(window_);
    first.Fill();
    EXPECT_EQ(next.Fill(), 0);
  }
  EXPECT_TRUE(next.is_woken);
  EXPECT_EQ(next.Fill(), window_.limit());
}

}  // namespace
}  // namespace fauxband::emu

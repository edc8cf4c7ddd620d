// The short cuts that keep small messages fast must lose nothing.

#include <pthread.h>

#include <deque>
#include <thread>

#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

// RC-3
TEST_F(SharedFabricTest, ReceiverMayExitAsSoonAsItHasABatch) {
  constexpr int kBatch = 16;
  Child child([this](const Line& parent) {
    Party party(settings_);
    for (int i = 0; i < kBatch; ++i) ASSERT_OK(party.channel.PostReceive({}));
    party.ConnectOver(parent);
    _exit(party.channel.receives().WaitFor(kBatch).ok() ? 0 : 1);
  });
  Party party(settings_);
  party.ConnectOver(child, kImpatient);
  child.Stop();
  for (int i = 0; i < kBatch; ++i) ASSERT_OK(party.channel.Post(Work::Send({})));
  child.Continue();
  for (int i = 0; i < kBatch; ++i) EXPECT_EQ(NextStatus(party.channel.sends()), IBV_WC_SUCCESS);
  EXPECT_EQ(child.Wait(), 0);
}

// CQ-1
TEST_F(SharedFabricTest, MessagesBeforeAnOverrunAreAcknowledged) {
  Party a(settings_);
  const Party b(settings_);
  auto receiver = Must(ConnectedChannel::Create(
      b.device, {.receives = Must(Completions::Create(b.device, /*capacity=*/2))}));
  ASSERT_OK(a.channel.Connect(receiver, kImpatient));
  for (int i = 0; i < 3; ++i) ASSERT_OK(receiver.PostReceive({}));
  {
    const Emulator::Lock pause(*b.emulator);
    for (int i = 0; i < 3; ++i) ASSERT_OK(a.channel.Post(Work::Send({})));
  }
  for (int i = 0; i < 2; ++i) EXPECT_EQ(NextStatus(a.channel.sends()), IBV_WC_SUCCESS);
  EXPECT_EQ(receiver.state(), IBV_QPS_ERR);
}

TEST_F(SharedFabricTest, PollerHearsFromEachOfManyPeers) {
  constexpr int kPeers = 9;
  const Party hub(settings_);
  std::deque<Party> peers;
  std::vector<ConnectedChannel> ends;
  for (int i = 0; i < kPeers; ++i) {
    ends.push_back(Must(hub.channel.Clone()));
    ASSERT_OK(peers.emplace_back(settings_).channel.Connect(ends.back()));
  }
  for (int turn = 0; turn < 10 * kPeers; ++turn) {
    const int peer = turn * 7 % kPeers;
    ASSERT_OK(ends[peer].PostReceive({}, /*id=*/turn));
    for (int polls = 0; polls < 100; ++polls) ASSERT_OK(hub.channel.receives().Poll());
    ASSERT_OK(peers[peer].channel.Post(Work::Send({})));
    EXPECT_EQ(Must(ends[peer].receives().Wait()).wr_id, turn);
    EXPECT_EQ(NextStatus(peers[peer].channel.sends()), IBV_WC_SUCCESS);
  }
}

// A post lingers for the write that answers it. Now and then none does, or two do.
TEST_F(SharedFabricTest, WritesGoBackAndForthBetweenThreadsThatSpinOnMemory) {
  constexpr uint64_t kRounds = 300;
  Party a(settings_);
  Party b(settings_);
  ASSERT_OK(a.channel.Connect(b.channel));
  const auto play = [](const Party& self, const Party& other, uint64_t first) {
    for (uint64_t number = first; number <= kRounds; number += 2) {
      ASSERT_OK(WaitUntil(*self.emulator, [&] { return LastWord(self.buffer) == number - 1; }));
      if (number % 7 == 0) {
        ASSERT_EQ(Finish(self.channel, Work::Write({}, {})), IBV_WC_SUCCESS);
      }
      std::ranges::copy(BytesOf(number), self.buffer.bytes().begin());
      ASSERT_EQ(
          Finish(self.channel, Work::Write({self.buffer.Part(0, 8)}, other.buffer.At(kSize - 8))),
          IBV_WC_SUCCESS);
    }
  };
  {
    const std::jthread other([&] { play(b, a, 2); });
    play(a, b, 1);
  }
  EXPECT_EQ(LastWord(a.buffer), kRounds);
}

// Posting and polling make a link, ring doorbells and report a failure here.
TEST_F(SharedFabricTest, DataPathIsNoCancellationPoint) {
  Party a(settings_);
  Party b(settings_);
  ASSERT_OK(a.channel.Connect(b.channel));
  std::optional<ibv_wc_status> status;
  std::jthread([&] {
    pthread_cancel(pthread_self());
    const absl::Status posted = a.channel.Post(Work::Write({a.buffer.All()}, b.buffer.At(1)));
    while (posted.ok() && !status.has_value()) {
      const auto polled = a.channel.sends().Poll();
      if (!polled->empty()) status = polled->front().status;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  EXPECT_EQ(status, IBV_WC_REM_ACCESS_ERR);
}

}  // namespace
}  // namespace fauxband::emu

#include <gtest/gtest.h>

#include "emu/channel/channel.h"
#include "emu/simulation.h"

namespace fauxband::emu {

TEST(Example, SendSurvivesALostPacket) {
  const auto simulation = Simulation::Start().value();
  Emulator& emulator = simulation->emulator();
  const Device left = Device::Open(emulator, "faux0").value();
  const Device right = Device::Open(emulator, "faux1").value();
  const Buffer from = Buffer::Create(left, 64).value();
  const Buffer to = Buffer::Create(right, 64).value();
  auto sender = ConnectedChannel::Create(left).value();
  auto receiver = ConnectedChannel::Create(right).value();
  ASSERT_TRUE(sender.Connect(receiver).ok());

  int packets = 0;
  emulator.SetPacketJudge([&](const Frame&) { return ++packets == 1 ? kDrop : kDeliver; });
  ASSERT_TRUE(from.Fill("hello").ok());
  ASSERT_TRUE(receiver.PostReceive({to.All()}).ok());
  ASSERT_TRUE(sender.Post(Work::Send({from.Part(0, 5)})).ok());

  EXPECT_EQ(sender.sends().Wait().value().status, IBV_WC_SUCCESS) << sender.failure();
  EXPECT_EQ(to.Text(0, receiver.receives().Wait().value().byte_len), "hello");
  EXPECT_GT(simulation->Now(), std::chrono::milliseconds(67));  // One timeout, in virtual time.
}

}  // namespace fauxband::emu

// What the tests on the real clock share.

#pragma once

#include <atomic>
#include <filesystem>

#include "emu/testing/child.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {

// Several times what a queue between processes holds.
inline constexpr size_t kSize = 2 << 20;
// A timeout of 8 microseconds, and no retry to spend on it.
inline constexpr LinkSpec kImpatient = {.timeout = 1, .retry_count = 0};

// An emulator, and enough on it for a transfer.
struct Party {
  explicit Party(const Settings& settings) : emulator(Must(Emulator::Start(settings))) {}

  // The peer does the same at the other end of `line`. Returns the peer's buffer.
  Remote ConnectOver(const Line& line, const LinkSpec& link = {}) {
    line.Send(channel.endpoint());
    EXPECT_OK(channel.ConnectTo(line.Receive<Endpoint>(), link));
    line.Send(buffer.At());
    return line.Receive<Remote>();
  }

  std::unique_ptr<Emulator> emulator;
  Device device = Must(Device::Open(*emulator, "faux0"));
  Buffer buffer = Must(Buffer::Create(device, kSize));
  ConnectedChannel channel = Must(ConnectedChannel::Create(device));
};

inline std::atomic_ref<uint64_t> LastWord(const Buffer& buffer) {
  return std::atomic_ref(*reinterpret_cast<uint64_t*>(buffer.bytes().last(8).data()));
}

class SharedFabricTest : public ::testing::Test {
 protected:
  SharedFabricTest() { EXPECT_NE(mkdtemp(settings_.fabric.data()), nullptr); }
  ~SharedFabricTest() override { std::filesystem::remove_all(settings_.fabric); }

  // Connects, and then makes no call until it is told to end.
  Child PassiveChild() {
    return Child([this](const Line& parent) {
      Party party(settings_);
      party.ConnectOver(parent);
      parent.AwaitSignal();
    });
  }

  // Takes thousands of kImpatient's timeouts, by the clock of `party`.
  static void OutlastManyTimeouts(const Party& party) {
    auto clock = Must(ConnectedChannel::Create(party.device));
    ASSERT_OK(clock.ConnectTo({}, {.timeout = 10}));
    EXPECT_EQ(Finish(clock, Work::Send({})), IBV_WC_RETRY_EXC_ERR);
  }

  Settings settings_ = {.fabric = ::testing::TempDir() + "/fabric-XXXXXX"};
};

}  // namespace fauxband::emu

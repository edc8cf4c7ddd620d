// What senders do when the queue to another process is full.

#include <deque>

#include "base/testing/stderr.h"
#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

class BackpressureTest : public SharedFabricTest {
 protected:
  static constexpr uint32_t kDatagrams = 200;
  static inline const ChannelSpec kDeep = {.send_depth = kDatagrams, .receive_depth = kDatagrams};
  static constexpr MulticastGroup kGroup = {.gid = {.raw = {0xff, 0x12, 1}}};

  // Exits with 0 once it has kDatagrams, in order.
  Child DatagramReceiver() {
    return Child([this](const Line& parent) {
      const Party party(settings_);
      auto channel = Must(DatagramChannel::Create(party.device, kDeep));
      ASSERT_OK(channel.Join(kGroup));
      for (uint32_t i = 0; i < kDatagrams; ++i)
        ASSERT_OK(channel.PostReceive({party.buffer.All()}));
      parent.Send(channel.endpoint());
      for (uint32_t i = 0; i < kDatagrams; ++i) {
        EXPECT_EQ(Must(channel.receives().Wait()).byte_len, sizeof(ibv_grh) + 3000 + i);
      }
    });
  }

  static void PostDatagrams(const Party& party, const DatagramChannel& channel,
                            const Destination& to) {
    for (uint32_t i = 0; i < kDatagrams; ++i) {
      ASSERT_OK(channel.Post(Work::Send({party.buffer.Part(0, 3000 + i)}).To(to)));
    }
    ASSERT_OK(channel.sends().WaitFor(kDatagrams));
  }
};

// RC-3
TEST_F(BackpressureTest, StoppedProcessHoldsUpNoDatagramAndLosesNone) {
  Child stopped = DatagramReceiver();
  Child running = DatagramReceiver();
  const Party party(settings_);
  const auto channel = Must(DatagramChannel::Create(party.device, kDeep));
  const Destination to_stopped =
      Must(Destination::Create(party.device, stopped.Receive<Endpoint>()));
  const Destination to_running =
      Must(Destination::Create(party.device, running.Receive<Endpoint>()));
  stopped.Stop();
  PostDatagrams(party, channel, to_stopped);
  PostDatagrams(party, channel, to_running);
  EXPECT_EQ(running.Wait(), 0);
  stopped.Continue();
  EXPECT_EQ(stopped.Wait(), 0);
}

// UD-2
TEST_F(BackpressureTest, StoppedMemberHoldsUpNoMulticast) {
  Child stopped = DatagramReceiver();
  Child running = DatagramReceiver();
  stopped.Receive<Endpoint>();
  running.Receive<Endpoint>();
  const Party party(settings_);
  const auto channel = Must(DatagramChannel::Create(party.device, kDeep));
  stopped.Stop();
  PostDatagrams(party, channel, Must(Destination::ForGroup(party.device, kGroup, kDeep.qkey)));
  EXPECT_EQ(running.Wait(), 0);
  stopped.Continue();
  EXPECT_EQ(stopped.Wait(), 0);
}

TEST_F(BackpressureTest, UcWritesToAStoppedProcessEndHoweverManyThereAre) {
  Child child([&](const Line& parent) {
    Party party(settings_);
    party.channel = Must(ConnectedChannel::Create(party.device, {}, IBV_QPT_UC));
    party.ConnectOver(parent);
    parent.AwaitSignal();
  });
  Party party(settings_);
  party.channel = Must(ConnectedChannel::Create(party.device, {}, IBV_QPT_UC));
  const Work write = Work::Write({party.buffer.All()}, party.ConnectOver(child));
  child.Stop();
  EXPECT_THAT(StderrOf([&] {
                for (int count = 0; count < 40; ++count)
                  ASSERT_EQ(Finish(party.channel, write), IBV_WC_SUCCESS);
              }),
              HasSubstr("UD and UC packets for process"));
  // All but the 16 MiB of the backlog, and what the queue holds.
  EXPECT_GT(party.device.counters().stopped_peer, 60 * (1 << 20) / 4096);
}

TEST_F(BackpressureTest, QpsThatWaitForRoomAllGetTheirTurn) {
  constexpr int kQps = 300;
  const Party a(settings_);
  const Party b(settings_);
  const auto sends = Must(Completions::Create(a.device, kQps + 1));
  std::deque<Pair> pairs;
  for (int i = 0; i <= kQps; ++i) {
    pairs.push_back(
        {Must(ConnectedChannel::Create(a.device, {.sends = sends})), Must(b.channel.Clone())});
    ASSERT_OK(pairs[i].a.Connect(pairs[i].b, kImpatient));
  }
  {
    const Emulator::Lock pause(*b.emulator);
    // The first alone has work for longer than all the others together.
    for (int i = 0; i <= kQps; ++i) {
      ASSERT_OK(pairs[i].a.Post(
          Work::Write({a.buffer.Part(0, i == 0 ? kSize : 1024)}, b.buffer.At()).Id(i)));
    }
  }
  const std::vector<ibv_wc> completions = Must(sends.WaitFor(kQps + 1));
  for (const ibv_wc& completion : completions) EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
  EXPECT_EQ(completions.back().wr_id, 0);
}

TEST_F(BackpressureTest, AResponseKeepsItsTurnWhenASmallRequestOfItsQpFindsRoom) {
  Child reader([&](const Line& parent) {
    Party party(settings_);
    const Remote source = party.ConnectOver(parent);
    ASSERT_EQ(Finish(party.channel, Work::Write({}, source)), IBV_WC_SUCCESS);
    parent.Signal();
    parent.AwaitSignal();
    ASSERT_OK(party.channel.Post(Work::Read({party.buffer.All()}, source)));
    parent.Signal();
    EXPECT_OK(party.channel.sends().WaitFor(1));
  });
  Party party(settings_);
  const Remote target = party.ConnectOver(reader);
  reader.AwaitSignal();
  {
    const Emulator::Lock pause(*party.emulator);
    reader.Signal();
    reader.AwaitSignal();
    reader.Stop();
  }
  // The response fills the queue meanwhile.
  OutlastManyTimeouts(party);
  ASSERT_OK(party.channel.Post(Work::Write({}, target)));
  reader.Continue();
  EXPECT_EQ(reader.Wait(), 0);
}

}  // namespace
}  // namespace fauxband::emu

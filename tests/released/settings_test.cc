// `Settings`, and the ways to start an emulator, as release 0.1.0 had them.

#include "emu/profile/settings.h"

#include <chrono>
#include <filesystem>

#include "emu/channel/channel.h"
#include "emu/checks/checker.h"
#include "emu/emulator.h"
#include "emu/simulation.h"
#include "gtest/gtest.h"

namespace fauxband::emu {
namespace {

// Writes from one device to another, and gives the status.
ibv_wc_status WriteBetween(const Device& left, const Device& right) {
  const Buffer from = Buffer::Create(left, 8).value();
  const Buffer to = Buffer::Create(right, 8).value();
  auto sender = ConnectedChannel::Create(left).value();
  auto receiver = ConnectedChannel::Create(right).value();
  EXPECT_TRUE(sender.ConnectTo(receiver.endpoint()).ok());
  EXPECT_TRUE(receiver.ConnectTo(sender.endpoint()).ok());
  EXPECT_TRUE(sender.Post(Work::Write({from.All()}, to.At())).ok());
  return sender.sends().Wait().value().status;
}

TEST(SettingsTest, EveryFieldKeepsItsNameAndPlace) {
  const std::string pcap = testing::TempDir() + "settings.pcap";
  const std::string trace = testing::TempDir() + "settings.json";
  const Settings settings = {.profile = {.name = "mine",
                                         .link_layer = LinkLayer::kEthernet,
                                         .mtu = 512,
                                         .vendor_id = 1,
                                         .vendor_part_id = 2,
                                         .limits = {.max_qp = 1},
                                         .features = {.ud = false},
                                         .quirks = {.equal_keys = true}},
                             .devices = 3,
                             .device_name = "hca",
                             .fabric = "",
                             .memory_guard = false,
                             .faults = {},
                             .seed = 7,
                             .time_scale = 0.001,
                             .run_folder = "",
                             .diagnostics = {{.quiet = true,
                                              .checks = Checks(),
                                              .findings_fail_the_run = false,
                                              .pcap = pcap,
                                              .trace = trace}}};
  auto simulation = Simulation::Start(settings).value();
  {
    const Device device = Device::Open(simulation->emulator(), "hca2").value();
    EXPECT_FALSE(Device::Open(simulation->emulator(), "hca3").ok());
    EXPECT_FALSE(DatagramChannel::Create(device).ok());
    const Buffer buffer = Buffer::Create(device, 8).value();
    EXPECT_EQ(buffer.All().lkey, buffer.At().rkey);

    // Eight timeouts of 67 ms each, scaled.
    simulation->emulator().SetPacketJudge([](const Frame&) { return kDrop; });
    EXPECT_EQ(WriteBetween(device, Device::Open(simulation->emulator(), "hca0").value()),
              IBV_WC_RETRY_EXC_ERR);
    EXPECT_LT(simulation->Now(), std::chrono::milliseconds(1));
  }
  simulation.reset();
  EXPECT_GT(std::filesystem::file_size(pcap), 24);
  EXPECT_GT(std::filesystem::file_size(trace), 24);
}

TEST(SettingsTest, TestAsksForItsFindings) {
  Settings settings;
  settings.diagnostics = {.checks = ~Checks(), .trace = testing::TempDir() + "findings.json"};
  auto simulation = *Simulation::Start(settings);
  EXPECT_EQ(NamesOf(simulation->emulator().checker()->found()), "");

  const Device device = Device::Open(simulation->emulator(), "faux0").value();
  const auto channel =
      ConnectedChannel::Create(device, {.receives = Completions::Create(device, 1).value()})
          .value();
  EXPECT_TRUE(channel.PostReceive({}).ok());
  EXPECT_EQ(NamesOf(simulation->emulator().checker()->found()), "cq-size");
}

TEST(SettingsTest, EmulatorsThatNameOneFolderReachEachOther) {
  const Settings settings = {.fabric = testing::TempDir() + "fabric"};
  const std::unique_ptr<Emulator> one = Emulator::Start(settings).value();
  const std::unique_ptr<Emulator> other = Emulator::Start(settings).value();
  EXPECT_EQ(
      WriteBetween(Device::Open(*one, "faux0").value(), Device::Open(*other, "faux1").value()),
      IBV_WC_SUCCESS);
}

TEST(SettingsTest, CurrentEmulatorIsTheSimulationsWhileThereIsOne) {
  Emulator* const own = Emulator::Current().value();
  auto simulation = Simulation::Start().value();
  EXPECT_EQ(Emulator::Current().value(), &simulation->emulator());
  simulation.reset();
  EXPECT_EQ(Emulator::Current().value(), own);
}

}  // namespace
}  // namespace fauxband::emu

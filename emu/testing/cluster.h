// A simulation of several hosts.

#pragma once

#include "emu/faults/faults.h"
#include "emu/testing/cm_side.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {

class ClusterTest : public ::testing::Test {
 protected:
  explicit ClusterTest(const Settings& settings = {.hosts = 3})
      : simulation_(Must(Simulation::Start(settings))) {}

  Emulator& emulator() { return simulation_->emulator(); }

  // Moves the test to `host`.
  Emulator& On(HostIndex host) {
    EXPECT_OK(simulation_->UseHost(emulator().topology().hosts()[host].name));
    return emulator();
  }
  Device DeviceOn(HostIndex host, const char* name = "faux0") {
    return Must(Device::Open(On(host), name));
  }

  Pair Connect(HostIndex a, HostIndex b, const ChannelSpec& spec = {},
               ibv_qp_type type = IBV_QPT_RC) {
    Pair pair = {Must(ConnectedChannel::Create(DeviceOn(a), spec, type)),
                 Must(ConnectedChannel::Create(DeviceOn(b), spec, type))};
    EXPECT_OK(pair.a.Connect(pair.b));
    return pair;
  }
  // How an empty write ends. It needs both directions.
  ibv_wc_status Ping(HostIndex from, HostIndex to, const ChannelSpec& spec = {}) {
    return Finish(Connect(from, to, spec).a, Work::Write({}, {}));
  }
  // Whether one packet gets there.
  bool Reaches(HostIndex from, HostIndex to) {
    const Pair pair = Connect(from, to, {}, IBV_QPT_UC);
    EXPECT_OK(pair.b.PostReceive({}));
    Finish(pair.a, Work::Send({}));
    simulation_->Settle();
    return !Must(pair.b.receives().Poll()).empty();
  }

  int Add(const std::string& rule) {
    return Must(emulator().Run([&] { return emulator().faults().Add(rule); }));
  }
  void Remove(int id) {
    EXPECT_TRUE(emulator().Run([&] { return emulator().faults().Remove(id); }));
  }
  uint64_t Fired(int id) {
    return emulator().Run([&] { return emulator().faults().CountOf(id).value(); });
  }

  const std::unique_ptr<Simulation> simulation_;
};

}  // namespace fauxband::emu

#include "emu/channel/device.h"

namespace fauxband::emu {

absl::StatusOr<Device> Device::Open(Emulator& emulator, absl::string_view name) {
  FAUX_ASSIGN_OR_RETURN(Adapter* const adapter, emulator.FindAdapter(name));
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<ProtectionDomain> domain,
                        emulator.Run([adapter] { return ProtectionDomain::Create(*adapter); }));
  const auto destroy = [&emulator](ProtectionDomain* doomed) {
    emulator.Run([doomed] { delete doomed; });
  };
  return Device(emulator, {domain.release(), destroy});
}

DevicePort::Counters Device::counters(uint8_t port) const {
  return Locked([&] { return adapter().port(port).counters(); });
}

Device::Usage Device::usage() const {
  return Locked([this] {
    const Adapter::Quotas& quotas = adapter().quotas();
    return Usage{.domains = quotas.pd.users(),
                 .regions = quotas.mr.users(),
                 .windows = quotas.mw.users(),
                 .cqs = quotas.cq.users(),
                 .qps = quotas.qp.users(),
                 .srqs = quotas.srq.users(),
                 .address_handles = quotas.ah.users()};
  });
}

EventHandler EventLog::Recorder() const {
  return [events = events_](ibv_event_type event) { events->push_back(event); };
}

std::vector<ibv_event_type> EventLog::Take(const Device& device) const {
  return device.Locked([this] { return std::exchange(*events_, {}); });
}

}  // namespace fauxband::emu

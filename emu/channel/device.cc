#include "emu/channel/device.h"

#include <thread>

#include "emu/fabric/simulator.h"

namespace fauxband::emu {
namespace {

// A short wait ends without sleeping, and a long one leaves the core to whoever can end it.
constexpr int kChecksBeforeSleep = 100;
constexpr Time kSleep = std::chrono::microseconds(100);

absl::Status WaitInRealTime(const std::function<bool()>& done, Time timeout) {
  const Time start = MonotonicNow();
  for (int64_t checks = 0;; ++checks) {
    // Read first, so that a thread which was held up looks once more.
    const bool is_late = MonotonicNow() - start >= timeout;
    if (done()) return absl::OkStatus();
    if (is_late) return absl::DeadlineExceededError("the condition did not hold in time");
    if (checks >= kChecksBeforeSleep) std::this_thread::sleep_for(kSleep);
  }
}

}  // namespace

absl::Status WaitUntil(Emulator& emulator, const std::function<bool()>& done,
                       std::optional<Time> timeout) {
  if (Simulator* simulator = emulator.simulator()) {
    return simulator->Wait(done, timeout.value_or(kNever));
  }
  return WaitInRealTime(done, timeout.value_or(kDefaultPatience));
}

absl::StatusOr<Device> Device::Open(Emulator& emulator, absl::string_view name) {
  FAUX_ASSIGN_OR_RETURN(Adapter* const adapter, emulator.FindAdapter(name));
  std::unique_ptr<ProtectionDomain> domain;
  {
    const Emulator::Call call(emulator);
    FAUX_ASSIGN_OR_RETURN(domain, ProtectionDomain::Create(*adapter));
  }
  const auto destroy = [&emulator](ProtectionDomain* doomed) {
    const Emulator::Call call(emulator);
    delete doomed;
  };
  return Device(emulator, {domain.release(), destroy});
}

DevicePort::Counters Device::counters() const {
  return Locked([this] { return adapter().port().counters(); });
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

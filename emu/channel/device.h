// The start of the channel API: see docs/channels.md.
//
// Everything in this folder takes the emulator's lock itself, so the caller must not hold it.
// Each object keeps alive what it was made from, except the emulator, which must outlive them all.

#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "emu/emulator.h"
#include "emu/hca/memory.h"
#include "emu/wait.h"

namespace fauxband::emu {

// A port anywhere on the fabric. For port 1 of a device of the first host, it is the device's
// index.
using DeviceIndex = PortId;
inline constexpr DeviceIndex kNoDevice = kNoPort;

// An adapter with a protection domain on it. Copies share the domain.
class Device {
 public:
  // How many objects of each kind this process has on the adapter.
  struct Usage {
    bool operator==(const Usage&) const = default;

    int domains, regions, windows, cqs, qps, srqs, address_handles;
  };

  // Each call makes a new protection domain.
  static absl::StatusOr<Device> Open(Emulator& emulator, absl::string_view name);

  Emulator& emulator() const { return *emulator_; }
  // Its name, profile and attributes need no lock.
  Adapter& adapter() const { return domain_->adapter(); }
  uint64_t guid() const { return adapter().guid(); }
  // `port` is the number of one of its own.
  ibv_ah_attr PathTo(DeviceIndex device, uint8_t port = 1) const {
    return adapter().port(port).PathTo(device);
  }
  DevicePort::Counters counters(uint8_t port = 1) const;
  Usage usage() const;

  // For the other classes of this folder. Calls `create` with the domain, under the lock. The
  // result is destroyed under the lock too, and until then keeps the domain and `needs` alive.
  template <typename T, typename Create, typename... Needs>
  absl::StatusOr<std::shared_ptr<T>> Make(Create create, const Needs&... needs) const {
    FAUX_ASSIGN_OR_RETURN(std::unique_ptr<T> object, Locked([&] { return create(*domain_); }));
    return std::shared_ptr<T>(object.release(), [device = *this, needs...](T* doomed) {
      device.Locked([doomed] { delete doomed; });
    });
  }

  template <typename Function>
  std::invoke_result_t<Function> Locked(Function function) const {
    return emulator_->Run(std::move(function));
  }

 private:
  Device(Emulator& emulator, std::shared_ptr<ProtectionDomain> domain)
      : emulator_(&emulator), domain_(std::move(domain)) {}

  Emulator* emulator_;
  std::shared_ptr<ProtectionDomain> domain_;
};

// The asynchronous events of one object, until they are taken. Copies share them.
class EventLog {
 public:
  EventHandler Recorder() const;
  std::vector<ibv_event_type> Take(const Device& device) const;

 private:
  // Guarded by the emulator's lock.
  std::shared_ptr<std::vector<ibv_event_type>> events_ =
      std::make_shared<std::vector<ibv_event_type>>();
};

}  // namespace fauxband::emu

#pragma once

#include <memory>

#include "base/status.h"
#include "emu/cm/manager.h"
#include "emu/drive/engine.h"
#include "emu/faults/faults.h"
#include "emu/faults/packet_filter.h"
#include "emu/hca/node.h"
#include "emu/link/port_claims.h"
#include "emu/link/switch.h"
#include "emu/settings.h"

namespace fauxband::emu {

// One process's share of a fabric. It only owns the parts and connects them. Not thread-safe.
class Fabric {
 public:
  enum class Mode : uint8_t {
    // It has the devices of settings.host.
    kProcess,
    // It has those of every host.
    kSimulation,
  };

  // `clock` and `dma` must outlive it.
  static absl::StatusOr<std::unique_ptr<Fabric>> Create(const Settings& settings, Mode mode,
                                                        const Clock& clock, Dma& dma);

  Switch& link() { return *link_; }
  Node& node() { return node_; }
  ConnectionManager& connections() { return connections_; }
  PacketFilter& filter() { return filter_; }
  Faults& faults() { return faults_; }
  Engine& engine() { return engine_; }

 private:
  Fabric(std::unique_ptr<const Topology> topology, HostRange hosts,
         std::unique_ptr<TimerQueue> timers, std::unique_ptr<Switch> link, const Clock& clock,
         Dma& dma, Faults::Options fault_options);

  const std::unique_ptr<const Topology> topology_;
  const std::unique_ptr<TimerQueue> timers_;
  const std::unique_ptr<Switch> link_;
  PortClaims claims_;
  Node node_;
  ConnectionManager connections_;
  PacketFilter filter_;
  Faults faults_;
  Engine engine_;
};

}  // namespace fauxband::emu

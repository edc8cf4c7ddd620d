#include "emu/fabric.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "emu/link/inquiry.h"
#include "emu/status.h"

namespace fauxband::emu {
namespace {

// The program may change its working directory later.
std::string Absolute(const std::string& path) {
  std::error_code ignored;
  return path.empty() ? path : std::filesystem::absolute(path, ignored).string();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Fabric>> Fabric::Create(const Settings& settings, Mode mode,
                                                       const Clock& clock, Dma& dma) {
  FAUX_RETURN_IF_ERROR(ParseHostCount(absl::StrCat(settings.hosts)).status());
  FAUX_RETURN_IF_ERROR(ParseDeviceCount(absl::StrCat(settings.devices)).status());
  auto topology = std::make_unique<const Topology>(TopologyOf(settings));
  HostIndex own = 0;
  if (!settings.host.empty()) {
    FAUX_ASSIGN_OR_RETURN(own, topology->FindHost(settings.host));
  }
  const bool is_simulated = mode == Mode::kSimulation;
  if (topology->wire().has_value() && settings.fabric.empty() && !is_simulated)
    return ErrnoError(ENETDOWN, "%s works only under `fauxband run`, which holds the port",
                      kWireVariable);
  const HostRange hosts = is_simulated
                              ? HostRange{0, static_cast<HostIndex>(topology->hosts().size())}
                              : HostRange{own, 1};
  auto timers = std::make_unique<TimerQueue>();
  FAUX_ASSIGN_OR_RETURN(auto link,
                        Switch::Create(*topology, hosts, settings.fabric, clock, *timers));
  const std::string fabric_folder = Absolute(settings.fabric);
  Faults::Options fault_options = {
      .seed = is_simulated ? settings.seed.value_or(0) : settings.seed,
      .fabric = fabric_folder,
      .run_folder = settings.run_folder,
      .process = link->process(),
      .is_simulated = is_simulated,
      .is_placed = !settings.host.empty(),
      .wake_others = [fabric_folder] { return AnnounceFaults(fabric_folder); }};
  std::unique_ptr<Fabric> fabric(new Fabric(std::move(topology), hosts, std::move(timers),
                                            std::move(link), clock, dma, std::move(fault_options)));
  fabric->node_.set_current_host(own);
  fabric->node_.set_time_scale(settings.time_scale);
  FAUX_RETURN_IF_ERROR(fabric->faults_.Start(settings.faults));
  return fabric;
}

Fabric::Fabric(std::unique_ptr<const Topology> topology, HostRange hosts,
               std::unique_ptr<TimerQueue> timers, std::unique_ptr<Switch> link, const Clock& clock,
               Dma& dma, Faults::Options fault_options)
    : topology_(std::move(topology)),
      timers_(std::move(timers)),
      link_(std::move(link)),
      claims_(*link_, hosts.first),
      node_(*topology_, hosts, {clock, *link_, dma, *timers_}),
      connections_(node_, claims_),
      filter_(clock, *timers_, [this](const Frame& packet) { engine_.Dispatch(packet); }),
      faults_(node_, connections_, filter_, std::move(fault_options)),
      engine_({*link_, node_, connections_, filter_, faults_,
               [this] { return DescribeStatus(node_); }}) {
  link_->Attach(node_, filter_);
}

}  // namespace fauxband::emu

#include "cli/gateway_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>

#include "cli/fabric_rules.h"
#include "emu/faults/power.h"
#include "emu/link/udp/gateway.h"
#include "emu/trace/capture_record.h"
#include "emu/trace/files.h"

namespace fauxband::cli {
namespace {

// Whether its outages keep all packets from passing between the port and the wire, either way.
bool CutsWire(const emu::Rule& rule, const emu::Topology& topology) {
  using enum emu::FaultKind;
  const auto has_port = [&](const emu::Place& place) {
    return place.Contains(topology, emu::kWirePort);
  };
  if (!rule.process.empty() || !has_port(rule.place())) return false;
  if (rule.kind != kPartition)
    return rule.kind == kPortDown || rule.kind == kDeviceFatal || rule.kind == kDeviceRemove ||
           rule.kind == kCrash;
  return !rule.qp.has_value() && has_port(rule.from) && has_port(rule.to) &&
         (rule.from.is_everywhere() || rule.to.is_everywhere());
}

void RunGateway(emu::Gateway& gateway, int lifeline, const emu::Settings& settings) {
  setpgid(0, 0);
  prctl(PR_SET_NAME, "fauxband-wire");
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  // Each process takes three descriptors.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  const emu::Topology topology = emu::TopologyOf(settings);
  const auto rules = [&] {
    return ReadSharedRules(settings, topology).value_or(std::vector<SharedRule>());
  };
  emu::Gateway::Hooks hooks;
  hooks.is_cut = [&] {
    return std::ranges::any_of(rules(), [&](const SharedRule& shared) {
      return shared.rule && CutsWire(*shared.rule, topology) &&
             shared.outages().IsActive(MonotonicNow());
    });
  };
  hooks.has_crashed = [&](Time since) {
    const emu::HostIndex host = emu::HostOf(emu::kWirePort);
    const auto has_struck = [&](const SharedRule& shared) {
      if (!shared.rule || shared.rule->kind != emu::FaultKind::kCrash || shared.rule->host != host)
        return false;
      const std::optional<emu::Outage> latest = shared.outages().Latest(MonotonicNow());
      return latest.has_value() && latest->end > since;
    };
    // Its rule may have been removed since.
    return std::ranges::any_of(rules(), has_struck) ||
           emu::ReadCrashes(settings.fabric)[host] > since;
  };
  absl::StatusOr<emu::TraceFiles> files = emu::TraceFiles::Open(settings.diagnostics->pcap, "");
  if (files.ok() && files->capture.has_value()) {
    hooks.tap = [&](const emu::UdpHeaders& headers, std::span<const std::byte> packet) {
      std::string record;
      emu::AppendCaptureRecord(std::chrono::system_clock::now().time_since_epoch(), headers, packet,
                               record);
      files->capture->Append(record);
    };
  }
  gateway.Serve(lifeline, std::move(hooks));
}

}  // namespace

absl::StatusOr<std::unique_ptr<GatewayProcess>> GatewayProcess::Start(
    const emu::Settings& settings, const emu::FabricFolder& folder) {
  FAUX_ASSIGN_OR_RETURN(
      const std::unique_ptr<emu::Gateway> gateway,
      emu::Gateway::Open(*emu::TopologyOf(settings).wire(), settings.fabric, folder));
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<emu::WireBoard> board,
                        emu::WireBoard::Open(settings.fabric));
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return LastSystemError("cannot make a pipe");
  const UniqueFd read_end(ends[0]);
  UniqueFd write_end(ends[1]);
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) {
    write_end = {};
    RunGateway(*gateway, read_end.get(), settings);
    // The folders are the run's to clear away.
    _exit(0);
  }
  return std::unique_ptr<GatewayProcess>(
      new GatewayProcess(child, std::move(write_end), std::move(board)));
}

void GatewayProcess::Stop() {
  if (!lifeline_.valid()) return;
  lifeline_ = {};
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

}  // namespace fauxband::cli

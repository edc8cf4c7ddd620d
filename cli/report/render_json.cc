#include <nlohmann/json.hpp>

#include "cli/report/render.h"

namespace fauxband {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record::Packet, is_outbound, is_lost, text)

namespace cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceFrame, function, file, line, binary, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceStack, label, frames)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Notice, check, message, host, program, pid, qp, wr_id, stacks,
                                   count, processes, accept_with, accepted_by, reason, peer,
                                   packets)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuleFirings, rule, fired)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostTraffic, from, to, packets, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PacketFiring, rule, process, nth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Repeatability, virtual_seconds, has_own_network, schedule,
                                   preemptions, uncontrolled, chances)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunReport, name, command, status, command_status, ending,
                                   seconds, findings, accepted, objections, warnings, explanations,
                                   failures, rules, traffic, requests, receives, has_served,
                                   threads, deterministic, packet_firings, output)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExplorationReport, command, summary, seconds, objections, rules,
                                   failed_runs)

namespace {

template <typename Report>
std::string Dump(const Report& report) {
  nlohmann::json json = report;
  json["format"] = 1;
  json["ok"] = report.ok();
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string JsonReport(const RunReport& run) { return Dump(run); }

std::string JsonReport(const ExplorationReport& exploration) { return Dump(exploration); }

absl::StatusOr<RunReport> ParseJsonReport(const std::string& text) try {
  return nlohmann::json::parse(text).get<RunReport>();
} catch (const nlohmann::json::exception& error) {
  return ErrnoError(EPROTO, "the report of a run is damaged: %s", error.what());
}

}  // namespace cli
}  // namespace fauxband

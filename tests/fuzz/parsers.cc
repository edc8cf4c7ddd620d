// The parsers of text. What one accepts must survive being written out and read again, and what it
// refuses must get a message that names the place and is safe to print.

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "emu/faults/rule.h"
#include "emu/profile/import.h"
#include "emu/profile/load.h"
#include "emu/topology/load.h"
#include "registry/dat_conf.h"
#include "tests/fuzz/targets.h"

namespace fauxband::fuzz {
namespace {

constexpr const char* kPath = "input";

void CheckComplaint(const std::string& message, const char* start) {
  Promise(!message.empty() && message.starts_with(start), "an error names its place", message);
  Promise(std::ranges::none_of(message, absl::ascii_iscntrl), "an error is one plain line",
          message);
}

auto FieldsOf(const registry::ConfEntry& entry) {
  return std::tie(entry.key, entry.library, entry.provider_version, entry.instance_data);
}

auto FieldsOf(const emu::Rule& rule) {
  return std::tie(rule.text, rule.kind, rule.device, rule.qp, rule.op, rule.process, rule.nth,
                  rule.every, rule.rate, rule.skip, rule.after, rule.duration, rule.times,
                  rule.call, rule.error, rule.status, rule.by, rule.host, rule.port_number,
                  rule.from, rule.to, rule.period, rule.by_at_most);
}

emu::DeviceDefaults TwoDevices() { return {2, "faux", std::make_shared<emu::Profile>()}; }

// A rule travels to other processes as its text, in a list or in a file.
void CheckRules(const absl::StatusOr<std::vector<emu::Rule>>& rules, const char* place,
                const emu::Topology& topology) {
  if (!rules.ok()) return CheckComplaint(absl::StrCat(rules.status().message()), place);
  Promise(rules->size() <= emu::kMaxRules, "there is a limit on rules");
  for (const emu::Rule& rule : *rules) {
    for (const auto& again : {emu::ParseRuleList(rule.text, topology),
                              emu::ParseRuleFile(rule.text, kPath, topology)}) {
      Promise(again.ok() && again->size() == 1 && FieldsOf(again->front()) == FieldsOf(rule),
              "a rule's text parses to the same rule", rule.text);
    }
    Promise(!rule.rate || (*rule.rate >= 0 && *rule.rate <= 1), "a rate is a share", rule.text);
    Promise(std::min({rule.after, rule.duration, rule.by}) >= Time(), "no time is negative");
  }
}

}  // namespace

void FuzzDatConf(const std::string& input) {
  const registry::DatConf conf = registry::ParseDatConf(input, kPath);
  for (const std::string& problem : conf.problems) CheckComplaint(problem, kPath);
  for (const registry::ConfEntry& entry : conf.entries) {
    const std::string line = registry::FormatConfEntry(entry);
    const registry::DatConf again = registry::ParseDatConf(line, kPath);
    Promise(again.entries.size() == 1 && FieldsOf(again.entries[0]) == FieldsOf(entry),
            "an entry's line parses to the same entry", line);
  }
}

void FuzzFaultRules(const std::string& input) {
  const auto topology = emu::Topology::Uniform(3, TwoDevices());
  CheckRules(emu::ParseRuleFile(input, kPath, topology), kPath, topology);
  CheckRules(emu::ParseRuleList(input, topology), "", topology);
}

void FuzzTopology(const std::string& input) {
  const absl::StatusOr<emu::Topology> topology = emu::ParseTopology(input, kPath, TwoDevices());
  if (!topology.ok()) return CheckComplaint(absl::StrCat(topology.status().message()), kPath);
  for (size_t host = 0; host < topology->hosts().size(); ++host) {
    Promise(topology->FindHost(topology->hosts()[host].name).value() == host, "names are unique");
    Promise(!topology->PortsOf(host).empty(), "a host has a port");
    for (const emu::PortId port : topology->PortsOf(host)) {
      Promise(topology->FindPort(emu::GidOf(topology->AddressOf(port))) == port,
              "addresses are unique");
    }
  }
}

void FuzzDeviceListing(const std::string& input) {
  for (const emu::ImportChoice& choice : {emu::ImportChoice{}, {"card0", 2}}) {
    const absl::StatusOr<std::string> text = emu::ImportProfile(input, kPath, choice);
    if (!text.ok()) {
      CheckComplaint(absl::StrCat(text.status().message()), kPath);
      continue;
    }
    const absl::Status loaded = emu::ParseProfile(*text, "imported").status();
    Promise(loaded.ok(), "an imported profile loads", absl::StrCat(loaded.message(), "\n", *text));
  }
}

}  // namespace fauxband::fuzz

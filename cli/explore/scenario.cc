#include "cli/explore/scenario.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/split_mix.h"
#include "emu/faults/rule.h"

namespace fauxband::cli {
namespace {

using emu::FaultKind;
using std::chrono::microseconds;
using std::chrono::milliseconds;

// In each process. A failure that needs more is rare, and few can be shrunk one by one.
constexpr int kMostFiringsOfRule = 8;

class Dice {
 public:
  Dice(uint64_t seed, const RunReport& calm, const emu::Topology& topology)
      : random_(seed, /*series=*/1),
        topology_(topology),
        length_(std::chrono::duration_cast<Time>(
            std::chrono::duration<double>(calm.deterministic.virtual_seconds))) {
    for (const HostTraffic& traffic : calm.traffic) packets_ += traffic.packets;
  }

  bool OneIn(uint64_t count) { return random_.OneIn(count); }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_.Below(choices.size())];
  }

  void AddPacketFaults(std::vector<std::string>& rules);
  void AddOutage(std::vector<std::string>& rules);

 private:
  // From `least` up, with each doubling as likely as the next.
  std::string Span(Time least, int doublings) {
    return DurationText(least * (int64_t{1} << random_.Below(doublings + 1)));
  }
  std::string Rate();
  std::string Beginning();

  SplitMix random_;
  const emu::Topology& topology_;
  const Time length_;
  uint64_t packets_ = 1;
};

// So that the rule fires a few times, spread over the whole run.
std::string Dice::Rate() {
  const double percent = 100.0 * OneOf({1, 3, 8}) / static_cast<double>(packets_);
  return absl::StrFormat("recoverable=yes rate=%.3g%% times=%d", std::clamp(percent, 0.001, 30.0),
                         kMostFiringsOfRule);
}

void Dice::AddPacketFaults(std::vector<std::string>& rules) {
  if (OneIn(2)) rules.push_back("jitter by=" + OneOf<std::string>({"4us", "20us", "100us"}));
  if (OneIn(3)) rules.push_back("drop " + Rate());
  if (OneIn(4)) rules.push_back("duplicate " + Rate());
  if (OneIn(4)) rules.push_back("reorder " + Rate());
  if (!OneIn(3)) return;
  const std::string rate = Rate();
  rules.push_back(absl::StrCat("delay ", rate, " by=", Span(microseconds(64), 6)));
}

// A script may sleep for most of its time, and a service may send most of its packets at the start.
std::string Dice::Beginning() {
  if (OneIn(2))
    return "after=" + DurationText(microseconds(1 + random_.Below(1 + length_ / microseconds(1))));
  const uint64_t hosts = topology_.hosts().size();
  return absl::StrCat("nth=", 1 + random_.Below(1 + packets_ / hosts));
}

void Dice::AddOutage(std::vector<std::string>& rules) {
  const std::vector<emu::HostSpec>& hosts = topology_.hosts();
  const size_t index = random_.Below(hosts.size());
  const emu::HostSpec& host = hosts[index];
  const size_t device = random_.Below(host.devices.size());
  const std::string beginning = Beginning();
  const Time duration = milliseconds(int64_t{1} << (2 + random_.Below(12)));
  const std::string brief = absl::StrCat(" ", beginning, " for=", DurationText(duration));
  const std::string lasting = OneIn(2) ? brief : " " + beginning;
  // Programs mostly use the first device.
  const std::string place = topology_.has_many_hosts()
                                ? "host=" + host.name
                                : "device=" + host.devices[OneIn(2) ? 0 : device].name;

  using enum FaultKind;
  const FaultKind kind = topology_.has_many_hosts()
                             ? OneOf({kPartition, kPartition, kPartition, kPartition, kPartition,
                                      kPortDown, kDeviceRemove, kPause, kCrash})
                             : OneOf({kPartition, kPortDown, kDeviceRemove});
  switch (kind) {
    case kPortDown:
      return rules.push_back(absl::StrCat("port-down ", place, brief,
                                          " period=", DurationText(3 * duration), " times=4"));
    case kDeviceRemove:
      return rules.push_back("device-remove " + place + lasting);
    case kPause:
      return rules.push_back("pause " + place + brief);
    case kCrash:
      return rules.push_back("crash " + place + lasting);
    default:
      if (!topology_.has_many_hosts() || !OneIn(3))
        return rules.push_back("partition " + place + lasting);
      const std::string& other =
          hosts[(index + 1 + random_.Below(hosts.size() - 1)) % hosts.size()].name;
      rules.push_back(absl::StrCat("partition from=", host.name, " to=", other, lasting));
      if (OneIn(2))
        rules.push_back(absl::StrCat("partition from=", other, " to=", host.name, lasting));
  }
}

std::string DescribeJitter(const emu::Rule& rule) {
  if (rule.left_out.none()) return "timing and order are as unkind as the rules allow";
  std::vector<std::string> effects;
  for (size_t index = 0; index < emu::kJitterTraits.size(); ++index) {
    const emu::JitterTraits& effect = emu::kJitterTraits[index];
    if (!rule.left_out[index])
      effects.push_back(absl::StrCat(effect.words, " (", effect.rule, ")"));
  }
  return absl::StrJoin(effects, ", and ");
}

std::string DescribePacketFault(const emu::Rule& rule) {
  const std::string packets = rule.nth.has_value()
                                  ? absl::StrCat("packet ", *rule.nth, " to process ", rule.process)
                                  : "now and then a packet";
  if (rule.kind == FaultKind::kDrop) return packets + " is lost";
  if (rule.kind == FaultKind::kDuplicate) return packets + " arrives twice";
  return absl::StrCat(packets, " is ", DurationText(rule.by), " late");
}

std::string DescribeOutage(const emu::Rule& rule, const emu::Topology& topology) {
  const auto name = [&](const emu::Place& place) {
    return place.host.has_value() ? topology.hosts()[*place.host].name : place.device;
  };
  const std::string place = name(rule.place());
  std::string text = rule.nth.has_value() ? absl::StrCat("at its packet ", *rule.nth, ", ")
                                          : absl::StrCat("after ", DurationText(rule.after), ", ");
  switch (rule.kind) {
    case FaultKind::kPartition:
      text += place.empty() ? absl::StrCat("the path from ", name(rule.from), " to ", name(rule.to),
                                           " is cut")
                            : place + " is cut off";
      break;
    case FaultKind::kPortDown:
      text += place + " loses its link";
      break;
    case FaultKind::kDeviceRemove:
      text += rule.host.has_value() ? place + " loses its devices" : place + " is removed";
      break;
    default:
      text += place + (rule.kind == FaultKind::kPause ? " stands still" : " loses power");
  }
  if (rule.duration != kNever) text += " for " + DurationText(rule.duration);
  if (rule.period != kNever) text += ", and again every " + DurationText(rule.period);
  return text;
}

}  // namespace

Scenario DrawScenario(uint64_t seed, const RunReport& calm, const emu::Topology& topology,
                      bool has_outages) {
  using enum lockstep::Schedule::Policy;
  Dice dice(seed, calm, topology);
  Scenario scenario = {seed};
  // Unkindness can hide a race too, so some runs have no faults and some have no preemptions.
  if (!dice.OneIn(4)) dice.AddPacketFaults(scenario.rules);
  if (has_outages && !dice.OneIn(8)) {
    do {
      dice.AddOutage(scenario.rules);
    } while (dice.OneIn(3) && scenario.rules.size() < 12);
  }
  scenario.schedule.policy = dice.OneOf({kStalls, kStalls, kStalls, kSwitches, kListed});
  if (scenario.is_kind()) scenario.schedule.policy = kStalls;
  return scenario;
}

std::string DescribeRule(const std::string& text, const emu::Topology& topology) {
  const emu::Rule rule = *emu::ParseRule(text, topology);
  if (rule.kind == FaultKind::kJitter) return DescribeJitter(rule);
  return TraitsOf(rule.kind).target == emu::FaultTarget::kPacket ? DescribePacketFault(rule)
                                                                 : DescribeOutage(rule, topology);
}

}  // namespace fauxband::cli

#include "emu/faults/rule.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/duration.h"
#include "base/os.h"
#include "base/spelling.h"
#include "base/system_names.h"
#include "base/text.h"
#include "base/verbs_names.h"

namespace fauxband::emu {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kLongestRule = 1024;

constexpr const char* kCreatingCalls =
    "ibv_open_device ibv_alloc_pd ibv_reg_mr ibv_alloc_mw ibv_create_comp_channel ibv_create_cq "
    "ibv_create_qp ibv_create_srq ibv_create_ah rdma_create_event_channel rdma_create_id";
constexpr const char* kOtherCalls =
    "ibv_modify_qp ibv_modify_srq ibv_resize_cq ibv_attach_mcast ibv_post_send ibv_post_recv "
    "ibv_post_srq_recv rdma_bind_addr rdma_connect rdma_accept";

constexpr std::array kForcedStatuses = {
    IBV_WC_LOC_LEN_ERR,  IBV_WC_LOC_QP_OP_ERR,  IBV_WC_LOC_PROT_ERR,      IBV_WC_MW_BIND_ERR,
    IBV_WC_BAD_RESP_ERR, IBV_WC_LOC_ACCESS_ERR, IBV_WC_REM_INV_REQ_ERR,   IBV_WC_REM_ACCESS_ERR,
    IBV_WC_REM_OP_ERR,   IBV_WC_RETRY_EXC_ERR,  IBV_WC_RNR_RETRY_EXC_ERR, IBV_WC_GENERAL_ERR};

// By rdma_cm_event_type.
constexpr const char* kCmEvents =
    "ADDR_RESOLVED ADDR_ERROR ROUTE_RESOLVED ROUTE_ERROR CONNECT_REQUEST CONNECT_RESPONSE "
    "CONNECT_ERROR UNREACHABLE REJECTED ESTABLISHED DISCONNECTED DEVICE_REMOVAL MULTICAST_JOIN "
    "MULTICAST_ERROR ADDR_CHANGE TIMEWAIT_EXIT";

Words Split(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
}

template <typename Table, typename Name>
Words NamesIn(const Table& table, Name name) {
  Words names;
  names.reserve(table.size());
  for (const auto& entry : table) names.emplace_back(std::invoke(name, entry));
  return names;
}

// The position of `word` among `valid`. `word` becomes its spelling there.
absl::StatusOr<size_t> Choose(std::string& word, const char* what, const Words& valid) {
  const auto found = std::ranges::find_if(
      valid, [&word](const std::string& each) { return absl::EqualsIgnoreCase(each, word); });
  if (found == valid.end()) {
    return ErrnoError(EINVAL, "\"%s\" is no %s; the nearest is \"%s\"", absl::CHexEscape(word),
                      what, NearestWord(word, valid));
  }
  word = *found;
  return found - valid.begin();
}

absl::Status Expected(const char* what, const std::string& value) {
  return ErrnoError(EINVAL, "expected %s, not \"%s\"", what, absl::CHexEscape(value));
}

absl::StatusOr<uint64_t> ParseCount(const std::string& value) {
  uint64_t count = 0;
  if (absl::SimpleAtoi(value, &count) && count > 0) return count;
  return Expected("a whole number from 1", value);
}

absl::StatusOr<Time> ParseSpan(const std::string& value) {
  FAUX_ASSIGN_OR_RETURN(const Time span, ParseDuration(value));
  if (span == Time()) return Expected("a duration above 0", value);
  return span;
}

absl::StatusOr<uint32_t> ParseQp(const std::string& value) {
  const uint64_t number = ParseDecimalOrHex(value).value_or(0);
  if (number > 1 && number < 0xffffff) return static_cast<uint32_t>(number);
  return Expected("a QP number such as 0x008002", value);
}

absl::StatusOr<double> ParseRate(const std::string& value) {
  absl::string_view number = value;
  double percent = 0;
  if (absl::ConsumeSuffix(&number, "%") && absl::SimpleAtod(number, &percent) && percent > 0 &&
      percent <= 100) {
    return percent / 100;
  }
  return Expected("a percentage above 0 and up to 100, such as 5% or 0.1%", value);
}

absl::StatusOr<int> ParseErrno(std::string& value) {
  Words names;
  std::vector<int> numbers;
  for (int error = 1; error <= EHWPOISON; ++error) {
    if (const char* name = ErrnoName(error)) {
      names.emplace_back(name);
      numbers.push_back(error);
    }
  }
  FAUX_ASSIGN_OR_RETURN(const size_t index, Choose(value, "errno", names));
  return numbers[index];
}

absl::StatusOr<bool> ParseAnswer(std::string& value) {
  FAUX_RETURN_IF_ERROR(Choose(value, "answer", Split("yes no")).status());
  return value == "yes";
}

absl::StatusOr<JitterEffects> ParseJitterEffects(std::string& value) {
  JitterEffects effects;
  Words names = absl::StrSplit(value, ',');
  for (std::string& name : names) {
    FAUX_ASSIGN_OR_RETURN(const size_t index, Choose(name, "rule that jitter uses",
                                                     NamesIn(kJitterTraits, &JitterTraits::rule)));
    effects.set(index);
  }
  value = absl::StrJoin(names, ",");
  return effects;
}

absl::Status SetSelector(Rule& rule, const std::string& key, std::string& value,
                         const Topology& topology) {
  if (key == "device") {
    FAUX_RETURN_IF_ERROR(Choose(value, "device", topology.DeviceNames()).status());
    rule.device = value;
  } else if (key == "host") {
    FAUX_ASSIGN_OR_RETURN(rule.host, topology.FindHost(value));
    value = topology.hosts()[*rule.host].name;
  } else if (key == "port") {
    if (value != "1" && value != "2") return Expected("1 or 2", value);
    rule.port_number = value == "1" ? 1 : 2;
  } else if (key == "from" || key == "to") {
    Place& end = key == "from" ? rule.from : rule.to;
    FAUX_ASSIGN_OR_RETURN(end, ParsePlace(value, topology));
  } else if (key == "qp") {
    FAUX_ASSIGN_OR_RETURN(rule.qp, ParseQp(value));
  } else if (key == "op") {
    const Words ops = Split(TraitsOf(rule.kind).ops);
    FAUX_RETURN_IF_ERROR(Choose(value, "operation that this fault can meet", ops).status());
    rule.op = static_cast<Traffic>(*Choose(value, "operation", Split(kAnyOp)));
  } else if (key == "process") {
    if (!std::ranges::all_of(value, [](char c) { return absl::ascii_isgraph(c) && c != ';'; })) {
      return Expected("a program's name or a process's number", value);
    }
    rule.process = value;
  } else if (key == "recoverable") {
    FAUX_ASSIGN_OR_RETURN(rule.is_recoverable, ParseAnswer(value));
  }
  return absl::OkStatus();
}

absl::Status SetTrigger(Rule& rule, const std::string& key, const std::string& value) {
  if (key == "nth") {
    FAUX_ASSIGN_OR_RETURN(rule.nth, ParseCount(value));
  } else if (key == "every") {
    FAUX_ASSIGN_OR_RETURN(rule.every, ParseCount(value));
  } else if (key == "times") {
    FAUX_ASSIGN_OR_RETURN(rule.times, ParseCount(value));
  } else if (key == "rate") {
    FAUX_ASSIGN_OR_RETURN(rule.rate, ParseRate(value));
  } else if (key == "for") {
    FAUX_ASSIGN_OR_RETURN(rule.duration, ParseSpan(value));
  } else if (key == "period") {
    FAUX_ASSIGN_OR_RETURN(rule.period, ParseSpan(value));
  } else if (key == "after" && (rule.acts_throughout() || !absl::SimpleAtoi(value, &rule.skip))) {
    rule.skip = 0;
    FAUX_ASSIGN_OR_RETURN(rule.after, ParseDuration(value));
  }
  return absl::OkStatus();
}

// A duration, or a range such as 1ms..30ms, which may start at 0s.
absl::Status SetDelay(Rule& rule, const std::string& value) {
  const size_t dots = value.find("..");
  if (dots == std::string::npos || rule.acts_throughout()) {
    FAUX_ASSIGN_OR_RETURN(rule.by, ParseSpan(value));
    return absl::OkStatus();
  }
  FAUX_ASSIGN_OR_RETURN(rule.by, ParseDuration(value.substr(0, dots)));
  FAUX_ASSIGN_OR_RETURN(rule.by_at_most, ParseSpan(value.substr(dots + 2)));
  if (rule.by <= rule.by_at_most) return absl::OkStatus();
  return Expected("the shorter duration first, as in 1ms..30ms", value);
}

absl::Status SetCmEvent(Rule& rule, std::string& value) {
  if (value.starts_with("rdma_cm_event_")) value.erase(0, std::strlen("rdma_cm_event_"));
  FAUX_ASSIGN_OR_RETURN(rule.cm_event, Choose(value, "event of rdma_cm", Split(kCmEvents)));
  if (value != "CONNECT_REQUEST") return absl::OkStatus();
  return ErrnoError(EINVAL,
                    "a CONNECT_REQUEST comes with a new id, and never on one that is established");
}

absl::Status SetCmStatus(Rule& rule, const std::string& value) {
  const int least = rule.kind == FaultKind::kReject ? 1 : -EHWPOISON;
  if (absl::SimpleAtoi(value, &rule.cm_status.emplace()) && rule.cm_status >= least &&
      rule.cm_status <= UINT8_MAX)
    return absl::OkStatus();
  return Expected(least > 0 ? "a reason from 1 to 255, such as 10"
                            : "a reason such as 10, or a negated errno such as -110",
                  value);
}

absl::Status SetParameter(Rule& rule, const std::string& key, std::string& value) {
  if (key == "call") {
    const Words calls = Split(absl::StrCat(kCreatingCalls, " ", kOtherCalls));
    FAUX_RETURN_IF_ERROR(Choose(value, "call that can be failed", calls).status());
    rule.call = value;
  } else if (key == "errno") {
    FAUX_ASSIGN_OR_RETURN(rule.error, ParseErrno(value));
  } else if (key == "event") {
    return SetCmEvent(rule, value);
  } else if (key == "status" && rule.kind != FaultKind::kFailWr) {
    return SetCmStatus(rule, value);
  } else if (key == "status") {
    if (value.starts_with("ibv_wc_")) value.erase(0, std::strlen("ibv_wc_"));
    FAUX_ASSIGN_OR_RETURN(const size_t index,
                          Choose(value, "status", NamesIn(kForcedStatuses, fauxband::StatusName)));
    rule.status = kForcedStatuses[index];
  } else if (key == "by") {
    return SetDelay(rule, value);
  } else if (key == "pattern") {
    FAUX_ASSIGN_OR_RETURN(rule.writes_pattern, ParseAnswer(value));
  } else if (key == "only" || key == "except") {
    FAUX_ASSIGN_OR_RETURN(const JitterEffects named, ParseJitterEffects(value));
    rule.left_out |= key == "only" ? ~named : named;
  }
  return absl::OkStatus();
}

absl::Status Apply(Rule& rule, const std::string& word, const Topology& topology, Words& given) {
  std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('=', 1));
  auto& [key, value] = parts;
  const FaultTraits& kind = TraitsOf(rule.kind);
  FAUX_RETURN_IF_ERROR(Choose(key, absl::StrCat("key of ", kind.name).c_str(),
                              Split(absl::StrCat("host after ", kind.keys)))
                           .status());
  if (value.empty()) return ErrnoError(EINVAL, "%s needs a value, as in %s=VALUE", key, key);
  if (std::ranges::count(given, key) > 0) return ErrnoError(EINVAL, "%s is given twice", key);
  given.push_back(key);
  absl::Status set = SetSelector(rule, key, value, topology);
  set.Update(SetTrigger(rule, key, value));
  set.Update(SetParameter(rule, key, value));
  if (!set.ok()) return ErrnoError(EINVAL, "%s: %s", key, set.message());
  absl::StrAppend(&rule.text, " ", key, "=", value);
  return absl::OkStatus();
}

// What no single key shows.
absl::Status CheckWhole(const Rule& rule, const Topology& topology) {
  if (int{rule.nth.has_value()} + int{rule.every.has_value()} + int{rule.rate.has_value()} > 1) {
    return ErrnoError(EINVAL, "nth, every and rate exclude each other");
  }
  const FaultTraits& traits = TraitsOf(rule.kind);
  if (traits.acts_on_processes && !rule.host.has_value()) {
    return ErrnoError(EINVAL, "%s needs a host, as in host=%s", traits.name,
                      topology.hosts().back().name);
  }
  if (rule.kind == FaultKind::kCmEvent && !rule.cm_event.has_value()) {
    return ErrnoError(EINVAL, "cm-event needs an event, as in event=UNREACHABLE");
  }
  if (rule.left_out.all()) return ErrnoError(EINVAL, "this leaves jitter nothing to do");
  if (rule.kind == FaultKind::kPause && rule.duration == kNever) {
    return ErrnoError(EINVAL, "pause needs a duration, as in for=2s");
  }
  if (traits.acts_on_processes && rule.qp.has_value() && rule.is_unconditional()) {
    return ErrnoError(
        EINVAL, "qp picks the packet that sets off a %s, so it needs op= or nth=", traits.name);
  }
  if (rule.host && rule.from.host && rule.to.host && rule.host != rule.from.host &&
      rule.host != rule.to.host) {
    return ErrnoError(EINVAL, "no packet can match, since host is neither from nor to");
  }
  if (rule.period != kNever && rule.duration >= rule.period) {
    return ErrnoError(EINVAL, "period needs a shorter for=, which says how long each outage lasts");
  }
  return CheckExists(rule.place(), topology);
}

Topology OneHostWith(const Words& devices) {
  HostSpec host = {.name = "host0"};
  const auto profile = std::make_shared<Profile>();
  for (const std::string& name : devices) {
    host.devices.push_back({name, profile, {DefaultAddressOf(host.devices.size())}});
  }
  return Topology({std::move(host)});
}

absl::StatusOr<Rule> Parse(Words words, const Topology& topology) {
  if (words.empty()) return ErrnoError(EINVAL, "it is empty");
  FAUX_ASSIGN_OR_RETURN(const size_t kind, Choose(words[0], "kind of fault",
                                                  NamesIn(kFaultTraits, &FaultTraits::name)));
  Rule rule = {
      .text = words[0], .kind = static_cast<FaultKind>(kind), .by = kFaultTraits[kind].default_by};
  Words given;
  for (size_t i = 1; i < words.size(); ++i) {
    FAUX_RETURN_IF_ERROR(Apply(rule, words[i], topology, given));
  }
  FAUX_RETURN_IF_ERROR(CheckWhole(rule, topology));
  return rule;
}

absl::string_view WithoutComment(absl::string_view line) {
  return absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
}

absl::Status Append(absl::string_view line, const Topology& topology, std::vector<Rule>& rules) {
  if (WithoutComment(line).empty()) return absl::OkStatus();
  if (rules.size() == kMaxRules) return ErrnoError(E2BIG, "the limit is %d rules", kMaxRules);
  FAUX_ASSIGN_OR_RETURN(Rule rule, ParseRule(line, topology));
  rules.push_back(std::move(rule));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Rule> ParseRule(absl::string_view line, const Topology& topology) {
  line = WithoutComment(line);
  if (line.size() > kLongestRule) {
    return ErrnoError(E2BIG, "a fault rule has at most %d characters", kLongestRule);
  }
  absl::StatusOr<Rule> rule = Parse(Split(absl::AsciiStrToLower(line)), topology);
  if (rule.ok()) return rule;
  return ErrnoError(EINVAL, "fault rule \"%s\": %s", absl::CHexEscape(line),
                    rule.status().message());
}

absl::StatusOr<std::vector<Rule>> ParseRuleFile(absl::string_view text, const std::string& path,
                                                const Topology& topology) {
  FAUX_RETURN_IF_ERROR(CheckIsText(text, path));
  std::vector<Rule> rules;
  int number = 0;
  for (const std::string& line : SplitLines(text)) {
    ++number;
    if (const absl::Status added = Append(line, topology, rules); !added.ok()) {
      return ErrnoError(ErrnoOf(added), "%s:%d: %s", path, number, added.message());
    }
  }
  return rules;
}

absl::StatusOr<std::vector<Rule>> ParseRuleList(absl::string_view text, const Topology& topology) {
  std::vector<Rule> rules;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    for (const absl::string_view rule : absl::StrSplit(WithoutComment(line), ';')) {
      FAUX_RETURN_IF_ERROR(Append(rule, topology, rules));
    }
  }
  return rules;
}

absl::StatusOr<Rule> ParseRule(absl::string_view line, const Words& devices) {
  return ParseRule(line, OneHostWith(devices));
}

absl::StatusOr<std::vector<Rule>> ParseRuleFile(absl::string_view text, const std::string& path,
                                                const Words& devices) {
  return ParseRuleFile(text, path, OneHostWith(devices));
}

absl::StatusOr<std::vector<Rule>> ParseRuleList(absl::string_view text, const Words& devices) {
  return ParseRuleList(text, OneHostWith(devices));
}

bool CreatesResource(absl::string_view call) {
  const auto calls = absl::StrSplit(kCreatingCalls, ' ');
  return std::find(calls.begin(), calls.end(), call) != calls.end();
}

uint64_t ChooseSeed() { return std::random_device()(); }

std::string DescribeSeed(uint64_t seed) {
  return absl::StrFormat("random faults use seed %d; repeat them with --seed %d", seed, seed);
}

// FNV-1a
uint64_t Fingerprint(absl::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return hash;
}

std::string DescribeFirings(const std::string& rule, uint64_t count) {
  if (count == 0) return absl::StrFormat("warning: fault rule \"%s\" never fired", rule);
  return absl::StrFormat("fault rule \"%s\" fired %d time%s", rule, count, count == 1 ? "" : "s");
}

}  // namespace fauxband::emu

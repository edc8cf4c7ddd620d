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
#include "base/text.h"
#include "base/verbs_names.h"

namespace fauxband::emu {
namespace {

using Words = std::vector<std::string>;
using std::chrono::microseconds;

constexpr size_t kLongestRule = 1024;

struct KindSpec {
  const char* name;
  // The keys that it takes beside device, process and after.
  const char* keys;
  // What `op=` may be, where that is one of them.
  const char* ops;
  Time default_by;
};

constexpr const char* kAnyOp = "send write read atomic ack cm";
constexpr const char* kUsualKeys = "qp op nth every rate for times";
constexpr const char* kKeysWithBy = "qp op nth every rate for times by";
constexpr const char* kQpOps = "send write read atomic ack";

// By FaultKind.
constexpr auto kKinds = std::to_array<KindSpec>({
    {"drop", kUsualKeys, kAnyOp},
    {"duplicate", kUsualKeys, kAnyOp},
    {"reorder", kKeysWithBy, kAnyOp, microseconds(20)},
    {"corrupt", kUsualKeys, kAnyOp},
    {"delay", kKeysWithBy, kAnyOp, microseconds(1000)},
    {"partition", kUsualKeys, kAnyOp},
    {"port-down", kUsualKeys, kAnyOp},
    {"device-fatal", "qp op nth every rate", kAnyOp},
    {"fail-call", "qp nth every rate for times call errno"},
    {"fail-wr", "qp op nth every rate for times status", "send write read atomic"},
    {"rnr", "qp nth every rate for times"},
    {"qp-error", kUsualKeys, kQpOps},
    {"cq-overrun", kUsualKeys, kQpOps},
    {"srq-error", kUsualKeys, kQpOps},
    {"reject", "nth every rate for times"},
    {"jitter", "qp for by", nullptr, microseconds(100)},
});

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
  uint32_t number = 0;
  const bool read = value.starts_with("0x") ? absl::SimpleHexAtoi(value, &number)
                                            : absl::SimpleAtoi(value, &number);
  if (read && number > 1 && number < 0xffffff) return number;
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
    if (const char* name = strerrorname_np(error)) {
      names.emplace_back(name);
      numbers.push_back(error);
    }
  }
  FAUX_ASSIGN_OR_RETURN(const size_t index, Choose(value, "errno", names));
  return numbers[index];
}

absl::Status SetSelector(Rule& rule, const std::string& key, std::string& value,
                         const Words& devices) {
  if (key == "device") {
    FAUX_RETURN_IF_ERROR(Choose(value, "device", devices).status());
    rule.device = value;
  } else if (key == "qp") {
    FAUX_ASSIGN_OR_RETURN(rule.qp, ParseQp(value));
  } else if (key == "op") {
    const Words ops = Split(kKinds[static_cast<int>(rule.kind)].ops);
    FAUX_RETURN_IF_ERROR(Choose(value, "operation that this fault can meet", ops).status());
    rule.op = static_cast<Traffic>(*Choose(value, "operation", Split(kAnyOp)));
  } else if (key == "process") {
    if (!std::ranges::all_of(value, [](char c) { return absl::ascii_isgraph(c) && c != ';'; })) {
      return Expected("a program's name or a process's number", value);
    }
    rule.process = value;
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
  } else if (key == "after" &&
             (rule.kind == FaultKind::kJitter || !absl::SimpleAtoi(value, &rule.skip))) {
    rule.skip = 0;
    FAUX_ASSIGN_OR_RETURN(rule.after, ParseDuration(value));
  }
  return absl::OkStatus();
}

absl::Status SetParameter(Rule& rule, const std::string& key, std::string& value) {
  if (key == "call") {
    const Words calls = Split(absl::StrCat(kCreatingCalls, " ", kOtherCalls));
    FAUX_RETURN_IF_ERROR(Choose(value, "call that can be failed", calls).status());
    rule.call = value;
  } else if (key == "errno") {
    FAUX_ASSIGN_OR_RETURN(rule.error, ParseErrno(value));
  } else if (key == "status") {
    if (value.starts_with("ibv_wc_")) value.erase(0, std::strlen("ibv_wc_"));
    FAUX_ASSIGN_OR_RETURN(const size_t index,
                          Choose(value, "status", NamesIn(kForcedStatuses, fauxband::StatusName)));
    rule.status = kForcedStatuses[index];
  } else if (key == "by") {
    FAUX_ASSIGN_OR_RETURN(rule.by, ParseSpan(value));
  }
  return absl::OkStatus();
}

absl::Status Apply(Rule& rule, const std::string& word, const Words& devices, Words& given) {
  std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('=', 1));
  auto& [key, value] = parts;
  const KindSpec& kind = kKinds[static_cast<int>(rule.kind)];
  FAUX_RETURN_IF_ERROR(Choose(key, absl::StrCat("key of ", kind.name).c_str(),
                              Split(absl::StrCat("device process after ", kind.keys)))
                           .status());
  if (value.empty()) return ErrnoError(EINVAL, "%s needs a value, as in %s=VALUE", key, key);
  if (std::ranges::count(given, key) > 0) return ErrnoError(EINVAL, "%s is given twice", key);
  given.push_back(key);
  absl::Status set = SetSelector(rule, key, value, devices);
  set.Update(SetTrigger(rule, key, value));
  set.Update(SetParameter(rule, key, value));
  if (!set.ok()) return ErrnoError(EINVAL, "%s: %s", key, set.message());
  absl::StrAppend(&rule.text, " ", key, "=", value);
  return absl::OkStatus();
}

absl::StatusOr<Rule> Parse(Words words, const Words& devices) {
  if (words.empty()) return ErrnoError(EINVAL, "it is empty");
  FAUX_ASSIGN_OR_RETURN(const size_t kind,
                        Choose(words[0], "kind of fault", NamesIn(kKinds, &KindSpec::name)));
  Rule rule = {
      .text = words[0], .kind = static_cast<FaultKind>(kind), .by = kKinds[kind].default_by};
  Words given;
  for (size_t i = 1; i < words.size(); ++i) {
    FAUX_RETURN_IF_ERROR(Apply(rule, words[i], devices, given));
  }
  if (int{rule.nth.has_value()} + int{rule.every.has_value()} + int{rule.rate.has_value()} > 1) {
    return ErrnoError(EINVAL, "nth, every and rate exclude each other");
  }
  return rule;
}

absl::string_view WithoutComment(absl::string_view line) {
  return absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
}

absl::Status Append(absl::string_view line, const Words& devices, std::vector<Rule>& rules) {
  if (WithoutComment(line).empty()) return absl::OkStatus();
  if (rules.size() == kMaxRules) return ErrnoError(E2BIG, "the limit is %d rules", kMaxRules);
  FAUX_ASSIGN_OR_RETURN(Rule rule, ParseRule(line, devices));
  rules.push_back(std::move(rule));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Rule> ParseRule(absl::string_view line, const Words& devices) {
  line = WithoutComment(line);
  if (line.size() > kLongestRule) {
    return ErrnoError(E2BIG, "a fault rule has at most %d characters", kLongestRule);
  }
  absl::StatusOr<Rule> rule = Parse(Split(absl::AsciiStrToLower(line)), devices);
  if (rule.ok()) return rule;
  return ErrnoError(EINVAL, "fault rule \"%s\": %s", absl::CHexEscape(line),
                    rule.status().message());
}

absl::StatusOr<std::vector<Rule>> ParseRuleFile(absl::string_view text, const std::string& path,
                                                const Words& devices) {
  FAUX_RETURN_IF_ERROR(CheckIsText(text, path));
  std::vector<Rule> rules;
  int number = 0;
  for (const std::string& line : SplitLines(text)) {
    ++number;
    if (const absl::Status added = Append(line, devices, rules); !added.ok()) {
      return ErrnoError(ErrnoOf(added), "%s:%d: %s", path, number, added.message());
    }
  }
  return rules;
}

absl::StatusOr<std::vector<Rule>> ParseRuleList(absl::string_view text, const Words& devices) {
  std::vector<Rule> rules;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    for (const absl::string_view rule : absl::StrSplit(WithoutComment(line), ';')) {
      FAUX_RETURN_IF_ERROR(Append(rule, devices, rules));
    }
  }
  return rules;
}

bool CreatesResource(absl::string_view call) {
  const auto calls = absl::StrSplit(kCreatingCalls, ' ');
  return std::find(calls.begin(), calls.end(), call) != calls.end();
}

uint64_t ChooseSeed() {
  const uint32_t seed = std::random_device()();
  Report(absl::StrFormat("random faults use seed %d; repeat them with --seed %d", seed, seed));
  return seed;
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

// Fault rules, as users write them: `KIND key=value ...`. docs/faults.md is their manual.

#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "base/time.h"
#include "emu/faults/jitter_effects.h"
#include "emu/faults/kinds.h"
#include "emu/faults/place.h"

namespace fauxband::emu {

inline constexpr size_t kMaxRules = 64;

// What `op=` tells apart. A response counts as the operation that it answers with data.
enum class Traffic : uint8_t { kSend, kWrite, kRead, kAtomic, kAck, kCm };

struct Rule {
  // Whether it picks among its occasions by number or by chance.
  bool is_selective() const { return nth || every || rate || skip > 0; }
  // Whether it acts as soon as `after=` has passed, without waiting for a packet.
  bool is_unconditional() const { return !is_selective() && !op; }
  // Whether it needs a seed.
  bool is_random() const { return rate || by_at_most > by || kind == FaultKind::kJitter; }
  // It acts on all traffic, and counts no occasions.
  bool acts_throughout() const {
    return kind == FaultKind::kJitter || kind == FaultKind::kScramble;
  }
  bool has(JitterEffect effect) const { return !left_out[static_cast<size_t>(effect)]; }
  // What `host=`, `device=` and `port=` name together.
  Place place() const { return {host, device, port_number}; }

  // The rule in a standard spelling, which parses to the same rule.
  std::string text;
  FaultKind kind;

  // Selectors. Empty or absent matches all.
  std::string device;
  std::optional<uint32_t> qp;
  std::optional<Traffic> op;
  // A program's name, or a process's number on the fabric.
  std::string process;

  // Triggers.
  std::optional<uint64_t> nth;
  std::optional<uint64_t> every;
  std::optional<double> rate;
  // `after=` is a number of occasions to skip, or a time.
  uint64_t skip = 0;
  Time after = {};
  Time duration = kNever;
  uint64_t times = UINT64_MAX;

  // Parameters. With no `call`, any that creates a resource.
  std::string call;
  int error = ENOMEM;
  ibv_wc_status status = IBV_WC_REM_ACCESS_ERR;
  Time by = {};

  // Those of a cluster. They come last, since programs may initialise the others in order.
  std::optional<HostIndex> host;
  std::optional<uint8_t> port_number;
  Place from;
  Place to;
  // An outage begins again this long after it last began.
  Time period = kNever;
  // If it is above `by`, each delay is drawn from between the two.
  Time by_at_most = {};
  // For `cm-event`, an rdma_cm_event_type. It and `reject` have this status, or else the usual one.
  std::optional<int> cm_event;
  std::optional<int> cm_status;
  // Whether `jitter` fills posted targets.
  bool writes_pattern = true;
  // What `jitter` does not do.
  JitterEffects left_out;
  // Whether a packet fault keeps to the packets that the transport will make up for.
  bool is_recoverable = false;
};

// An error names the word at fault and the nearest valid one.
absl::StatusOr<Rule> ParseRule(absl::string_view line, const Topology& topology);
// One rule a line. Blank lines and # comments are skipped. An error starts with "`path`:LINE: ".
absl::StatusOr<std::vector<Rule>> ParseRuleFile(absl::string_view text, const std::string& path,
                                                const Topology& topology);
// Rules with semicolons between them, as in the environment.
absl::StatusOr<std::vector<Rule>> ParseRuleList(absl::string_view text, const Topology& topology);

// The same for one host, whose devices have these names.
absl::StatusOr<Rule> ParseRule(absl::string_view line, const std::vector<std::string>& devices);
absl::StatusOr<std::vector<Rule>> ParseRuleFile(absl::string_view text, const std::string& path,
                                                const std::vector<std::string>& devices);
absl::StatusOr<std::vector<Rule>> ParseRuleList(absl::string_view text,
                                                const std::vector<std::string>& devices);

// Whether `call`, one that fail-call can name, creates a resource.
bool CreatesResource(absl::string_view call);

uint64_t ChooseSeed();
// Tells the user how to repeat the run.
std::string DescribeSeed(uint64_t seed);

// The same in every process and every release.
uint64_t Fingerprint(absl::string_view text);

// The line of a summary, or the warning that the rule never fired.
std::string DescribeFirings(const std::string& rule, uint64_t count);

}  // namespace fauxband::emu

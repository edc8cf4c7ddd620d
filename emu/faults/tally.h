// What the processes of one `fauxband run` have in common about its rules: when the run began, and
// each rule's state. It is a mapped file, so a process that is killed loses no count.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "emu/faults/rule.h"
#include "emu/faults/rule_state.h"

namespace fauxband::emu {

struct Tally {
  // In the run's folder. Open gives null if there is none.
  static absl::StatusOr<std::shared_ptr<Tally>> Create(const std::string& folder,
                                                       const std::vector<Rule>& rules);
  static std::shared_ptr<Tally> Open(const std::string& folder);

  // Null unless the run's rule at `index` is this one: a program may change its children's rules.
  static std::shared_ptr<RuleState> StateOf(const std::shared_ptr<Tally>& tally, size_t index,
                                            const Rule& rule);

  Time start;
  // The highest number that a process of the run has had on the fabric.
  std::atomic<uint32_t> last_process;
  // Whether any of them was told which host it is on.
  std::atomic<bool> has_placed_process;
  // The call that fail-call failed last.
  std::array<char, 32> failed_call;
  std::array<uint64_t, kMaxRules> fingerprints;
  std::array<RuleState, kMaxRules> states;
};

}  // namespace fauxband::emu

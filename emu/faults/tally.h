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
  // A packet that a rule acted on, as `process=` and `nth=` would name it.
  struct Firing {
    uint32_t rule;
    uint32_t process;
    uint64_t occasion;
  };

  // How a process of the fabric has ended, which a script may hide from the run.
  struct Ending {
    int pid;
    std::array<char, 32> program;
    std::atomic<bool> has_exited;
    std::atomic<int> signal;
  };

  // In the run's folder. Open gives null if there is none.
  static absl::StatusOr<std::shared_ptr<Tally>> Create(const std::string& folder,
                                                       const std::vector<Rule>& rules, Time start);
  static std::shared_ptr<Tally> Open(const std::string& folder);

  // Null unless the run's rule at `index` is this one: a program may change its children's rules.
  static std::shared_ptr<RuleState> StateOf(const std::shared_ptr<Tally>& tally, size_t index,
                                            const Rule& rule);

  // Null for a process whose number is too high.
  Ending* EndingOf(uint32_t process) {
    return process < endings.size() ? &endings[process] : nullptr;
  }

  Time start;
  // The highest number that a process of the run has had on the fabric.
  std::atomic<uint32_t> last_process;
  // Whether any of them was told which host it is on.
  std::atomic<bool> has_placed_process;
  // The call that fail-call failed last.
  std::array<char, 32> failed_call;
  std::array<uint64_t, kMaxRules> fingerprints;
  std::array<RuleState, kMaxRules> states;
  // How many there have been, and the first ones.
  std::atomic<uint64_t> firing_count;
  std::array<Firing, kMaxRules> firings;
  // Whether processes are to note their endings, which takes a handler for the signals of a crash.
  bool wants_endings;
  std::array<Ending, 256> endings;
};

}  // namespace fauxband::emu

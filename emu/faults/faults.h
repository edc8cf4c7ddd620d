// Where one process's fault rules come from, and where their counts go. Not thread-safe.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/faults/injector.h"
#include "emu/faults/live_rules.h"
#include "emu/faults/tally.h"

namespace fauxband::emu {

class Faults final : private Timer {
 public:
  struct Options {
    // Without one, it is chosen when the first random rule needs it.
    std::optional<uint64_t> seed;
    // Folders, or empty.
    std::string fabric;
    std::string run_folder;
    ProcessNumber process;
    bool is_simulated;
    // Whether it was told which host it is on.
    bool is_placed;
    // Has the fabric's other processes call CatchUp soon. False if it must be tried again.
    std::function<bool()> wake_others;
  };

  Faults(Node& node, ConnectionManager& connections, PacketFilter& filter, Options options);

  // Puts `rules`, and those of the fabric, in force.
  absl::Status Start(const std::vector<Rule>& rules);

  // The program's own rules. Ids of other rules are unknown here.
  absl::StatusOr<int> Add(absl::string_view text);
  bool Remove(int id);
  void Clear();
  std::optional<uint64_t> CountOf(int id) const;

  // Learns which rules `fauxband fault` has added and removed, and then does as UpdateOutages.
  void CatchUp();
  // Brings the state of ports and devices up to this moment.
  void UpdateOutages() { injector_.CatchUp(); }
  // Reports on the rules whose counts neither the program nor `fauxband run` will see.
  void Summarize() const;

  // A CQ is about to be armed. False if nothing was released.
  bool ReleaseJitter() {
    return injector_.HasJitter(JitterEffect::kLandingBeforeArm) && injector_.ReleaseJitter();
  }

 private:
  struct Named {
    int id;
    std::string text;
    // Null if no other process has it.
    std::shared_ptr<RuleState> state;
  };

  absl::StatusOr<int> Install(const Rule& rule, Injector::Installation installation);
  void WakeOthers();
  // Does again what failed for lack of a descriptor or of memory.
  void RetryLater();
  void OnTimer() override;
  void ReloadLiveRules();
  Named InstallLive(const LiveRule& live);

  Node& node_;
  Options options_;
  std::shared_ptr<Tally> tally_;
  Injector injector_;

  bool must_wake_others_ = false;
  std::set<int> own_;
  // Those of the settings.
  std::vector<Named> given_;
  // By the time at which they were added. The id of one that could not be installed is -1.
  std::map<Time, Named> live_;
};

}  // namespace fauxband::emu

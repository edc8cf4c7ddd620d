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
#include "emu/faults/tally.h"
#include "emu/profile/settings.h"

namespace fauxband::emu {

class Faults {
 public:
  Faults(Node& node, PacketFilter& filter, const Settings& settings, bool is_simulated);

  // Puts the rules of `settings`, and of the fabric, in force.
  absl::Status Start(const Settings& settings);

  // The program's own rules. Ids of other rules are unknown here.
  absl::StatusOr<int> Add(absl::string_view text);
  bool Remove(int id);
  void Clear();
  std::optional<uint64_t> CountOf(int id) const;

  // Catches up with the fabric's rules, and gives a line "ADDED_NANOSECONDS COUNT" for each.
  std::string ReloadLiveRules();

  // Reports on the rules whose counts neither the program nor `fauxband run` will see.
  void Summarize() const;

  bool ReleaseJitter() { return injector_.ReleaseJitter(); }

 private:
  struct Named {
    int id;
    std::string text;
  };

  absl::StatusOr<int> Install(const Rule& rule, Time start, std::atomic<uint64_t>* counter);

  Node& node_;
  const std::vector<std::string> devices_;
  const std::string fabric_;
  // Chosen when the first random rule needs it.
  std::optional<uint64_t> seed_;
  Tally::Mapping tally_;
  Injector injector_;

  std::set<int> own_;
  std::vector<Named> untallied_;
  // By the time at which they were added. The id of one that could not be installed is -1.
  std::map<Time, Named> live_;
};

}  // namespace fauxband::emu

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

namespace fauxband::emu {

class Faults {
 public:
  struct Options {
    // Without one, it is chosen when the first random rule needs it.
    std::optional<uint64_t> seed;
    // Folders, or empty.
    std::string fabric;
    std::string run_folder;
    ProcessNumber process;
  };

  Faults(Node& node, PacketFilter& filter, Options options);

  // Puts `rules`, and those of the fabric, in force.
  absl::Status Start(const std::vector<Rule>& rules);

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
  Options options_;
  Tally::Mapping tally_;
  Injector injector_;

  std::set<int> own_;
  std::vector<Named> untallied_;
  // By the time at which they were added. The id of one that could not be installed is -1.
  std::map<Time, Named> live_;
};

}  // namespace fauxband::emu

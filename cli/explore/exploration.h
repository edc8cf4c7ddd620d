// What the three ways to explore share: running trials, judging them, and telling the user.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/child_environment.h"
#include "base/command_line/arguments.h"
#include "base/time.h"
#include "cli/explore/trial.h"
#include "cli/report/suppressions.h"
#include "emu/settings.h"

namespace fauxband::cli {

// Of --accept-exit.
struct AcceptedExits {
  static absl::StatusOr<AcceptedExits> Parse(const std::string& list);

  bool Has(const Outcome& outcome) const;

  std::set<int> statuses = {0};
  std::set<int> signals;
};

class Exploration {
 public:
  struct Setting {
    // Each trial is `fauxband run` with these, and with the options that the trial adds.
    Arguments base;
    Environment environment;
    emu::Settings emulator;
    AcceptedExits accepted;
    bool is_strict;
    Judge::Audience audience;
  };

  Exploration(Setting setting, Suppressions suppressions, ExplorationReport& report);
  Exploration(const Exploration&) = delete;
  Exploration& operator=(const Exploration&) = delete;
  ~Exploration() { EraseProgress(); }

  const Setting& setting() const { return setting_; }
  uint64_t found() const { return found_; }

  absl::StatusOr<Trial> Try(const Arguments& arguments);
  // For a trial that has been run in another way.
  void Count(const Trial& trial);
  // With none of the user's rules, which `arguments` may have.
  absl::StatusOr<Trial> TryWithoutFaults(Arguments arguments);

  // Whether the command itself has, apart from what the checks say.
  bool HasCommandFailed(const Trial& trial) const;
  bool HasFailed(const Trial& trial) const {
    return HasCommandFailed(trial) || !trial.report.findings.empty();
  }
  // Without what is only left behind because the command has failed.
  std::vector<Notice> FindingsOf(const Trial& trial) const;
  // For each of those and then for the command's failure, words that are the same whenever the
  // cause seems to be.
  std::vector<std::string> SymptomsOf(const Trial& trial) const;

  // On stderr: a terminal has one line rewritten, and a log gets a line every 5 s.
  void ShowProgress(const std::string& text);
  void Say(const std::string& text) const;
  // Prints a finding, and the command that repeats it. `more` goes between the two.
  void Note(const std::string& name, const std::string& ending, const Arguments& arguments,
            const Trial& trial, const std::string& more = "");
  bool has_completed_request() const { return has_completed_request_; }
  // Returns the exit status.
  int Conclude(const std::string& summary);

 private:
  void EraseProgress() const;

  const Setting setting_;
  Suppressions suppressions_;
  ExplorationReport& report_;
  bool has_completed_request_ = false;
  uint64_t found_ = 0;
  const bool is_on_terminal_;
  Time next_line_ = {};
};

// The error for a command that fails with no fault.
absl::Status FailsAnyway(const std::string& how, const Trial& trial);

// In seeds.cc, calls.cc and search.cc.
absl::StatusOr<int> TrySeeds(Exploration& exploration, uint64_t count);
absl::StatusOr<int> TryCalls(Exploration& exploration);

struct SearchOptions {
  uint64_t runs;
  Time time;
  uint64_t jobs;
  bool has_outages;
  // If not, the search chooses.
  bool has_own_checks;
  bool has_own_timeout;
};
absl::StatusOr<int> Search(Exploration& exploration, const SearchOptions& options);

}  // namespace fauxband::cli

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/explain.h"
#include "base/setting_source.h"
#include "base/time.h"
#include "cli/report/records.h"
#include "cli/report/run_report.h"
#include "cli/report/suppressions.h"
#include "emu/topology/topology.h"
#include "emu/trace/activity.h"

namespace fauxband::cli {

// Decides from what the processes of a run have recorded whether it has passed, and says so.
class Judge {
 public:
  struct Audience {
    // Whether the report is to be complete. Otherwise it has only what the verdict needs.
    bool wants_report = false;
    // If so, the caller shows the findings, and warns of the suppressions.
    bool shows_findings_itself = false;
    // Whether it wants to know how each process has ended.
    bool wants_endings = false;
  };

  // Reads the suppressions, so that a bad one stops the run before its command starts.
  static absl::StatusOr<std::unique_ptr<Judge>> Create(const SettingSource& source,
                                                       Audience audience);

  // Before the command starts.
  absl::Status Watch(const std::string& run_folder, Time now);
  // For stderr. Under `--explain on-failure` it waits for the verdict.
  void Say(const std::string& line);
  void Warn(const std::string& warning);
  // Shows new findings, since a run that hangs on its mistake may never end. Returns when to call
  // it next.
  Time LookIn(Time now);
  // Whether there is one that no suppression accepts, and that is new since the last call.
  bool HasNewFinding();
  const Audience& audience() const { return audience_; }

  // `report` has the command's status and the rules. `has_crashed` includes a hang.
  void Conclude(const emu::Topology& topology, bool has_crashed, RunReport& report);

 private:
  explicit Judge(Audience audience) : audience_(audience) {}

  // All so far, with `accepted_by` filled in.
  std::vector<Notice> ReadFindings();
  void ShowNew(const std::vector<Notice>& findings);
  void AddActivity(const emu::Topology& topology, RunReport& report) const;
  void ExplainFailure();

  const Audience audience_;
  bool is_strict_ = false;
  ExplainMode explain_mode_ = ExplainMode::kAlways;
  Suppressions suppressions_;

  std::string run_folder_;
  std::optional<RecordReader> records_;
  std::shared_ptr<emu::Activity> activity_;
  Time next_look_ = {};
  // The count with which each finding was shown.
  std::vector<uint64_t> shown_;
  size_t open_findings_ = 0;
  std::vector<std::string> held_lines_;
  std::vector<std::string> warnings_;
};

}  // namespace fauxband::cli

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/explain.h"
#include "base/status.h"
#include "emu/checks/checker.h"
#include "emu/checks/options.h"
#include "emu/trace/activity_recorder.h"
#include "emu/trace/capture.h"
#include "emu/trace/files.h"
#include "emu/trace/trace.h"

namespace fauxband::emu {

// All that watches one emulator: its explanations, checks, capture and trace. Not thread-safe.
class Diagnostics {
 public:
  struct Watched {
    Node& node;
    const ConnectionManager& connections;
    ProcessNumber process;
    // The folder of a shared one, or empty.
    std::string fabric;
    bool is_simulated;
  };

  static absl::StatusOr<std::unique_ptr<Diagnostics>> Attach(Watched watched,
                                                             const DiagnosticOptions& options);
  Diagnostics(const Diagnostics&) = delete;
  Diagnostics& operator=(const Diagnostics&) = delete;
  ~Diagnostics();

  // Null if no check is on.
  Checker* checker() { return checker_.get(); }
  // The program must hold no object of the emulator.
  void EnableChecks(Checks checks);

  // Makes the checks for the end of a process or a simulation, and completes the files.
  void Finish();
  // In a forked child: what it inherited is the parent's to report on.
  void Abandon();

 private:
  Diagnostics(Watched watched, TraceFiles files, bool findings_fail_the_run)
      : watched_(std::move(watched)),
        files_(std::move(files)),
        findings_fail_the_run_(findings_fail_the_run) {}

  Observers& observers() const { return watched_.node.observers(); }

  const Watched watched_;
  TraceFiles files_;
  const bool findings_fail_the_run_;
  FoldingReporter explanations_;
  std::unique_ptr<Checker> checker_;
  std::optional<Capture> capture_;
  std::optional<Trace> trace_;
  std::optional<ActivityRecorder> activity_;
};

}  // namespace fauxband::emu

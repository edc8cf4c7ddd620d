#pragma once

#include <memory>
#include <optional>

#include "base/explain.h"
#include "base/status.h"
#include "emu/checks/checker.h"
#include "emu/checks/options.h"
#include "emu/trace/capture.h"
#include "emu/trace/files.h"
#include "emu/trace/trace.h"

namespace fauxband::emu {

// All that watches one emulator: its explanations, checks, capture and trace. Not thread-safe.
class Diagnostics {
 public:
  static absl::StatusOr<std::unique_ptr<Diagnostics>> Attach(Node& node,
                                                             const ConnectionManager& connections,
                                                             const DiagnosticOptions& options,
                                                             ProcessNumber process, bool simulated);
  Diagnostics(const Diagnostics&) = delete;
  Diagnostics& operator=(const Diagnostics&) = delete;
  ~Diagnostics();

  // Null if no check is on.
  Checker* checker() { return checker_.get(); }

  // Makes the checks for the end of a process or a simulation, and completes the files.
  void Finish();
  // In a forked child: what it inherited is the parent's to report on.
  void Abandon();

 private:
  Diagnostics(Node& node, TraceFiles files) : node_(node), files_(std::move(files)) {}

  Node& node_;
  TraceFiles files_;
  FoldingReporter explanations_;
  std::unique_ptr<Checker> checker_;
  std::optional<Capture> capture_;
  std::optional<Trace> trace_;
};

}  // namespace fauxband::emu

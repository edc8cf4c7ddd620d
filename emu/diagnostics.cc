#include "emu/diagnostics.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Diagnostics>> Diagnostics::Attach(
    Node& node, const ConnectionManager& connections, const DiagnosticOptions& options,
    ProcessNumber process, bool simulated) {
  FAUX_ASSIGN_OR_RETURN(TraceFiles files, TraceFiles::Open(options.pcap, options.trace));
  std::unique_ptr<Diagnostics> self(new Diagnostics(node, std::move(files)));
  Observers& observers = node.observers();
  if (!options.quiet) {
    observers.set_explainer(
        [to = &self->explanations_](absl::string_view message) { to->Report(message); });
  }
  if (options.checks.any()) {
    self->checker_ =
        std::make_unique<Checker>(node, connections, options.checks, options.findings_fail_the_run);
  }
  if (self->files_.capture.has_value()) {
    observers.Add(self->capture_.emplace(*self->files_.capture, node));
  }
  if (self->files_.trace.has_value()) {
    observers.Add(
        self->trace_.emplace(*self->files_.trace, node, process, /*repeatable=*/simulated));
  }
  return self;
}

Diagnostics::~Diagnostics() {
  node_.observers().Clear();
  node_.observers().set_explainer(nullptr);
}

void Diagnostics::Finish() {
  node_.observers().Clear();
  if (checker_ != nullptr) checker_->AtExit();
  if (files_.capture.has_value()) files_.capture->Close();
  if (files_.trace.has_value()) files_.trace->Close();
}

void Diagnostics::Abandon() {
  node_.observers().Clear();
  if (files_.capture.has_value()) files_.capture->Abandon();
  if (files_.trace.has_value()) files_.trace->Abandon();
}

}  // namespace fauxband::emu

#include "emu/diagnostics.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Diagnostics>> Diagnostics::Attach(Watched watched,
                                                                 const DiagnosticOptions& options) {
  FAUX_ASSIGN_OR_RETURN(TraceFiles files, TraceFiles::Open(options.pcap, options.trace));
  std::unique_ptr<Diagnostics> self(
      new Diagnostics(std::move(watched), std::move(files), options.findings_fail_the_run));
  Node& node = self->watched_.node;
  const bool is_simulated = self->watched_.is_simulated;
  Observers& observers = node.observers();
  // Read now, since our own thread must not read the environment while the program changes it.
  const std::string run_folder = Variable(kRunFolderVariable);
  if (node.topology().has_many_hosts() && !is_simulated) {
    AppendRecord(run_folder, {.kind = Record::Kind::kHost,
                              .message = node.topology().hosts()[node.current_host()].name});
  }
  if (!options.quiet) {
    const ExplainMode mode =
        options.explains_only_on_failure ? ExplainMode::kOnFailure : ExplainMode::kAlways;
    observers.set_explainer(
        [folder = &self->explanations_, mode, run_folder](absl::string_view message) {
          if (const std::optional<std::string> line = folder->Fold(message))
            DeliverExplanation(*line, mode, run_folder);
        });
  }
  self->EnableChecks(options.checks);
  if (self->files_.capture.has_value()) {
    observers.Add(self->capture_.emplace(*self->files_.capture, node));
  }
  if (self->files_.trace.has_value()) {
    observers.Add(self->trace_.emplace(*self->files_.trace, node, self->watched_.process,
                                       /*repeatable=*/is_simulated));
  }
  if (std::shared_ptr<Activity> activity = Activity::Open(run_folder))
    observers.Add(self->activity_.emplace(std::move(activity), run_folder, is_simulated));
  return self;
}

void Diagnostics::EnableChecks(Checks checks) {
  if (checks.none()) return;
  if (checker_ == nullptr)
    checker_ = std::make_unique<Checker>(watched_.node, watched_.connections,
                                         findings_fail_the_run_, watched_.fabric);
  checker_->Enable(checks);
}

Diagnostics::~Diagnostics() {
  observers().Clear();
  observers().set_explainer(nullptr);
}

void Diagnostics::Finish() {
  observers().Clear();
  if (checker_ != nullptr) checker_->AtExit();
  if (files_.capture.has_value()) files_.capture->Close();
  if (files_.trace.has_value()) files_.trace->Close();
}

void Diagnostics::Abandon() {
  observers().Clear();
  if (files_.capture.has_value()) files_.capture->Abandon();
  if (files_.trace.has_value()) files_.trace->Abandon();
}

}  // namespace fauxband::emu

#include "cli/judge.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "cli/report/render.h"
#include "cli/report_options.h"
#include "emu/checks/exit_status.h"

namespace fauxband::cli {
namespace {

// A short run shows its findings after all that its command has printed, with their full counts.
constexpr Time kFirstLook = std::chrono::seconds(3);
constexpr Time kLookInterval = std::chrono::seconds(1);

// For the findings that a process could not record, for lack of a descriptor or of room.
void AddUnrecorded(const std::string& run_folder, std::vector<Notice>& findings) {
  const emu::Checks marked = emu::FindingsIn(run_folder);
  for (size_t index = 0; index < marked.size(); ++index) {
    if (!marked[index]) continue;
    findings.push_back(
        {.check = emu::NameOf(static_cast<emu::Check>(index)),
         .message = "a process could not record this finding, and has printed it itself",
         .count = 1,
         .processes = 1});
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Judge>> Judge::Create(const SettingSource& source,
                                                     Audience audience) {
  std::unique_ptr<Judge> judge(new Judge(audience));
  FAUX_ASSIGN_OR_RETURN(judge->is_strict_, IsStrict(source));
  FAUX_ASSIGN_OR_RETURN(judge->explain_mode_, ExplainModeFrom(source));
  FAUX_ASSIGN_OR_RETURN(judge->suppressions_, Suppressions::Load(SuppressionPaths(source)));
  return judge;
}

absl::Status Judge::Watch(const std::string& run_folder, Time now) {
  run_folder_ = run_folder;
  records_.emplace(run_folder);
  next_look_ = now + kFirstLook;
  if (!is_strict_ && !audience_.wants_report) return absl::OkStatus();
  FAUX_ASSIGN_OR_RETURN(activity_, emu::Activity::Create(run_folder));
  return absl::OkStatus();
}

void Judge::Say(const std::string& line) {
  if (explain_mode_ != ExplainMode::kOnFailure) return Report(line);
  held_lines_.push_back(line);
}

void Judge::Warn(const std::string& warning) { Say("warning: " + warnings_.emplace_back(warning)); }

Time Judge::LookIn(Time now) {
  if (now < next_look_) return next_look_;
  ShowNew(ReadFindings());
  return next_look_ = now + kLookInterval;
}

bool Judge::HasNewFinding() {
  const std::vector<Notice> findings = ReadFindings();
  ShowNew(findings);
  const size_t count = std::ranges::count(findings, "", &Notice::accepted_by);
  return std::exchange(open_findings_, count) < count;
}

std::vector<Notice> Judge::ReadFindings() {
  records_->Read();
  std::vector<Notice> findings = records_->NoticesOf({Record::Kind::kFinding});
  for (Notice& finding : findings) {
    const Suppression* const entry = suppressions_.Find(finding);
    if (entry == nullptr) {
      finding.accept_with = SuppressionFor(finding);
    } else {
      finding.accepted_by = entry->place;
      finding.reason = entry->reason;
    }
  }
  return findings;
}

void Judge::ShowNew(const std::vector<Notice>& findings) {
  while (!audience_.shows_findings_itself && shown_.size() < findings.size()) {
    const Notice& finding = findings[shown_.size()];
    shown_.push_back(finding.count);
    if (finding.accepted_by.empty()) Report(FindingText(finding));
  }
}

void Judge::Conclude(const emu::Topology& topology, bool has_crashed, RunReport& report) {
  std::vector<Notice> findings = ReadFindings();
  AddUnrecorded(run_folder_, findings);
  emu::Checks failed;
  for (const Notice& finding : findings) {
    (finding.accepted_by.empty() ? report.findings : report.accepted).push_back(finding);
    const std::optional<emu::Check> check = emu::FindCheck(finding.check);
    if (check.has_value() && finding.accepted_by.empty()) failed.set(emu::IndexOf(*check));
  }
  if (!audience_.shows_findings_itself) {
    suppressions_.NoteUse(report.accepted);
    for (const std::string& warning : suppressions_.Warnings()) Warn(warning);
  }
  report.warnings = warnings_;
  if (activity_ != nullptr) AddActivity(topology, report);
  if (is_strict_)
    report.objections =
        Objections(report.requests + report.receives > 0 || report.has_served, report.rules);
  // A hang or a crash keeps its own status, since it matters more than a finding.
  const bool is_at_fault = !report.findings.empty() || !report.objections.empty();
  report.status = is_at_fault && !has_crashed ? emu::kExitFindings : report.command_status;
  if (audience_.wants_report) {
    report.explanations =
        records_->NoticesOf({Record::Kind::kExplanation, Record::Kind::kQuestion});
    report.failures = records_->NoticesOf({Record::Kind::kFailure});
  }
  if (report.ok()) return;

  ExplainFailure();
  if (audience_.shows_findings_itself) return;
  ShowNew(findings);
  for (size_t index = 0; index < findings.size(); ++index) {
    const Notice& finding = findings[index];
    if (finding.accepted_by.empty() && finding.count > shown_[index])
      Report(absl::StrCat(finding.accept_with, ": ", HowOften(finding), " in all"));
  }
  Annotate(report.findings);
  for (const std::string& objection : report.objections) Report("strict: " + objection);
  if (failed.none()) return;
  Report(absl::StrFormat("failed checks: %s; the command's own exit status was %d",
                         emu::NamesOf(failed), report.command_status));
}

void Judge::AddActivity(const emu::Topology& topology, RunReport& report) const {
  report.requests = activity_->requests;
  report.receives = activity_->receives;
  report.has_served = activity_->has_served;
  const auto& hosts = topology.hosts();
  for (size_t from = 0; from < hosts.size(); ++from) {
    for (size_t to = 0; to < hosts.size(); ++to) {
      const emu::Activity::Traffic& traffic = activity_->traffic[from][to];
      if (traffic.packets > 0)
        report.traffic.push_back(
            {hosts[from].name, hosts[to].name, traffic.packets, traffic.bytes});
    }
  }
  for (auto* notices : {&report.findings, &report.accepted}) {
    for (Notice& notice : *notices) {
      if (notice.host.empty() && hosts.size() == 1) notice.host = hosts[0].name;
    }
  }
}

void Judge::ExplainFailure() {
  using enum Record::Kind;
  const bool has_held_all = explain_mode_ == ExplainMode::kOnFailure;
  for (const Notice& notice : has_held_all ? records_->NoticesOf({kExplanation, kQuestion})
                                           : records_->NoticesOf({kQuestion}))
    Report(NoticeText(notice));
  for (const std::string& line : held_lines_) Report(line);
}

}  // namespace fauxband::cli

// What the user wants to be told about a run.

#pragma once

#include <string>

#include "base/explain.h"
#include "base/setting_source.h"
#include "base/status.h"
#include "emu/checks/check.h"

namespace fauxband::emu {

inline constexpr const char* kCheckVariable = "FAUXBAND_CHECK";
inline constexpr const char* kChecksVariable = "FAUXBAND_CHECKS";
inline constexpr const char* kPcapVariable = "FAUXBAND_PCAP";
inline constexpr const char* kTraceVariable = "FAUXBAND_TRACE";

struct DiagnosticOptions {
  // Whether to leave the failures of QPs unexplained.
  bool quiet = false;
  Checks checks;
  // Otherwise a finding is only printed, and noted in Checker::found().
  bool findings_fail_the_run = false;
  // Paths, or empty.
  std::string pcap;
  std::string trace;
  // Unless `quiet`: whether explanations wait until the run or the process has failed.
  bool explains_only_on_failure = false;
};

// Reads the variables above and those of base/explain.h. An error names the origin of the bad
// value.
absl::StatusOr<DiagnosticOptions> DiagnosticOptionsFrom(const SettingSource& source);
absl::StatusOr<DiagnosticOptions> DiagnosticOptionsFromEnvironment();

}  // namespace fauxband::emu

// The files of --suppress, which accept findings. docs/checks.md has their format.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "cli/report/run_report.h"
#include "emu/checks/check.h"

namespace fauxband::cli {

struct Suppression {
  bool Matches(const Notice& finding) const;

  // As "known.supp:3".
  std::string place;
  // What is empty matches anything.
  std::optional<emu::Check> check;
  std::string program;
  std::string library;
  std::string function;
  std::string reason;
};

// An error starts with the path and the line.
absl::StatusOr<std::vector<Suppression>> ParseSuppressions(const std::string& text,
                                                           const std::string& path);

// The entries of several files, and which of them have been of use, in one run or in many.
class Suppressions {
 public:
  static absl::StatusOr<Suppressions> Load(const std::vector<std::string>& paths);

  // The first that accepts it, if any.
  const Suppression* Find(const Notice& finding) const;
  void NoteUse(const std::vector<Notice>& accepted);
  // Of each entry that has matched nothing or gives no reason.
  std::vector<std::string> Warnings() const;

 private:
  std::vector<Suppression> entries_;
  std::vector<bool> has_matched_;
};

// The narrowest line that accepts it.
std::string SuppressionFor(const Notice& finding);

}  // namespace fauxband::cli

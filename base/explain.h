// Telling the user why something failed, without flooding stderr when it fails again and again.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "base/setting_source.h"
#include "base/status.h"

namespace fauxband {

inline constexpr const char* kQuietVariable = "FAUXBAND_QUIET";
inline constexpr const char* kExplainVariable = "FAUXBAND_EXPLAIN";

enum class ExplainMode : uint8_t { kAlways, kOnFailure, kNever };

// From the two variables. An error names the origin of the bad value.
absl::StatusOr<ExplainMode> ExplainModeFrom(const SettingSource& source);

// The same for messages that differ only in their numbers.
uint64_t ShapeOf(absl::string_view message);

// Folds repeats. Of the messages of one shape, it shows the first few that differ, and then the
// 10th, the 100th and so on with a count.
//
// Thread-safe. It takes no lock, so a fork cannot leave one held.
class FoldingReporter {
 public:
  static constexpr size_t kVariantsShown = 8;

  // The line to show, if any.
  std::optional<std::string> Fold(absl::string_view message);
  void Report(absl::string_view message);

 private:
  // Hashes, of which 0 marks a free place.
  struct Family {
    std::atomic<uint64_t> shape;
    std::atomic<uint64_t> count;
    std::array<std::atomic<uint64_t>, kVariantsShown> shown;
  };

  std::array<Family, 256> families_ = {};
};

// Prints an explanation now, or keeps it until the run or the process is known to have failed. In a
// run it is also a record. `run_folder` is empty outside one.
void DeliverExplanation(const std::string& explanation, ExplainMode mode,
                        const std::string& run_folder);

// These two say why a call was refused, as the environment has it. They fold repeats, and leave
// errno alone.
void Explain(absl::string_view message);
// For a call that may only have asked whether a feature exists, and so matters only after a
// failure.
void ExplainIfRunFails(absl::string_view message);

// Marks the refusal of what programs try in order to learn a limit that no query gives.
absl::Status AsAnswerToProbe(absl::Status refusal);
// True of those, and of a feature that is lacking.
bool MayAnswerProbe(const absl::Status& refusal);

}  // namespace fauxband

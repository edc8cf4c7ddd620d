// Telling the user why something failed, without flooding stderr when it fails again and again.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace fauxband {

inline constexpr const char* kQuietVariable = "FAUXBAND_QUIET";

// Reports messages, and folds repeats. Messages are alike if they differ only in their numbers. Of
// those, it shows the first few that differ, and then the 10th, the 100th and so on with a count.
//
// Thread-safe. It takes no lock, so a fork cannot leave one held.
class FoldingReporter {
 public:
  static constexpr size_t kVariantsShown = 8;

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

// Says why a call was refused, unless FAUXBAND_QUIET is set. Folds repeats. Leaves errno alone.
void Explain(absl::string_view message);

}  // namespace fauxband

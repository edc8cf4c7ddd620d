#include "base/explain.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/environment.h"
#include "base/os.h"

namespace fauxband {
namespace {

enum class Numbers : bool { kIgnored, kIncluded };

// FNV-1a, and never 0. A number is a word that starts with a digit.
uint64_t Hash(absl::string_view text, Numbers numbers) {
  uint64_t hash = 0xcbf29ce484222325;
  bool in_word = false;
  bool in_number = false;
  for (const char c : text) {
    const bool is_word = absl::ascii_isalnum(c) || c == '_';
    in_number = is_word && (in_word ? in_number : absl::ascii_isdigit(c));
    in_word = is_word;
    if (in_number && numbers == Numbers::kIgnored) continue;
    hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  }
  return hash | 1;
}

enum class Claim : uint8_t { kNew, kKnown, kTaken };

Claim TryToClaim(std::atomic<uint64_t>& place, uint64_t hash) {
  uint64_t holder = 0;
  if (place.compare_exchange_strong(holder, hash)) return Claim::kNew;
  return holder == hash ? Claim::kKnown : Claim::kTaken;
}

bool IsMilestone(uint64_t count) {
  while (count > 10 && count % 10 == 0) count /= 10;
  return count == 10;
}

}  // namespace

void FoldingReporter::Report(absl::string_view message) {
  const uint64_t shape = Hash(message, Numbers::kIgnored);
  const auto family = std::ranges::find_if(
      families_, [shape](Family& f) { return TryToClaim(f.shape, shape) != Claim::kTaken; });
  if (family == families_.end()) return fauxband::Report(message);

  if (const uint64_t count = ++family->count; IsMilestone(count)) {
    return fauxband::Report(absl::StrCat(message, " [", count, " like this so far]"));
  }
  const uint64_t variant = Hash(message, Numbers::kIncluded);
  for (std::atomic<uint64_t>& place : family->shown) {
    const Claim claim = TryToClaim(place, variant);
    if (claim == Claim::kNew) fauxband::Report(message);
    if (claim != Claim::kTaken) return;
  }
}

void Explain(absl::string_view message) {
  static constinit FoldingReporter reporter;
  bool quiet = false;
  if (!absl::SimpleAtob(Variable(kQuietVariable), &quiet) || !quiet) reporter.Report(message);
}

}  // namespace fauxband

#include "base/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"

namespace fauxband {

size_t EditDistance(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string NearestWord(const std::string& word, const std::vector<std::string>& candidates) {
  return *std::ranges::min_element(candidates, {}, [&word](const std::string& candidate) {
    return EditDistance(absl::AsciiStrToLower(word), absl::AsciiStrToLower(candidate));
  });
}

}  // namespace fauxband

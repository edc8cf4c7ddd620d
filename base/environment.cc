#include "base/environment.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/guest_scope.h"
#include "base/os.h"

// From libfauxband-watch.so, if that is preloaded. Unlike the kernel's copy it survives a program
// that overwrites its title, or changes its user.
extern "C" [[gnu::weak]] char** fauxband_first_environment;

namespace fauxband {
namespace {

// As "NAME=VALUE".
std::vector<std::string> ReadFirstEnvironment() {
  std::vector<std::string> entries;
  if (&fauxband_first_environment != nullptr && fauxband_first_environment != nullptr) {
    for (char** entry = fauxband_first_environment; *entry != nullptr; ++entry) {
      entries.emplace_back(*entry);
    }
    return entries;
  }
  constexpr size_t kLargestEnvironment = 8 << 20;
  return absl::StrSplit(
      ReadSmallFile("/proc/thread-self/environ", kLargestEnvironment).value_or(""), '\0',
      absl::SkipEmpty());
}

// Takes no lock, so a fork cannot leave one held.
const std::vector<std::string>& FirstEnvironment() {
  static constinit std::atomic<const std::vector<std::string>*> first = nullptr;
  if (first == nullptr) {
    const GuestScope guest;
    auto read = std::make_unique<const std::vector<std::string>>(ReadFirstEnvironment());
    const std::vector<std::string>* none = nullptr;
    if (first.compare_exchange_strong(none, read.get())) return *read.release();
  }
  return *first;
}

// Whether most of `first` is gone, and with it all of our variables.
bool WasCleared(const std::vector<std::string>& first) {
  size_t kept = 0;
  for (const std::string& entry : first) {
    if (std::getenv(entry.substr(0, entry.find('=')).c_str()) == nullptr) continue;
    if (absl::StartsWith(entry, "FAUXBAND_")) return false;
    ++kept;
  }
  return 2 * kept < first.size();
}

}  // namespace

std::string Variable(const char* name) {
  if (const char* value = std::getenv(name)) return value;
  const std::vector<std::string>& first = FirstEnvironment();
  const std::string start = absl::StrCat(name, "=");
  const auto found = std::ranges::find_if(
      first, [&start](const std::string& entry) { return entry.starts_with(start); });
  return found != first.end() && WasCleared(first) ? found->substr(start.size()) : "";
}

}  // namespace fauxband

#include "emu/checks/check.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace fauxband::emu {
namespace {

constexpr std::array<const char*, Checks().size()> kNames = {"buffer-changed",
                                                             "early-deregister",
                                                             "cq-size",
                                                             "unsignalled",
                                                             "sleep-unarmed",
                                                             "sleep-non-empty",
                                                             "unacked-events",
                                                             "rnr",
                                                             "late-listen",
                                                             "private-data",
                                                             "leak"};

constexpr const char* kRunFolderVariable = "FAUXBAND_RUN_FOLDER";

// A finding is an empty file, whose making needs no free descriptor and no room on the disk.
std::string FindingFile(absl::string_view run_folder, size_t index) {
  return absl::StrCat(run_folder, "/finding-", kNames[index]);
}

// By its number, since a forked child is not to blame.
std::atomic<pid_t> failed_process = 0;

// The last of this library's destructors, so after the check for leaks. A function that is
// registered now runs when those of the other libraries are done too.
__attribute__((destructor(101))) void ReplaceExitStatus() {
  if (failed_process != getpid()) return;
  const auto fail = [](int /*status*/, void* /*unused*/) {
    (void)std::fflush(nullptr);
    _exit(kExitFindings);
  };
  on_exit(fail, nullptr);
}

}  // namespace

const char* NameOf(Check check) { return kNames[IndexOf(check)]; }

std::string NamesOf(Checks checks) {
  std::string names;
  for (size_t index = 0; index < checks.size(); ++index) {
    if (checks[index]) absl::StrAppend(&names, names.empty() ? "" : ", ", kNames[index]);
  }
  return names;
}

absl::StatusOr<Checks> ParseChecks(absl::string_view list) {
  const Checks all = ~Checks();
  Checks checks = absl::StartsWith(absl::StripAsciiWhitespace(list), "-") ? all : Checks();
  for (const absl::string_view item : absl::StrSplit(list, ',')) {
    absl::string_view word = absl::StripAsciiWhitespace(item);
    const bool turns_off = absl::ConsumePrefix(&word, "-");
    const std::string name = absl::AsciiStrToLower(word);
    const auto* const known = std::find(kNames.begin(), kNames.end(), name);
    if (known == kNames.end() && name != "all") {
      return ErrnoError(EINVAL, "no check is named \"%s\"; there are: all, %s",
                        absl::CHexEscape(word), NamesOf(all));
    }
    const Checks named = name == "all" ? all : Checks().set(known - kNames.begin());
    checks = turns_off ? checks & ~named : checks | named;
  }
  return checks;
}

void FailTheRun(Check check) {
  const int saved_errno = errno;
  const char* folder = std::getenv(kRunFolderVariable);
  const bool told =
      folder != nullptr && *folder != '\0' &&
      (mknod(FindingFile(folder, IndexOf(check)).c_str(), S_IFREG | S_IRUSR, 0) == 0 ||
       errno == EEXIST);
  if (!told) failed_process = getpid();
  errno = saved_errno;
}

Checks FindingsIn(const std::string& run_folder) {
  Checks found;
  for (size_t index = 0; index < found.size(); ++index) {
    found[index] = access(FindingFile(run_folder, index).c_str(), F_OK) == 0;
  }
  return found;
}

}  // namespace fauxband::emu

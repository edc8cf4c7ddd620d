#include "emu/checks/exit_status.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace fauxband::emu {
namespace {

// A finding is an empty file, whose making needs no free descriptor and no room on the disk.
std::string FindingFile(absl::string_view run_folder, size_t index) {
  return absl::StrCat(run_folder, "/finding-", NameOf(static_cast<Check>(index)));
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

void FailTheRun(const std::string& run_folder, Check check) {
  const int saved_errno = errno;
  const bool told = !run_folder.empty() && (mknod(FindingFile(run_folder, IndexOf(check)).c_str(),
                                                  S_IFREG | S_IRUSR, 0) == 0 ||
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

#include "emu/checks/findings.h"

#include "absl/strings/str_cat.h"

namespace fauxband::emu {

bool Findings::Add(Check check, absl::string_view message) {
  if (!wants(check)) return false;
  const uint64_t bit = uint64_t{1} << IndexOf(check);
  if ((found_.fetch_or(bit) & bit) == 0 && fail_the_run_) FailTheRun(run_folder_, check);
  reporter_.Report(absl::StrCat("check ", NameOf(check), ": ", message));
  return true;
}

}  // namespace fauxband::emu

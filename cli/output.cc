#include "cli/output.h"

#include <cstdio>

#include "base/os.h"

namespace fauxband::cli {

int Fail(const absl::Status& status) {
  Report(status.message());
  return kExitTrouble;
}

int Print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return 0;
  return Fail(LastSystemError("cannot write the output"));
}

}  // namespace fauxband::cli

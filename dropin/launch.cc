#include "dropin/launch.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/environment.h"
#include "dropin/sysfs/tree.h"

namespace fauxband::dropin {
namespace {

// After what the user preloads, which may be a sanitizer or a tracer of these very calls.
void Preload(const std::string& folder, const char* file) {
  // LD_PRELOAD splits at spaces. LD_LIBRARY_PATH does not, and finds a bare name.
  const std::string item = absl::StrContains(folder, ' ') ? file : absl::StrCat(folder, "/", file);
  const std::string first = Variable("LD_PRELOAD");
  setenv("LD_PRELOAD", (first.empty() ? item : absl::StrCat(first, ":", item)).c_str(), 1);
}

}  // namespace

absl::Status ExportDropIns(const std::string& libraries, const std::string& scratch,
                           const emu::Settings& settings) {
  const std::string preload = Variable(kPreloadVariable);
  const bool all = preload.empty() || preload == "all";
  if (!all && preload != "verbs" && preload != "none") {
    return ErrnoError(EINVAL, "--preload (%s) takes all, verbs or none, not \"%s\"",
                      kPreloadVariable, preload);
  }
  const std::string folder = libraries + "/verbs";
  if (access(folder.c_str(), F_OK) != 0) return absl::OkStatus();
  PrependToVariable("LD_LIBRARY_PATH", folder);
  // An outer run's tree would show the wrong devices.
  unsetenv(kSysfsVariable);
  if (preload == "none") return absl::OkStatus();

  // An RPATH outranks LD_LIBRARY_PATH, but not a library of the same soname that is loaded already.
  Preload(folder, "libfauxband-ibverbs.so");
  Preload(folder, "libfauxband-rdmacm.so");
  PrependToVariable("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (!all) return absl::OkStatus();

  const std::string tree = scratch + "/root";
  FAUX_RETURN_IF_ERROR(WriteSysfsTree(tree, settings));
  setenv(kSysfsVariable, tree.c_str(), 1);
  Preload(folder, "libfauxband-sysfs.so");
  return absl::OkStatus();
}

}  // namespace fauxband::dropin

#include "dropin/launch.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "emu/sysfs/tree.h"

namespace fauxband::dropin {
namespace {

// Ours go after what the user preloads, which may be a sanitizer or a tracer of the same calls.
void AddPreloaded(const std::string& folder, const char* file, Environment& environment) {
  // LD_PRELOAD splits at spaces. LD_LIBRARY_PATH does not, so a bare name is found through that.
  environment.Append("LD_PRELOAD",
                     absl::StrContains(folder, ' ') ? file : absl::StrCat(folder, "/", file));
}

}  // namespace

absl::StatusOr<Preload> ParsePreload(const std::string& text) {
  if (text == "all") return Preload::kAll;
  if (text == "verbs") return Preload::kVerbs;
  if (text == "none") return Preload::kNone;
  return ErrnoError(EINVAL, "expected all, verbs or none, not \"%s\"", text);
}

absl::Status AddDropIns(const std::string& libraries, const std::string& scratch,
                        const emu::Topology& topology, Preload preload, bool has_checks,
                        Environment& environment) {
  const std::string folder = libraries + "/verbs";
  if (access(folder.c_str(), F_OK) != 0) return absl::OkStatus();
  environment.Prepend("LD_LIBRARY_PATH", folder);
  // An outer run's tree would show the wrong devices.
  environment.Unset(emu::kSysfsVariable);
  if (preload == Preload::kNone) return absl::OkStatus();

  // An RPATH outranks LD_LIBRARY_PATH, but not a library of the same soname that is loaded already.
  AddPreloaded(folder, "libfauxband-ibverbs.so", environment);
  AddPreloaded(folder, "libfauxband-rdmacm.so", environment);
  AddPreloaded(folder, "libfauxband-watch.so", environment);
  if (has_checks) AddPreloaded(folder, "libfauxband-check.so", environment);
  environment.Prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (preload == Preload::kVerbs) return absl::OkStatus();

  const std::string tree = emu::SysfsRootIn(scratch);
  FAUX_RETURN_IF_ERROR(emu::WriteSysfsTrees(tree, topology));
  environment.Set(emu::kSysfsVariable, tree);
  environment.Set(emu::kSysfsHostsVariable, absl::StrCat(topology.hosts().size()));
  AddPreloaded(folder, "libfauxband-sysfs.so", environment);
  return absl::OkStatus();
}

}  // namespace fauxband::dropin

#include "cli/doctor_open.h"

#include <dat2/udat.h>
#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/child_environment.h"
#include "base/child_process.h"
#include "base/file.h"
#include "base/socket_address.h"

namespace fauxband::cli {
namespace {

constexpr std::chrono::seconds kTimeToOpen(20);
constexpr size_t kMaxOutput = 2000;

std::string AsOneLine(const std::string& output) {
  std::vector<absl::string_view> lines;
  for (const absl::string_view line : absl::StrSplit(output, '\n', absl::SkipWhitespace())) {
    lines.push_back(absl::StripPrefix(absl::StripAsciiWhitespace(line), "fauxband: "));
  }
  return absl::StrJoin(lines, "; ");
}

// The registry is loaded only here, so that the other commands start without it.
#define FAUX_DAT_CALL(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

// In the child. Gives the IA's address, or else the name of the DAT code.
absl::StatusOr<std::string> Open(registry::ProviderKey key, const std::string& library_folder) {
  void* const dat = dlopen((library_folder + "/libdat2.so.2").c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (dat == nullptr) return ErrnoError(ENOENT, "%s", dlerror());

  constexpr DAT_COUNT kAsyncLength = 8;
  DAT_EVD_HANDLE async_evd = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  DAT_IA_ATTR attributes = {};
  DAT_RETURN code = FAUX_DAT_CALL(dat, dat_ia_openv)(key.ia_name.data(), kAsyncLength, &async_evd,
                                                     &ia, key.major_version, key.minor_version,
                                                     key.thread_safe ? DAT_TRUE : DAT_FALSE);
  if (code == DAT_SUCCESS) {
    code =
        FAUX_DAT_CALL(dat, dat_ia_query)(ia, &async_evd, DAT_IA_FIELD_ALL, &attributes, 0, nullptr);
  }
  if (code != DAT_SUCCESS) {
    const char* type = "an unknown DAT code";
    const char* subtype = nullptr;
    FAUX_DAT_CALL(dat, dat_strerror)(code, &type, &subtype);
    return ErrnoError(EIO, "%s", type);
  }
  const auto address = SocketAddress::From(attributes.ia_address_ptr);
  FAUX_DAT_CALL(dat, dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG);
  return address ? address->WithPort(0).ToString() : "no IP address";
}

}  // namespace

absl::StatusOr<std::string> TryToOpen(const registry::ConfEntry& entry,
                                      const std::string& library_folder) {
  // The entry gets a dat.conf of its own, so that the registry cannot pick another of its name.
  FAUX_ASSIGN_OR_RETURN(const UniqueFd dat_conf, MemoryFile(registry::FormatConfEntry(entry)));
  const std::string path = absl::StrCat("/proc/self/fd/", dat_conf.get());
  Environment environment = Environment::OfThisProcess();
  environment.Set("DAT_OVERRIDE", path);

  const auto body = [&](int reply_fd) {
    environment.Install();
    const absl::StatusOr<std::string> address = Open(entry.key, library_folder);
    WriteAll(reply_fd, address.ok() ? *address : address.status().message());
    _exit(address.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
  };
  FAUX_ASSIGN_OR_RETURN(const ChildResult child,
                        RunInChild(body, {.time_limit = kTimeToOpen, .max_output = kMaxOutput}));
  std::string verdict = child.reply;
  if (child.timed_out) {
    verdict = absl::StrCat("no answer in ", kTimeToOpen.count(), " s");
  } else if (child.signal != 0) {
    verdict = absl::StrCat("the provider crashed (", strsignal(child.signal), ")");
  } else if (verdict.empty()) {
    verdict = "the provider ended the process";
  } else if (child.exit_status == EXIT_SUCCESS) {
    return verdict;
  }
  // The registry's messages cite our temporary dat.conf, which would mean nothing to the user.
  const std::string said = AsOneLine(absl::StrReplaceAll(child.output, {{path + ":1: ", ""}}));
  return ErrnoError(EIO, "%s%s%s", verdict, said.empty() ? "" : ": ", said);
}

}  // namespace fauxband::cli

#include "cli/doctor_open.h"

#include <dat2/udat.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/socket_address.h"

namespace fauxband::cli {
namespace {

constexpr unsigned kSecondsAllowed = 20;
constexpr size_t kMaxOutput = 2000;

std::string StartOf(const UniqueFd& file) { return ReadPart(file.get(), 0, kMaxOutput); }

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
  // Alone in a dat.conf, so that no other entry of the same name stands in for it.
  FAUX_ASSIGN_OR_RETURN(const UniqueFd dat_conf, MemoryFile(registry::FormatConfEntry(entry)));
  FAUX_ASSIGN_OR_RETURN(const UniqueFd output, MemoryFile());
  FAUX_ASSIGN_OR_RETURN(const UniqueFd answer, MemoryFile());
  const std::string path = absl::StrCat("/proc/self/fd/", dat_conf.get());

  // Our parent may have left it ignored, and then there would be no status to wait for.
  (void)std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) {
    (void)std::signal(SIGALRM, SIG_DFL);
    alarm(kSecondsAllowed);
    dup2(output.get(), STDOUT_FILENO);
    dup2(output.get(), STDERR_FILENO);
    setenv("DAT_OVERRIDE", path.c_str(), 1);
    const absl::StatusOr<std::string> address = Open(entry.key, library_folder);
    const absl::string_view text = address.ok() ? *address : address.status().message();
    dprintf(answer.get(), "%.*s", static_cast<int>(text.size()), text.data());
    (void)std::fflush(stdout);
    _exit(address.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
  }

  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return LastSystemError("waitpid");
  std::string verdict = StartOf(answer);
  if (WIFSIGNALED(status)) {
    verdict = WTERMSIG(status) == SIGALRM
                  ? absl::StrCat("no answer in ", kSecondsAllowed, " s")
                  : absl::StrCat("the provider crashed (", strsignal(WTERMSIG(status)), ")");
  } else if (verdict.empty()) {
    verdict = "the provider ended the process";
  } else if (WEXITSTATUS(status) == EXIT_SUCCESS) {
    return verdict;
  }
  // The user has never seen that dat.conf.
  const std::string said = AsOneLine(absl::StrReplaceAll(StartOf(output), {{path + ":1: ", ""}}));
  return ErrnoError(EIO, "%s%s%s", verdict, said.empty() ? "" : ": ", said);
}

}  // namespace fauxband::cli

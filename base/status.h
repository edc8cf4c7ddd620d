// absl::Status that remembers an errno, since the verbs ABI prescribes exact ones.

#pragma once

#include <cerrno>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace fauxband {

// `message` without the middle of any line that is too long to read, as one that quotes a user's
// file may be. Every error and report goes through this.
std::string Abridged(absl::string_view message);

absl::Status MakeErrnoError(int error, const std::string& reason);

// Out of line, so that a check which passes costs only its comparison.
template <typename... Args>
[[gnu::cold, gnu::noinline]] absl::Status ErrnoError(int error,
                                                     const absl::FormatSpec<Args...>& format,
                                                     const Args&... args) {
  return MakeErrnoError(error, absl::StrFormat(format, args...));
}

// The failure of the system call just made: "`what`: Permission denied".
absl::Status LastSystemError(absl::string_view what);

// 0 for OK, the errno that the status was made with, or else EINVAL.
int ErrnoOf(const absl::Status& status);

}  // namespace fauxband

#define FAUX_RETURN_IF_ERROR(expression)                                                \
  do {                                                                                  \
    if (absl::Status faux_status = (expression); !faux_status.ok()) return faux_status; \
  } while (false)

#define FAUX_JOIN_TOKENS(a, b) a##b
#define FAUX_JOIN(a, b) FAUX_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define FAUX_ASSIGN_OR_RETURN(target, expression)                                                 \
  auto FAUX_JOIN(faux_result_, __LINE__) = (expression);                                          \
  if (!FAUX_JOIN(faux_result_, __LINE__).ok()) return FAUX_JOIN(faux_result_, __LINE__).status(); \
  target = *std::move(FAUX_JOIN(faux_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

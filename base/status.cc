#include "base/status.h"

#include <cerrno>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace fauxband {
namespace {

constexpr absl::string_view kErrnoPayload = "fauxband/errno";

// The start of the UTF-8 character that has the byte at `index`.
size_t CharacterStart(absl::string_view text, size_t index) {
  const size_t least = index - 3;
  while (index > least && (text[index] & 0xc0) == 0x80) --index;
  return index;
}

// As absl::ErrnoToStatusCode, which Abseil has only from 2022.
absl::StatusCode CodeOfErrno(int error) {
  using Code = absl::StatusCode;
  const auto is = [error](auto... each) { return ((error == each) || ...); };
  if (is(EDEADLK, ESTALE)) return Code::kAborted;
  if (is(EADDRNOTAVAIL, EALREADY, EEXIST, ENOTUNIQ)) return Code::kAlreadyExists;
  if (is(ECANCELED)) return Code::kCancelled;
  if (is(ETIME, ETIMEDOUT)) return Code::kDeadlineExceeded;
  if (is(EADDRINUSE, EBADF, EBADFD, EBUSY, ECHILD, EISCONN, EISDIR, EISNAM, ENOTBLK, ENOTCONN,
         ENOTDIR, ENOTEMPTY, EPIPE, ESHUTDOWN, ETXTBSY, EUNATCH))
    return Code::kFailedPrecondition;
  if (is(E2BIG, EDESTADDRREQ, EDOM, EFAULT, EILSEQ, EINVAL, ENAMETOOLONG, ENOPROTOOPT, ENOSTR,
         ENOTSOCK, ENOTTY, EPROTOTYPE, ESPIPE))
    return Code::kInvalidArgument;
  if (is(ENODEV, ENOENT, ENOMEDIUM, ENXIO, ESRCH)) return Code::kNotFound;
  if (is(ECHRNG, EFBIG, EOVERFLOW, ERANGE)) return Code::kOutOfRange;
  if (is(EACCES, ENOKEY, EPERM, EROFS)) return Code::kPermissionDenied;
  if (is(EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENODATA, ENOMEM, ENOSPC, ENOSR, EUSERS))
    return Code::kResourceExhausted;
  if (is(EAGAIN, ECOMM, ECONNABORTED, ECONNREFUSED, ECONNRESET, EHOSTDOWN, EHOSTUNREACH, EINTR,
         ENETDOWN, ENETRESET, ENETUNREACH, ENOLCK, ENOLINK, ENONET))
    return Code::kUnavailable;
  if (is(EAFNOSUPPORT, ENOPKG, ENOSYS, ENOTSUP, EPFNOSUPPORT, EPROTONOSUPPORT, ESOCKTNOSUPPORT,
         EXDEV))
    return Code::kUnimplemented;
  return Code::kUnknown;
}

}  // namespace

std::string Abridged(absl::string_view message) {
  constexpr size_t kLongestLine = 1000;
  constexpr size_t kKeptAtEachEnd = 300;
  return absl::StrJoin(absl::StrSplit(message, '\n'), "\n",
                       [](std::string* out, absl::string_view line) {
                         if (line.size() <= kLongestLine) return absl::StrAppend(out, line);
                         const size_t from = CharacterStart(line, kKeptAtEachEnd);
                         const size_t to = CharacterStart(line, line.size() - kKeptAtEachEnd);
                         absl::StrAppend(out, line.substr(0, from), "[", to - from,
                                         " bytes left out]", line.substr(to));
                       });
}

absl::Status MakeErrnoError(int error, const std::string& reason) {
  // A library that fails without setting errno has still failed.
  if (error == 0) error = EIO;
  absl::Status status(CodeOfErrno(error), Abridged(reason));
  // From a view: clang 18 and GCC give the constructor that takes a string different names.
  status.SetPayload(kErrnoPayload, absl::Cord(absl::AlphaNum(error).Piece()));
  return status;
}

absl::Status LastSystemError(absl::string_view what) {
  const int error = errno;
  return ErrnoError(error, "%s: %s", what, std::generic_category().message(error));
}

int ErrnoOf(const absl::Status& status) {
  if (status.ok()) return 0;
  const auto payload = status.GetPayload(kErrnoPayload);
  int error = 0;
  return payload.has_value() && absl::SimpleAtoi(std::string(*payload), &error) ? error : EINVAL;
}

}  // namespace fauxband

// The C boundary. Every entry point that can fail runs its body through one of the Return
// functions, chosen by how the ABI has it report failure. Each of them also sets errno.

#pragma once

#include <new>
#include <type_traits>

#include "base/status.h"

namespace fauxband::dropin {

// Tells the user why `call` failed, sets errno, and returns it. No lock may be held.
int Refuse(const char* call, const absl::Status& status);

// EOPNOTSUPP.
absl::Status Lacks(const char* feature);

template <typename Body>
std::invoke_result_t<Body> Attempt(Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return ErrnoError(ENOMEM, "out of memory");
  }
}

// `body` gives a Status. The result is 0 or the error's number.
template <typename Body>
int ReturnErrno(const char* call, Body body) {
  const absl::Status status = Attempt(body);
  return status.ok() ? 0 : Refuse(call, status);
}

// `body` gives a Status. The result is 0 or -1.
template <typename Body>
int ReturnMinusOne(const char* call, Body body) {
  return ReturnErrno(call, body) == 0 ? 0 : -1;
}

// `body` gives a StatusOr<T>. The result is its value or `failure`.
template <typename T, typename Body>
T ReturnValue(const char* call, T failure, Body body) {
  const auto result = Attempt(body);
  if (result.ok()) return *result;
  Refuse(call, result.status());
  return failure;
}

// `body` gives a StatusOr<T*>. The result is its value or null.
template <typename Body>
auto ReturnPointer(const char* call, Body body) {
  return ReturnValue<typename std::invoke_result_t<Body>::value_type>(call, nullptr, body);
}

// Fails as a call with this type of result does: with null, or with the error's number.
template <typename Result>
Result Unsupported(const char* call, const char* feature) {
  const int error = Refuse(call, Lacks(feature));
  if constexpr (std::is_pointer_v<Result>) {
    return nullptr;
  } else {
    return error;
  }
}

// EINVAL if the argument called `name` is null.
inline absl::Status CheckGiven(const void* argument, const char* name) {
  return argument != nullptr ? absl::OkStatus() : ErrnoError(EINVAL, "%s is null", name);
}

}  // namespace fauxband::dropin

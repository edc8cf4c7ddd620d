// The DAT headers, and the making of DAT's return codes.
//
// The core answers in those codes and not in absl::Status: which code and subtype a call gives is
// the behaviour that it implements, and polling an empty EVD must not allocate.

#pragma once

// In the order in which they need each other.
// clang-format off
#include <netinet/in.h>
#include "registry/dat_api.h"
#include <dat2/dat_ib_extensions.h>
// clang-format on

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/status.h"

namespace fauxband::provider {

using registry::BadArgument;
using registry::BadHandle;
using registry::Error;

inline constexpr DAT_RETURN kOk = DAT_SUCCESS;
inline constexpr DAT_RETURN kNotSupported = Error(DAT_MODEL_NOT_SUPPORTED);

constexpr DAT_RETURN BadState(DAT_RETURN_SUBTYPE why) { return Error(DAT_INVALID_STATE, why); }

constexpr DAT_RETURN OutOf(DAT_RETURN_SUBTYPE resource) {
  return Error(DAT_INSUFFICIENT_RESOURCES, resource);
}

// The subtype for a call's argument, counting from 1.
constexpr DAT_RETURN_SUBTYPE Argument(int position) {
  return static_cast<DAT_RETURN_SUBTYPE>(DAT_INVALID_ARG1 + position - 1);
}

constexpr DAT_BOOLEAN Boolean(bool value) { return value ? DAT_TRUE : DAT_FALSE; }

// Returns `code`, which the DAT call must then return, and saves `reason` to be printed on stderr.
// A DAT_RETURN has no room for a reason.
[[gnu::cold, gnu::noinline]] DAT_RETURN Because(DAT_RETURN code, absl::string_view reason);

// Whether `code` is an ordinary result, such as an empty queue, which needs no explanation.
bool IsAnswer(DAT_RETURN code);

// Tells the user why `call` returns `code`.
[[gnu::cold, gnu::noinline]] void ExplainFailure(const char* call, DAT_RETURN code);

// The code for a failure of the transport, with its reason.
[[gnu::cold, gnu::noinline]] DAT_RETURN Refuse(const absl::Status& failure,
                                               DAT_RETURN_SUBTYPE resource);

// GEN-3: the arguments of a query.
DAT_RETURN CheckQuery(uint64_t mask, uint64_t all_fields, const void* result);

// For an output that the consumer may decline with null.
template <typename T, typename Value>
void SetIfWanted(T* output, const Value& value) {
  if (output != nullptr) *output = value;
}

// Fills in the part of an event that belongs to the InfiniBand extensions.
void Extend(DAT_EVENT& event, DAT_IB_EVENT_NUMBER number, const DAT_IB_EXTENSION_EVENT_DATA& data);

}  // namespace fauxband::provider

#define FAUX_RETURN_IF_REFUSED(expression)                                             \
  do {                                                                                 \
    if (const DAT_RETURN faux_code = (expression); faux_code != kOk) return faux_code; \
  } while (false)

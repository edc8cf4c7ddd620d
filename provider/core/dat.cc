#include "provider/core/dat.h"

#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/explain.h"

namespace fauxband::provider {
namespace {

// Holds the reason that Because was given until the DAT call returns and reports it. It has no
// destructor, so calls that a thread makes while it exits can still use it.
struct Reason {
  DAT_RETURN code;
  std::array<char, 512> text;
};
thread_local Reason last_reason = {};

std::string NameOf(DAT_RETURN code) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  if (dat_strerror(code, &type, &subtype) != kOk) return absl::StrFormat("%#x", code);
  return DAT_GET_SUBTYPE(code) == DAT_NO_SUBTYPE ? type : absl::StrCat(type, " (", subtype, ")");
}

DAT_RETURN CodeFor(const absl::Status& failure, DAT_RETURN_SUBTYPE resource) {
  switch (ErrnoOf(failure)) {
    case EOPNOTSUPP:
    case ENOSYS:
      return kNotSupported;
    case EAFNOSUPPORT:
      return Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    case EINVAL:
    case EFAULT:
      return BadArgument(DAT_NO_SUBTYPE);
    case EIO:
      return Error(DAT_INTERNAL_ERROR);
    default:
      return OutOf(resource);
  }
}

}  // namespace

DAT_RETURN Because(DAT_RETURN code, absl::string_view reason) {
  absl::SNPrintF(last_reason.text.data(), last_reason.text.size(), ": %s", reason);
  return last_reason.code = code;
}

bool IsAnswer(DAT_RETURN code) {
  const DAT_RETURN type = DAT_GET_TYPE(code);
  return type == DAT_QUEUE_EMPTY || type == DAT_TIMEOUT_EXPIRED || type == DAT_INTERRUPTED_CALL ||
         type == DAT_ABORT || code == BadState(DAT_INVALID_STATE_EVD_UNWAITABLE);
}

void ExplainFailure(const char* call, DAT_RETURN code) {
  const bool has_reason = std::exchange(last_reason.code, kOk) == code;
  const DAT_RETURN type = DAT_GET_TYPE(code);
  const bool is_lacking = type == DAT_MODEL_NOT_SUPPORTED || type == DAT_NOT_IMPLEMENTED;
  const auto explain = is_lacking ? ExplainIfRunFails : Explain;
  try {
    explain(absl::StrCat(call, ": ", NameOf(code), has_reason ? last_reason.text.data() : ""));
  } catch (const std::bad_alloc&) {
    // Without memory the explanation is skipped. The call still returns its code.
  }
}

DAT_RETURN Refuse(const absl::Status& failure, DAT_RETURN_SUBTYPE resource) {
  return Because(CodeFor(failure, resource), failure.message());
}

DAT_RETURN CheckQuery(uint64_t mask, uint64_t all_fields, const void* result) {
  if ((mask & ~all_fields) != 0) return BadArgument(DAT_INVALID_ARG2);
  return result == nullptr ? BadArgument(DAT_INVALID_ARG3) : kOk;
}

void Extend(DAT_EVENT& event, DAT_IB_EVENT_NUMBER number, const DAT_IB_EXTENSION_EVENT_DATA& data) {
  static_assert(sizeof data <= sizeof event.event_extension_data);
  event.event_number = static_cast<DAT_EVENT_NUMBER>(number);
  std::memcpy(event.event_extension_data, &data, sizeof data);
}

}  // namespace fauxband::provider

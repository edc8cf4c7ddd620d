#include "provider/core/dat.h"

#include <cstring>

#include "base/os.h"

namespace fauxband::provider {

DAT_RETURN Refuse(const absl::Status& failure, DAT_RETURN_SUBTYPE resource) {
  Report(failure.message());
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

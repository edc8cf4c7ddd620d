#include "registry/dat1/codes.h"

#include <algorithm>

namespace fauxband::dat1 {
namespace {

constexpr DAT_RETURN kClassMask = DAT_CLASS_ERROR | DAT_CLASS_WARNING;

uint32_t TypeToV1(uint32_t type) {
  switch (type) {
    case DAT_RESERVED_LMR:
      return v1::DAT_INVALID_STATE;
    case DAT_PORT_IN_USE:
      return v1::DAT_CONN_QUAL_IN_USE;
    case DAT_COMM_NOT_SUPPORTED:
      return v1::DAT_MODEL_NOT_SUPPORTED;
    case DAT_NOT_IMPLEMENTED:
      return v1::DAT_NOT_IMPLEMENTED;
    default:
      return type <= DAT_CONN_QUAL_UNAVAILABLE ? type : uint32_t{v1::DAT_INTERNAL_ERROR};
  }
}

// 2.0 put two subtypes into the middle of the list.
uint32_t SubtypeToV1(uint32_t subtype) {
  if (subtype < DAT_INVALID_HANDLE_CSP) return subtype;
  if (subtype == DAT_INVALID_HANDLE_CSP) return v1::DAT_INVALID_HANDLE1;
  if (subtype < DAT_INVALID_STATE_SRQ_SHUTDOWN) return subtype - 1;
  if (subtype == DAT_INVALID_STATE_SRQ_SHUTDOWN) return v1::DAT_INVALID_STATE_SRQ_ERROR;
  if (subtype <= DAT_THREAD_SAFETY_NOT_FOUND) return subtype - 2;
  return v1::DAT_NO_SUBTYPE;
}

}  // namespace

DAT_RETURN CodeToV1(DAT_RETURN code) {
  if (code == DAT_SUCCESS) return code;
  return (code & kClassMask) | TypeToV1(DAT_GET_TYPE(code)) | SubtypeToV1(DAT_GET_SUBTYPE(code));
}

std::optional<DAT_RETURN> CodeToV2(DAT_RETURN code) {
  uint32_t type = DAT_GET_TYPE(code);
  if (type == v1::DAT_NOT_IMPLEMENTED) {
    type = DAT_NOT_IMPLEMENTED;
  } else if (type > v1::DAT_CONN_QUAL_UNAVAILABLE) {
    return std::nullopt;
  }
  const uint32_t subtype = DAT_GET_SUBTYPE(code);
  if (subtype > v1::DAT_THREAD_SAFETY_NOT_FOUND) return std::nullopt;
  const uint32_t inserted = (subtype > v1::DAT_INVALID_HANDLE_SRQ ? 1 : 0) +
                            (subtype > v1::DAT_INVALID_STATE_SRQ_IN_USE ? 1 : 0);
  return (code & kClassMask) | type | (subtype + inserted);
}

DAT_RETURN WithoutArguments(DAT_RETURN code, std::initializer_list<int> added) {
  const uint32_t subtype = DAT_GET_SUBTYPE(code);
  if (subtype < v1::DAT_INVALID_ARG1 || subtype > v1::DAT_INVALID_ARG10) return code;
  const int position = static_cast<int>(subtype - v1::DAT_INVALID_ARG1) + 1;
  return code - std::ranges::count_if(added, [&](int extra) { return extra < position; });
}

}  // namespace fauxband::dat1

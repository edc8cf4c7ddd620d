// DAT 2.0 as a registry and its providers see it.

#pragma once

#include <dat2/dat_registry.h>
#include <dat2/udat.h>

// Maps a consumer's IA handle to the provider's, or the provider's to the consumer's.
extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other);

namespace fauxband::registry {

constexpr DAT_RETURN Error(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
  return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

constexpr DAT_RETURN BadHandle(DAT_RETURN_SUBTYPE kind) { return Error(DAT_INVALID_HANDLE, kind); }

constexpr DAT_RETURN BadArgument(DAT_RETURN_SUBTYPE position) {
  return Error(DAT_INVALID_PARAMETER, position);
}

}  // namespace fauxband::registry

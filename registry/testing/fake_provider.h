// A provider that opens, queries and closes adapters and does nothing else.

#pragma once

#include <cstdarg>
#include <string>

#include "registry/dat_api.h"

namespace fauxband::registry {

struct FakeProvider {
  struct Ia {
    const DAT_PROVIDER* table;
  };

  // What the extension call answers; it also stores its handle through its first argument.
  static constexpr DAT_RETURN kExtensionAnswer = Error(DAT_ABORT);

  // An IA points to the table, and the table's `extension` to this.
  DAT_PROVIDER table = {.extension = this,
                        .ia_query_func = Query,
                        .ia_close_func = Close,
                        .handle_extendedop_func = Extension};
  DAT_EXTENSION extension = DAT_EXTENSION_NONE;

  DAT_RETURN Open(DAT_COUNT async_length, DAT_IA_HANDLE* ia) const {
    if (async_length <= 0) return BadArgument(DAT_INVALID_ARG2);
    *ia = new Ia{&table};
    return DAT_SUCCESS;
  }

  static DAT_RETURN Query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE*, DAT_IA_ATTR_MASK, DAT_IA_ATTR* attr,
                          DAT_PROVIDER_ATTR_MASK, DAT_PROVIDER_ATTR*) {
    const auto* self = static_cast<FakeProvider*>(static_cast<Ia*>(ia)->table->extension);
    if (attr != nullptr) attr->extension_supported = self->extension;
    return DAT_SUCCESS;
  }

  // Acts as if the IA always had objects, so that only an abrupt close succeeds.
  static DAT_RETURN Close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    if (flags != DAT_CLOSE_ABRUPT_FLAG) return Error(DAT_INVALID_STATE);
    delete static_cast<Ia*>(ia);
    return DAT_SUCCESS;
  }

  static DAT_RETURN Extension(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list args) {
    if (operation == DAT_CLOSE_EXTENSION_BASE) {
      delete static_cast<std::string*>(handle);
      return DAT_SUCCESS;
    }
    DAT_HANDLE* result = va_arg(args, DAT_HANDLE*);
    if (operation == DAT_OPEN_EXTENSION_BASE) {
      *result = new std::string(static_cast<const char*>(handle));
      return DAT_SUCCESS;
    }
    *result = handle;
    return kExtensionAnswer;
  }
};

}  // namespace fauxband::registry

// The DAT calls that the registry answers itself.

#include <algorithm>
#include <cstdarg>
#include <cstring>
#include <new>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "registry/adapters.h"
#include "registry/dispatch.h"
#include "registry/providers.h"

namespace fauxband::registry {
namespace {

// No exception may reach a C caller.
template <typename Body>
DAT_RETURN Guarded(const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
  }
}

bool IsName(const char* name) {
  return name != nullptr && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH;
}

DAT_RETURN ChangeRegistration(DAT_RETURN (Providers::*change)(const ProviderKey&,
                                                              const DAT_PROVIDER*),
                              const DAT_PROVIDER* table, const DAT_PROVIDER_INFO* info) {
  if (table == nullptr) return BadArgument(DAT_INVALID_ARG1);
  if (info == nullptr || !IsName(info->ia_name)) return BadArgument(DAT_INVALID_ARG2);
  return Guarded([&] {
    const ProviderKey key = {info->ia_name, info->dapl_version_major, info->dapl_version_minor,
                             info->is_thread_safe != DAT_FALSE};
    return (Providers::Get().*change)(key, table);
  });
}

// What the provider of `key` says about the IA named `other`, if it can be opened and knows.
std::optional<bool> AskIfRelated(const ProviderKey& key, char* other) {
  constexpr DAT_COUNT kAsyncLength = 8;
  DAT_EVD_HANDLE async_evd = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  if (Adapters::Get().Open(key, kAsyncLength, &async_evd, &ia) != DAT_SUCCESS) return std::nullopt;
  DAT_BOOLEAN related = DAT_FALSE;
  const DAT_RETURN code = Ia(ia).Call(&DAT_PROVIDER::ia_ha_related_func, other, &related);
  Adapters::Get().Close(ia, DAT_CLOSE_ABRUPT_FLAG);
  if (code != DAT_SUCCESS) return std::nullopt;
  return related != DAT_FALSE;
}

DAT_HA_RELATIONSHIP Reconcile(std::optional<bool> first, std::optional<bool> second) {
  if (!first.has_value() && !second.has_value()) return DAT_HA_UNKNOWN;
  if (first.has_value() && second.has_value() && first != second) return DAT_HA_CONFLICTING;
  return first.value_or(false) || second.value_or(false) ? DAT_HA_TRUE : DAT_HA_FALSE;
}

DAT_RETURN ExtendedOperation(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list args) {
  if (operation == DAT_OPEN_EXTENSION_BASE) {
    const char* name = va_arg(args, const char*);
    if (!IsName(name)) return BadArgument(DAT_INVALID_ARG1);
    return Adapters::Get().OpenQuery(name, operation, args);
  }
  if (operation == DAT_CLOSE_EXTENSION_BASE) {
    return Adapters::Get().CloseQuery(handle, operation, args);
  }
  const Target target = AnyObject(handle);
  if (target.table() != nullptr && !provider_tables.HasExtensions(target.table())) {
    return Error(DAT_NOT_IMPLEMENTED);
  }
  return target.Call(&DAT_PROVIDER::handle_extendedop_func, operation, args);
}

}  // namespace

extern "C" {

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major_version, DAT_UINT32 minor_version,
                        DAT_BOOLEAN thread_safe) {
  if (!IsName(name)) return BadArgument(DAT_INVALID_ARG1);
  if (async_evd == nullptr) return BadArgument(DAT_INVALID_ARG3);
  if (ia == nullptr) return BadArgument(DAT_INVALID_ARG4);
  if (*async_evd != nullptr && *async_evd != DAT_EVD_ASYNC_EXISTS && !IsAddress(*async_evd)) {
    return BadHandle(DAT_INVALID_HANDLE_EVD_ASYNC);
  }
  return Guarded([&] {
    return Adapters::Get().Open({name, major_version, minor_version, thread_safe != DAT_FALSE},
                                async_length, async_evd, ia);
  });
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  return Guarded([&] { return Adapters::Get().Close(ia, flags); });
}

DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other) {
  if (other == nullptr) return BadArgument(DAT_INVALID_ARG2);
  DAT_IA_HANDLE found =
      IsAddress(handle) ? ia_handles.NumberOf(handle) : ia_handles.PointerOf(handle);
  if (found == nullptr) return BadHandle(DAT_INVALID_HANDLE_IA);
  *other = found;
  return DAT_SUCCESS;
}

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...) {
  va_list args;
  va_start(args, operation);
  const DAT_RETURN code = Guarded([&] { return ExtendedOperation(handle, operation, args); });
  va_end(args);
  return code;
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* table, const DAT_PROVIDER_INFO* info) {
  return ChangeRegistration(&Providers::Add, table, info);
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* table, const DAT_PROVIDER_INFO* info) {
  return ChangeRegistration(&Providers::Remove, table, info);
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]) {
  if (count == nullptr) return BadArgument(DAT_INVALID_ARG2);
  return Guarded([&]() -> DAT_RETURN {
    const absl::StatusOr<std::vector<ProviderKey>> keys = Providers::Get().ConfiguredKeys();
    *count = keys.ok() ? static_cast<DAT_COUNT>(keys->size()) : 0;
    if (!keys.ok()) {
      Report(absl::StrCat("cannot list providers: ", keys.status().message()));
      return Error(DAT_INTERNAL_ERROR);
    }
    if (capacity < *count) return BadArgument(DAT_INVALID_ARG1);
    if (list == nullptr || std::count(list, list + *count, nullptr) > 0) {
      return BadArgument(DAT_INVALID_ARG3);
    }
    for (DAT_COUNT i = 0; i < *count; ++i) *list[i] = InfoOf((*keys)[i]);
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                                          DAT_HA_RELATIONSHIP* relationship) {
  if (!IsName(first)) return BadArgument(DAT_INVALID_ARG1);
  if (!IsName(second)) return BadArgument(DAT_INVALID_ARG2);
  if (relationship == nullptr) return BadArgument(DAT_INVALID_ARG3);
  return Guarded([&]() -> DAT_RETURN {
    const std::vector<ProviderKey> first_keys = Providers::Get().KeysNamed(first);
    const std::vector<ProviderKey> second_keys = Providers::Get().KeysNamed(second);
    if (first_keys.empty() || second_keys.empty()) {
      return Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
    }
    *relationship =
        Reconcile(AskIfRelated(first_keys[0], second), AskIfRelated(second_keys[0], first));
    return DAT_SUCCESS;
  });
}

}  // extern "C"
}  // namespace fauxband::registry

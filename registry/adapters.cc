#include "registry/adapters.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "registry/dispatch.h"
#include "registry/handles.h"

namespace fauxband::registry {
namespace {

constexpr DAT_RETURN kNotFound = Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);

DAT_RETURN FailOpen(const std::string& name, DAT_RETURN code, absl::string_view reason) {
  Report(absl::StrCat("cannot open IA ", Quoted(name), ": ", reason));
  return code;
}

std::string DescribeRefusal(DAT_RETURN code) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  dat_strerror(code, &type, &subtype);
  return absl::StrCat("its provider answered ", type, *subtype != '\0' ? " " : "", subtype);
}

bool ReportsExtensions(const DAT_PROVIDER& table, DAT_IA_HANDLE ia) {
  DAT_IA_ATTR attr = {};
  DAT_EVD_HANDLE async_evd = nullptr;
  return CallEntry(table.ia_query_func, ia, &async_evd, DAT_IA_FIELD_ALL, &attr,
                   DAT_PROVIDER_FIELD_NONE, nullptr) == DAT_SUCCESS &&
         attr.extension_supported != DAT_EXTENSION_NONE;
}

}  // namespace

Adapters& Adapters::Get() {
  // Never destroyed: programs close adapters from exit handlers.
  static auto* const adapters = new Adapters;
  return *adapters;
}

DAT_RETURN Adapters::Open(const ProviderKey& key, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                          DAT_IA_HANDLE* ia) {
  absl::StatusOr<Providers::Lease> lease = Providers::Get().Acquire(key);
  if (!lease.ok()) return FailOpen(key.ia_name, kNotFound, lease.status().message());
  const DAT_PROVIDER& table = *(*lease)->table;

  DAT_IA_HANDLE number = nullptr;
  {
    const MutexLock lock(mutex_);
    number = ia_handles.Reserve();
  }
  if (number == nullptr) {
    return FailOpen(key.ia_name, Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY),
                    absl::StrCat("the limit is ", IaHandles::kCapacity, " open IAs"));
  }

  std::string name = key.ia_name;
  DAT_IA_HANDLE pointer = nullptr;
  DAT_RETURN code = CallEntry(table.ia_open_func, name.data(), async_length, async_evd, &pointer);
  if (code == DAT_SUCCESS && !IsAddress(pointer)) code = Error(DAT_INTERNAL_ERROR);
  const bool has_extensions = code == DAT_SUCCESS && ReportsExtensions(table, pointer);

  if (code != DAT_SUCCESS) {
    {
      const MutexLock lock(mutex_);
      ia_handles.Release(number);
    }
    return FailOpen(key.ia_name, code, DescribeRefusal(code));
  }
  const MutexLock lock(mutex_);
  if (has_extensions) provider_tables.NoteExtensions(DAT_HANDLE_TO_PROVIDER(pointer));
  open_.emplace(number, *std::move(lease));
  ia_handles.Bind(number, pointer);
  *ia = number;
  return DAT_SUCCESS;
}

DAT_RETURN Adapters::Close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  DAT_IA_HANDLE number = IsAddress(ia) ? ia_handles.NumberOf(ia) : ia;
  // Declared before the lock, so that it is destroyed after the unlock: it may run the provider's
  // fini.
  Leases::node_type claim = Claim(&Adapters::open_, number);
  if (claim.empty()) return BadHandle(DAT_INVALID_HANDLE_IA);
  const DAT_RETURN code = Ia(number).Call(&DAT_PROVIDER::ia_close_func, flags);

  const MutexLock lock(mutex_);
  if (code == DAT_SUCCESS) {
    ia_handles.Release(number);
  } else {
    open_.insert(std::move(claim));
  }
  return code;
}

DAT_RETURN Adapters::OpenQuery(const std::string& name, DAT_EXTENDED_OP operation, va_list args) {
  va_list ahead;
  va_copy(ahead, args);
  const DAT_IA_HANDLE* ia = va_arg(ahead, DAT_IA_HANDLE*);
  va_end(ahead);
  if (ia == nullptr) return BadArgument(DAT_INVALID_ARG2);

  // The caller cannot say which thread safety it wants, so either will do.
  const std::vector<ProviderKey> keys = Providers::Get().KeysNamed(name);
  const bool thread_safe = std::ranges::all_of(keys, &ProviderKey::thread_safe);
  absl::StatusOr<Providers::Lease> lease =
      Providers::Get().Acquire({.ia_name = name, .thread_safe = thread_safe});
  if (!lease.ok()) return FailOpen(name, kNotFound, lease.status().message());

  std::string name_as_handle = name;
  const DAT_RETURN code =
      CallEntry((*lease)->table->handle_extendedop_func, name_as_handle.data(), operation, args);
  if (code != DAT_SUCCESS) return FailOpen(name, code, DescribeRefusal(code));
  const MutexLock lock(mutex_);
  queried_.emplace(*ia, *std::move(lease));
  return DAT_SUCCESS;
}

DAT_RETURN Adapters::CloseQuery(DAT_IA_HANDLE ia, DAT_EXTENDED_OP operation, va_list args) {
  Leases::node_type claim = Claim(&Adapters::queried_, ia);
  if (claim.empty()) return BadHandle(DAT_INVALID_HANDLE_IA);
  const DAT_RETURN code =
      CallEntry(claim.mapped()->table->handle_extendedop_func, ia, operation, args);
  if (code != DAT_SUCCESS) {
    const MutexLock lock(mutex_);
    queried_.insert(std::move(claim));
  }
  return code;
}

Adapters::Leases::node_type Adapters::Claim(Leases Adapters::*leases, DAT_IA_HANDLE ia) {
  const MutexLock lock(mutex_);
  return (this->*leases).extract(ia);
}

}  // namespace fauxband::registry

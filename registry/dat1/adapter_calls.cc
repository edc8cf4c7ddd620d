// The DAT 1.2 calls on the registry and on adapters.

#include <algorithm>
#include <new>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/os.h"
#include "registry/dat1/dat2.h"
#include "registry/dat1/lmr_index.h"
#include "registry/dat1/structures.h"

namespace fauxband::v1 {
namespace {

using dat1::BadArgumentV1;
using dat1::Call;
using dat1::Dat2;
using dat1::LmrIndex;

constexpr DAT_UINT32 kMajorVersion = 1;
constexpr DAT_UINT32 kMinorVersion = 2;

// By this a program tells Solaris that it can cope with relaxed ordering, which we never ask for.
constexpr std::string_view kRelaxedOrderingPrefix = "RO_AWARE_";

// The entries of dat.conf that a 1.2 program can open, as it would ask for them.
DAT_RETURN ListUsable(std::vector<DAT_PROVIDER_INFO>& usable) {
  DAT_COUNT count = 0;
  DAT_RETURN code = Call(&Dat2::dat_registry_list_providers, 0, &count, nullptr);
  if (DAT_GET_TYPE(code) == DAT_INTERNAL_ERROR) return code;
  if (count <= 0) return DAT_SUCCESS;

  std::vector<::DAT_PROVIDER_INFO> all(count);
  std::vector<::DAT_PROVIDER_INFO*> pointers(count);
  std::ranges::transform(all, pointers.begin(), [](auto& info) { return &info; });
  code = Call(&Dat2::dat_registry_list_providers, count, &count, pointers.data());
  if (code != DAT_SUCCESS) return code;

  for (const ::DAT_PROVIDER_INFO& entry : all) {
    auto info = dat1::Same<DAT_PROVIDER_INFO>(entry);
    const bool listed = std::ranges::any_of(usable, [&](const DAT_PROVIDER_INFO& other) {
      return std::string_view(other.ia_name) == info.ia_name &&
             other.is_thread_safe == info.is_thread_safe;
    });
    if (listed || info.dapl_version_major != DAT_VERSION_MAJOR) continue;
    info.dapl_version_major = kMajorVersion;
    info.dapl_version_minor = kMinorVersion;
    usable.push_back(info);
  }
  return DAT_SUCCESS;
}

}  // namespace

DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]) {
  if (count == nullptr) return BadArgumentV1(2);
  *count = 0;
  std::vector<DAT_PROVIDER_INFO> usable;
  try {
    if (const DAT_RETURN code = ListUsable(usable); code != DAT_SUCCESS) return code;
  } catch (const std::bad_alloc&) {
    return dat1::kOutOfMemoryV1;
  }
  *count = static_cast<DAT_COUNT>(usable.size());
  if (capacity < *count) return BadArgumentV1(1);
  if (list == nullptr || std::count(list, list + *count, nullptr) > 0) return BadArgumentV1(3);
  for (DAT_COUNT i = 0; i < *count; ++i) *list[i] = usable[i];
  return DAT_SUCCESS;
}

DAT_RETURN dat_strerror(DAT_RETURN code, const char** type, const char** subtype) {
  const bool is_solaris_only = DAT_GET_SUBTYPE(code) == DAT_INVALID_RO_COOKIE;
  constexpr DAT_RETURN kUnknownToBoth = 0x0FFEFFFF;
  const DAT_RETURN translated =
      dat1::CodeToV2(is_solaris_only ? code & ~DAT_SUBTYPE_MASK : code).value_or(kUnknownToBoth);
  const DAT_RETURN outcome = Call(&Dat2::dat_strerror, translated, type, subtype);
  if (outcome == DAT_SUCCESS && is_solaris_only) *subtype = "DAT_INVALID_RO_COOKIE";
  return outcome;
}

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major_version, DAT_UINT32 minor_version,
                        DAT_BOOLEAN thread_safe) {
  if (name == nullptr) return BadArgumentV1(1);
  if (major_version != kMajorVersion || minor_version > kMinorVersion) {
    Report(absl::StrFormat(
        "cannot open an IA: wrong version: the program asks for DAT %d.%d, and libdat.so.1 is 1.2",
        major_version, minor_version));
    return dat1::CodeToV1(registry::Error(::DAT_PROVIDER_NOT_FOUND, ::DAT_NAME_NOT_REGISTERED));
  }
  if (std::string_view(name).starts_with(kRelaxedOrderingPrefix)) {
    name += kRelaxedOrderingPrefix.size();
  }
  return Call(&Dat2::dat_ia_openv, name, async_length, async_evd, ia, DAT_VERSION_MAJOR,
              DAT_VERSION_MINOR, thread_safe);
}

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr) {
  const std::optional<uint64_t> ia_mask2 = dat1::IaMaskToV2(ia_mask);
  if (!ia_mask2.has_value()) return BadArgumentV1(3);
  const std::optional<uint64_t> provider_mask2 = dat1::ProviderMaskToV2(provider_mask);
  if (!provider_mask2.has_value()) return BadArgumentV1(5);

  ::DAT_IA_ATTR ia_attr2 = {};
  ::DAT_PROVIDER_ATTR provider_attr2 = {};
  const DAT_RETURN code =
      Call(&Dat2::dat_ia_query, ia, async_evd, *ia_mask2, ia_attr != nullptr ? &ia_attr2 : nullptr,
           *provider_mask2, provider_attr != nullptr ? &provider_attr2 : nullptr);
  if (code != DAT_SUCCESS) return code;
  if (ia_attr != nullptr) *ia_attr = dat1::ToV1(ia_attr2);
  if (provider_attr != nullptr) dat1::ToV1(provider_attr2, *provider_attr);
  return DAT_SUCCESS;
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  DAT_IA_HANDLE number = dat1::ConsumersHandle(ia);
  const LmrIndex::Mark before = LmrIndex::Get().mark();
  const DAT_RETURN code = Call(&Dat2::dat_ia_close, ia, flags);
  if (code == DAT_SUCCESS) LmrIndex::Get().RemoveAllOf(number, before);
  return code;
}

}  // namespace fauxband::v1

// Calling DAT 2.0 on behalf of a DAT 1.2 program.

#pragma once

#include <cstdint>
#include <optional>

#include "registry/dat1/both_versions.h"
#include "registry/dat1/codes.h"
#include "registry/dat1/same.h"

namespace fauxband::dat1 {

// libdat2's functions. A call by name would come straight back to this library.
struct Dat2 {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define FAUX_DECLARE_ENTRY(name) decltype(&::name) name;
  FAUX_DAT1_CALLS(FAUX_DECLARE_ENTRY)
#undef FAUX_DECLARE_ENTRY

  static const Dat2& Get();
};

// Makes a 2.0 call, and returns its code as 1.2 has it. An argument of a 1.2 type must have the
// layout of its 2.0 counterpart.
template <typename... Parameters, typename... Args>
DAT_RETURN Call(DAT_RETURN (*Dat2::*entry)(Parameters...), Args... args) {
  DAT_RETURN (*const function)(Parameters...) = Dat2::Get().*entry;
  return CodeToV1(function != nullptr ? function(Same<Parameters>(args)...)
                                      : registry::Error(DAT_NOT_IMPLEMENTED));
}

// A query whose result `convert` translates. A null result is left for the provider to refuse.
template <typename Mask, typename Param, typename V1Param>
DAT_RETURN Query(DAT_RETURN (*Dat2::*entry)(DAT_HANDLE, Mask, Param*), DAT_HANDLE handle,
                 std::optional<uint64_t> mask, V1Param* result, V1Param (*convert)(const Param&)) {
  if (!mask.has_value()) return BadArgumentV1(2);
  Param param = {};
  const DAT_RETURN code =
      Call(entry, handle, static_cast<Mask>(*mask), result != nullptr ? &param : nullptr);
  if (code == DAT_SUCCESS && result != nullptr) *result = convert(param);
  return code;
}

// The handle by which consumers know this IA. Some providers return their own pointer in its place.
DAT_IA_HANDLE ConsumersHandle(DAT_IA_HANDLE ia);

}  // namespace fauxband::dat1

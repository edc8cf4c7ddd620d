// Return codes, from one version to the other.

#pragma once

#include <initializer_list>
#include <optional>

#include "registry/dat1/both_versions.h"

namespace fauxband::dat1 {

// What 1.2 has no name for becomes the nearest thing that it has.
DAT_RETURN CodeToV1(DAT_RETURN code);

// Nothing if the code is not one of 1.2's, or has no counterpart.
std::optional<DAT_RETURN> CodeToV2(DAT_RETURN code);

inline constexpr DAT_RETURN kOutOfMemoryV1 =
    DAT_CLASS_ERROR | v1::DAT_INSUFFICIENT_RESOURCES | v1::DAT_RESOURCE_MEMORY;

constexpr DAT_RETURN BadArgumentV1(int position) {
  return DAT_CLASS_ERROR | v1::DAT_INVALID_PARAMETER | (v1::DAT_INVALID_ARG1 + position - 1);
}

// For a call to which 2.0 added arguments at the positions `added`: renumbers the argument that
// `code` blames to its position in 1.2. If it blames an added one, the next argument is blamed.
DAT_RETURN WithoutArguments(DAT_RETURN code, std::initializer_list<int> added);

}  // namespace fauxband::dat1

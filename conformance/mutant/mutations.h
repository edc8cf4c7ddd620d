// Ways to make a good provider break one rule.

#pragma once

#include <span>

#include "conformance/fixture/dat.h"

namespace fauxband::conformance {

struct Mutation {
  const char* name;
  const char* rule;
  // A case of that rule which must notice.
  const char* caught_by;
  // Replaces entries of a provider's table with ones that call `original`.
  void (*apply)(DAT_PROVIDER& table);
};

std::span<const Mutation> Mutations();

// The table as it was before the mutation.
inline DAT_PROVIDER original;

}  // namespace fauxband::conformance

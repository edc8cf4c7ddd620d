// A seccomp filter, which only saves time: a run is the same without it. With it a thread does not
// stop for the calls that we would only pass on, and stops once, not twice, for those that we
// answer.

#pragma once

#include "lockstep/tracee.h"

namespace fauxband::lockstep {

bool PassesFilter(const Call& call);
bool CanFilter();
// For the calling process and all that it starts. Their other calls fail unless they are traced.
bool InstallFilter();

}  // namespace fauxband::lockstep

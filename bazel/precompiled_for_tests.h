// The library headers that --config=quick parses once for all other sources, and ci/lint for all.

#include "bazel/precompiled.h"
#include "gmock/gmock.h"

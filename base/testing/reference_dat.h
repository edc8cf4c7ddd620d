// The reference DAT implementation and its test programs, which Debian has dropped after
// release 12.

#pragma once

#include <filesystem>

#include "gtest/gtest.h"

// Its package brings the reference registry and providers along.
#define SKIP_WITHOUT_REFERENCE_DAT()                   \
  do {                                                 \
    if (!std::filesystem::exists("/usr/bin/dapltest")) \
      GTEST_SKIP() << "dapl2-utils is not installed";  \
  } while (false)

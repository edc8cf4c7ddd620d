#pragma once

#include <string>

#include "gtest/gtest.h"

namespace fauxband {

// What any thread writes to standard error while `body` runs.
template <typename Body>
std::string StderrOf(const Body& body) {
  testing::internal::CaptureStderr();
  body();
  return testing::internal::GetCapturedStderr();
}

}  // namespace fauxband

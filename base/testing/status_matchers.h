// GoogleTest helpers for absl::Status and absl::StatusOr.

#pragma once

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>

#include "base/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// For set-up that a test cannot go on without.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::cerr << "test set-up failed: " << result.status() << '\n';
    std::abort();
  }
  return *std::move(result);
}

MATCHER_P(FailsWith, error, "") {
  *result_listener << StatusOf(arg);
  return ErrnoOf(StatusOf(arg)) == error;
}

MATCHER_P(FailsSaying, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return !status.ok() && status.message().find(text) != absl::string_view::npos;
}

}  // namespace fauxband

#define EXPECT_OK(expression) EXPECT_EQ(::fauxband::StatusOf(expression), absl::OkStatus())
#define ASSERT_OK(expression) ASSERT_EQ(::fauxband::StatusOf(expression), absl::OkStatus())

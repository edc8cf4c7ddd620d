#pragma once

#include <memory>
#include <vector>

#include "base/status.h"
#include "base/waiting.h"

namespace fauxband {

// Runs `function` on a thread of its own, also whenever one of `descriptors` is readable. The
// function must leave them unreadable.
absl::StatusOr<std::unique_ptr<Service>> StartServiceThread(ServiceFunction function,
                                                            const std::vector<int>& descriptors);

}  // namespace fauxband

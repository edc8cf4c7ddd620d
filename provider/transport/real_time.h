// Waiting on the real clock, for any backend that runs on it.

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/status.h"
#include "provider/transport/waiting.h"

namespace fauxband::transport {

std::shared_ptr<Notifier> CreateRealTimeNotifier();

// Runs `function` on a thread of its own, also whenever one of `descriptors` is readable. The
// function must leave them unreadable; the core's does so by calling NextEvent until it is empty.
absl::StatusOr<std::unique_ptr<Service>> StartServiceThread(ServiceFunction function,
                                                            const std::vector<int>& descriptors);

}  // namespace fauxband::transport

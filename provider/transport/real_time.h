// Waiting on the real clock, for any backend that runs on it.

#pragma once

#include <functional>
#include <memory>

#include "provider/transport/waiting.h"

namespace fauxband::transport {

std::shared_ptr<Notifier> CreateRealTimeNotifier();

}  // namespace fauxband::transport

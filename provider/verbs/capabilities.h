#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "base/status.h"
#include "provider/transport/device.h"

namespace fauxband::verbs {

// Asks the device what it can do. Fills every field but the address.
absl::StatusOr<transport::DeviceInfo> QueryCapabilities(ibv_context& context, uint8_t port);

}  // namespace fauxband::verbs

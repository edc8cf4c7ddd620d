#pragma once

#include "provider/transport/device.h"

namespace fauxband::provider {

// Each provider library defines this once, beside the core.
const transport::Backend& LinkedBackend();

}  // namespace fauxband::provider

// The transport on libibverbs and librdmacm: InfiniBand, RoCE and iWARP.

#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "provider/transport/device.h"

namespace fauxband::verbs {

// See instance_data.h for the forms of `instance_data`.
absl::StatusOr<std::unique_ptr<transport::Device>> OpenDevice(const std::string& instance_data);

}  // namespace fauxband::verbs

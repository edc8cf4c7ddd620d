// What the emulator asks of the machine that it runs on.

#pragma once

#include <cstdint>

#include "base/socket_address.h"
#include "base/status.h"

namespace fauxband::emu {

bool IsLocalAddress(const SocketAddress& address);

// EFAULT unless the whole range is mapped with the rights asked for. A large range is not touched.
absl::Status CheckMapping(const void* address, uint64_t length, bool writable);

}  // namespace fauxband::emu

// The transport's listeners and connections, on the emulator's connection manager.

#pragma once

#include <memory>

#include "provider/emulated/context.h"
#include "provider/transport/connection.h"

namespace fauxband::emulated {

absl::StatusOr<std::unique_ptr<transport::Listener>> Listen(Context& context, transport::Tag tag,
                                                            uint16_t port);
absl::StatusOr<std::unique_ptr<transport::Connection>> Connect(
    Context& context, const SocketAddress& remote, const transport::ConnectionOffer& offer);

}  // namespace fauxband::emulated

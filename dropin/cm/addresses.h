// The addresses of rdma_cm as the emulator's connection manager knows them.
//
// An AF_IB address stands for the IPv6 address that equals its GID, with the low 16 bits of its
// service id as the port.

#pragma once

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "base/socket_address.h"
#include "base/status.h"
#include "emu/topology/topology.h"

namespace fauxband::dropin {

absl::StatusOr<SocketAddress> FromProgram(const sockaddr* address);
// As AF_IB if `as_ib`, and otherwise in the address's own family.
sockaddr_storage ForProgram(const SocketAddress& address, bool as_ib, int port_space);
// 0 for an unknown family.
socklen_t SizeOf(const sockaddr& address);

// What a wildcard destination stands for: `own` for IPv4, or ::1, with the port of `address`.
SocketAddress OwnAddressLike(const SocketAddress& address, const SocketAddress& own);
// The address of `port` of the same kind as `address`: IPv4, IPv4-mapped or link-local.
SocketAddress AddressOfPortLike(const SocketAddress& address, const emu::Topology& topology,
                                emu::PortId port);
bool IsMulticast(const SocketAddress& address);
// The path to the group that a multicast address names.
ibv_ah_attr PathToGroup(const SocketAddress& address, bool is_gid, const ibv_ah_attr& to_self);

// 127.0.0.1 is the address of device 0, but on Linux it is that of no device, and programs bind to
// `localhost` to mean any. rdma_getaddrinfo gives this for that name, with a mark in its padding.
sockaddr_in LocalhostOfNoDevice();
bool IsLocalhostOfNoDevice(const sockaddr& address);

}  // namespace fauxband::dropin

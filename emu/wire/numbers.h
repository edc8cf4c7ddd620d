// The numbering of the fabric: processes, ports, QPs and packets.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "base/socket_address.h"

namespace fauxband::emu {

// A process on a fabric: 1 for the first to join, and so on. No number is used twice.
using ProcessNumber = uint32_t;

inline constexpr int kMaxHosts = 250;
inline constexpr int kMaxDevices = 16;
inline constexpr int kMaxPortsPerDevice = 2;
inline constexpr int kPortIdsPerHost = kMaxDevices * kMaxPortsPerDevice;

using HostIndex = uint16_t;

// The hosts whose devices a process has: its own, or in a simulation all of them.
struct HostRange {
  bool contains(HostIndex host) const { return host >= first && host < first + count; }

  HostIndex first;
  HostIndex count;
};

// One port of one device of one host. It does not depend on how many others there are, so processes
// that disagree on that still agree on this. A device goes by the id of its port 1.
using PortId = uint16_t;
inline constexpr PortId kNoPort = 0xffff;

constexpr PortId PortAt(HostIndex host, int device, int port_number = 1) {
  return host * kPortIdsPerHost + (port_number - 1) * kMaxDevices + device;
}
constexpr HostIndex HostOf(PortId port) { return port / kPortIdsPerHost; }
constexpr int DeviceIndexOf(PortId port) { return port % kMaxDevices; }
constexpr uint8_t PortNumberOf(PortId port) { return port % kPortIdsPerHost / kMaxDevices + 1; }
constexpr PortId DeviceOf(PortId port) { return PortAt(HostOf(port), DeviceIndexOf(port)); }

// With `--wire`, the first port of the first host is on a real network. Each process gives the
// other addresses there the ids that follow those of all hosts, in the order in which it meets
// them.
inline constexpr PortId kWirePort = PortAt(0, 0);
// The sender of a datagram from the wire. Its routing header has the address.
inline constexpr PortId kAnyRemotePort = PortAt(kMaxHosts, 0);
constexpr bool IsRemote(PortId port) { return port >= kAnyRemotePort && port != kNoPort; }

// The id of a connection over the wire has at most this many bits.
inline constexpr int kCommIdBits = 18;

// A full member of the default partition.
inline constexpr uint16_t kDefaultPkey = 0xffff;

// QP 1, on which a host's kernel takes CM messages.
inline constexpr uint32_t kGsiQp = 1;
inline constexpr uint32_t kMulticastQp = 0xffffff;

// A process leases QP numbers from its host in blocks of this many. The blocks that hold QP 0 and
// the multicast QP are never leased.
inline constexpr uint32_t kQpBlockSize = 1024;
inline constexpr uint32_t kFirstQpBlock = 1;
inline constexpr uint32_t kLastQpBlock = kMulticastQp / kQpBlockSize - 1;

// Both ends count packets in 64 bits. The wire carries the low 24, the PSN.
using Sequence = int64_t;

inline constexpr uint32_t kPsnMask = 0xffffff;
inline constexpr Sequence kPsnWindow = 1 << 23;

constexpr uint32_t PsnOf(Sequence sequence) { return static_cast<uint32_t>(sequence) & kPsnMask; }

// The sequence number with this PSN in [near - kPsnWindow, near + kPsnWindow).
constexpr Sequence Widen(uint32_t psn, Sequence near) {
  const Sequence ahead = (psn - PsnOf(near)) & kPsnMask;
  return near + (ahead < kPsnWindow ? ahead : ahead - 2 * kPsnWindow);
}

inline constexpr uint16_t kFirstMulticastLid = 0xc000;

ibv_gid GidOf(const SocketAddress& address);
// Of the family AF_INET if the GID is an IPv4 address.
SocketAddress AddressOfGid(const ibv_gid& gid);

bool SameGid(const ibv_gid& a, const ibv_gid& b);
bool IsIpv4Gid(const ibv_gid& gid);
bool IsMulticastGid(const ibv_gid& gid);

}  // namespace fauxband::emu

// The numbering of the fabric: members, QPs, packets and devices.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "base/socket_address.h"

namespace fauxband::emu {

// A process on a fabric. It owns the block of QP numbers whose top nine bits are its own number,
// so numbers are unique across processes and say where a packet must go.
using Member = uint32_t;

inline constexpr uint32_t kQpBlockSize = 1 << 15;
inline constexpr Member kFirstMember = 1;
inline constexpr Member kLastMember = 510;
inline constexpr uint32_t kMulticastQp = 0xffffff;

constexpr Member MemberOf(uint32_t qp_number) { return qp_number / kQpBlockSize; }
// Where a member's connection manager listens. Its ordinary QPs come after it.
constexpr uint32_t ManagementQp(Member member) { return member * kQpBlockSize + 1; }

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

// Each device has one port, whose names all follow from the device's index.
using DeviceIndex = uint8_t;

inline constexpr DeviceIndex kNoDevice = 0xff;
inline constexpr uint8_t kPortNumber = 1;
inline constexpr uint16_t kFirstMulticastLid = 0xc000;

constexpr uint16_t LidOf(DeviceIndex device) { return device + 1; }
constexpr uint64_t GuidOf(DeviceIndex device) { return 0x02faba'fffe'000000 + device + 1; }
SocketAddress AddressOf(DeviceIndex device);
ibv_gid LinkLocalGidOf(DeviceIndex device);
ibv_gid GidOf(const SocketAddress& address);

bool SameGid(const ibv_gid& a, const ibv_gid& b);
bool IsIpv4Gid(const ibv_gid& gid);
bool IsMulticastGid(const ibv_gid& gid);

}  // namespace fauxband::emu

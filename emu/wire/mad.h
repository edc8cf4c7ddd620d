// The management datagrams on QP 1: InfiniBand's CM and SIDR messages, and our probes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "emu/wire/frame.h"
#include "emu/wire/roce.h"
#include "emu/wire/wire_writer.h"

namespace fauxband::emu {

inline constexpr size_t kMadSize = 256;

enum class MadClass : uint8_t {
  kCm = 0x07,
  // The first of the classes in which a vendor is named. Other stacks drop what they do not know.
  kVendor = 0x30,
};

enum class MadAttribute : uint16_t {
  kProbe = 0x01,
  kProbeEcho,

  kReq = 0x10,
  kMra,
  kRej,
  kRep,
  kRtu,
  kDreq,
  kDrep,
  kSidrReq,
  kSidrRep,
};

// Where a MAD has the fields that say which process it is for.
inline constexpr size_t kMadAttributeOffset = 16;
inline constexpr size_t kSidrRequestIdOffset = 24;
inline constexpr size_t kRemoteCommIdOffset = 28;
inline constexpr size_t kProbedQpOffset = 40;

// Each process numbers its own connections, and a MAD's ids must differ within a host. So their
// high bits hold the block of the process's management QP. This goes either way.
constexpr uint32_t SwitchCommId(uint32_t management_qp, uint32_t id) {
  return id == 0 ? 0 : (management_qp / kQpBlockSize << kCommIdBits) ^ id;
}

// For a kManagement frame or a probe. False if InfiniBand has no such message.
bool WriteMad(const Frame& frame, const PacketEnds& ends, WireWriter& out);

// Makes `header` that of the frame, and writes the frame's payload. False if the MAD is malformed,
// or of another kind.
bool ReadMad(std::span<const std::byte> mad, const UdpHeaders& headers, Header& header,
             WireWriter& payload);

}  // namespace fauxband::emu

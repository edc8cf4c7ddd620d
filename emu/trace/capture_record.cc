#include "emu/trace/capture_record.h"

#include <algorithm>
#include <array>

namespace fauxband::emu {

void AppendCaptureRecord(Time when, const UdpHeaders& headers, std::span<const std::byte> packet,
                         std::string& out) {
  const auto append = [&out](std::span<const std::byte> bytes) {
    out.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  std::array<std::byte, kMaxOuterHeaders> outer_room;
  WireWriter outer(outer_room);
  WriteOuterHeaders(headers, packet.size(), outer);
  // Only one that is malformed is longer.
  const std::span<const std::byte> kept = packet.first(std::min(packet.size(), kMaxPacketSize));
  std::array<std::byte, 16> head_room;
  WireWriter head(head_room);
  head.Number(4, when.count() / std::nano::den).Number(4, when.count() % std::nano::den);
  head.Number(4, outer.size() + kept.size()).Number(4, outer.size() + packet.size());
  append(head.written());
  append(outer.written());
  append(kept);
}

}  // namespace fauxband::emu

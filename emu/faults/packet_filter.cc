#include "emu/faults/packet_filter.h"

namespace fauxband::emu {

void PacketFilter::Pass(const Frame& frame) {
  if (frame.header.opcode >= Opcode::kProbe) return receiver_(frame);
  const uint32_t packets = frame.packets();
  for (uint32_t index = 0; index < packets; ++index) {
    const Frame packet = frame.Slice(index, 1);
    const Fate fate = judge_(packet);
    for (int copy = 0; copy < fate.copies; ++copy) {
      if (fate.delay <= Time()) {
        receiver_(packet);
        continue;
      }
      held_.emplace(host_.Now() + fate.delay,
                    HeldPacket{packet.header, {packet.payload.begin(), packet.payload.end()}});
      StartTimer(held_.begin()->first);
    }
  }
}

void PacketFilter::OnTimer() {
  const auto due = held_.extract(held_.begin());
  if (!held_.empty()) StartTimer(held_.begin()->first);
  receiver_({due.mapped().header, due.mapped().payload});
}

}  // namespace fauxband::emu

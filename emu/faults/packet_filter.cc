#include "emu/faults/packet_filter.h"

namespace fauxband::emu {

void PacketFilter::Pass(const Frame& frame) {
  const uint32_t packets = frame.packets();
  for (uint32_t index = 0; index < packets; ++index) {
    const Frame packet = frame.Slice(index, 1);
    const Fate fate = Judge(packet);
    for (int copy = 0; copy < fate.copies; ++copy) {
      if (fate.delay <= Time() && fate.not_before == Time() && !fate.awaits_host) {
        receiver_(packet);
        continue;
      }
      held_.emplace(fate.awaits_host
                        ? kNever
                        : (fate.not_before != Time() ? fate.not_before : clock_.Now()) + fate.delay,
                    HeldPacket{packet.header,
                               {packet.payload.begin(), packet.payload.end()},
                               packet.sender,
                               fate.is_jitter && !fate.awaits_host,
                               fate.awaits_host});
      RestartTimer();
    }
  }
}

Fate PacketFilter::Judge(const Frame& packet) const {
  const Fate first = judge_ && !TraitsOf(packet.header.opcode).is_probe ? judge_(packet) : kDeliver;
  if (!fault_judge_ || first.copies == 0) return first;
  const Fate second = fault_judge_(packet);
  return {first.copies * second.copies, first.delay + second.delay,
          second.is_jitter && first.delay == Time(), second.awaits_host, second.not_before};
}

bool PacketFilter::ReleaseJitter() {
  return Release([](const HeldPacket& packet) { return packet.is_jitter; });
}

bool PacketFilter::ReleaseFrom(ProcessNumber sender) {
  return Release([sender](const HeldPacket& packet) { return packet.sender == sender; });
}

bool PacketFilter::ReleaseToWire() {
  return Release([](const HeldPacket& packet) { return IsRemote(packet.header.destination_port); });
}

bool PacketFilter::ReleaseTo(HostIndex host) {
  return Release([host](const HeldPacket& packet) {
    return packet.awaits_host && HostOf(packet.header.destination_port) == host;
  });
}

void PacketFilter::RestartTimer() {
  if (held_.empty() || held_.begin()->first == kNever) return StopTimer();
  StartTimer(held_.begin()->first);
}

bool PacketFilter::Release(const std::function<bool(const HeldPacket&)>& wanted) {
  const size_t released = std::erase_if(held_, [&](const auto& entry) {
    if (!wanted(entry.second)) return false;
    receiver_({entry.second.header, entry.second.payload});
    return true;
  });
  RestartTimer();
  return released > 0;
}

void PacketFilter::OnTimer() {
  const auto due = held_.extract(held_.begin());
  RestartTimer();
  receiver_({due.mapped().header, due.mapped().payload});
}

}  // namespace fauxband::emu

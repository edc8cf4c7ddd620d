#include "emu/trace/capture.h"

#include "emu/wire/roce.h"
#include "emu/wire/wire_writer.h"

namespace fauxband::emu {

PortAddress Capture::AddressOf(PortId port) const {
  return {node_.topology().AddressOf(port).ipv4().value_or(0), GuidOf(DeviceOf(port))};
}

void Capture::OnFrameSent(const Frame& frame) {
  const int64_t now = (clock_start_ + node_.Now()).count();
  const PortAddress from = AddressOf(frame.header.source_port);
  const PortAddress to = AddressOf(frame.header.destination_port);
  records_.clear();
  for (uint32_t index = 0; index < frame.packets(); ++index) {
    packet_.clear();
    if (!AppendRocePacket(frame.Slice(index, 1), from, to, packet_)) return;
    WireWriter record(records_);
    record.Number(4, now / std::nano::den).Number(4, now % std::nano::den);
    // As captured, and as sent.
    record.Number(4, packet_.size()).Number(4, packet_.size());
    records_ += packet_;
  }
  file_.Append(records_);
}

}  // namespace fauxband::emu

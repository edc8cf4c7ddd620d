#include "emu/trace/capture.h"

#include "emu/trace/roce.h"
#include "emu/trace/wire_writer.h"

namespace fauxband::emu {

void Capture::OnFrameSent(const Frame& frame) {
  const int64_t now = (clock_start_ + host_.Now()).count();
  records_.clear();
  for (uint32_t index = 0; index < frame.packets(); ++index) {
    packet_.clear();
    if (!AppendRocePacket(frame.Slice(index, 1), packet_)) return;
    WireWriter record(records_);
    record.Number(4, now / std::nano::den).Number(4, now % std::nano::den);
    // As captured, and as sent.
    record.Number(4, packet_.size()).Number(4, packet_.size());
    records_ += packet_;
  }
  file_.Append(records_);
}

}  // namespace fauxband::emu

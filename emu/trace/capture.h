#pragma once

#include <array>
#include <string>

#include "base/time.h"
#include "emu/hca/node.h"
#include "emu/hca/observer.h"
#include "emu/trace/shared_file.h"
#include "emu/wire/udp.h"

namespace fauxband::emu {

// Writes each packet that this process sends, or gets from the wire, to TraceFiles::capture.
class Capture final : public Observer {
 public:
  Capture(SharedFile& file, const Node& node)
      : file_(file), node_(node), clock_start_(node.clock().ToWallClock(Time())) {}

  void OnFrameSent(const Frame& frame) override;
  void OnWirePacket(const UdpHeaders& headers, std::span<const std::byte> packet) override;

 private:
  SharedFile& file_;
  const Node& node_;
  // Read once, so that the packets stay in order if the date is set.
  const Time clock_start_;
  std::array<std::byte, kMaxPacketSize> packet_;
  // Kept for its capacity.
  std::string records_;
};

}  // namespace fauxband::emu

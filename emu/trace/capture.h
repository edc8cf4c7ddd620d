#pragma once

#include <string>

#include "base/time.h"
#include "emu/hca/node.h"
#include "emu/hca/observer.h"
#include "emu/trace/shared_file.h"
#include "emu/wire/roce.h"

namespace fauxband::emu {

// Writes each packet that this process sends to TraceFiles::capture.
class Capture final : public Observer {
 public:
  Capture(SharedFile& file, const Node& node)
      : file_(file), node_(node), clock_start_(node.clock().ToWallClock(Time())) {}

  void OnFrameSent(const Frame& frame) override;

 private:
  PortAddress AddressOf(PortId port) const;

  SharedFile& file_;
  const Node& node_;
  // Read once, so that the packets stay in order if the date is set.
  const Time clock_start_;
  // Kept for their capacity.
  std::string packet_;
  std::string records_;
};

}  // namespace fauxband::emu

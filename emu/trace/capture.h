#pragma once

#include <string>

#include "base/time.h"
#include "emu/hca/observer.h"
#include "emu/trace/shared_file.h"
#include "emu/wire/host.h"

namespace fauxband::emu {

// Writes each packet that this process sends to TraceFiles::capture.
class Capture final : public Observer {
 public:
  // A capture shows dates, so `clock_start` is the time since 1970 at which the host's clock was 0.
  Capture(SharedFile& file, const Host& host, Time clock_start)
      : file_(file), host_(host), clock_start_(clock_start) {}

  void OnFrameSent(const Frame& frame) override;

 private:
  SharedFile& file_;
  const Host& host_;
  const Time clock_start_;
  // Kept for their capacity.
  std::string packet_;
  std::string records_;
};

}  // namespace fauxband::emu

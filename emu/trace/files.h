// The files that --pcap and --trace write.

#pragma once

#include <optional>
#include <string>

#include "base/status.h"
#include "emu/trace/shared_file.h"

namespace fauxband::emu {

struct TraceFiles {
  // An empty path stands for no file.
  static absl::StatusOr<TraceFiles> Open(const std::string& capture_path,
                                         const std::string& trace_path);

  // Takes pcap records: big-endian, of Ethernet, with times in nanoseconds.
  std::optional<SharedFile> capture;
  // Takes elements of a JSON array, each with a comma before it.
  std::optional<SharedFile> trace;
};

}  // namespace fauxband::emu

// What has happened on a run's fabric, for --strict and the reports. The processes share it through
// a file, which `fauxband run` makes only if it needs it.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "base/mapped_file.h"
#include "emu/wire/frame.h"

namespace fauxband::emu {

struct Activity {
  struct Traffic {
    std::atomic<uint64_t> packets;
    // Of payload.
    std::atomic<uint64_t> bytes;
  };

  // The last frames between two QPs, and between any others whose numbers lead here.
  struct History {
    struct Entry {
      Header header;
      // It repeats a packet of an earlier entry, to say that this never arrived.
      bool is_loss;
    };

    std::atomic<uint64_t> count;
    std::array<Entry, 48> entries;
  };

  static absl::StatusOr<std::shared_ptr<Activity>> Create(const std::string& run_folder) {
    return MapFile<Activity>(run_folder + "/activity", O_CREAT | O_EXCL);
  }
  // Null if the run has none.
  static std::shared_ptr<Activity> Open(const std::string& run_folder) {
    if (run_folder.empty()) return nullptr;
    return MapFile<Activity>(run_folder + "/activity", 0).value_or(nullptr);
  }

  // Those that succeeded.
  std::atomic<uint64_t> requests;
  std::atomic<uint64_t> receives;
  // Whether a request of a peer has been executed, which on a named fabric may be all that a run
  // does.
  std::atomic<bool> has_served;
  // By the sender's host, and then the receiver's.
  std::array<std::array<Traffic, kMaxHosts>, kMaxHosts> traffic;
  std::array<History, 509> histories;
};

}  // namespace fauxband::emu

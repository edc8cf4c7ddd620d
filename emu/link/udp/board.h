#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"
#include "emu/topology/wire_spec.h"

namespace fauxband::emu {

// What the processes on one address of the wire share, through a file in the fabric's folder.
struct WireBoard {
  // Why a packet was dropped.
  enum class Drop : uint8_t {
    kOutsidePrefix,
    kMalformed,
    kBadIcrc,
    kWrongPeer,
    // A process has fallen behind, and its socket is full.
    kOverrun,
    // The kernel has refused to send it.
    kUnsent,
    // Late repeats make a few of these in any run.
    kNoQp,
  };
  static constexpr size_t kDropKinds = static_cast<size_t>(Drop::kNoQp) + 1;

  static absl::StatusOr<std::shared_ptr<WireBoard>> Create(const std::string& fabric,
                                                           const Subnet& subnet);
  static absl::StatusOr<std::shared_ptr<WireBoard>> Open(const std::string& fabric);
  static void Remove(const std::string& fabric);

  void Count(Drop why, uint64_t packets = 1) {
    drops[static_cast<size_t>(why)].fetch_add(packets, std::memory_order_relaxed);
  }
  uint64_t dropped(Drop why) const { return drops[static_cast<size_t>(why)]; }
  // Whether a packet was dropped that no healthy run drops.
  bool shows_trouble() const;
  // One line, without its end.
  std::string Describe() const;

  Subnet subnet;
  // The adapter's GUID in CM messages. Each run has a new one, since QP numbers repeat from run to
  // run, and Linux takes a QP that it has just seen with the same GUID for a stale one.
  uint64_t cm_guid;
  std::atomic<uint64_t> sent;
  std::atomic<uint64_t> received;
  std::array<std::atomic<uint64_t>, kDropKinds> drops;
};

}  // namespace fauxband::emu

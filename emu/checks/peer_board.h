#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "emu/wire/numbers.h"

namespace fauxband::emu {

// What the checks of one process need to know of an RC QP in another. The processes of a run share
// it through a file. A QP that is not on it, or whose place another has taken, is simply unknown.
class PeerBoard {
 public:
  struct Entry {
    uint8_t max_dest_rd_atomic;
    // How many of its receives the program has polled. It wraps as a PSN does.
    uint32_t receives_polled;
  };

  // If either is empty, or the file cannot be had, it knows only this process's QPs.
  PeerBoard(const std::string& run_folder, const std::string& fabric);

  void Publish(PortId port, uint32_t qp_number, const Entry& entry);
  void Withdraw(PortId port, uint32_t qp_number);
  std::optional<Entry> Find(PortId port, uint32_t qp_number) const;

 private:
  // Each is a tag of 32 bits, which says whose it is, and then an Entry.
  using Places = std::array<std::atomic<uint64_t>, 1 << 14>;

  uint32_t TagOf(PortId port, uint32_t qp_number) const;
  std::atomic<uint64_t>& PlaceOf(uint32_t tag) const { return (*places_)[tag >> 18]; }

  // One run may have several fabrics, whose QPs have the same numbers.
  const uint64_t fabric_hash_;
  std::shared_ptr<Places> places_;
};

}  // namespace fauxband::emu

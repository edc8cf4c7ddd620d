#include "emu/checks/peer_board.h"

#include <functional>

#include "base/mapped_file.h"

namespace fauxband::emu {

PeerBoard::PeerBoard(const std::string& run_folder, const std::string& fabric)
    : fabric_hash_(std::hash<std::string>()(fabric)) {
  if (!run_folder.empty() && !fabric.empty())
    places_ = MapFile<Places>(run_folder + "/peers", O_CREAT).value_or(nullptr);
  if (places_ == nullptr) places_ = std::make_shared<Places>();
}

// Never 0.
uint32_t PeerBoard::TagOf(PortId port, uint32_t qp_number) const {
  const uint64_t name = (uint64_t{DeviceOf(port)} << 24 | qp_number) ^ fabric_hash_;
  return name * 0x9e3779b97f4a7c15 >> 32 | 1;
}

void PeerBoard::Publish(PortId port, uint32_t qp_number, const Entry& entry) {
  const uint32_t tag = TagOf(port, qp_number);
  PlaceOf(tag).store(uint64_t{tag} << 32 | uint64_t{entry.max_dest_rd_atomic} << 24 |
                         (entry.receives_polled & kPsnMask),
                     std::memory_order_release);
}

void PeerBoard::Withdraw(PortId port, uint32_t qp_number) {
  if (Find(port, qp_number).has_value()) PlaceOf(TagOf(port, qp_number)) = 0;
}

std::optional<PeerBoard::Entry> PeerBoard::Find(PortId port, uint32_t qp_number) const {
  const uint32_t tag = TagOf(port, qp_number);
  const uint64_t word = PlaceOf(tag).load(std::memory_order_acquire);
  if (word >> 32 != tag) return std::nullopt;
  return Entry{static_cast<uint8_t>(word >> 24), static_cast<uint32_t>(word) & kPsnMask};
}

}  // namespace fauxband::emu

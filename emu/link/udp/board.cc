#include "emu/link/udp/board.h"

#include <algorithm>
#include <random>
#include <span>

#include "base/mapped_file.h"
#include "emu/link/folder.h"

namespace fauxband::emu {
namespace {

std::string BoardPath(const std::string& fabric) { return fabric + "/" + kWireBoardName; }

}  // namespace

absl::StatusOr<std::shared_ptr<WireBoard>> WireBoard::Create(const std::string& fabric,
                                                             const Subnet& subnet) {
  // That of a run which was killed.
  Remove(fabric);
  FAUX_ASSIGN_OR_RETURN(auto board, MapFile<WireBoard>(BoardPath(fabric), O_CREAT | O_EXCL));
  std::random_device random;
  board->subnet = subnet;
  // Locally administered.
  board->cm_guid = uint64_t{0x02} << 56 | (uint64_t{random()} << 32 | random()) >> 8;
  return board;
}

absl::StatusOr<std::shared_ptr<WireBoard>> WireBoard::Open(const std::string& fabric) {
  return MapFile<WireBoard>(BoardPath(fabric), 0);
}

void WireBoard::Remove(const std::string& fabric) { unlink(BoardPath(fabric).c_str()); }

bool WireBoard::shows_trouble() const {
  return std::ranges::any_of(std::span(drops).first(static_cast<size_t>(Drop::kNoQp)),
                             [](const std::atomic<uint64_t>& count) { return count > 0; });
}

std::string WireBoard::Describe() const {
  using enum Drop;
  return absl::StrFormat(
      "wire %s: sent %d, received %d; dropped for outside prefix %d, malformed %d, ICRC %d, wrong "
      "peer %d, no QP %d, full socket %d, refused send %d",
      subnet.ToString(), sent.load(), received.load(), dropped(kOutsidePrefix), dropped(kMalformed),
      dropped(kBadIcrc), dropped(kWrongPeer), dropped(kNoQp), dropped(kOverrun), dropped(kUnsent));
}

}  // namespace fauxband::emu

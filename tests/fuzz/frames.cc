// Frames from a peer that may say anything, for the adapter and the connection manager.
//
// The input is a script for two devices in virtual time: post work, connect, lose packets, let time
// pass, and play back an earlier packet with some of its bytes changed. Starting from true packets
// gets a forgery past the first checks, and needs no knowledge of their layout.

#include <deque>
#include <vector>

#include "tests/fuzz/stage.h"

namespace fauxband::fuzz {
namespace {

using emu::Frame;
using emu::Header;

class FabricStage final : public Stage {
 public:
  explicit FabricStage(const std::string& input) : Stage(input, {}) {
    sides_[0].ConnectTo(sides_[1], 1);
    sides_[1].ConnectTo(sides_[0], 0);
    fabric_->filter().set_judge([this](const Frame& packet) {
      if (history_.size() == 32) history_.pop_back();
      history_.push_front({packet.header, {packet.payload.begin(), packet.payload.end()}});
      const bool is_lost = (losses_ & 1) != 0;
      losses_ >>= 1;
      return is_lost ? emu::kDrop : emu::kDeliver;
    });
  }

 private:
  struct Packet {
    Header header;
    std::vector<std::byte> payload;
  };

  // As the reader of a shared queue does, this trusts IsWellFormed and nothing else.
  void Forge() override {
    if (history_.empty()) return;
    Packet packet = script_.OneOf(history_);
    script_.Alter(std::as_writable_bytes(std::span(&packet.header, 1)));
    if (!emu::IsWellFormed(packet.header)) return;
    packet.payload.resize(packet.header.payload_size);
    packet.payload.shrink_to_fit();
    script_.Alter(packet.payload);
    const uint32_t manner = script_.Below(4);
    const Frame frame = {
        .header = packet.header, .payload = packet.payload, .in_batch = (manner & 2) != 0};
    if ((manner & 1) != 0) return fabric_->filter().Pass(frame);
    if (frame.header.opcode == emu::Opcode::kManagement) return manager_.Receive(frame);
    fabric_->node().Receive(frame);
  }

  void Meddle() override { losses_ = script_.Below(1 << 16); }

  emu::Route RouteToListener() const override {
    return {emu::PortSpace::kReliable, emu::DefaultAddressOf(0),
            emu::DefaultAddressOf(1).WithPort(7000), 0, 1};
  }

  // The newest first.
  std::deque<Packet> history_;
  // A bit for each of the next packets.
  uint32_t losses_ = 0;
};

}  // namespace

void FuzzFrames(const std::string& input) { FabricStage(input).Play(); }

}  // namespace fauxband::fuzz

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "emu/wire/frame.h"

namespace fauxband::emu {

// The pattern of traffic with other processes, from which a driver guesses what is about
// to arrive. No result depends on the guess, only the speed.
class TrafficPattern {
 public:
  void NoteSent(const Header& header) {
    ++moves_;
    run_ = std::clamp(run_ + 1, 1, kStream);
    if (!EndsPlainWrite(header)) return;
    expects_reply_ = ++writes_since_reply_ == writes_before_reply_;
  }

  // Sending on the wire takes as long as receiving does.
  void NoteSentOnWire(const Header& header) {
    bytes_ += header.payload_size;
    NoteSent(header);
  }

  void NoteReceived(const Header& header) {
    bytes_ += header.payload_size;
    if (!IsRequest(header.opcode)) return;
    run_ = std::clamp(run_ - 1, -kStream, -1);
    if (!IsOneSided(header)) return;
    ++requests_;
    ++moves_;
    if (!EndsPlainWrite(header)) return;
    ++writes_;
    if (writes_since_reply_ > 0) last_reply_ = requests_;
    writes_before_reply_ = std::exchange(writes_since_reply_, 0);
    expects_reply_ = false;
  }

  // Those that have arrived, or have been sent on the wire.
  uint64_t bytes() const { return bytes_; }
  // Counts of what has arrived.
  uint64_t requests() const { return requests_; }
  const uint64_t& writes() const { return writes_; }
  // Those requests, and the frames of data that have left.
  const uint64_t& moves() const { return moves_; }

  // Many requests have gone one way, with no data the other way.
  bool is_sending_stream() const { return run_ == kStream; }
  bool is_receiving_stream() const { return run_ == -kStream; }

  // If the peer last answered with a write after N of ours, this is true once, after our next N.
  bool TakeExpectedReply() { return expects_reply_ && std::exchange(expects_reply_, false); }
  // The last request was a write that followed one of ours: the program is probably spinning on it.
  bool last_was_reply() const { return last_reply_ != 0 && last_reply_ == requests_; }

 private:
  static constexpr int kStream = 32;

  static bool EndsPlainWrite(const Header& header) {
    return header.opcode == Opcode::kWrite && header.has(Header::kLast) && IsOneSided(header);
  }

  // Frames sent in a row or, if negative, received.
  int run_ = 0;
  uint64_t bytes_ = 0;
  uint64_t requests_ = 0;
  uint64_t writes_ = 0;
  uint64_t moves_ = 0;
  uint64_t last_reply_ = 0;
  uint64_t writes_since_reply_ = 0;
  uint64_t writes_before_reply_ = 0;
  bool expects_reply_ = false;
};

}  // namespace fauxband::emu

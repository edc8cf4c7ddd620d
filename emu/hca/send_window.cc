#include "emu/hca/send_window.h"

#include <algorithm>
#include <utility>

namespace fauxband::emu {

SendWindow::SendWindow(TimerQueue& timers) : Timer(timers) {}

SendWindow::~SendWindow() = default;

SendWindow::Share::Share(SendWindow& window, Link::Sender& sender, uint32_t mtu)
    : window_(window), sender_(sender), units_per_packet_(std::max(mtu / 1024, 1U)) {}

uint32_t SendWindow::Share::TakeTurn() {
  // Its own acknowledgement or timeout will bring it back.
  if (in_flight_ >= kLargest) return 0;
  const bool is_next = std::exchange(has_turn_, false) || window_.waiting_.empty();
  if (is_next && window_.room() > 0) {
    // With two frames in flight, the second shows the loss of the first.
    return std::max(std::min(window_.room(), window_.limit_ / 2) / units_per_packet_, 1U);
  }
  if (!is_linked()) window_.waiting_.PushBack(*this);
  if (!window_.timer_running()) window_.StartTimerWithDelay(kLongestStall);
  return 0;
}

void SendWindow::Share::SetInFlight(uint32_t packets) {
  const uint32_t before = std::exchange(in_flight_, packets * units_per_packet_);
  window_.Grow(Uncount(before - std::min(before, in_flight_)));
  const uint32_t added = in_flight_ - std::min(before, in_flight_);
  counted_ += added;
  window_.used_ += added;
  if (in_flight_ < before) window_.GiveTurns();
}

void SendWindow::Share::Release() {
  Unlink();
  Uncount(std::exchange(in_flight_, 0));
  window_.GiveTurns();
}

uint32_t SendWindow::Share::Uncount(uint32_t units) {
  if (std::exchange(stalls_seen_, window_.stalls_) != window_.stalls_) counted_ = 0;
  units = std::min(units, counted_);
  counted_ -= units;
  window_.used_ -= units;
  return units;
}

// By four units for each whole window.
void SendWindow::Grow(uint32_t acknowledged) {
  for (credit_ += acknowledged; credit_ >= limit_ / 4; limit_ = std::min(limit_ + 1, kLargest))
    credit_ -= limit_ / 4;
}

// Most turns take a single packet. One that then finds no room gets in line again.
void SendWindow::GiveTurns() {
  if (room() == 0) return;
  for (uint32_t left = room(); left > 0 && !waiting_.empty();) {
    Share& next = waiting_.PopFront();
    next.has_turn_ = true;
    next.sender_.OnRoom();
    left -= std::min(left, next.units_per_packet_);
  }
  waiting_.empty() ? StopTimer() : StartTimerWithDelay(kLongestStall);
}

void SendWindow::OnTimer() {
  ++stalls_;
  used_ = 0;
  GiveTurns();
}

}  // namespace fauxband::emu

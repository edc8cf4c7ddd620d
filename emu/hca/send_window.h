// Keeps what RC QPs have in flight to one remote port within what a real network takes.

#pragma once

#include <cstdint>

#include "base/intrusive_list.h"
#include "emu/wire/link.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

// The QPs to one port share it, and take turns when it is full. A loss halves it, and it grows
// again with each acknowledgement. It counts in units: a packet is one for each KiB of its MTU.
// Not thread-safe.
class SendWindow final : private Timer {
 public:
  // With what the kernel adds to each packet, this fits the socket buffer that Linux gives by
  // default.
  static constexpr uint32_t kLargest = 128;
  // A smaller one would often end in a loss that only a timeout shows.
  static constexpr uint32_t kSmallest = 16;
  // Once a QP has waited this long with no answer for any, what is unanswered stops counting.
  static constexpr Time kLongestStall = std::chrono::milliseconds(20);

  // One QP's part.
  class Share : public ListNode<Share> {
   public:
    // `sender` is told when its turn has come.
    Share(SendWindow& window, Link::Sender& sender, uint32_t mtu);
    ~Share() { Release(); }

    // How many packets the QP may send in one frame now. If 0, it gets a turn later.
    uint32_t TakeTurn();
    // A read's request counts as the packets of its response.
    void SetInFlight(uint32_t packets);
    void NoteLoss() { window_.limit_ = std::max(window_.limit_ / 2, kSmallest); }
    // What is in flight will not be answered.
    void Release();

    // The most packets that a response may have, since nothing slows a responder down.
    uint32_t longest_response() const { return kLargest / 4 / units_per_packet_; }

   private:
    friend class SendWindow;

    // Returns how many of them were still counted.
    uint32_t Uncount(uint32_t units);

    SendWindow& window_;
    Link::Sender& sender_;
    const uint32_t units_per_packet_;
    uint32_t in_flight_ = 0;
    // Those of its units that are in the window's used_, unless a stall has ended since.
    uint32_t counted_ = 0;
    uint64_t stalls_seen_ = 0;
    bool has_turn_ = false;
  };

  explicit SendWindow(TimerQueue& timers);
  ~SendWindow() override;

  uint32_t limit() const { return limit_; }

 private:
  uint32_t room() const { return limit_ - std::min(used_, limit_); }
  void Grow(uint32_t acknowledged);
  void GiveTurns();
  void OnTimer() override;

  uint32_t limit_ = kLargest / 2;
  uint32_t used_ = 0;
  // Acknowledged since the limit last grew.
  uint32_t credit_ = 0;
  uint64_t stalls_ = 0;
  IntrusiveList<Share> waiting_;
};

}  // namespace fauxband::emu

// Where faults act on packets: between the fabric and the adapters that receive them. A packet for
// a remote port passes here as it leaves.

#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "base/time.h"
#include "emu/wire/clock.h"
#include "emu/wire/frame.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

// What becomes of one packet. A delay lets later packets overtake it.
struct Fate {
  int copies = 1;
  Time delay = {};
  // The delay comes from `jitter`, and ends early when the program arms a CQ.
  bool is_jitter = false;
  // Its host is paused, so it is held until PacketFilter::ReleaseTo.
  bool awaits_host = false;
  // Unless 0, the delay counts from this time. Packets that are due together keep their order.
  Time not_before = {};
};

inline constexpr Fate kDeliver = {};
inline constexpr Fate kDrop = {.copies = 0};
inline constexpr Fate kDuplicate = {.copies = 2};

// Sees each packet on its own, connection messages included. It must call nothing of the
// emulator's.
using PacketJudge = std::function<Fate(const Frame& packet)>;

class PacketFilter : private Timer {
 public:
  using Receiver = std::function<void(const Frame&)>;

  PacketFilter(const Clock& clock, TimerQueue& timers, Receiver receiver)
      : Timer(timers), clock_(clock), receiver_(std::move(receiver)) {}

  // Null lets everything through. Packets that are already delayed stay so.
  void set_judge(PacketJudge judge) { judge_ = std::move(judge); }
  // The same for the fault rules, whose judge also sees probes.
  void set_fault_judge(PacketJudge judge) { fault_judge_ = std::move(judge); }
  bool has_judge() const { return judge_ != nullptr || fault_judge_ != nullptr; }

  // There must be a judge.
  void Pass(const Frame& frame);

  // These deliver delayed packets now. False if there were none.
  bool ReleaseJitter();
  bool ReleaseFrom(ProcessNumber sender);
  bool ReleaseToWire();
  // Those that await `host`.
  bool ReleaseTo(HostIndex host);

 private:
  struct HeldPacket {
    Header header;
    std::vector<std::byte> payload;
    ProcessNumber sender;
    bool is_jitter;
    bool awaits_host;
  };

  Fate Judge(const Frame& packet) const;
  bool Release(const std::function<bool(const HeldPacket&)>& wanted);
  void RestartTimer();
  void OnTimer() override;

  const Clock& clock_;
  Receiver receiver_;
  PacketJudge judge_;
  PacketJudge fault_judge_;
  // By when they are due, and then in the order in which they came.
  std::multimap<Time, HeldPacket> held_;
};

}  // namespace fauxband::emu

// A timed exchange of 8-byte messages, the same for every interface that carries them.

#pragma once

#include <cstdint>
#include <span>

#include "bench/counted_calls.h"

namespace fauxband::bench {

// One end of a connection. Every send is signalled, and has a receive waiting for it.
class Player {
 public:
  virtual ~Player() = default;

  virtual void Send(uint64_t message) = 0;
  // Also takes the completions of sends that it meets.
  virtual uint64_t Receive() = 0;
};

// What one end saw after warming up.
struct Score {
  uint64_t sent;
  CallCounts calls;
  // The rest is known only to the end that serves.
  double seconds;
  // Half a round trip: the median of batches, so a time slice lost to another program is left out.
  double one_way_seconds;
};

// Sends numbered messages for about `seconds`, and checks what comes back.
Score Serve(Player& player, double seconds);
// Sends each message back, until the other end has finished.
Score Return(Player& player);

// Prints `latency` in microseconds (of the first), `messages`, their `rate` in millions a second,
// and `allocations` and `yields` for each.
void PrintScores(std::span<const Score> scores);

}  // namespace fauxband::bench

#include "bench/pingpong.h"

#include <algorithm>
#include <vector>

#include "bench/team.h"

namespace fauxband::bench {
namespace {

constexpr uint64_t kWarmUp = 50;
constexpr uint64_t kFinished = 0;
// A batch is long enough to hide the reading of the clock.
constexpr double kBatchSeconds = 20e-6;

void RoundTrips(Player& player, uint64_t count, uint64_t& number) {
  for (; count > 0; --count) {
    player.Send(++number);
    Need(player.Receive() == number, "getting the same message back");
  }
}

// Not inlined, so that a profiler can be told to watch only this.
[[gnu::noinline]] uint64_t TimeRoundTrips(Player& player, double seconds,
                                          std::vector<double>& one_way) {
  uint64_t number = kWarmUp;
  uint64_t batch = 1;
  double now = Seconds();
  for (const double end = now + seconds; now < end && one_way.size() < one_way.capacity();) {
    const double start = now;
    RoundTrips(player, batch, number);
    now = Seconds();
    one_way.push_back((now - start) / 2 / static_cast<double>(batch));
    if (now - start < kBatchSeconds) batch *= 2;
  }
  return number - kWarmUp;
}

}  // namespace

Score Serve(Player& player, double seconds) {
  std::vector<double> one_way;
  one_way.reserve(static_cast<size_t>(seconds / kBatchSeconds) + 64);
  uint64_t number = 0;
  RoundTrips(player, kWarmUp, number);

  const CallCounts before = CallsSince();
  const double start = Seconds();
  Score score = {.sent = TimeRoundTrips(player, seconds, one_way)};
  score.seconds = Seconds() - start;
  score.calls = CallsSince(before);
  player.Send(kFinished);
  player.Receive();

  const auto median = one_way.begin() + std::ssize(one_way) / 2;
  std::ranges::nth_element(one_way, median);
  score.one_way_seconds = *median;
  return score;
}

Score Return(Player& player) {
  for (uint64_t i = 0; i < kWarmUp; ++i) player.Send(player.Receive());
  const CallCounts before = CallsSince();
  Score score = {};
  for (uint64_t message; (message = player.Receive()) != kFinished; ++score.sent) {
    player.Send(message);
  }
  score.calls = CallsSince(before);
  player.Send(kFinished);
  return score;
}

void PrintScores(std::span<const Score> scores) {
  double messages = 0;
  double allocations = 0;
  double yields = 0;
  double seconds = 0;
  for (const Score& score : scores) {
    messages += static_cast<double>(score.sent);
    allocations += static_cast<double>(score.calls.allocations);
    yields += static_cast<double>(score.calls.yields);
    seconds = std::max(seconds, score.seconds);
  }
  PrintFigure("latency", scores.front().one_way_seconds * 1e6);
  PrintFigure("messages", messages);
  PrintFigure("rate", messages / seconds / 1e6);
  PrintFigure("allocations", allocations / messages);
  PrintFigure("yields", yields / messages);
}

}  // namespace fauxband::bench

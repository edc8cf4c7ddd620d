// Loads that perftest cannot make, on the first verbs device. Each prints lines of "NAME VALUE".
//
// The cost of an operation is the CPU time of its whole process, in microseconds.

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <string_view>
#include <vector>

#include "bench/pingpong.h"
#include "bench/team.h"
#include "bench/verbs_device.h"

namespace fauxband::bench {
namespace {

constexpr double kPlaySeconds = 0.2;

double ResidentBytes() {
  double size = 0;
  double resident = 0;
  Need(!(std::ifstream("/proc/self/statm") >> size >> resident).fail(), "reading /proc/self/statm");
  return resident * getpagesize();
}

// Ping-pong on new QPs, between ranks 0 and 1, 2 and 3, and so on. A single pair gets a core each.
// Further members sleep.
class Match {
 public:
  Match(const Team& team, int players)
      : team_(team), addresses_(Shared<QpAddress>(players)), scores_(Shared<Score>(players)) {}

  void Play(VerbsDevice& device, int rank, double seconds) const {
    if (rank >= std::ssize(scores_)) {
      for (int meetings = 0; meetings < 3; ++meetings) team_.Meet();
      return;
    }
    ibv_qp* qp = device.CreateQp(VerbsPlayer::kDepth);
    addresses_[rank] = device.AddressOf(qp);
    team_.Meet();
    device.Connect(qp, addresses_[rank ^ 1]);
    VerbsPlayer player(device, qp);
    if (scores_.size() == 2) TakeCore(rank);
    team_.Meet();
    scores_[rank] = rank % 2 == 0 ? Serve(player, seconds) : Return(player);
    team_.Meet();
    if (rank == 0) PrintScores(scores_);
  }

 private:
  const Team& team_;
  std::span<QpAddress> addresses_;
  std::span<Score> scores_;
};

// Rank 0 prints how many microseconds of CPU rank 1 uses in a second, while that sleeps.
class IdleWatch {
 public:
  explicit IdleWatch(const Team& team) : team_(team), watched_(Shared<pid_t>(1).front()) {}

  void Watch(int rank) const {
    constexpr useconds_t kSettling = 200'000;
    constexpr useconds_t kWatching = 500'000;
    if (rank == 1) watched_ = getpid();
    team_.Meet();
    if (rank == 0) {
      clockid_t clock = 0;
      Need(clock_getcpuclockid(watched_, &clock) == 0, "clock_getcpuclockid");
      usleep(kSettling);
      const double start = Seconds(clock);
      usleep(kWatching);
      PrintFigure("idle", (Seconds(clock) - start) * 1e12 / kWatching);
    }
    team_.Meet();
  }

 private:
  const Team& team_;
  pid_t& watched_;
};

void Pairs(int pairs, double seconds) {
  const Team team(2 * pairs);
  const Match match(team, team.size());
  team.Run([&](int rank) {
    VerbsDevice device;
    match.Play(device, rank, seconds);
  });
}

// Two processes, each with so many regions, and so many QPs that are connected to the other's.
void Objects(int qp_count, int region_count) {
  constexpr size_t kRegionSize = 256;
  const Team team(2);
  const Match match(team, 2);
  const IdleWatch idle(team);
  const auto addresses = Shared<QpAddress>(2 * static_cast<size_t>(qp_count));
  team.Run([&](int rank) {
    const auto print = [&](const char* name, double value) {
      if (rank == 0) PrintFigure(name, value);
    };
    VerbsDevice device;
    std::vector<ibv_qp*> qps(qp_count);
    std::vector<ibv_mr*> regions(region_count);
    std::vector<char> memory(region_count * kRegionSize);
    for (int i = 0; i < qp_count; ++i) addresses[2 * i + rank] = {};

    const double resident = ResidentBytes();
    print("create", CostOf(qp_count, [&](int i) { qps[i] = device.CreateQp(1); }));
    for (int i = 0; i < qp_count; ++i) addresses[2 * i + rank] = device.AddressOf(qps[i]);
    team.Meet();
    print("connect",
          CostOf(qp_count, [&](int i) { device.Connect(qps[i], addresses[2 * i + 1 - rank]); }));
    print("qp_bytes", (ResidentBytes() - resident) / qp_count);
    print("register", CostOf(region_count, [&](int i) {
            regions[i] = Need(ibv_reg_mr(device.pd(), &memory[i * kRegionSize], kRegionSize,
                                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                              "ibv_reg_mr");
          }));
    match.Play(device, rank, kPlaySeconds);
    idle.Watch(rank);
    print("deregister", CostOf(region_count, [&](int i) {
            Need(ibv_dereg_mr(regions[i]) == 0, "ibv_dereg_mr");
          }));
    print("destroy",
          CostOf(qp_count, [&](int i) { Need(ibv_destroy_qp(qps[i]) == 0, "ibv_destroy_qp"); }));
  });
}

// Processes that each have a QP to every other.
void Mesh(int size) {
  constexpr int kRounds = 20;
  const Team team(size);
  const Match match(team, 2);
  const IdleWatch idle(team);
  const auto addresses = Shared<QpAddress>(static_cast<size_t>(size) * size);
  team.Run([&](int rank) {
    VerbsDevice device;
    std::vector<ibv_qp*> qps(size);
    std::vector<int> peers;
    for (int step = 1; step < size; ++step) peers.push_back((rank + step) % size);
    for (const int peer : peers) {
      qps[peer] = device.CreateQp(VerbsPlayer::kDepth);
      addresses[rank * size + peer] = device.AddressOf(qps[peer]);
    }
    const auto exchange = [&] {
      for (const int peer : peers) device.PostReceive(qps[peer]);
      team.Meet();
      for (const int peer : peers) device.PostSend(qps[peer], 1);
      team.Meet();
      for (size_t received = 0; received < peers.size();) received += device.PollForReceive();
    };
    const int links = size * (size - 1);
    team.PrintCost(rank, "connect", links, [&] {
      for (const int peer : peers) device.Connect(qps[peer], addresses[peer * size + rank]);
      exchange();
    });
    team.PrintCost(rank, "message", kRounds * links, [&] {
      for (int round = 0; round < kRounds; ++round) exchange();
    });
    match.Play(device, rank, kPlaySeconds);
    idle.Watch(rank);
  });
}

// Not inlined, so that a profiler can be told to watch only this.
[[gnu::noinline]] void TakeTurn(VerbsPlayer& player) { player.Send(player.Receive()); }

// A ping-pong in which no poll comes too early, so that every turn takes the same instructions.
void Turns(int count) {
  const Team team(2);
  const auto addresses = Shared<QpAddress>(2);
  std::atomic<int>& turn = Shared<std::atomic<int>>(1).front();
  team.Run([&](int rank) {
    VerbsDevice device;
    ibv_qp* qp = device.CreateQp(VerbsPlayer::kDepth);
    addresses[rank] = device.AddressOf(qp);
    team.Meet();
    device.Connect(qp, addresses[1 - rank]);
    VerbsPlayer player(device, qp);
    TakeCore(rank);
    team.Meet();
    for (int mine = rank; mine <= count; mine += 2) {
      while (turn != mine) {
      }
      mine == 0 ? player.Send(1) : TakeTurn(player);
      ++turn;
    }
    if (rank != count % 2) player.Receive();
    team.Meet();
  });
  PrintFigure("turns", count);
}

// Registers 128 KiB in a process that has so many other mappings.
void Mappings(int count) {
  constexpr int kRegistrations = 2000;
  const VerbsDevice device;
  std::vector<char> memory(128 << 10);
  for (int i = 0; i < count; ++i) {
    // Neighbours with the same rights would be merged.
    const int rights = i % 2 == 0 ? PROT_READ : PROT_READ | PROT_WRITE;
    Need(mmap(nullptr, 1, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED, "mmap");
  }
  PrintFigure("register", CostOf(kRegistrations, [&](int) {
                ibv_mr* region =
                    ibv_reg_mr(device.pd(), memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE);
                Need(ibv_dereg_mr(Need(region, "ibv_reg_mr")) == 0, "ibv_dereg_mr");
              }));
}

// Posts once on each of so many QPs, whose peer is stopped and has no room for more.
void Blocked(int count) {
  const Team team(2);
  const auto addresses = Shared<QpAddress>(2 * (static_cast<size_t>(count) + 1));
  pid_t& peer = Shared<pid_t>(1).front();
  team.Run([&](int rank) {
    constexpr int kFillingSends = 8192;
    VerbsDevice device(2 * kFillingSends + count);
    std::vector<ibv_qp*> qps(count + 1);
    for (int i = 0; i <= count; ++i) {
      qps[i] = device.CreateQp(i == count ? kFillingSends : 1);
      addresses[2 * i + rank] = device.AddressOf(qps[i]);
    }
    if (rank == 1) peer = getpid();
    team.Meet();
    for (int i = 0; i <= count; ++i) device.Connect(qps[i], addresses[2 * i + 1 - rank]);
    team.Meet();
    if (rank == 0) {
      Need(kill(peer, SIGSTOP) == 0, "stopping the peer");
      for (int i = 0; i < kFillingSends; ++i) device.PostSend(qps[count], 1);
      PrintFigure("post", CostOf(count, [&](int i) { device.PostSend(qps[i], 1); }));
      Need(kill(peer, SIGCONT) == 0, "resuming the peer");
    }
    team.Meet();
  });
}

int Main(std::span<char*> arguments) {
  const auto is = [&](std::string_view load, size_t count) {
    return arguments.size() == count + 1 && arguments[0] == load;
  };
  const auto count = [&](size_t index, int least, int most) {
    return static_cast<int>(ParseNumber(arguments[index], least, most));
  };
  if (is("pairs", 2)) {
    Pairs(count(1, 1, 128), ParseNumber(arguments[2], 0.001, 600));
  } else if (is("objects", 2)) {
    Objects(count(1, 1, 1'000'000), count(2, 1, 10'000'000));
  } else if (is("mesh", 1)) {
    Mesh(count(1, 2, 256));
  } else if (is("turns", 1)) {
    Turns(count(1, 1, 1'000'000'000));
  } else if (is("mappings", 1)) {
    Mappings(count(1, 0, 60'000));
  } else if (is("blocked", 1)) {
    Blocked(count(1, 1, 1'000'000));
  } else {
    std::fputs(
        "usage: verbs_load pairs COUNT SECONDS | turns COUNT | objects QPS REGIONS |\n"
        "                  mappings COUNT | blocked QPS | mesh PROCESSES\n",
        stderr);
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace fauxband::bench

int main(int argc, char** argv) { return fauxband::bench::Main({argv + 1, argv + argc}); }

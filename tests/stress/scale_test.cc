// Fabrics of the size of real jobs, under `ulimit -n 1024`.

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <set>

#include "tests/stress/fixture.h"
#include "tests/stress/workshop.h"

namespace fauxband::stress {
namespace {

// Processes that meet at a barrier, and each have a card for every other.
class Job {
 public:
  explicit Job(int size)
      : size_(size), cards_(MapBytes(sizeof(Workshop::Card) * size * size, MAP_SHARED)) {
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(barrier(), &shared, size);
  }

  Workshop::Card& Card(int of, int to) const {
    return reinterpret_cast<Workshop::Card*>(cards_.get())[of * size_ + to];
  }
  void Meet() const { pthread_barrier_wait(barrier()); }

  // All end when one fails.
  void Run(const std::function<void(int rank)>& body) const {
    Actor leader([&](const Line& /*test*/) {
      alarm(600);
      for (int rank = 0; rank < size_; ++rank) {
        const pid_t member = fork();
        Require(member >= 0, "fork");
        if (member != 0) continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return body(rank);
      }
      for (int status = 0; wait(&status) > 0;) ASSERT_EQ(status, 0);
    });
    EXPECT_EQ(leader.Wait(), 0);
    EXPECT_EQ(leader.errors(), "");
  }

 private:
  pthread_barrier_t* barrier() const {
    return reinterpret_cast<pthread_barrier_t*>(barrier_.get());
  }

  const int size_;
  const Mapping cards_;
  const Mapping barrier_ = MapBytes(sizeof(pthread_barrier_t), MAP_SHARED);
};

// Its share of all that it has mapped, and its page tables.
int64_t KibibytesOfThisProcess() {
  int64_t total = 0;
  for (const char* path : {"/proc/self/smaps_rollup", "/proc/self/status"}) {
    std::ifstream file(path);
    for (std::string word; file >> word;) {
      int64_t kibibytes = 0;
      if ((word == "Pss:" || word == "VmPTE:") && file >> kibibytes) total += kibibytes;
    }
  }
  return total;
}

class Scale : public StressTest {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "the sanitizers make each process too large";
#endif
  }

  // Each writes `bytes` to every rank that `is_peer`, `rounds` times, and then calls `at_end`.
  static void Exchange(int size, const std::function<bool(int, int)>& is_peer, size_t bytes,
                       int rounds, const std::function<void(int rank)>& at_end) {
    const Job job(size);
    job.Run([&](int rank) {
      const Workshop workshop(size);
      const Mapping memory = MapBytes(bytes);
      const Handle<ibv_mr> region =
          Own(ibv_reg_mr(workshop.pd.get(), memory.get(), bytes, kEveryRight), "ibv_reg_mr");
      std::map<int, Handle<ibv_qp>> qps;
      for (int peer = 0; peer < size; ++peer) {
        if (peer == rank || !is_peer(rank, peer)) continue;
        qps[peer] = Own(workshop.MakeQp(), "ibv_create_qp");
        job.Card(rank, peer) = Workshop::CardOf(qps[peer].get(), region.get());
      }
      job.Meet();
      for (const auto& [peer, qp] : qps)
        Workshop::Connect(qp.get(), job.Card(peer, rank).qp_number);
      for (int round = 0; round < rounds; ++round) {
        job.Meet();
        for (const auto& [peer, qp] : qps)
          ASSERT_EQ(Workshop::PostWrite(qp.get(), region.get(), job.Card(peer, rank)), 0);
        // Polling would only keep the others from the cores.
        job.Meet();
        for (size_t left = qps.size(); left > 0; --left)
          ASSERT_EQ(workshop.NextStatus(), IBV_WC_SUCCESS);
      }
      job.Meet();
      at_end(rank);
      job.Meet();
    });
  }
};

// The long run has 256 processes. Each message is as long as a queue, so all pages are used.
TEST_F(Scale, AllWriteToAll) {
  const Shared<int64_t> kibibytes;
  const int size = Rounds() >= 1000 ? 256 : 64;
  Exchange(
      size, [](int, int) { return true; }, 256 << 10, 1,
      [&](int /*rank*/) { *kibibytes += KibibytesOfThisProcess(); });
  std::cout << size << " processes take " << *kibibytes / 1024 << " MiB in all\n";
  EXPECT_LT(*kibibytes, 2 << 20);
}

TEST_F(Scale, OneOfAThousandProcessesTalksToAllAndStatusShowsThem) {
  static constexpr int kProcesses = 1000;
  const auto expect_status = [this](int rank) {
    if (rank != 1) return;
    const std::filesystem::path path = scratch_ / "status";
    InActor([&] {
      Require(std::freopen(path.c_str(), "w", stdout) != nullptr, "freopen");
      execl(std::getenv("STRESS_FAUXBAND"), "fauxband", "status", "--fabric", fabric_.c_str(),
            nullptr);
    });
    int listed = 0;
    std::ifstream status(path);
    for (std::string line; std::getline(status, line);)
      listed += line.starts_with("process ") ? 1 : 0;
    EXPECT_EQ(listed, kProcesses);
  };
  Exchange(
      kProcesses, [](int a, int b) { return a == 0 || b == 0; }, 8, 2, expect_status);
}

TEST_F(Scale, ThousandsOfEphemeralPortsAreHeldExactlyAndGivenBack) {
  constexpr int kPorts = 3000;
  const auto bind = [](const Handle<rdma_event_channel>& channel, uint16_t port) {
    rdma_cm_id* id = nullptr;
    Require(rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
    Handle<rdma_cm_id> owned(id);
    sockaddr_in address = {.sin_family = AF_INET, .sin_port = port};
    if (rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)) != 0) owned.reset();
    return owned;
  };
  using Ports = std::array<uint16_t, kPorts>;
  InTwoActors(
      [&](const Line& other) {
        const Handle<rdma_event_channel> channel = Own(rdma_create_event_channel(), "channel");
        std::vector<Handle<rdma_cm_id>> ids(kPorts);
        Ports ports;
        for (const int step : {1, 3}) {
          for (int i = 0; i < kPorts; i += step) ids[i].reset();
          for (int i = 0; i < kPorts; i += step)
            ports[i] = rdma_get_src_port((ids[i] = bind(channel, 0)).get());
        }
        EXPECT_EQ(std::set(ports.begin(), ports.end()).size(), kPorts);
        EXPECT_EQ(bind(channel, ports.back()), nullptr);
        other.Send(ports);
        other.AwaitSignal();
        ids.clear();
        other.Signal();
        other.AwaitSignal();
      },
      [&](const Line& other) {
        const Handle<rdma_event_channel> channel = Own(rdma_create_event_channel(), "channel");
        const auto ports = other.Receive<Ports>();
        const auto is_free = [&](uint16_t port) { return bind(channel, port) != nullptr; };
        EXPECT_TRUE(std::ranges::none_of(ports, is_free));
        other.Signal();
        other.AwaitSignal();
        EXPECT_TRUE(std::ranges::all_of(ports, is_free));
        other.Signal();
      });
}

}  // namespace
}  // namespace fauxband::stress

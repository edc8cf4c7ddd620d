// Random RC workloads under random fault rules. For a longer run, set SOAK_SEEDS.

#include <algorithm>
#include <cstdlib>
#include <random>

#include "absl/strings/str_join.h"
#include "emu/faults/faults.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

constexpr uint32_t kRequests = 16;
constexpr uint32_t kMaxLength = 1500;
// Each request has a slot of its own in each buffer, with a gap behind it that nothing may touch.
constexpr uint32_t kSlot = kMaxLength + 36;
constexpr uint32_t kCounter = kRequests * kSlot;
constexpr uint32_t kSize = kCounter + 64;

enum class Kind { kSend, kWrite, kRead, kAdd };

std::vector<std::string> RandomRules(std::mt19937_64& random) {
  const auto pick = [&random](std::initializer_list<const char*> words) {
    return std::string(std::data(words)[random() % words.size()]);
  };
  std::vector<std::string> rules;
  for (uint64_t count = 1 + random() % 4; count > 0; --count) {
    rules.push_back(absl::StrFormat(
        "%s %s rate=%d%%", pick({"drop", "duplicate", "reorder", "corrupt", "delay by=30us"}),
        pick({"", "", "", "op=ack", "op=read", "op=atomic", "op=send"}), 1 + random() % 20));
  }
  if (random() % 4 == 0) rules.push_back(pick({"jitter by=3us", "rnr rate=30%"}));
  if (random() % 4 == 0) {
    rules.push_back(absl::StrFormat(
        "%s nth=%d",
        pick({"partition for=100us", "port-down for=50us", "partition", "qp-error", "fail-wr",
              "fail-wr status=LOC_PROT_ERR", "device-fatal device=faux1"}),
        1 + random() % 30));
  }
  return rules;
}

class Workload {
 public:
  explicit Workload(uint64_t seed)
      : random_(seed),
        simulation_(Must(Simulation::Start({.seed = seed}))),
        near_(Must(Device::Open(simulation_->emulator(), "faux0"))),
        far_(Must(Device::Open(simulation_->emulator(), "faux1"))),
        here_(Must(Buffer::Create(near_, kSize))),
        there_(Must(Buffer::Create(far_, kSize))),
        a_(Must(ConnectedChannel::Create(near_))),
        b_(Must(ConnectedChannel::Create(far_))) {}

  // Gives the number of requests that succeeded.
  uint32_t Run() {
    const auto reads = static_cast<uint8_t>(1 + random_() % 4);
    EXPECT_OK(a_.Connect(b_, {.mtu = IBV_MTU_256,
                              .psn = static_cast<uint32_t>(kPsnMask - random_() % 64),
                              .timeout = 4,
                              .min_rnr_timer = 1,
                              .reads_out = reads,
                              .reads_in = reads}));
    for (uint32_t id = 0; id < kRequests; ++id) Prepare(id);
    const std::string here_before = here_.Text(0, kSize);
    const std::string there_before = there_.Text(0, kSize);
    const std::vector<std::string> rules = RandomRules(random_);
    SCOPED_TRACE(absl::StrJoin(rules, "; "));
    for (const std::string& rule : rules) {
      EXPECT_OK(near_.Locked([&] { return simulation_->emulator().faults().Add(rule); }));
    }
    for (uint32_t id = 0; id < kRequests; ++id) {
      EXPECT_OK(a_.Post(WorkFor(id).Id(id)));
      simulation_->RunFor(std::chrono::microseconds(random_() % 3));
    }
    const uint32_t succeeded = CheckCompletions();
    CheckReceives(succeeded);
    CheckMemory(succeeded, here_before, there_before);
    return succeeded;
  }

 private:
  struct Request {
    Kind kind;
    uint32_t length;
  };

  void Prepare(uint32_t id) {
    const auto kind = static_cast<Kind>(random_() % 4);
    const uint32_t length = kind == Kind::kAdd ? 8 : random_() % (kMaxLength + 1);
    requests_.push_back({kind, length});
    if (kind == Kind::kAdd) return;
    EXPECT_OK((kind == Kind::kRead ? there_ : here_).Fill(Pattern(length, id + 1), id * kSlot));
    if (kind == Kind::kSend) {
      EXPECT_OK(b_.PostReceive({there_.Part(id * kSlot, kMaxLength)}, id));
    }
  }

  Work WorkFor(uint32_t id) const {
    const ibv_sge local = here_.Part(id * kSlot, requests_[id].length);
    switch (requests_[id].kind) {
      case Kind::kSend:
        return Work::Send({local});
      case Kind::kWrite:
        return Work::Write({local}, there_.At(id * kSlot));
      case Kind::kRead:
        return Work::Read({local}, there_.At(id * kSlot));
      default:
        return Work::FetchAdd(local, there_.At(kCounter), 1);
    }
  }

  // One for each request, in order; after the first failure, only flushes.
  uint32_t CheckCompletions() {
    const auto completions = a_.sends().WaitFor(kRequests);
    EXPECT_OK(completions);
    uint32_t succeeded = 0;
    for (uint32_t id = 0; completions.ok() && id < kRequests; ++id) {
      const ibv_wc& wc = (*completions)[id];
      EXPECT_EQ(wc.wr_id, id);
      if (id == succeeded && wc.status == IBV_WC_SUCCESS) ++succeeded;
      EXPECT_TRUE(id <= succeeded || wc.status == IBV_WC_WR_FLUSH_ERR) << id;
    }
    simulation_->RunFor(std::chrono::seconds(1));
    EXPECT_THAT(Must(a_.sends().Poll()), IsEmpty());
    return succeeded;
  }

  // Each send arrives at most once and in order, and one that succeeded has arrived.
  void CheckReceives(uint32_t succeeded) {
    const std::vector<ibv_wc> received = Must(b_.receives().Poll());
    size_t next = 0;
    for (uint32_t id = 0; id < kRequests; ++id) {
      if (requests_[id].kind != Kind::kSend) continue;
      if (next == received.size() || received[next].status != IBV_WC_SUCCESS) {
        EXPECT_GE(id, succeeded);
        return;
      }
      EXPECT_EQ(received[next].wr_id, id);
      EXPECT_EQ(received[next++].byte_len, requests_[id].length);
      EXPECT_EQ(there_.Text(id * kSlot, requests_[id].length),
                Pattern(requests_[id].length, id + 1));
    }
    EXPECT_EQ(next, received.size());
  }

  // What succeeded has had its effect once, and no byte outside a request's target has changed.
  void CheckMemory(uint32_t succeeded, std::string here, std::string there) {
    uint64_t additions = 0;
    uint64_t doubtful_additions = 0;
    for (uint32_t id = 0; id < kRequests; ++id) {
      const auto [kind, length] = requests_[id];
      const bool lands_here = kind == Kind::kRead || kind == Kind::kAdd;
      std::string landed = (lands_here ? here_ : there_).Text(id * kSlot, length);
      if (kind == Kind::kAdd && id >= succeeded) ++doubtful_additions;
      if (kind == Kind::kAdd && id < succeeded) {
        EXPECT_EQ(WordAt(here_, id * kSlot), additions++);
      }
      if (kind != Kind::kAdd && id < succeeded) landed = Pattern(length, id + 1);
      (lands_here ? here : there).replace(id * kSlot, length, landed);
    }
    EXPECT_GE(WordAt(there_, kCounter), additions);
    EXPECT_LE(WordAt(there_, kCounter), additions + doubtful_additions);
    there.replace(kCounter, 8, there_.Text(kCounter, 8));
    EXPECT_TRUE(here_.Text(0, kSize) == here);
    EXPECT_TRUE(there_.Text(0, kSize) == there);
  }

  std::mt19937_64 random_;
  const std::unique_ptr<Simulation> simulation_;
  const Device near_;
  const Device far_;
  Buffer here_;
  Buffer there_;
  ConnectedChannel a_;
  ConnectedChannel b_;
  std::vector<Request> requests_;
};

TEST(SoakTest, DeliveryIsExactlyOnceAndInOrderUnderAnyFaults) {
  const char* asked = std::getenv("SOAK_SEEDS");
  const uint64_t seeds = asked != nullptr ? std::strtoull(asked, nullptr, 10) : 500;
  uint64_t survived = 0;
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    if (Workload(seed).Run() == kRequests) ++survived;
    ASSERT_FALSE(HasFailure()) << "with seed " << seed;
  }
  // Both kinds of ending must be common, or half of the checks would idle.
  EXPECT_GT(survived, seeds / 2);
  EXPECT_LT(survived, seeds - seeds / 20);
  std::cout << survived << " of " << seeds << " workloads completed with no error\n";
}

}  // namespace
}  // namespace fauxband::emu

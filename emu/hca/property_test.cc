// Seeded random runs against simple models. A failure names its seed.

#include <arpa/inet.h>

#include <deque>
#include <random>

#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class PropertyTest : public SimulationTest, public ::testing::WithParamInterface<int> {
 protected:
  uint32_t Below(uint32_t bound) { return random_() % bound; }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(Seeds, PropertyTest, ::testing::Range(1, 21));

// A QP whose every write is acknowledged before the next call.
struct QpModel {
  static constexpr size_t kDepth = 4;
  struct Request {
    uint64_t id;
    bool signalled;
    bool faulty;
  };

  int PostSend(const Request& request) {
    if (state < IBV_QPS_RTS) return EINVAL;
    if (sends.size() + finished.size() == kDepth) return ENOMEM;
    sends.push_back(request);
    return 0;
  }
  int PostReceive(uint64_t id) {
    if (state == IBV_QPS_RESET) return EINVAL;
    if (receives.size() + flushed.size() == kDepth) return ENOMEM;
    receives.push_back(id);
    return 0;
  }
  int Move(ibv_qp_state to) {
    const bool legal = to == IBV_QPS_RESET || (to == IBV_QPS_ERR && state != IBV_QPS_RESET) ||
                       (to != IBV_QPS_ERR && (state == IBV_QPS_RTS || state == IBV_QPS_SQD));
    if (!legal) return EINVAL;
    if (to == IBV_QPS_RESET) *this = {};
    state = to;
    return 0;
  }
  void Settle() {
    for (; !sends.empty() && state != IBV_QPS_SQD; sends.pop_front()) {
      const Request& next = sends.front();
      Done done = {next.id, next.faulty ? IBV_WC_LOC_PROT_ERR : IBV_WC_SUCCESS};
      if (state == IBV_QPS_ERR) done.status = IBV_WC_WR_FLUSH_ERR;
      if (next.faulty) state = IBV_QPS_ERR;
      finished.push_back(next.signalled || state == IBV_QPS_ERR ? std::optional(done)
                                                                : std::nullopt);
    }
    if (state != IBV_QPS_ERR) return;
    for (const uint64_t id : std::exchange(receives, {}))
      flushed.push_back({id, IBV_WC_WR_FLUSH_ERR});
  }
  Outcomes PollSends() {
    Outcomes polled;
    size_t silent = 0;
    for (const std::optional<Done>& done : finished) {
      silent = done ? 0 : silent + 1;
      if (done) polled.push_back(*done);
    }
    finished.assign(silent, std::nullopt);
    return polled;
  }

  ibv_qp_state state = IBV_QPS_RESET;
  std::deque<Request> sends;
  // Each holds a slot. Nothing stands for a request that made no completion.
  std::vector<std::optional<Done>> finished;
  std::vector<uint64_t> receives;
  Outcomes flushed;
};

// QP-1 to QP-7
TEST_P(PropertyTest, QueuePairFollowsItsModel) {
  auto qp = Must(ConnectedChannel::Create(near_, {.send_depth = 4, .receive_depth = 4}));
  QpModel model = {.state = IBV_QPS_INIT};
  for (uint64_t id = 0; id < 400 && !HasFailure(); ++id) {
    SCOPED_TRACE(id);
    const uint32_t choice = Below(20);
    if (choice < 8) {
      const QpModel::Request request = {id, Below(3) != 0, Below(25) == 0};
      Work work =
          Work::Write({{here_.All().addr, 8, request.faulty ? 0 : here_.All().lkey}}, here_.At(8));
      if (!request.signalled) work.Unsignalled();
      EXPECT_EQ(ErrnoOf(qp.Post(work.Id(id))), model.PostSend(request));
    } else if (choice < 10) {
      EXPECT_EQ(ErrnoOf(qp.PostReceive({}, id)), model.PostReceive(id));
    } else if (choice < 13) {
      EXPECT_EQ(Drain(qp.sends()), model.PollSends());
      EXPECT_EQ(Drain(qp.receives()), std::exchange(model.flushed, {}));
    } else if (choice < 16) {
      const ibv_qp_state to = std::array{IBV_QPS_RTS, IBV_QPS_RTS,   IBV_QPS_SQD,
                                         IBV_QPS_SQD, IBV_QPS_RESET, IBV_QPS_ERR}[Below(6)];
      EXPECT_EQ(ErrnoOf(qp.ModifyQp({.qp_state = to}, IBV_QP_STATE)), model.Move(to));
    } else if (model.state == IBV_QPS_INIT) {
      ASSERT_OK(qp.Connect(qp, {.psn = Below(1 << 24)}));
      model.state = IBV_QPS_RTS;
    } else if (model.state == IBV_QPS_RESET || model.state == IBV_QPS_ERR) {
      EXPECT_EQ(ErrnoOf(qp.Close()), model.Move(IBV_QPS_ERR));
      ASSERT_OK(qp.ModifyQp({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE));
      const QpChange init = ReliableInit(kAllRemoteAccess);
      ASSERT_OK(qp.ModifyQp(init.attributes, init.mask));
      model = {.state = IBV_QPS_INIT};
    }
    simulation_->Settle();
    model.Settle();
    EXPECT_EQ(qp.state(), model.state);
  }
}

// SRQ-1, SRQ-2. Datagrams, since they find a receive or are gone.
TEST_P(PropertyTest, SharedReceiveQueueFollowsItsModel) {
  uint32_t depth = 4;
  uint32_t limit = 0;
  std::deque<uint64_t> posted;
  const SharedReceives srq = Must(SharedReceives::Create(far_, depth));
  const auto receivers =
      Must(DatagramChannel::CreateRange(far_, std::vector(2, ChannelSpec{.shared_receives = srq})));
  const auto sender = Must(DatagramChannel::Create(near_));
  for (uint64_t id = 0; id < 300 && !HasFailure(); ++id) {
    SCOPED_TRACE(id);
    Events expected;
    const uint32_t value = Below(9);
    if (const uint32_t choice = Below(10); choice < 4) {
      const bool fits = posted.size() < depth;
      EXPECT_EQ(ErrnoOf(srq.Post({there_.All()}, id)), fits ? 0 : ENOMEM);
      if (fits) posted.push_back(id);
    } else if (choice == 4) {
      const bool fits = value > 0 && value >= posted.size() && value >= limit;
      EXPECT_EQ(ErrnoOf(srq.Resize(value)), fits ? 0 : EINVAL);
      if (fits) depth = value;
    } else if (choice < 7) {
      EXPECT_EQ(ErrnoOf(srq.ArmLimit(value)), value <= depth ? 0 : EINVAL);
      if (value <= depth) limit = value;
    } else {
      const DatagramChannel& receiver = receivers[value % 2];
      const Destination to = Must(Destination::Create(near_, receiver.endpoint()));
      EXPECT_EQ(Finish(sender, Work::Send({}).To(to)), IBV_WC_SUCCESS);
      EXPECT_EQ(Drain(receiver.receives()), posted.empty() ? Outcomes() : Outcomes{{posted[0]}});
      if (!posted.empty()) {
        posted.pop_front();
        if (posted.size() < limit) expected = {IBV_EVENT_SRQ_LIMIT_REACHED};
        if (posted.size() < limit) limit = 0;
      }
    }
    EXPECT_EQ(srq.TakeEvents(), expected);
    EXPECT_EQ(std::tuple(srq.size(), srq.Query().max_wr, srq.Query().srq_limit),
              std::tuple(posted.size(), depth, limit));
  }
}

// One direction of a connection. Request N has slot N of each buffer to itself.
class Stream {
 public:
  static constexpr uint32_t kRequests = 60;
  static constexpr uint32_t kSlot = 2048;

  Stream(const ConnectedChannel& from, const ConnectedChannel& to) : from_(from), to_(to) {
    EXPECT_OK(local_.Fill(local_model_));
    EXPECT_OK(remote_.Fill(remote_model_));
  }

  void Post(uint32_t id, uint32_t kind, uint32_t length) {
    const uint32_t at = id * kSlot;
    Work work = Work::Write({local_.Part(at, length)}, remote_.At(at));
    if (kind == 0) {
      work = Work::Read({local_.Part(at, length)}, remote_.At(at));
      local_model_.replace(at, length, remote_model_, at, length);
    } else if (kind == 1) {
      work = Work::FetchAdd(local_.Part(at, 8), counter_.At(), 1);
      local_model_.replace(at, 8, reinterpret_cast<const char*>(&additions_), 8);
      ++additions_;
    } else {
      if (kind == 2) work = Work::Send({local_.Part(at, length)});
      if (kind < 4) arrivals_.emplace_back(id, length);
      if (kind < 4) work.Immediate(id);
      remote_model_.replace(at, length, local_model_, at, length);
    }
    EXPECT_OK(from_.Post(work.Id(id)));
  }

  // Apart from Post, so that some come late.
  void PostReceives() {
    for (; receives_posted_ < arrivals_.size(); ++receives_posted_) {
      EXPECT_OK(to_.PostReceive({remote_.Part(arrivals_[receives_posted_].first * kSlot, kSlot)}));
    }
  }

  void AwaitSends() {
    const auto completions = from_.sends().WaitFor(kRequests);
    ASSERT_OK(completions);
    for (uint32_t id = 0; id < kRequests; ++id) {
      const ibv_wc& wc = (*completions)[id];
      ASSERT_EQ((Done{wc.wr_id, wc.status}), Done{id}) << from_.failure();
    }
  }

  void Verify() {
    decltype(arrivals_) arrived;
    for (const ibv_wc& wc : Must(to_.receives().Poll())) {
      arrived.emplace_back(ntohl(wc.imm_data), wc.byte_len);
    }
    EXPECT_EQ(arrived, arrivals_);
    EXPECT_THAT(Must(from_.sends().Poll()), IsEmpty());
    EXPECT_EQ(WordAt(counter_), additions_);
    EXPECT_TRUE(local_.Text(0, local_model_.size()) == local_model_);
    EXPECT_TRUE(remote_.Text(0, remote_model_.size()) == remote_model_);
  }

 private:
  const ConnectedChannel& from_;
  const ConnectedChannel& to_;
  const Buffer local_ = Must(Buffer::Create(from_.device(), kRequests* kSlot));
  const Buffer remote_ = Must(Buffer::Create(to_.device(), kRequests* kSlot));
  const Buffer counter_ = Must(Buffer::Create(to_.device(), 8));
  std::string local_model_ = Pattern(kRequests * kSlot, 1);
  std::string remote_model_ = Pattern(kRequests * kSlot, 2);
  uint64_t additions_ = 0;
  // The id and the length of each request that needs a receive.
  std::vector<std::pair<uint32_t, uint32_t>> arrivals_;
  size_t receives_posted_ = 0;
};

// RC-2, RC-4, QP-7
TEST_P(PropertyTest, TransfersBothWaysSurviveLossDuplicationAndDelay) {
  const ChannelSpec deep = {.send_depth = Stream::kRequests, .receive_depth = Stream::kRequests};
  const auto reads = static_cast<uint8_t>(1 + Below(8));
  auto [a, b] = Connect({.mtu = IBV_MTU_256,
                         .psn = 0xffffff - Below(200),
                         .timeout = 6,
                         .min_rnr_timer = 2,
                         .reads_out = reads,
                         .reads_in = reads},
                        deep, deep);
  int faults = 0;
  emulator().SetPacketJudge([&](const Frame& /*packet*/) {
    if (Below(10) != 0) return kDeliver;
    ++faults;
    return Fate{static_cast<int>(Below(3)), std::chrono::microseconds(Below(2) << Below(11))};
  });
  std::array<Stream, 2> streams = {{{a, b}, {b, a}}};
  for (uint32_t id = 0; id < Stream::kRequests; ++id) {
    for (Stream& stream : streams) {
      const uint32_t kind = Below(5);
      stream.Post(id, kind, Below(8) == 0 ? 0 : Below(Stream::kSlot + 1));
      if (Below(4) == 0) stream.PostReceives();
    }
    if (Below(3) == 0) simulation_->RunFor(std::chrono::microseconds(Below(100)));
  }
  for (Stream& stream : streams) stream.PostReceives();
  for (Stream& stream : streams) stream.AwaitSends();
  simulation_->RunFor(std::chrono::seconds(1));
  for (Stream& stream : streams) stream.Verify();
  EXPECT_GT(faults, 20);
}

}  // namespace
}  // namespace fauxband::emu

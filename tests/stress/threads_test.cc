// Many threads at once. These also run under ThreadSanitizer.

#include <atomic>
#include <thread>

#include "tests/stress/fixture.h"

namespace fauxband::stress {
namespace {

constexpr int kThreads = 4;

void InThreads(int count, const std::function<void(int index)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
}

// An RC QP that is its own peer.
Handle<ibv_qp> MakeLoop(ibv_pd* pd, ibv_cq* cq, ibv_srq* srq, uint32_t depth) {
  ibv_qp_init_attr wanted = {.send_cq = cq,
                             .recv_cq = cq,
                             .srq = srq,
                             .cap = {.max_send_wr = depth, .max_send_sge = 1},
                             .qp_type = IBV_QPT_RC,
                             .sq_sig_all = 1};
  Handle<ibv_qp> qp = Own(ibv_create_qp(pd, &wanted), "ibv_create_qp");
  ibv_qp_attr attributes = {.path_mtu = IBV_MTU_4096,
                            .dest_qp_num = qp->qp_num,
                            .qp_access_flags = kEveryRight,
                            .ah_attr = {.dlid = 1, .port_num = 1},
                            .max_rd_atomic = 1,
                            .max_dest_rd_atomic = 1,
                            .min_rnr_timer = 10,
                            .port_num = 1,
                            .timeout = 14,
                            .retry_cnt = 7,
                            .rnr_retry = 7};
  const auto move_to = [&](ibv_qp_state state, int mask) {
    attributes.qp_state = state;
    errno = ibv_modify_qp(qp.get(), &attributes, IBV_QP_STATE | mask);
    Require(errno == 0, "ibv_modify_qp");
  };
  move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_MAX_QP_RD_ATOMIC);
  return qp;
}

// One QP, SRQ and CQ for all threads. A message is its own number, as immediate data.
class SharedQueuesWorkload {
 public:
  explicit SharedQueuesWorkload(int messages) : sent_(messages), received_(messages) {
    for (uint32_t count = 0; count < kDepth; ++count) Replenish();
  }

  bool is_done() const { return completions_ == 2 * std::ssize(sent_); }

  void Post() {
    for (uint32_t number = 0; (number = next_++) < sent_.size();) {
      ibv_send_wr request = {.wr_id = number, .opcode = IBV_WR_SEND_WITH_IMM, .imm_data = number};
      ibv_send_wr* refused = nullptr;
      while (slots_.fetch_sub(1) <= 0) {
        ++slots_;
        std::this_thread::yield();
      }
      ASSERT_EQ(ibv_post_send(qp_.get(), &request, &refused), 0);
    }
  }

  void Poll() {
    while (!is_done() && !testing::Test::HasFailure()) {
      ibv_wc completion = {};
      const int count = ibv_poll_cq(cq_.get(), 1, &completion);
      ASSERT_GE(count, 0);
      if (count == 0 || completion.qp_num != qp_->qp_num) continue;
      ASSERT_EQ(completion.status, IBV_WC_SUCCESS);
      if (completion.opcode == IBV_WC_RECV) {
        EXPECT_EQ(received_.at(completion.imm_data)++, 0);
        Replenish();
      } else {
        EXPECT_EQ(sent_.at(completion.wr_id)++, 0);
        ++slots_;
      }
      ++completions_;
    }
  }

  // Destroys a region, and then a QP of the shared CQ, under a large transfer.
  void Churn() {
    constexpr uint32_t kSize = 256 * 1024;
    const Mapping memory = MapBytes(2 * kSize);
    const auto address = reinterpret_cast<uintptr_t>(memory.get());
    for (int round = 0; round < 10 || (!is_done() && !testing::Test::HasFailure()); ++round) {
      const Handle<ibv_qp> qp = MakeLoop(pd_.get(), cq_.get(), srq_.get(), 1);
      const Handle<ibv_mr> region =
          Own(ibv_reg_mr(pd_.get(), memory.get(), 2 * kSize, kEveryRight), "ibv_reg_mr");
      ibv_sge segment = {address, kSize, region->lkey};
      ibv_send_wr request = {.sg_list = &segment,
                             .num_sge = 1,
                             .opcode = round % 2 == 0 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ};
      request.wr.rdma = {address + kSize, region->rkey};
      ibv_send_wr* refused = nullptr;
      ASSERT_EQ(ibv_post_send(qp.get(), &request, &refused), 0);
      std::this_thread::yield();
    }
  }

 private:
  static constexpr uint32_t kDepth = 32;

  void Replenish() const {
    ibv_recv_wr request = {};
    ibv_recv_wr* refused = nullptr;
    EXPECT_EQ(ibv_post_srq_recv(srq_.get(), &request, &refused), 0);
  }

  std::vector<std::atomic<int>> sent_;
  std::vector<std::atomic<int>> received_;
  std::atomic<uint32_t> next_ = 0;
  std::atomic<int> slots_ = kDepth;
  std::atomic<int> completions_ = 0;

  ibv_srq_init_attr srq_size_ = {.attr = {.max_wr = kDepth, .max_sge = 1}};
  const Handle<ibv_context> context_ = OpenDevice();
  const Handle<ibv_pd> pd_ = Own(ibv_alloc_pd(context_.get()), "ibv_alloc_pd");
  const Handle<ibv_cq> cq_ =
      Own(ibv_create_cq(context_.get(), 4 * kDepth, nullptr, nullptr, 0), "ibv_create_cq");
  const Handle<ibv_srq> srq_ = Own(ibv_create_srq(pd_.get(), &srq_size_), "ibv_create_srq");
  const Handle<ibv_qp> qp_ = MakeLoop(pd_.get(), cq_.get(), srq_.get(), kDepth);
};

using Threads = StressTest;

TEST_F(Threads, ShareAQpAnSrqAndACqWhileOthersComeAndGo) {
  InActor([] {
    SharedQueuesWorkload workload(Rounds() * 20);
    InThreads(3 * kThreads, [&workload](int index) {
      if (index % 3 == 0) workload.Post();
      if (index % 3 == 1) workload.Poll();
      if (index % 3 == 2) workload.Churn();
    });
    EXPECT_TRUE(workload.is_done());
  });
}

// Every other client destroys all that it has in the middle of a round.
TEST_F(Threads, ConnectTransferAndDestroyAtOnceInAndBetweenProcesses) {
  struct Abandoned {};
  const int rounds = Rounds() / 20 + 1;
  const std::array<Shared<int>, kThreads> listening;
  const auto converse = [&](Role role, int pair) {
    for (int round = 0; round < rounds && !HasFailure(); ++round) {
      const bool abandons = (pair + round) % 2 == 0;
      Plan plan = {.seed = static_cast<uint64_t>(round * kThreads + pair),
                   .port = static_cast<uint16_t>(7000 + pair),
                   .rounds = 6,
                   .spins = round % 2 * 64};
      if (role == Role::kServer) {
        EXPECT_THAT(Conversation::Hold(role, plan, [&] { ++*listening[pair]; }),
                    Ended(abandons ? Ending::kBroken : Ending::kComplete));
        continue;
      }
      ASSERT_TRUE(Eventually([&] { return *listening[pair] > round; }));
      if (abandons) {
        plan.after_posting = InRound(2, [](Conversation& /*self*/) { throw Abandoned(); });
        EXPECT_THROW(Conversation::Hold(role, plan, [] {}), Abandoned);
      } else {
        EXPECT_THAT(Conversation::Hold(role, plan, [] {}), IsComplete());
      }
    }
  };
  // The last pair has both its ends in one process.
  Actor servers([&](const Line& /*test*/) {
    InThreads(kThreads + 1, [&](int index) {
      converse(index < kThreads ? Role::kServer : Role::kClient, std::min(index, kThreads - 1));
    });
  });
  InActor([&] { InThreads(kThreads - 1, [&](int pair) { converse(Role::kClient, pair); }); });
  EXPECT_EQ(servers.Wait(), 0);
}

}  // namespace
}  // namespace fauxband::stress

// What is libibverbs's own: its objects' lives, its waits, its extended interfaces and its reasons.

#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <functional>
#include <thread>

#include "base/os.h"
#include "base/testing/eventually.h"
#include "base/testing/stderr.h"
#include "base/thread_state.h"
#include "conformance/verbs/fixture.h"
#include "emu/simulation.h"

namespace fauxband::verbs_test {
namespace {

using ::testing::HasSubstr;

int64_t ResidentMebibytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) >> 20;
}

int GetCqEvent(ibv_comp_channel* channel) {
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  return ibv_get_cq_event(channel, &cq, &context) == 0 ? 0 : errno;
}

using Objects = VerbsTest;

TEST_F(Objects, ARefusedCallSaysWhyInOneLine) {
  EXPECT_EQ(StderrOf([&] { EXPECT_EQ(ibv_create_cq(context_, 1, nullptr, nullptr, 9), nullptr); }),
            "fauxband: ibv_create_cq: comp_vector is 9; the device has 4 vectors\n");
}

TEST_F(Objects, AnAnswerIsNoRefusal) {
  ibv_async_event event;
  ibv_gid_entry entry;
  EXPECT_EQ(StderrOf([&] {
              EXPECT_EQ(ibv_get_async_event(context_, &event), -1);
              EXPECT_EQ(ibv_query_gid_ex(context_, 1, 5, &entry, 0), ENODATA);
            }),
            "");
}

TEST_F(Objects, WhatTheAdapterLacksIsNotSupported) {
  ibv_xrcd_init_attr attributes = {};
  const auto ask_and_fail = [&] {
    ibv_open_xrcd(context_, &attributes);
    exit(1);
  };
  EXPECT_EXIT(ask_and_fail(), testing::ExitedWithCode(1), "has no XRC");
  EXPECT_EQ(StderrOf([&] { ibv_open_xrcd(context_, &attributes); }), "");
  EXPECT_EQ(ibv_open_xrcd(context_, &attributes), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
  EXPECT_EQ(device_.device_cap_flags & IBV_DEVICE_XRC, 0);
}

TEST_F(Objects, NullDestroyedAndMistakenObjectsAreRefused) {
  ibv_pd* pd = ibv_alloc_pd(context_);
  EXPECT_EQ(ibv_destroy_cq(reinterpret_cast<ibv_cq*>(pd)), ENOENT);
  ASSERT_EQ(ibv_dealloc_pd(pd), 0);
  EXPECT_EQ(ibv_dealloc_pd(pd), ENOENT);
  EXPECT_EQ(ibv_dealloc_pd(nullptr), EINVAL);
}

TEST_F(Objects, ObjectsOfTwoContextsDoNotMix) {
  ibv_context* other = ibv_open_device(context_->device);
  ibv_cq* cq = ibv_create_cq(other, 1, nullptr, nullptr, 0);
  ibv_qp_init_attr attributes = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC};
  EXPECT_EQ(ibv_create_qp(pd_, &attributes), nullptr);
  EXPECT_EQ(errno, EINVAL);
  ASSERT_EQ(ibv_close_device(other), 0);
  EXPECT_EQ(ibv_destroy_cq(cq), ENOENT);
}

TEST_F(Objects, ReregisteringChangesOnlyWhatItIsAskedTo) {
  MakePair();
  const End elsewhere = MakeEnd();
  ASSERT_EQ(
      ibv_rereg_mr(b_.mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, elsewhere.bytes.data(), 8, 0),
      0);
  EXPECT_EQ(
      ibv_rereg_mr(b_.mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_REMOTE_WRITE),
      IBV_REREG_MR_ERR_CMD);
  EXPECT_EQ(ibv_rereg_mr(b_.mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, nullptr, 0, 0),
            IBV_REREG_MR_ERR_INPUT);
  a_.bytes[0] = 7;
  const Work write = {1, IBV_WR_RDMA_WRITE, {a_.Part(1)}, {elsewhere.Part(0).addr, 0, b_.mr->rkey}};
  ASSERT_EQ(Post(a_, write), 0);
  ASSERT_THAT(Next(a_), Completed(1));
  EXPECT_EQ(elsewhere.bytes[0], 7);
  ASSERT_EQ(ibv_rereg_mr(b_.mr, IBV_REREG_MR_CHANGE_PD, ibv_alloc_pd(context_), nullptr, 0, 0), 0);
  ASSERT_EQ(Post(a_, write), 0);
  EXPECT_THAT(Next(a_), Completed(1, IBV_WC_REM_ACCESS_ERR));
}

TEST_F(Objects, TenThousandQpsCostLittleAndAllWork) {
  constexpr int kPairs = 5000;
  const End shared = MakeEnd();
  const int64_t before = ResidentMebibytes();
  ibv_qp_init_attr attributes = {
      .send_cq = shared.cq, .recv_cq = shared.cq, .cap = {1024, 1024, 4, 4}, .qp_type = IBV_QPT_RC};
  a_ = b_ = shared;
  for (int pair = 0; pair < kPairs; ++pair) {
    a_.qp = ibv_create_qp(pd_, &attributes);
    b_.qp = ibv_create_qp(pd_, &attributes);
    ASSERT_TRUE(a_.qp != nullptr && b_.qp != nullptr);
    Connect(a_, b_.qp->qp_num);
    Connect(b_, a_.qp->qp_num);
    ASSERT_EQ(Post(a_, Work{1, IBV_WR_RDMA_WRITE, {a_.Part(8)}, Remote(b_, 8)}), 0);
    ASSERT_THAT(Next(a_), Completed(1));
  }
  const int64_t cost = ResidentMebibytes() - before;
  RecordProperty("resident_mebibytes", std::to_string(cost));
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // Their queues would fill over 2 GiB.
  EXPECT_LT(cost, 256);
#endif
}

TEST_F(Objects, ASparseRegionCostsOnlyWhatIsTouched) {
  constexpr size_t kSize = size_t{64} << 30;
  void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "this machine does not overcommit memory";
  MakePair();
  const int64_t before = ResidentMebibytes();
  ibv_mr* region = ibv_reg_mr(pd_, memory, kSize, kAllAccess);
  ASSERT_NE(region, nullptr);
  uint8_t* last = static_cast<uint8_t*>(memory) + kSize - 1;
  a_.bytes[0] = 7;
  ASSERT_EQ(Post(a_, Work{1,
                          IBV_WR_RDMA_WRITE,
                          {a_.Part(1)},
                          {reinterpret_cast<uintptr_t>(last), 0, region->rkey}}),
            0);
  ASSERT_THAT(Next(a_), Completed(1));
  EXPECT_EQ(*last, 7);
  EXPECT_LT(ResidentMebibytes() - before, 16);
  EXPECT_EQ(ibv_dereg_mr(region), 0);
  munmap(memory, kSize);
}

class Batches : public VerbsTest {
 protected:
  void SetUp() override {
    VerbsTest::SetUp();
    MakePair({}, {.operations = IBV_QP_EX_WITH_RDMA_WRITE});
    qp_ = ibv_qp_to_qp_ex(a_.qp);
    qp_->wr_flags = IBV_SEND_SIGNALED;
  }

  void AddWrite(uint8_t byte, uint32_t offset) {
    qp_->wr_id = offset;
    ibv_wr_rdma_write(qp_, b_.mr->rkey, b_.Part(0, offset).addr);
    ibv_wr_set_inline_data(qp_, &byte, 1);
  }

  ibv_qp_ex* qp_ = nullptr;
};

TEST_F(Batches, InlineDataIsTakenByTheSetter) {
  ibv_wr_start(qp_);
  for (uint8_t index = 0; index < kDepth; ++index) AddWrite(index + 1, index);
  ASSERT_EQ(ibv_wr_complete(qp_), 0);
  for (uint8_t index = 0; index < kDepth; ++index) {
    ASSERT_THAT(Next(a_), Completed(index));
    EXPECT_EQ(b_.bytes[index], index + 1);
  }
}

TEST_F(Batches, AnAbortedOrRefusedBatchPostsNothing) {
  ibv_wr_start(qp_);
  AddWrite(1, 0);
  ibv_wr_abort(qp_);

  ibv_wr_start(qp_);
  AddWrite(1, 0);
  ibv_wr_send(qp_);
  EXPECT_EQ(ibv_wr_complete(qp_), EINVAL);

  ibv_wr_start(qp_);
  AddWrite(2, 1);
  ASSERT_EQ(ibv_wr_complete(qp_), 0);
  // One slot is taken now, so the last of these does not fit.
  ibv_wr_start(qp_);
  for (uint32_t count = 0; count < kDepth; ++count) AddWrite(1, 0);
  EXPECT_EQ(ibv_wr_complete(qp_), ENOMEM);

  ASSERT_THAT(Next(a_), Completed(1));
  Exchange();
  EXPECT_EQ(b_.bytes[0], 0);
}

TEST_F(Batches, APlainQpHasNone) { EXPECT_EQ(ibv_qp_to_qp_ex(b_.qp), nullptr); }

class Waits : public VerbsTest {
 protected:
  // b_ completes into an armed CQ.
  void SetUp() override {
    VerbsTest::SetUp();
    channel_ = ibv_create_comp_channel(context_);
    MakePair({}, {}, {.cq = ibv_create_cq(context_, 16, nullptr, channel_, 0)});
    ASSERT_EQ(ibv_req_notify_cq(b_.cq, 0), 0);
  }

  // Returns once the new thread sleeps in `wait`.
  static std::jthread StartSleeper(std::function<void()> wait) {
    std::atomic<pid_t> id = 0;
    std::jthread sleeper([&id, wait = std::move(wait)] {
      id = ThreadId();
      wait();
    });
    EXPECT_TRUE(Eventually([&] { return id != 0 && (HasFailure() || IsAsleep(id)); }));
    return sleeper;
  }

  ibv_comp_channel* channel_ = nullptr;
};

TEST_F(Waits, ASleeperIsWokenByAnotherThreadsSend) {
  const std::jthread sleeper = StartSleeper([&] { EXPECT_EQ(GetCqEvent(channel_), 0); });
  Exchange();
}

// OBJ-2
TEST_F(Waits, ACqThatAwaitsItsAcknowledgementCannotBeUsedAgain) {
  Exchange();
  ibv_cq* cq = nullptr;
  void* unused = nullptr;
  ASSERT_EQ(ibv_get_cq_event(channel_, &cq, &unused), 0);
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  const std::jthread destroyer = StartSleeper([&] { EXPECT_EQ(ibv_destroy_cq(cq), 0); });
  EXPECT_TRUE(Eventually([&] { return ibv_resize_cq(cq, 16) == ENOENT; }));
  ibv_qp_init_attr attributes = {
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  EXPECT_EQ(ibv_create_qp(a_.qp->pd, &attributes), nullptr);
  EXPECT_EQ(ibv_destroy_cq(cq), ENOENT);
  EXPECT_EQ(ibv_close_device(context_), -1);
  ibv_wc completion;
  EXPECT_EQ(ibv_poll_cq(cq, 1, &completion), 0);
  ibv_ack_cq_events(cq, 1);
}

TEST_F(Waits, AnIdThatAwaitsItsAcknowledgementCannotBeUsedAgain) {
  rdma_event_channel* const channel = rdma_create_event_channel();
  rdma_cm_id* id = nullptr;
  rdma_cm_event* event = nullptr;
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  ASSERT_EQ(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP), 0);
  ASSERT_EQ(rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&address), 0), 0);
  ASSERT_EQ(rdma_get_cm_event(channel, &event), 0);
  {
    const std::jthread destroyer = StartSleeper([&] { EXPECT_EQ(rdma_destroy_id(id), 0); });
    uint8_t tos = 0;
    EXPECT_TRUE(Eventually(
        [&] { return rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1) != 0; }));
    EXPECT_EQ(rdma_listen(id, 1), -1);
    EXPECT_EQ(rdma_destroy_id(id), -1);
    EXPECT_EQ(rdma_ack_cm_event(event), 0);
  }
  rdma_destroy_event_channel(channel);
}

TEST_F(Waits, ASignalInterruptsASleeper) {
  struct sigaction without_restart = {};
  without_restart.sa_handler = [](int) {};
  ASSERT_EQ(sigaction(SIGUSR1, &without_restart, nullptr), 0);
  std::atomic<int> result = -1;
  std::jthread sleeper([&] { result = GetCqEvent(channel_); });
  while (result == -1) {
    pthread_kill(sleeper.native_handle(), SIGUSR1);
    std::this_thread::yield();
  }
  EXPECT_EQ(result, EINTR);
}

// The sanitizers lose track of a thread that is cancelled within one of their interceptors.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_F(Waits, ASleeperCanBeCancelled) {
  std::jthread sleeper =
      StartSleeper([&] { ADD_FAILURE() << "the wait gave " << GetCqEvent(channel_); });
  ASSERT_EQ(pthread_cancel(sleeper.native_handle()), 0);
  sleeper.join();
  Exchange();
}
#endif

// ThreadSanitizer allows no new thread after a fork.
#ifndef __SANITIZE_THREAD__
TEST_F(Waits, AForkedChildCleansUpAndOpensTheDeviceWithoutDisturbingItsParent) {
  Exchange();
  const pid_t child = fork();
  if (child == 0) {
    const bool cleaned = ibv_destroy_qp(b_.qp) == 0 && ibv_destroy_cq(b_.cq) == 0;
    SetUp();
    Exchange();
    _exit(cleaned && !HasFailure() ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(IsReadable(channel_->fd));
  Exchange();
}
#endif

class Simulated : public Waits {
 protected:
  std::unique_ptr<emu::Simulation> simulation_ = emu::Simulation::Start().value();
};

TEST_F(Simulated, AWaitRunsTheClockToItsEvent) {
  constexpr unsigned kTimeout = 22;
  const End lost = MakeEnd({.cq = b_.cq});
  Connect(lost, 0xabcdef, {.timeout = kTimeout, .retry_count = 7});
  ASSERT_EQ(Post(lost, Work{1, IBV_WR_SEND, {lost.Part(8)}}), 0);
  ASSERT_EQ(GetCqEvent(channel_), 0);
  EXPECT_GE(simulation_->Now(), 8 * emu::AckTimeout(kTimeout));
  EXPECT_THAT(Next(lost), Completed(1, IBV_WC_RETRY_EXC_ERR));
}

TEST_F(Simulated, AnEmptyPollIsStillTrueWhenItReturns) {
  // The receive comes late, so that the message arrives during one of many polls.
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}}), 0);
  simulation_->Settle();
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
  ASSERT_TRUE(IsEmpty(b_.cq));
  do {
    ASSERT_FALSE(IsReadable(channel_->fd));
  } while (IsEmpty(b_.cq));
  EXPECT_TRUE(IsReadable(channel_->fd));
}

TEST_F(Simulated, AWaitThatNothingCanEndFails) { EXPECT_EQ(GetCqEvent(channel_), EDEADLK); }

TEST_F(Simulated, DestroyingBeforeAcknowledgingFails) {
  Exchange();
  ASSERT_EQ(GetCqEvent(channel_), 0);
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  EXPECT_EQ(ibv_destroy_cq(b_.cq), EDEADLK);
  ibv_ack_cq_events(b_.cq, 1);
  EXPECT_EQ(ibv_destroy_cq(b_.cq), 0);
}

// OBJ-2
TEST_F(Simulated, ASurplusAcknowledgementCountsAgainstTheNextEvent) {
  ibv_ack_cq_events(b_.cq, 2);
  Exchange();
  ASSERT_EQ(GetCqEvent(channel_), 0);
  ASSERT_EQ(ibv_req_notify_cq(b_.cq, 0), 0);
  Exchange();
  ASSERT_EQ(GetCqEvent(channel_), 0);
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  EXPECT_EQ(ibv_destroy_cq(b_.cq), 0);

  ibv_cq* const idle = ibv_create_cq(context_, 1, nullptr, channel_, 0);
  ibv_ack_cq_events(idle, 1);
  EXPECT_THAT(StderrOf([&] { EXPECT_EQ(ibv_destroy_cq(idle), EDEADLK); }),
              HasSubstr("1 more events have been acknowledged than delivered"));
}

TEST_F(Simulated, AReadBetweenTwoMtusIsBlamedOnThem) {
  a_ = MakeEnd();
  b_ = MakeEnd();
  Connect(a_, b_.qp->qp_num);
  Connect(b_, a_.qp->qp_num, {.mtu = IBV_MTU_512});
  const std::string explanation = StderrOf([&] {
    EXPECT_EQ(Post(a_, Work{1, IBV_WR_RDMA_READ, {a_.Part(4096)}, Remote(b_)}), 0);
    EXPECT_NE(Next(a_).status, IBV_WC_SUCCESS);
  });
  EXPECT_THAT(explanation, HasSubstr("the same path MTU"));
  EXPECT_THAT(explanation, testing::Not(HasSubstr("PSN")));
}

TEST_F(Simulated, PortAndDeviceEventsReachTheContextAndObjectsCanStillBeDestroyed) {
  emu::Emulator& emulator = simulation_->emulator();
  {
    const emu::Emulator::Lock lock(emulator);
    emu::Adapter& adapter = emulator.adapters()[0];
    for (const bool up : {false, true}) adapter.SetPortUp(adapter.port(1), up);
    adapter.Fail("this test");
  }
  for (const auto type : {IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE, IBV_EVENT_DEVICE_FATAL}) {
    EXPECT_EQ(NextEvent(), type);
  }
  EXPECT_EQ(ibv_create_comp_channel(context_), nullptr);
  EXPECT_EQ(ibv_open_device(context_->device), nullptr);
  EXPECT_EQ(errno, EIO);
  EXPECT_EQ(ibv_destroy_qp(a_.qp), 0);
}

TEST_F(Simulated, ATimestampIsOfTheCompletionAndNotOfThePoll) {
  ibv_cq_init_attr_ex attributes = {.cqe = 4, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ibv_cq_ex* cq = ibv_create_cq_ex(context_, &attributes);
  MakePair({}, {.cq = ibv_cq_ex_to_cq(cq)});
  simulation_->RunFor(std::chrono::seconds(1));
  const Time posted = simulation_->Now();
  ASSERT_EQ(Post(a_, Work{7, IBV_WR_RDMA_WRITE, {a_.Part(8)}, Remote(b_)}), 0);
  simulation_->RunFor(std::chrono::seconds(1));

  ibv_poll_cq_attr plain = {};
  ASSERT_EQ(ibv_start_poll(cq, &plain), 0);
  EXPECT_EQ(cq->wr_id, 7);
  const Time taken = Time(ibv_wc_read_completion_ts(cq)) - posted;
  EXPECT_TRUE(taken > Time() && taken < std::chrono::milliseconds(1)) << taken.count();
  EXPECT_EQ(ibv_next_poll(cq), ENOENT);
  ibv_end_poll(cq);
}

}  // namespace
}  // namespace fauxband::verbs_test

// Transfers and the memory that they reach. A test's name starts with its rule.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "conformance/verbs/fixture.h"

namespace fauxband::verbs_test {
namespace {

uint64_t WordAt(const End& end, size_t offset = 0) {
  uint64_t word = 0;
  std::memcpy(&word, &end.bytes[offset], sizeof word);
  return word;
}

void Fill(const End& end) { std::iota(end.bytes.begin(), end.bytes.end(), 1); }

class Rc : public VerbsTest {
 protected:
  // Posts `work` on a_, and gives its status.
  ibv_wc_status Outcome(const Work& work) {
    EXPECT_EQ(Post(a_, work), 0);
    return Next(a_).status;
  }

  ibv_wc_status WriteTo(ibv_sge remote, uint32_t length = 8) {
    return Outcome({1, IBV_WR_RDMA_WRITE, {a_.Part(length)}, remote});
  }
};

TEST_F(Rc, RC1_ASendIsGatheredCutAndScatteredAcrossThePsnWrap) {
  MakePair({.psn = 0xfffffe});
  Fill(a_);
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(1500), b_.Part(9000, 1500)}), 0);
  EXPECT_EQ(
      Outcome({2, IBV_WR_SEND_WITH_IMM, {a_.Part(7), a_.Part(5000, 7)}, {}, IBV_SEND_SIGNALED, 42}),
      IBV_WC_SUCCESS);
  const ibv_wc wc = Next(b_);
  EXPECT_THAT(wc, Completed(1));
  EXPECT_EQ(std::tuple(wc.opcode, wc.byte_len, wc.wc_flags & IBV_WC_WITH_IMM, wc.imm_data),
            std::tuple(IBV_WC_RECV, 5007, IBV_WC_WITH_IMM, 42));
  EXPECT_TRUE(std::ranges::equal(a_.bytes.first(5007), b_.bytes.first(5007)));
  EXPECT_EQ(b_.bytes[5007], 0);
}

TEST_F(Rc, RC1_AWriteWithImmediateTakesAReceive) {
  MakePair();
  ASSERT_EQ(PostReceive(b_, 1, {}), 0);
  EXPECT_EQ(
      Outcome({2, IBV_WR_RDMA_WRITE_WITH_IMM, {a_.Part(3000)}, Remote(b_), IBV_SEND_SIGNALED, 9}),
      IBV_WC_SUCCESS);
  const ibv_wc wc = Next(b_);
  EXPECT_EQ(std::tuple(wc.opcode, wc.byte_len, wc.imm_data),
            std::tuple(IBV_WC_RECV_RDMA_WITH_IMM, 3000, 9));
}

TEST_F(Rc, RC1_AFencedWriteCarriesWhatTheReadBrought) {
  MakePair();
  std::ranges::fill(b_.bytes.first(4096), 5);
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_RDMA_READ, {a_.Part(4096)}, Remote(b_), 0}), 0);
  EXPECT_EQ(Outcome({2,
                     IBV_WR_RDMA_WRITE,
                     {a_.Part(4096)},
                     Remote(b_, 4096),
                     IBV_SEND_SIGNALED | IBV_SEND_FENCE}),
            IBV_WC_SUCCESS);
  EXPECT_EQ(std::ranges::count(b_.bytes.subspan(4096, 4096), 5), 4096);
}

TEST_F(Rc, RC1_AtomicsGiveTheOldValue) {
  MakePair();
  Work atomic = {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                 .list = {a_.Part(8)},
                 .remote = Remote(b_),
                 .compare_add = 5};
  ASSERT_EQ(Outcome(atomic), IBV_WC_SUCCESS);
  atomic.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
  for (const auto& [swap, old] : {std::pair(8, 5), std::pair(9, 8)}) {
    atomic.swap = swap;
    ASSERT_EQ(Outcome(atomic), IBV_WC_SUCCESS);
    EXPECT_EQ(WordAt(a_), old);
    EXPECT_EQ(WordAt(b_), 8);
  }
}

TEST_F(Rc, RC3_ASilentPeerUsesUpSevenRetries) {
  MakePair({.timeout = 8, .retry_count = 7});
  const ibv_sge remote = Remote(b_);
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  EXPECT_EQ(WriteTo(remote), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(StateOf(a_), IBV_QPS_ERR);
}

TEST_F(Rc, RC4_WithoutAReceiveTheRnrRetriesRunOut) {
  MakePair({.rnr_retry = 2});
  EXPECT_EQ(Outcome({1, IBV_WR_SEND, {a_.Part(8)}}), IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_EQ(StateOf(b_), IBV_QPS_RTS);
}

TEST_F(Rc, RC4_ASendWaitsForALateReceive) {
  MakePair();
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(8)}}), 0);
  ASSERT_EQ(Post(b_, Work{2, IBV_WR_RDMA_READ, {b_.Part(8)}, Remote(a_)}), 0);
  ASSERT_THAT(Next(b_), Completed(2));
  ASSERT_EQ(PostReceive(b_, 3, {b_.Part(8)}), 0);
  EXPECT_THAT(Next(a_), Completed(1));
}

TEST_F(Rc, RC5_AWritePastTheEndChangesNothingAndFailsBothQps) {
  MakePair();
  Fill(a_);
  EXPECT_EQ(WriteTo(Remote(b_, kBufferSize - 2048), 2049), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(std::ranges::count(b_.bytes, 0), b_.bytes.size());
  EXPECT_EQ(StateOf(a_), IBV_QPS_ERR);
  EXPECT_EQ(StateOf(b_), IBV_QPS_ERR);
}

TEST_F(Rc, RC5_TheResponderGetsAnAccessErrorEvent) {
  MakePair();
  ASSERT_EQ(WriteTo(Remote(b_, kBufferSize)), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(NextEvent(), IBV_EVENT_QP_ACCESS_ERR);
}

TEST_F(Rc, RC5_AWriteWithImmediateAndABadKeyFailsItsReceive) {
  MakePair();
  ASSERT_EQ(PostReceive(b_, 1, {}), 0);
  EXPECT_EQ(Outcome({2, IBV_WR_RDMA_WRITE_WITH_IMM, {a_.Part(8)}, Remote(b_, kBufferSize)}),
            IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(Next(b_), Completed(1, IBV_WC_LOC_ACCESS_ERR));
}

TEST_F(Rc, RC5_InvalidatingABadKeyIsAnAccessErrorAtTheSender) {
  MakePair();
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
  EXPECT_EQ(Outcome({2, IBV_WR_SEND_WITH_INV, {a_.Part(8)}, {}, IBV_SEND_SIGNALED, 0x07ff77}),
            IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(Next(b_), Completed(1, IBV_WC_MW_BIND_ERR));
}

TEST_F(Rc, RC5_TheRegionMustHaveTheRightAndThePd) {
  for (const auto& [pd, access] : {std::pair<ibv_pd*, unsigned>(pd_, IBV_ACCESS_REMOTE_READ),
                                   std::pair(ibv_alloc_pd(context_), kAllAccess)}) {
    MakePair();
    b_.mr = ibv_reg_mr(pd, b_.bytes.data(), kBufferSize, access);
    EXPECT_EQ(WriteTo(Remote(b_)), IBV_WC_REM_ACCESS_ERR);
  }
}

TEST_F(Rc, RC5_AnEmptyTransferChecksNoKey) {
  MakePair();
  EXPECT_EQ(Outcome({1, IBV_WR_RDMA_WRITE, {}, {1, 0, 0xbad}}), IBV_WC_SUCCESS);
  EXPECT_EQ(Outcome({2, IBV_WR_RDMA_READ, {}, {1, 0, 0xbad}}), IBV_WC_SUCCESS);
}

TEST_F(Rc, RC5_AnOperationThatTheQpDoesNotAllowIsInvalid) {
  MakePair({.access = IBV_ACCESS_REMOTE_READ});
  EXPECT_EQ(WriteTo(Remote(b_)), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Rc, RC6_AReceiveThatIsTooSmall) {
  MakePair();
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(7)}), 0);
  EXPECT_EQ(Outcome({2, IBV_WR_SEND, {a_.Part(8)}}), IBV_WC_REM_INV_REQ_ERR);
  EXPECT_THAT(Next(b_), Completed(1, IBV_WC_LOC_LEN_ERR));
}

TEST_F(Rc, RC6_AReceiveWithADeadKey) {
  MakePair();
  ASSERT_EQ(PostReceive(b_, 1, {b_.Part(8)}), 0);
  ASSERT_EQ(ibv_dereg_mr(b_.mr), 0);
  EXPECT_EQ(Outcome({2, IBV_WR_SEND, {a_.Part(8)}}), IBV_WC_REM_OP_ERR);
  EXPECT_THAT(Next(b_), Completed(1, IBV_WC_LOC_PROT_ERR));
}

TEST_F(Rc, RC6_AnUnalignedAtomicIsInvalid) {
  MakePair();
  EXPECT_EQ(Outcome({1, IBV_WR_ATOMIC_FETCH_AND_ADD, {a_.Part(8)}, Remote(b_, 4)}),
            IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Rc, RC7_ABadLocalRangeLeavesThePeerInRts) {
  MakePair();
  EXPECT_EQ(Outcome({1, IBV_WR_SEND, {a_.Part(8, kBufferSize - 4)}}), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(StateOf(b_), IBV_QPS_RTS);
}

TEST_F(Rc, RC8_InlineDataIsCopiedAtThePostAndNeedsNoKey) {
  MakePair();
  uint64_t word = 1234;
  const ibv_sge unregistered = {reinterpret_cast<uintptr_t>(&word), sizeof word, 0};
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_SEND, {unregistered}, {}, IBV_SEND_INLINE}), 0);
  std::memset(&word, 0, sizeof word);
  ASSERT_EQ(PostReceive(b_, 2, {b_.Part(8)}), 0);
  ASSERT_THAT(Next(b_), Completed(2));
  EXPECT_EQ(WordAt(b_), 1234);
}

TEST_F(Rc, RC9_AtomicsFromTwoQpsAllCount) {
  MakePair();
  const End first = a_;
  const End target = b_;
  MakePair();
  constexpr int kRounds = 50;
  for (int round = 0; round < kRounds; ++round) {
    for (const End& end : {first, a_}) {
      ASSERT_EQ(Post(end, Work{.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                               .list = {end.Part(8)},
                               .remote = Remote(target),
                               .compare_add = 1}),
                0);
    }
    for (const End& end : {first, a_}) ASSERT_THAT(Next(end), Completed(0));
  }
  EXPECT_EQ(WordAt(target), 2 * kRounds);
}

using Uc = Rc;

TEST_F(Uc, UC1_ASendSucceedsThoughNobodyGetsIt) {
  MakePair({}, {.type = IBV_QPT_UC}, {.type = IBV_QPT_UC});
  Exchange();
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  EXPECT_EQ(Outcome({1, IBV_WR_SEND, {a_.Part(3000)}}), IBV_WC_SUCCESS);
}

class Ud : public VerbsTest {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(VerbsTest::SetUp());
    MakePair({}, {.type = IBV_QPT_UD}, {.type = IBV_QPT_UD});
    ASSERT_EQ(PostReceive(b_, 1, {b_.Part(kBufferSize)}), 0);
  }

  // From a_. Gives the send's status.
  ibv_wc_status Send(uint32_t length, uint32_t qkey, ibv_ah_attr path, uint32_t qp_number) {
    ibv_sge segment = a_.Part(length);
    ibv_send_wr request = {
        .sg_list = &segment, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    request.wr.ud = {ibv_create_ah(pd_, &path), qp_number, qkey};
    EXPECT_EQ(Post(a_, request), 0);
    return Next(a_).status;
  }

  ibv_wc_status Send(uint32_t length, uint32_t qkey = kQkey) {
    return Send(length, qkey, PathToSelf(), b_.qp->qp_num);
  }
};

TEST_F(Ud, UD1_ThePayloadStartsAfterRoomForTheGrh) {
  Fill(a_);
  ASSERT_EQ(Send(8), IBV_WC_SUCCESS);
  const ibv_wc wc = Next(b_);
  EXPECT_EQ(std::pair(wc.byte_len, wc.src_qp), std::pair(48U, a_.qp->qp_num));
  EXPECT_EQ(WordAt(b_, 40), WordAt(a_));
}

TEST_F(Ud, UD1_AWrongQkeyIsDroppedAndCounted) {
  ASSERT_EQ(Send(8, kQkey + 1), IBV_WC_SUCCESS);
  ASSERT_EQ(Send(16), IBV_WC_SUCCESS);
  EXPECT_EQ(Next(b_).byte_len, 56);
  ibv_port_attr now = {};
  ASSERT_EQ(ibv_query_port(context_, 1, &now), 0);
  EXPECT_EQ(now.qkey_viol_cntr, port_.qkey_viol_cntr + 1);
}

TEST_F(Ud, UD1_AQkeyWithItsTopBitSetMeansTheQpsOwn) {
  ASSERT_EQ(Send(8, 0x80000000), IBV_WC_SUCCESS);
  ASSERT_EQ(Send(16), IBV_WC_SUCCESS);
  EXPECT_EQ(Next(b_).byte_len, 48);
}

TEST_F(Ud, UD1_AReceiveThatIsTooSmallFailsItsQp) {
  const End small = MakeEnd({.type = IBV_QPT_UD});
  Connect(small, 0);
  ASSERT_EQ(PostReceive(small, 2, {small.Part(47)}), 0);
  ASSERT_EQ(Send(8, kQkey, PathToSelf(), small.qp->qp_num), IBV_WC_SUCCESS);
  EXPECT_THAT(Next(small), Completed(2, IBV_WC_LOC_LEN_ERR));
  EXPECT_EQ(StateOf(small), IBV_QPS_ERR);
}

TEST_F(Ud, UD1_ADatagramAboveTheMtuIsAnError) {
  EXPECT_EQ(Send((128 << port_.active_mtu) + 1), IBV_WC_LOC_LEN_ERR);
}

TEST_F(Ud, UD2_MulticastReachesEachAttachedQpOnce) {
  ibv_ah_attr group = PathToSelf();
  group.is_global = 1;
  group.dlid = 0xc001;
  group.grh.dgid = {.raw = {0xff, 0x12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
  if (port_.link_layer == IBV_LINK_LAYER_ETHERNET) group.grh.sgid_index = 0;
  const End third = MakeEnd({.type = IBV_QPT_UD});
  Connect(third, 0);
  ASSERT_EQ(PostReceive(third, 1, {third.Part(64)}), 0);
  ASSERT_EQ(PostReceive(b_, 2, {b_.Part(64)}), 0);
  for (const End& end : {b_, b_, third}) {
    ASSERT_EQ(ibv_attach_mcast(end.qp, &group.grh.dgid, group.dlid), 0);
  }
  EXPECT_EQ(ibv_destroy_qp(third.qp), EBUSY);
  ASSERT_EQ(Send(8, kQkey, group, 0xffffff), IBV_WC_SUCCESS);
  EXPECT_THAT(Next(third), Completed(1));
  EXPECT_THAT(Next(b_), Completed(1));
  ASSERT_EQ(Send(16), IBV_WC_SUCCESS);
  EXPECT_EQ(Next(b_).byte_len, 56);
}

using Mr = Rc;

TEST_F(Mr, MR1_TheLocalKeyIsNoRemoteKey) {
  MakePair();
  EXPECT_EQ(WriteTo(b_.Part(8)), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Mr, MR1_RemoteWriteNeedsLocalWrite) {
  uint64_t word = 0;
  EXPECT_EQ(ibv_reg_mr(pd_, &word, sizeof word, IBV_ACCESS_REMOTE_WRITE), nullptr);
  EXPECT_EQ(errno, EINVAL);
}

TEST_F(Mr, MR1_MemoryMustBeMappedWithTheRights) {
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(ibv_reg_mr(pd_, page, 4096, IBV_ACCESS_LOCAL_WRITE), nullptr);
  EXPECT_EQ(errno, EFAULT);
  ASSERT_EQ(munmap(page, 4096), 0);
  EXPECT_EQ(ibv_reg_mr(pd_, page, 4096, 0), nullptr);
  EXPECT_EQ(errno, EFAULT);
}

TEST_F(Mr, MR1_ARegionNeedsAPageAndAnAddressAtItsOwnOffset) {
  alignas(4096) static uint8_t page[4096];
  EXPECT_EQ(ibv_reg_mr(pd_, page, 0, 0), nullptr);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(ibv_reg_mr_iova(pd_, page, 8, 0x10001, 0), nullptr);
  EXPECT_EQ(errno, EINVAL);
}

TEST_F(Mr, MR1_TheRightToBindWindowsNeedsWritablePages) {
  void* const page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(ibv_reg_mr(pd_, page, 4096, IBV_ACCESS_MW_BIND), nullptr);
  EXPECT_EQ(errno, EFAULT);
  munmap(page, 4096);
}

TEST_F(Mr, MR1_ARegionMayHaveItsOwnAddress) {
  MakePair();
  Fill(a_);
  // Adapters want the two addresses to lie alike within a page.
  const size_t to_page = -reinterpret_cast<uintptr_t>(b_.bytes.data()) % 4096;
  const ibv_mr* region = ibv_reg_mr_iova(pd_, &b_.bytes[to_page], 4096, 0, kAllAccess);
  ASSERT_NE(region, nullptr);
  ASSERT_EQ(WriteTo({16, 0, region->rkey}), IBV_WC_SUCCESS);
  EXPECT_EQ(WordAt(b_, to_page + 16), WordAt(a_));
}

TEST_F(Mr, MR2_ADeregisteredKeyStaysDead) {
  MakePair();
  Fill(a_);
  const ibv_sge remote = Remote(b_);
  ASSERT_EQ(ibv_dereg_mr(b_.mr), 0);
  ASSERT_NE(ibv_reg_mr(pd_, b_.bytes.data(), kBufferSize, kAllAccess), nullptr);
  EXPECT_EQ(WriteTo(remote), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(std::ranges::count(b_.bytes, 0), b_.bytes.size());
}

class Mw : public Rc {
 protected:
  // Binds `window_` to b_'s bytes 64 to 127, and gives the way there.
  ibv_sge Bind(ibv_mw_type type) {
    if (window_ == nullptr) {
      MakePair();
      window_ = ibv_alloc_mw(pd_, type);
    }
    const ibv_mw_bind_info info = {b_.mr, b_.Part(0, 64).addr, 64, IBV_ACCESS_REMOTE_WRITE};
    const uint32_t key = ibv_inc_rkey(window_->rkey);
    ibv_mw_bind bind = {1, IBV_SEND_SIGNALED, info};
    ibv_send_wr request = {.wr_id = 1, .opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED};
    request.bind_mw = {window_, key, info};
    EXPECT_EQ(type == IBV_MW_TYPE_1 ? ibv_bind_mw(b_.qp, window_, &bind) : Post(b_, request), 0);
    EXPECT_THAT(Next(b_), Completed(1));
    return {info.addr, 0, type == IBV_MW_TYPE_1 ? window_->rkey : key};
  }

  ibv_mw* window_ = nullptr;
};

TEST_F(Mw, MW1_RebindingKillsTheOldKey) {
  const ibv_sge first = Bind(IBV_MW_TYPE_1);
  EXPECT_EQ(WriteTo(Bind(IBV_MW_TYPE_1)), IBV_WC_SUCCESS);
  EXPECT_EQ(WriteTo(first), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Mw, MW1_AWindowReachesOnlyItsOwnBytes) {
  EXPECT_EQ(WriteTo(Bind(IBV_MW_TYPE_1), 65), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Mw, MW1_LocalInvalidation) {
  const ibv_sge remote = Bind(IBV_MW_TYPE_2);
  EXPECT_EQ(WriteTo(remote), IBV_WC_SUCCESS);
  ASSERT_EQ(Post(b_, Work{.id = 2, .opcode = IBV_WR_LOCAL_INV, .immediate = remote.lkey}), 0);
  ASSERT_THAT(Next(b_), Completed(2));
  EXPECT_EQ(WriteTo(remote), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Mw, MW1_RemoteInvalidation) {
  const ibv_sge remote = Bind(IBV_MW_TYPE_2);
  ASSERT_EQ(PostReceive(b_, 2, {b_.Part(8)}), 0);
  ASSERT_EQ(
      Outcome({.opcode = IBV_WR_SEND_WITH_INV, .list = {a_.Part(8)}, .immediate = remote.lkey}),
      IBV_WC_SUCCESS);
  const ibv_wc wc = Next(b_);
  EXPECT_EQ(wc.wc_flags & IBV_WC_WITH_INV, IBV_WC_WITH_INV);
  EXPECT_EQ(wc.invalidated_rkey, remote.lkey);
  EXPECT_EQ(WriteTo(remote), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Mw, MW1_ARegionWithABoundWindowCannotBeDeregistered) {
  Bind(IBV_MW_TYPE_1);
  ASSERT_NE(ibv_dereg_mr(b_.mr), 0);
  ASSERT_EQ(ibv_dealloc_mw(window_), 0);
  EXPECT_EQ(ibv_dereg_mr(b_.mr), 0);
}

}  // namespace
}  // namespace fauxband::verbs_test

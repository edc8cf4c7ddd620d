// On-demand paging, atomic write and flush, and buffers that the device allocates.

#include "base/newer_verbs.h"

#include <sys/mman.h>

#include <cstring>

#include "conformance/verbs/fixture.h"
#include "dropin/verbs/queue_pair.h"

// These are newer than some of the headers that we build with.
extern "C" {
struct ibv_buf;
void* ibv_alloc_buf(ibv_pd* pd, size_t size, ibv_buf** buf);
void ibv_free_buf(ibv_buf* buf);
ibv_mr* ibv_reg_buf_mr(ibv_pd* pd, ibv_buf* buf, void* addr, size_t length, int access);
}

namespace fauxband::verbs_test {
namespace {

class OnDemand : public VerbsTest {
 protected:
  static constexpr size_t kPage = 4096;
  static constexpr unsigned kRights =
      IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

  ~OnDemand() override { munmap(page_, kPage); }

  uint64_t address() const { return reinterpret_cast<uintptr_t>(page_); }
  void MapAnew() const {
    ASSERT_EQ(
        mmap(page_, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
        page_);
  }
  ibv_wc_status WriteByte(uint8_t byte, const ibv_mr* region) {
    a_.bytes[0] = byte;
    EXPECT_EQ(Post(a_, Work{1, IBV_WR_RDMA_WRITE, {a_.Part(1)}, {address(), 0, region->rkey}}), 0);
    return Next(a_).status;
  }
  int Prefetch(uint32_t lkey, uint32_t length = kPage) const {
    ibv_sge range = {address(), length, lkey};
    return ibv_advise_mr(pd_, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH, &range,
                         1);
  }

  // It cannot be used until MapAnew.
  uint8_t* const page_ =
      static_cast<uint8_t*>(mmap(nullptr, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(OnDemand, MR4_ARegionNeedsItsPagesOnlyInUseAndFollowsTheMapping) {
  MakePair();
  const ibv_mr* const region = ibv_reg_mr(pd_, page_, kPage, kRights);
  ASSERT_NE(region, nullptr);
  for (const uint8_t byte : {1, 2}) {
    MapAnew();
    ASSERT_EQ(WriteByte(byte, region), IBV_WC_SUCCESS);
    EXPECT_EQ(*page_, byte);
  }
  ASSERT_EQ(mprotect(page_, kPage, PROT_NONE), 0);
  EXPECT_EQ(WriteByte(3, region), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(OnDemand, MR4_AnImplicitRegionIsTheWholeAddressSpace) {
  ibv_device_attr_ex attributes = {};
  ASSERT_EQ(ibv_query_device_ex(context_, nullptr, &attributes), 0);
  EXPECT_EQ(attributes.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
  MakePair();
  const ibv_mr* const region = ibv_reg_mr(pd_, nullptr, SIZE_MAX, kRights);
  ASSERT_NE(region, nullptr);
  MapAnew();
  ASSERT_EQ(WriteByte(7, region), IBV_WC_SUCCESS);
  EXPECT_EQ(*page_, 7);
}

TEST_F(OnDemand, MR4_AdviceIsCheckedAgainstTheRegionAndTheMapping) {
  const uint32_t lkey = ibv_reg_mr(pd_, page_, kPage, kRights)->lkey;
  EXPECT_EQ(Prefetch(lkey), EFAULT);
  MapAnew();
  EXPECT_EQ(Prefetch(lkey), 0);
  EXPECT_EQ(Prefetch(lkey, kPage + 1), EFAULT);
  EXPECT_EQ(Prefetch(ibv_reg_mr(pd_, page_, kPage, IBV_ACCESS_ON_DEMAND)->lkey), EPERM);
  EXPECT_EQ(Prefetch(ibv_reg_mr(pd_, page_, kPage, IBV_ACCESS_LOCAL_WRITE)->lkey), EINVAL);
}

class Persistence : public VerbsTest {
 protected:
  static constexpr uint8_t kGlobal = 1;
  static constexpr uint8_t kPersistent = 2;

  void SetUp() override {
    VerbsTest::SetUp();
    MakePair({.access = kRemoteAccess | kFlushRights},
             {.operations = kQpWithAtomicWrite | kQpWithFlush});
    qp_ = ibv_qp_to_qp_ex(a_.qp);
    qp_->wr_flags = IBV_SEND_SIGNALED;
  }

  ibv_wc WriteWord(uint64_t word, uint32_t offset) {
    ibv_wr_start(qp_);
    dropin::Qp::From(qp_).wr_atomic_write(qp_, b_.mr->rkey, b_.Part(0, offset).addr, &word);
    EXPECT_EQ(ibv_wr_complete(qp_), 0);
    return Next(a_);
  }

  ibv_wc Flush(const ibv_mr* region, uint8_t type, size_t length) {
    ibv_wr_start(qp_);
    dropin::Qp::From(qp_).wr_flush(qp_, region->rkey, b_.Part(0).addr, length, type, 0);
    EXPECT_EQ(ibv_wr_complete(qp_), 0);
    return Next(a_);
  }

  const ibv_mr* RegionFor(uint8_t type) const {
    return ibv_reg_mr(pd_, b_.bytes.data(), 64, type << kFlushRightsShift);
  }

  ibv_qp_ex* qp_ = nullptr;
};

TEST_F(Persistence, RC10_AnAtomicWritePlacesOneAlignedWord) {
  constexpr uint64_t kWord = 0x0102030405060708;
  const ibv_wc done = WriteWord(kWord, 8);
  EXPECT_THAT(done, Completed(0));
  EXPECT_EQ(done.opcode, kWcAtomicWrite);
  EXPECT_EQ(std::memcmp(&b_.bytes[8], &kWord, sizeof kWord), 0);
  EXPECT_THAT(WriteWord(kWord, 17), Completed(0, IBV_WC_REM_INV_REQ_ERR));
  EXPECT_EQ(b_.bytes[17], 0);
}

TEST_F(Persistence, RC10_AFlushNeedsTheRightOfItsType) {
  const ibv_wc done = Flush(RegionFor(kPersistent), kPersistent, 64);
  EXPECT_THAT(done, Completed(0));
  EXPECT_EQ(done.opcode, kWcFlush);
  EXPECT_THAT(Flush(RegionFor(kGlobal), kPersistent, 64), Completed(0, IBV_WC_REM_ACCESS_ERR));
}

TEST_F(Persistence, RC10_AFlushStaysWithinItsRegion) {
  EXPECT_THAT(Flush(RegionFor(kGlobal), kGlobal, 65), Completed(0, IBV_WC_REM_ACCESS_ERR));
}

using Buffers = VerbsTest;

TEST_F(Buffers, ARegionMustLieInItsBufferAndShareItsPd) {
  ibv_buf* buffer = nullptr;
  char* const memory = static_cast<char*>(ibv_alloc_buf(pd_, 100, &buffer));
  EXPECT_EQ(ibv_reg_buf_mr(pd_, buffer, memory + 1, 100, 0), nullptr);
  EXPECT_EQ(ibv_reg_buf_mr(ibv_alloc_pd(context_), buffer, memory, 100, 0), nullptr);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(ibv_dereg_mr(ibv_reg_buf_mr(pd_, buffer, memory + 1, 99, 0)), 0);
  ibv_free_buf(buffer);
}

}  // namespace
}  // namespace fauxband::verbs_test

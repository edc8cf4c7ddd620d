// A fabric on a Dma of the test's own.

#include "emu/fabric.h"

#include <tuple>

#include "base/testing/status_matchers.h"
#include "emu/drive/clocks.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

using ::testing::ElementsAre;

// Notes why each access is made, and makes none.
class RecordingDma final : public Dma {
 public:
  using Access = std::tuple<std::string, DmaTag::Cause, uint64_t>;

  absl::Status CheckMapped(const void* /*address*/, uint64_t /*length*/,
                           bool /*writable*/) override {
    return absl::OkStatus();
  }
  void PromiseOrder() override {}
  bool has_promised_order() const override { return false; }
  bool Read(const DmaTag& tag, const std::byte* /*from*/, std::span<std::byte> /*to*/) override {
    return Note("read", tag);
  }
  bool Write(const DmaTag& tag, std::span<const std::byte> /*from*/, std::byte* /*to*/) override {
    return Note("write", tag);
  }
  bool FetchAdd(const DmaTag& tag, std::byte* /*word*/, uint64_t /*addend*/,
                uint64_t& /*old_value*/) override {
    return Note("atomic", tag);
  }
  bool CompareSwap(const DmaTag& tag, std::byte* /*word*/, uint64_t /*compare*/, uint64_t /*swap*/,
                   uint64_t& /*old_value*/) override {
    return Note("atomic", tag);
  }

  std::vector<Access> Take() { return std::exchange(accesses_, {}); }

 private:
  bool Note(const char* kind, const DmaTag& tag) {
    accesses_.emplace_back(kind, tag.cause, tag.wr_id);
    return true;
  }

  std::vector<Access> accesses_;
};

TEST(FabricTest, EveryAccessToMemoryGoesThroughDmaAndNamesItsRequest) {
  using enum DmaTag::Cause;
  using Access = RecordingDma::Access;
  const VirtualClock clock;
  RecordingDma dma;
  const auto fabric = Must(Fabric::Create({}, Fabric::Mode::kSimulation, clock, dma));
  Adapter& adapter = fabric->node().adapters().front();
  const auto pd = Must(ProtectionDomain::Create(adapter));
  const auto cq = Must(CompletionQueue::Create(adapter, {.capacity = 16}));
  uint64_t memory = 0;
  const RegionSpec spec = {&memory, sizeof memory, 0, IBV_ACCESS_LOCAL_WRITE | kAllRemoteAccess};
  const auto region = Must(MemoryRegion::Create(*pd, spec));
  const auto qp = Must(QueuePair::Create(*pd, {.type = IBV_QPT_RC,
                                               .send_cq = cq.get(),
                                               .receive_cq = cq.get(),
                                               .capacity = {8, 8, 1, 1, 8}}));
  const QpChange init = ReliableInit(kAllRemoteAccess);
  ASSERT_OK(qp->Modify(init.attributes, init.mask));
  ibv_qp_attr to_itself = {.qp_state = IBV_QPS_RTR,
                           .path_mtu = IBV_MTU_1024,
                           .dest_qp_num = qp->number(),
                           .ah_attr = adapter.port().PathTo(adapter.id()),
                           .max_rd_atomic = 1,
                           .max_dest_rd_atomic = 1};
  ASSERT_OK(qp->Modify(to_itself, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                      IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                      IBV_QP_MIN_RNR_TIMER));
  to_itself.qp_state = IBV_QPS_RTS;
  ASSERT_OK(qp->Modify(to_itself, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                      IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
  ibv_sge word = {spec.io_address, 8, region->lkey()};
  const auto accesses_of = [&](ibv_wr_opcode opcode, unsigned flags = 0) {
    ibv_send_wr request = {
        .wr_id = 1, .sg_list = &word, .num_sge = 1, .opcode = opcode, .send_flags = flags};
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      request.wr.atomic = {.remote_addr = word.addr, .rkey = region->rkey()};
    } else {
      request.wr.rdma = {word.addr, region->rkey()};
    }
    EXPECT_OK(qp->PostSend(request));
    fabric->engine().Transmit();
    while (fabric->engine().Pump()) {
    }
    return dma.Take();
  };

  ASSERT_OK(qp->PostReceive({.wr_id = 2, .sg_list = &word, .num_sge = 1}));
  EXPECT_THAT(accesses_of(IBV_WR_SEND),
              ElementsAre(Access("read", kSendQueue, 1), Access("write", kReceiveQueue, 2)));
  EXPECT_THAT(accesses_of(IBV_WR_RDMA_WRITE, IBV_SEND_INLINE),
              ElementsAre(Access("read", kInlineData, 1), Access("write", kPeerRequest, 0)));
  EXPECT_THAT(accesses_of(IBV_WR_RDMA_READ),
              ElementsAre(Access("read", kPeerRequest, 0), Access("write", kSendQueue, 1)));
  EXPECT_THAT(accesses_of(IBV_WR_ATOMIC_FETCH_AND_ADD),
              ElementsAre(Access("atomic", kPeerRequest, 0), Access("write", kSendQueue, 1)));
}

}  // namespace
}  // namespace fauxband::emu

// What profiles say of real cards, as a verbs program meets it.

#include <linux/capability.h>
#include <sys/resource.h>

#include <cstring>

#include "base/testing/stderr.h"
#include "conformance/verbs/fixture.h"
#include "emu/profile/load.h"
#include "emu/simulation.h"

namespace fauxband::verbs_test {
namespace {

class Cards : public VerbsTest {
 protected:
  void SetUp() override {}

  void Open(const emu::Profile& profile) {
    simulation_ = emu::Simulation::Start({.profile = profile}).value();
    VerbsTest::SetUp();
    cq_ = ibv_create_cq(context_, 1, nullptr, nullptr, 0);
  }
  void Open(const std::string& name) { Open(emu::LoadProfile(name).value()); }
  void OpenWith(const std::string& keys) {
    Open(emu::ParseProfile("format = 1\n" + keys, "card.toml").value());
  }

  // 0 or errno. On success `capacity` is what was granted.
  int CreateQp(ibv_qp_cap& capacity, ibv_qp_type type = IBV_QPT_RC) const {
    ibv_qp_init_attr attributes = {
        .send_cq = cq_, .recv_cq = cq_, .cap = capacity, .qp_type = type};
    if (ibv_create_qp(pd_, &attributes) == nullptr) return errno;
    capacity = attributes.cap;
    return 0;
  }
  int CreateQp(ibv_qp_cap&& capacity, ibv_qp_type type = IBV_QPT_RC) const {
    return CreateQp(capacity, type);
  }

  std::unique_ptr<emu::Simulation> simulation_;
  ibv_cq* cq_ = nullptr;
};

TEST_F(Cards, ConnectXHasEachGidInBothVersionsOfRoce) {
  Open("connectx6-roce");
  for (uint32_t index = 0; index < 4; ++index) {
    ibv_gid_entry entry = {};
    ASSERT_EQ(ibv_query_gid_ex(context_, 1, index, &entry, 0), 0);
    EXPECT_EQ(entry.gid_type, index % 2 == 0 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2);
    EXPECT_EQ(entry.gid.raw[0], index < 2 ? 0xfe : 0);
  }
}

TEST_F(Cards, FirmwareVectorsAndSpeedAreReported) {
  OpenWith(R"(fw_ver = "7.8"
              active_width = 2
              active_speed_mbps = 50000
              limits.num_comp_vectors = 9)");
  EXPECT_STREQ(device_.fw_ver, "7.8");
  EXPECT_EQ(port_.active_width, 16);
  EXPECT_EQ(port_.active_speed, 64);
  EXPECT_NE(ibv_create_cq(context_, 1, nullptr, nullptr, 8), nullptr);
  EXPECT_EQ(ibv_create_cq(context_, 1, nullptr, nullptr, 9), nullptr);
}

TEST_F(Cards, CapacitiesAreRoundedUpAndWrittenBack) {
  Open("connectx6");
  ibv_qp_cap capacity = {100, 5, 1, 3, 30};
  ASSERT_EQ(CreateQp(capacity), 0);
  EXPECT_THAT(capacity, testing::FieldsAre(128, 8, 1, 4, 92));
  EXPECT_EQ(ibv_create_cq(context_, 64, nullptr, nullptr, 0)->cqe, 127);
  ibv_srq_init_attr shared = {.attr = {.max_wr = 100, .max_sge = 1}};
  ASSERT_NE(ibv_create_srq(pd_, &shared), nullptr);
  EXPECT_EQ(shared.attr.max_wr, 127);
}

TEST_F(Cards, SegmentsAndInlineBytesCostDepth) {
  Open("connectx6");
  const uint32_t most = device_.max_qp_wr;
  EXPECT_EQ(CreateQp({most, 1, 2, 1, 0}), 0);
  EXPECT_EQ(CreateQp({most, 1, 3, 1, 0}), EINVAL);
  EXPECT_EQ(CreateQp({most, 1, 1, 1, 64}), EINVAL);
  EXPECT_EQ(CreateQp({most / 2, 1, 1, 1, 64}), 0);
}

TEST_F(Cards, DatagramsMayHaveLessRoomInline) {
  Open("connectx6");
  EXPECT_EQ(CreateQp({1, 1, 1, 1, 988}), 0);
  EXPECT_EQ(CreateQp({1, 1, 1, 1, 513}, IBV_QPT_UD), EINVAL);
}

TEST_F(Cards, QpsShareTheDevicesResponderResources) {
  OpenWith("limits.max_res_rd_atom = 11");
  MakePair();
  const End third = MakeEnd();
  EXPECT_THROW(Connect(third, a_.qp->qp_num), std::system_error);
  ASSERT_EQ(ibv_destroy_qp(b_.qp), 0);
  Connect(third, a_.qp->qp_num);
}

TEST_F(Cards, QueuesCountAsLockedMemoryUntilTheyAreDestroyed) {
  OpenWith("limits.locked_memory = 65536\nquirks.queues_lock_memory = true");
  ibv_cq* const large = ibv_create_cq(context_, 900, nullptr, nullptr, 0);
  ASSERT_NE(large, nullptr);
  EXPECT_EQ(CreateQp({64, 1, 1, 1}), ENOMEM);
  ASSERT_EQ(ibv_destroy_cq(large), 0);
  EXPECT_EQ(CreateQp({64, 1, 1, 1}), 0);
}

TEST_F(Cards, LockedMemoryCanFollowTheUlimit) {
  OpenWith("quirks.obeys_ulimit = true");
  alignas(4096) static char memory[3 * 4096];
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &usual), 0);
  const rlimit low = {sizeof memory - 4096, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  WithoutCapability(CAP_IPC_LOCK, [&] {
    EXPECT_THAT(StderrOf([&] { EXPECT_EQ(ibv_reg_mr(pd_, memory, sizeof memory, 0), nullptr); }),
                testing::HasSubstr("ulimit -l, which is 8 KiB"));
    EXPECT_NE(ibv_reg_mr(pd_, memory, low.rlim_cur, 0), nullptr);
  });
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &usual), 0);
}

TEST_F(Cards, OnConnectXAnOversizedSendIsOutOfMemory) {
  Open("connectx6");
  MakePair();
  EXPECT_EQ(Post(a_, Work{1, IBV_WR_SEND, std::vector(3, a_.Part(1))}), ENOMEM);
  EXPECT_EQ(Post(a_, Work{1, IBV_WR_SEND, {a_.Part(1000)}, {}, IBV_SEND_INLINE}), ENOMEM);
}

TEST_F(Cards, OnConnectX3AnEmptySegmentIsHuge) {
  Open("connectx3");
  MakePair();
  ASSERT_EQ(Post(a_, Work{1, IBV_WR_RDMA_WRITE, {a_.Part(0)}, Remote(b_)}), 0);
  EXPECT_THAT(Next(a_), Completed(1, IBV_WC_LOC_LEN_ERR));
}

TEST_F(Cards, WindowsMayBeReportedAndYetNotBeHad) {
  OpenWith("quirks.cannot_allocate_windows = true");
  EXPECT_GT(device_.max_mw, 0);
  EXPECT_EQ(ibv_alloc_mw(pd_, IBV_MW_TYPE_2), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
}

}  // namespace
}  // namespace fauxband::verbs_test

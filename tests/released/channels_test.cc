// The C++ of docs/channels.md as release 0.1.0 had it. Use only documented names here, and the
// fields of the structures that documented functions take and return.

#include <arpa/inet.h>

#include <array>
#include <chrono>
#include <type_traits>

#include "emu/channel/channel.h"
#include "emu/simulation.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::emu {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

template <typename... T>
constexpr bool kAreShared = (std::is_copy_constructible_v<T> && ...);
template <typename... T>
constexpr bool kAreMoveOnly =
    ((std::is_move_constructible_v<T> && !std::is_copy_constructible_v<T>)&&...);

static_assert(kAreShared<Device, Window, Completions, SharedReceives>);
static_assert(kAreMoveOnly<Buffer, ConnectedChannel, DatagramChannel, Destination>);
static_assert(std::is_trivially_copyable_v<Remote>);
static_assert(std::is_trivially_copyable_v<decltype(std::declval<ConnectedChannel>().endpoint())>);

constexpr uint32_t kGrh = 40;

#define EXPECT_DONE(call) EXPECT_EQ(call, absl::OkStatus())

class ChannelsTest : public testing::Test {
 protected:
  template <typename AnyChannel>
  static ibv_wc Finish(const AnyChannel& channel, const Work& work) {
    EXPECT_DONE(channel.Post(work));
    return channel.sends().Wait().value();
  }

  const std::unique_ptr<Simulation> simulation_ = Simulation::Start().value();
  Emulator& emulator_ = simulation_->emulator();
  const Device near_ = Device::Open(emulator_, "faux0").value();
  const Device far_ = Device::Open(emulator_, "faux1").value();
  const Buffer here_ = Buffer::Create(near_, 64).value();
  const Buffer there_ = Buffer::Create(far_, 64).value();
};

class ConnectedTest : public ChannelsTest {
 protected:
  ConnectedTest() { EXPECT_DONE(a_.Connect(b_)); }

  ConnectedChannel a_ = ConnectedChannel::Create(near_).value();
  ConnectedChannel b_ = ConnectedChannel::Create(far_).value();
};

class DatagramTest : public ChannelsTest {
 protected:
  DatagramChannel a_ = DatagramChannel::Create(near_, {.qkey = 5}).value();
  DatagramChannel b_ = DatagramChannel::Create(far_, {.qkey = 5}).value();
};

TEST_F(ConnectedTest, SendSurvivesALostPacket) {
  int packets = 0;
  emulator_.SetPacketJudge([&](const Frame&) { return ++packets == 1 ? kDrop : kDeliver; });
  EXPECT_DONE(here_.Fill("hello"));
  EXPECT_DONE(b_.PostReceive({there_.All()}));

  EXPECT_EQ(Finish(a_, Work::Send({here_.Part(0, 5)})).status, IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(0, b_.receives().Wait().value().byte_len), "hello");
  EXPECT_GT(simulation_->Now(), std::chrono::milliseconds(67));
  emulator_.SetPacketJudge(nullptr);
}

TEST_F(ConnectedTest, WorkTakesItsOptions) {
  EXPECT_DONE(b_.PostReceive({there_.All()}, 1));
  EXPECT_DONE(b_.PostReceive({}, 2));
  EXPECT_DONE(
      a_.Post(Work::Send({here_.Part(0, 8)}).Immediate(7).Inline().Solicited().Unsignalled()));
  EXPECT_DONE(a_.Post(Work::Write({here_.Part(0, 8)}, there_.At(8)).Immediate(9).Fenced().Id(3)));

  const std::vector<ibv_wc> received = b_.receives().WaitFor(2).value();
  EXPECT_EQ(ntohl(received[0].imm_data), 7);
  EXPECT_EQ(ntohl(received[1].imm_data), 9);
  EXPECT_EQ(received[1].wr_id, 2);
  simulation_->Settle();
  EXPECT_THAT(a_.sends().Poll().value(), ElementsAre(testing::Field(&ibv_wc::wr_id, 3)));
}

TEST_F(ConnectedTest, ReadsAndAtomicsReachTheCallersMemory) {
  std::array<uint64_t, 3> words = {};
  const auto address = reinterpret_cast<uintptr_t>(words.data());
  const Buffer results =
      Buffer::Register(near_, {words.data(), sizeof words, address, IBV_ACCESS_LOCAL_WRITE})
          .value();
  const Remote word = there_.At();

  Finish(a_, Work::FetchAdd(results.Part(0, 8), word, 5));
  Finish(a_, Work::CompareSwap(results.Part(8, 8), word, 5, 6));
  Finish(a_, Work::Read({results.Part(16, 8)}, word));
  EXPECT_THAT(words, ElementsAre(0, 5, 6));
}

TEST_F(ConnectedTest, WindowIsBoundAndInvalidated) {
  const Window window = Window::Create(far_, IBV_MW_TYPE_2).value();
  const Work bind = Work::Bind(window, there_.All(), IBV_ACCESS_REMOTE_WRITE);
  EXPECT_EQ(Finish(b_, bind).status, IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(b_, Work::Invalidate(window.rkey())).status, IBV_WC_SUCCESS);

  Finish(b_, Work::Bind(window, there_.All(), IBV_ACCESS_REMOTE_WRITE));
  const Remote place = {.address = there_.At().address, .rkey = window.rkey()};
  EXPECT_EQ(Finish(a_, Work::Write({here_.All()}, place)).status, IBV_WC_SUCCESS);
  EXPECT_DONE(b_.PostReceive({}));
  Finish(a_, Work::Send({}).Invalidating(window.rkey()));

  EXPECT_EQ(Finish(a_, Work::Write({here_.All()}, place)).status, IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(a_.failure(), HasSubstr("REM_ACCESS_ERR"));
  EXPECT_THAT(b_.TakeEvents(), ElementsAre(IBV_EVENT_QP_ACCESS_ERR));
}

TEST_F(ConnectedTest, WaitsEndWithTheirCodes) {
  EXPECT_EQ(a_.sends().Wait(std::chrono::seconds(1)).status().code(),
            absl::StatusCode::kDeadlineExceeded);
  EXPECT_EQ(a_.sends().WaitFor(2).status().code(), absl::StatusCode::kFailedPrecondition);
  const auto start = simulation_->Now();
  simulation_->RunFor(std::chrono::hours(1));
  EXPECT_EQ(simulation_->Now() - start, std::chrono::hours(1));

  EXPECT_DONE(here_.Fill("flag"));
  EXPECT_DONE(a_.Post(Work::Write({here_.All()}, there_.At())));
  EXPECT_DONE(WaitUntil(emulator_, [this] { return there_.Text(0, 4) == "flag"; }));
  EXPECT_EQ(WaitUntil(
                emulator_, [] { return false; }, std::chrono::seconds(1))
                .code(),
            absl::StatusCode::kDeadlineExceeded);
}

TEST_F(ConnectedTest, ModifyAndModifyQp) {
  EXPECT_DONE(a_.Modify({.depths = {.send = 3, .receive = 4},
                         .access = IBV_ACCESS_REMOTE_READ,
                         .min_rnr_timer = 1,
                         .path = a_.Query().ah_attr,
                         .timeout = 9,
                         .retry_count = 2,
                         .rnr_retry = 3,
                         .reads_out = 4,
                         .reads_in = 5}));
  const ibv_qp_attr qp = a_.Query();
  EXPECT_THAT((std::array{qp.cap.max_send_wr, qp.cap.max_recv_wr, qp.qp_access_flags}),
              ElementsAre(3, 4, IBV_ACCESS_REMOTE_READ));
  EXPECT_THAT((std::array{qp.min_rnr_timer, qp.timeout, qp.retry_cnt, qp.rnr_retry,
                          qp.max_rd_atomic, qp.max_dest_rd_atomic}),
              ElementsAre(1, 9, 2, 3, 4, 5));
  EXPECT_DONE(a_.ModifyQp({.qp_state = IBV_QPS_SQD}, IBV_QP_STATE));
  EXPECT_EQ(a_.Query().qp_state, IBV_QPS_SQD);
}

TEST_F(ConnectedTest, CloseComesBeforeFlushAndFree) {
  EXPECT_EQ(ErrnoOf(a_.Flush()), EISCONN);
  EXPECT_EQ(ErrnoOf(a_.Free()), EISCONN);
  EXPECT_DONE(a_.Close());
  EXPECT_DONE(a_.Flush());
  EXPECT_EQ(near_.usage().qps, 1);
  EXPECT_DONE(a_.Free());
  EXPECT_EQ(near_.usage().qps, 0);
}

TEST_F(ChannelsTest, SpecsSetTheQueuesAndTheLink) {
  const Completions cq = Completions::Create(near_, 32).value();
  const SharedReceives srq = SharedReceives::Create(near_, 4).value();
  const ChannelSpec spec = {.sends = cq,
                            .receives = cq,
                            .shared_receives = srq,
                            .send_depth = 5,
                            .receive_depth = 6,
                            .max_segments = 3,
                            .max_inline_data = 32,
                            .signal_all = true,
                            .port = 1,
                            .pkey_index = 1,
                            .access = IBV_ACCESS_REMOTE_WRITE,
                            .qkey = 0};
  auto channel = ConnectedChannel::Create(near_, spec).value();
  EXPECT_EQ(channel.Query().qp_state, IBV_QPS_INIT);
  EXPECT_TRUE(channel.sends() == cq && channel.receives() == cq &&
              channel.shared_receives() == srq);
  EXPECT_TRUE(channel.Clone().value().shared_receives() == srq);
  EXPECT_FALSE(channel.Clone(false).value().shared_receives().has_value());
  EXPECT_THAT(cq.TakeEvents(), IsEmpty());
  EXPECT_THAT(srq.TakeEvents(), IsEmpty());

  const auto peer = ConnectedChannel::Create(far_, {}, IBV_QPT_UC).value();
  const LinkSpec link = {.mtu = IBV_MTU_512,
                         .psn = 77,
                         .timeout = 9,
                         .retry_count = 3,
                         .rnr_retry = 2,
                         .min_rnr_timer = 1,
                         .reads_out = 4,
                         .reads_in = 5};
  EXPECT_DONE(channel.ConnectTo(peer.endpoint(), link));
  const ibv_qp_attr qp = channel.Query();
  EXPECT_THAT((std::array{qp.cap.max_send_wr, qp.cap.max_send_sge, qp.cap.max_inline_data,
                          qp.sq_psn, qp.dest_qp_num}),
              ElementsAre(5, 3, 32, 77, peer.number()));
  EXPECT_THAT((std::array{qp.timeout, qp.retry_cnt, qp.rnr_retry, qp.min_rnr_timer,
                          qp.max_rd_atomic, qp.max_dest_rd_atomic}),
              ElementsAre(9, 3, 2, 1, 4, 5));
  EXPECT_EQ(qp.path_mtu, IBV_MTU_512);
  EXPECT_EQ(ErrnoOf(ConnectedChannel::Create(near_, {.port = 2}).status()), EINVAL);
}

TEST_F(DatagramTest, ReplyGoesBackToTheSender) {
  const Destination to = Destination::Create(near_, b_.endpoint()).value();
  EXPECT_DONE(a_.PostReceive({here_.All()}, 1));
  EXPECT_DONE(b_.PostReceive({there_.All()}));
  Finish(a_, Work::Send({}).To(to));

  const Destination back =
      b_.ReplyDestination(b_.receives().Wait().value(), there_.bytes()).value();
  Finish(b_, Work::Send({}).To(back));
  EXPECT_EQ(a_.receives().Wait().value().byte_len, kGrh);
}

TEST_F(DatagramTest, DestinationIsModifiedAndGivesItsQkey) {
  const ibv_ah_attr path = Destination::Create(near_, b_.endpoint()).value().Query().path;
  Destination to = Destination::Create(near_).value();
  EXPECT_DONE(to.Modify(path, b_.number(), 6));
  EXPECT_EQ(to.Query().qp_number, b_.number());
  EXPECT_EQ(to.Query().source_gid.raw[0], 0xfe);
  EXPECT_FALSE(to.has_privileged_qkey());
  Finish(a_, Work::Send({}).To(to));
  simulation_->Settle();
  EXPECT_EQ(far_.counters().bad_qkey, 1);

  EXPECT_DONE(b_.AdoptQkey(to));
  EXPECT_EQ(b_.Query().qkey, to.Query().qkey);
  Finish(a_, Work::Send({}).To(to));
  simulation_->Settle();
  EXPECT_EQ(far_.counters().no_receive, 1);
  EXPECT_EQ(far_.counters().bad_pkey + far_.counters().bad_checksum, 0);
  EXPECT_TRUE(Destination::Create(near_, path, 2, 0x80000000).value().has_privileged_qkey());
}

TEST_F(DatagramTest, FailedSendIsRecovered) {
  const Destination to = Destination::Create(near_, b_.endpoint()).value();
  EXPECT_EQ(Finish(a_, Work::Send({here_.Part(60, 8)}).To(to)).status, IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(a_.Query().qp_state, IBV_QPS_SQE);
  EXPECT_DONE(a_.Recover());
  EXPECT_DONE(a_.Modify({.depths = {.send = 2}, .qkey = 8}));
  const ibv_qp_attr clone = a_.Clone().value().Query();
  EXPECT_EQ(a_.Query().qp_state, IBV_QPS_RTS);
  EXPECT_EQ(clone.qkey, 8);
}

TEST_F(DatagramTest, GroupReachesItsMembers) {
  const ibv_gid gid = {.raw = {0xff, 0x12}};
  const Destination to = Destination::ForGroup(near_, {.gid = gid, .lid = 0xc001}, 5).value();
  EXPECT_DONE(b_.Join({gid, 0xc001}));
  EXPECT_DONE(b_.PostReceive({there_.All()}));
  Finish(a_, Work::Send({}).To(to));
  EXPECT_EQ(b_.receives().Wait().value().src_qp, a_.number());
  EXPECT_DONE(b_.Leave({gid, 0xc001}));
}

TEST_F(DatagramTest, RangeIsCounted) {
  const auto range = DatagramChannel::CreateRange(near_, std::vector<ChannelSpec>(4)).value();
  EXPECT_EQ(range[0].number() % 4, 0);
  EXPECT_EQ(range[3].number(), range[0].number() + 3);
  const auto usage = near_.usage();
  EXPECT_THAT((std::array{usage.domains, usage.regions, usage.windows, usage.cqs, usage.qps,
                          usage.srqs, usage.address_handles}),
              ElementsAre(1, 1, 0, 10, 5, 0, 0));
}

TEST_F(DatagramTest, ChannelKeepsAPointerAndKnowsItsDevice) {
  b_.set_context(this);
  EXPECT_EQ(b_.context(), this);
  EXPECT_EQ(b_.device().guid(), 0x02fabafffe000002);
}

}  // namespace
}  // namespace fauxband::emu

// The profile iwarp. A test's name starts with its rule.

#include <array>

#include "base/testing/stderr.h"
#include "conformance/verbs/fixture.h"
#include "emu/profile/load.h"
#include "emu/simulation.h"

namespace fauxband::verbs_test {
namespace {

class Iwarp : public CmTest {
 protected:
  void Connect() {
    constexpr rdma_conn_param kTerms = {
        .responder_resources = 1, .initiator_depth = 1, .rnr_retry_count = 7};
    Establish(kTerms, kTerms);
    initiator_ = EndOf(client_, IBV_ACCESS_REMOTE_READ);
    responder_ = EndOf(server_, IBV_ACCESS_REMOTE_READ);
  }

  // With the CQ of its sends.
  End EndOf(rdma_cm_id* id, unsigned access) {
    regions_.emplace_back(
        ibv_reg_mr(id->pd, memory_.data(), memory_.size(), IBV_ACCESS_LOCAL_WRITE | access),
        ibv_dereg_mr);
    return {id->qp, id->send_cq, regions_.back().get(), memory_};
  }

  std::unique_ptr<emu::Simulation> simulation_ =
      emu::Simulation::Start({.profile = emu::LoadProfile("iwarp").value()}).value();
  End initiator_ = {};
  End responder_ = {};

 private:
  std::array<uint8_t, 64> memory_ = {};
  std::vector<std::unique_ptr<ibv_mr, int (*)(ibv_mr*)>> regions_;
};

TEST_F(Iwarp, IW1_OnlyRdmaCmConnectsAQp) {
  Request();
  EXPECT_EQ(server_->verbs->device->transport_type, IBV_TRANSPORT_IWARP);
  EXPECT_EQ(MoveTo({server_->qp}, IBV_QPS_RTS), EINVAL);
  ASSERT_EQ(rdma_accept(server_, nullptr), 0);
  EXPECT_EQ(StateOf({server_->qp}), IBV_QPS_RTS);
}

TEST_F(Iwarp, IW1_APathIsIgnoredButItsPortMustExist) {
  Request();
  ibv_qp_attr attributes = {};
  EXPECT_EQ(ibv_modify_qp(server_->qp, &attributes, IBV_QP_AV), EINVAL);
  attributes = {.qp_state = IBV_QPS_RTR, .ah_attr = {.port_num = 1}};
  EXPECT_EQ(ibv_modify_qp(server_->qp, &attributes, IBV_QP_AV), 0);
  EXPECT_EQ(ibv_modify_qp(server_->qp, &attributes, IBV_QP_AV | IBV_QP_STATE), 0);
}

TEST_F(Iwarp, IW1_TheConnectionEndsWithEitherQpAndNeedsNoAnswer) {
  Connect();
  ASSERT_EQ(MoveTo(initiator_, IBV_QPS_ERR), 0);
  const rdma_cm_id* first = Expect(RDMA_CM_EVENT_DISCONNECTED).id;
  EXPECT_NE(Expect(RDMA_CM_EVENT_DISCONNECTED).id, first);
  EXPECT_EQ(StateOf(responder_), IBV_QPS_ERR);
}

TEST_F(Iwarp, IW1_PrivateDataKeepsItsLengthAndARefusalIsAnErrno) {
  Request();
  ASSERT_EQ(rdma_reject(server_, "no", 2), 0);
  const CmEvent refusal = Expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(refusal.status, -ECONNREFUSED);
  EXPECT_EQ(refusal.private_data, "no");
}

TEST_F(Iwarp, IW2_ASendThatFindsNoReceiveEndsTheConnection) {
  Connect();
  ASSERT_EQ(Post(initiator_, Work{1, IBV_WR_SEND, {initiator_.Part(8)}}), 0);
  Expect(RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_NE(Next(initiator_).status, IBV_WC_SUCCESS);
  EXPECT_EQ(StateOf(responder_), IBV_QPS_ERR);
}

TEST_F(Iwarp, IW3_TheResponderSendsNothingUntilTheInitiatorHas) {
  Connect();
  for (const End& end : {initiator_, responder_}) ASSERT_EQ(PostReceive(end, 1, {}), 0);
  EXPECT_THAT(StderrOf([&] { EXPECT_EQ(Post(responder_, Work{2}), 0); }),
              testing::HasSubstr("the side that connects must send first"));
  simulation_->RunFor(std::chrono::hours(1));
  EXPECT_TRUE(IsEmpty(client_->recv_cq));
  ASSERT_EQ(Post(initiator_, Work{3}), 0);
  EXPECT_THAT(Next(responder_), Completed(2));
}

TEST_F(Iwarp, IW4_TheTargetOfAReadNeedsRemoteWrite) {
  Connect();
  const End writable = EndOf(client_, IBV_ACCESS_REMOTE_WRITE);
  ASSERT_EQ(Post(writable, Work{1, IBV_WR_RDMA_READ, {writable.Part(8)}, Remote(responder_)}), 0);
  EXPECT_THAT(Next(writable), Completed(1));
  ASSERT_EQ(Post(initiator_, Work{2, IBV_WR_RDMA_READ, {initiator_.Part(8)}, Remote(responder_)}),
            0);
  EXPECT_THAT(Next(initiator_), Completed(2, IBV_WC_LOC_PROT_ERR));
}

}  // namespace
}  // namespace fauxband::verbs_test

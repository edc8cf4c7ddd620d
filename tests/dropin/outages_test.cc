// The events of real outages, as a verbs or rdma_cm program sees them, and how failures of
// connections are explained.

#include <set>

#include "base/testing/stderr.h"
#include "conformance/verbs/fixture.h"
#include "emu/profile/load.h"
#include "emu/simulation.h"

namespace fauxband::verbs_test {
namespace {

using std::chrono::seconds;

std::vector<std::string> ListedDevices() {
  std::vector<std::string> names;
  ibv_device** const devices = ibv_get_device_list(nullptr);
  for (ibv_device** device = devices; *device != nullptr; ++device)
    names.emplace_back((*device)->name);
  ibv_free_device_list(devices);
  return names;
}

class Outages : public CmTest {
 protected:
  void SetUp() override {}

  void StartWith(const std::string& rule) {
    emu::Settings settings = {.profile = emu::LoadProfile("roce").value()};
    if (!rule.empty()) settings.faults = {emu::ParseRule(rule, emu::TopologyOf(settings)).value()};
    simulation_ = emu::Simulation::Start(settings).value();
    CmTest::SetUp();
  }

  static ibv_event_type NextEventOf(ibv_context* context) {
    ibv_async_event event = {};
    EXPECT_EQ(ibv_get_async_event(context, &event), 0);
    ibv_ack_async_event(&event);
    return event.event_type;
  }

  // One for each of the listener and the two ends.
  void ExpectOnEveryId(rdma_cm_event_type type) {
    EXPECT_EQ((std::set{Expect(type).id, Expect(type).id, Expect(type).id}).size(), 3);
  }

  std::unique_ptr<emu::Simulation> simulation_;
};

TEST_F(Outages, ARemovedDeviceLeavesTheListAndWhatWasOpenStaysDead) {
  StartWith("device-remove device=faux0 after=1s for=1s");
  Establish();
  ibv_context* const before = ibv_open_device(client_->verbs->device);

  ExpectOnEveryId(RDMA_CM_EVENT_DEVICE_REMOVAL);
  EXPECT_EQ(NextEventOf(before), IBV_EVENT_DEVICE_FATAL);
  EXPECT_THAT(ListedDevices(), testing::ElementsAre("faux1"));

  simulation_->RunFor(seconds(2));
  EXPECT_THAT(ListedDevices(), testing::ElementsAre("faux0", "faux1"));
  EXPECT_EQ(ibv_alloc_pd(before), nullptr);
  EXPECT_EQ(errno, EIO);
  EXPECT_EQ(ibv_close_device(before), 0);
  Establish();
}

TEST_F(Outages, AGidChangeMovesTheAddressToAnotherIndexAndBack) {
  StartWith("gid-change device=faux0 after=1s for=1s");
  Establish();
  ibv_context* const context = ibv_open_device(client_->verbs->device);
  const auto has_gid = [context](uint32_t index) {
    ibv_gid_entry entry;
    return ibv_query_gid_ex(context, 1, index, &entry, 0) == 0;
  };

  ExpectOnEveryId(RDMA_CM_EVENT_ADDR_CHANGE);
  EXPECT_EQ(NextEventOf(context), IBV_EVENT_GID_CHANGE);
  EXPECT_TRUE(!has_gid(1) && has_gid(2));
  Establish();
  EXPECT_EQ(AttributesOf(client_->qp).ah_attr.grh.sgid_index, 2);

  EXPECT_EQ(NextEventOf(context), IBV_EVENT_GID_CHANGE);
  EXPECT_TRUE(has_gid(1) && !has_gid(2));
  EXPECT_EQ(ibv_close_device(context), 0);
}

TEST_F(Outages, AnEstablishedIdGetsTheEventThatARuleNames) {
  StartWith("cm-event event=UNREACHABLE after=1s times=1");
  Establish();
  const CmEvent event = Expect(RDMA_CM_EVENT_UNREACHABLE);
  EXPECT_THAT(event.id, testing::AnyOf(client_, server_));
  EXPECT_EQ(event.status, -ETIMEDOUT);
  ExpectQuiet();
}

TEST_F(Outages, ARejectionHasTheStatusThatItsRuleGives) {
  StartWith("reject status=10");
  rdma_cm_id* const client = Resolve(rdma_get_local_addr(Listen()));
  ASSERT_EQ(rdma_connect(client, nullptr), 0);
  EXPECT_EQ(Expect(RDMA_CM_EVENT_REJECTED).status, 10);
}

// CM-5
TEST_F(Outages, ADisconnectThatThePeerNeverAnswersTimesOutAndIsExplained) {
  StartWith("");
  Establish();
  ASSERT_EQ(rdma_disconnect(client_), 0);
  ASSERT_EQ(Expect(RDMA_CM_EVENT_DISCONNECTED).id, server_);
  EXPECT_THAT(StderrOf([&] { EXPECT_EQ(Expect(RDMA_CM_EVENT_DISCONNECTED).status, -ETIMEDOUT); }),
              testing::HasSubstr("does the peer call rdma_disconnect"));
  EXPECT_GT(simulation_->Now(), seconds(60));
}

TEST_F(Outages, ARequestThatFailsIsExplained) {
  StartWith("partition after=1s");
  address_.sin_port = htons(7000);
  const auto explanation_of = [this](rdma_cm_event_type outcome) {
    return StderrOf([&] {
      EXPECT_EQ(rdma_connect(Resolve(reinterpret_cast<sockaddr*>(&address_)), nullptr), 0);
      Expect(outcome);
    });
  };
  EXPECT_THAT(explanation_of(RDMA_CM_EVENT_REJECTED),
              testing::HasSubstr("to 127.0.0.1:7000 was rejected: nothing listens there"));
  simulation_->RunFor(seconds(2));
  EXPECT_THAT(explanation_of(RDMA_CM_EVENT_UNREACHABLE),
              testing::HasSubstr("to 127.0.0.1:7000 is unreachable: there was no answer"));
}

}  // namespace
}  // namespace fauxband::verbs_test

// DAT in virtual time, through the public fixture. The conformance suite covers the real clock.

#include <dat2/udat.h>
#include <fauxband/gtest.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "gmock/gmock.h"

namespace fauxband {
namespace {

using std::chrono::hours;
using std::chrono::seconds;

constexpr DAT_CONN_QUAL kQualifier = 7000;

#define EXPECT_DAT(call) EXPECT_EQ((call), DAT_RETURN{DAT_SUCCESS})

// An IA with one endpoint, all of whose events go to one EVD.
class Side {
 public:
  explicit Side(std::string name) {
    EXPECT_DAT(dat_ia_open(name.data(), 8, &async, &ia));
    EXPECT_DAT(dat_pz_create(ia, &pz));
    EXPECT_DAT(dat_evd_create(ia, 16, nullptr, DAT_EVD_DEFAULT_FLAG, &evd));
    EXPECT_DAT(dat_ep_create(ia, pz, evd, evd, evd, nullptr, &ep));
  }
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() { EXPECT_DAT(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG)); }

  DAT_EVENT Next(DAT_EVD_HANDLE from = nullptr) const {
    DAT_EVENT event = {};
    DAT_COUNT more = 0;
    EXPECT_DAT(dat_evd_wait(from != nullptr ? from : evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
    return event;
  }

  void Listen() const {
    DAT_PSP_HANDLE psp = nullptr;
    EXPECT_DAT(dat_psp_create(ia, kQualifier, evd, DAT_PSP_CONSUMER_FLAG, &psp));
  }

  void Request(const Side& server, DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE) const {
    DAT_IA_ATTR attributes = {};
    EXPECT_DAT(dat_ia_query(server.ia, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr));
    EXPECT_DAT(dat_ep_connect(ep, attributes.ia_address_ptr, kQualifier, timeout, 0, nullptr,
                              DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
  }

  DAT_DTO_COMPLETION_STATUS Send() const {
    EXPECT_DAT(dat_ep_post_send(ep, 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG));
    return Next().event_data.dto_completion_event_data.status;
  }

  DAT_EVD_HANDLE async = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  DAT_PZ_HANDLE pz = nullptr;
  DAT_EVD_HANDLE evd = nullptr;
  DAT_EP_HANDLE ep = nullptr;
};

// `server` listens already.
void Connect(const Side& client, const Side& server) {
  client.Request(server);
  const DAT_CR_HANDLE request = server.Next().event_data.cr_arrival_event_data.cr_handle;
  EXPECT_DAT(dat_cr_accept(request, server.ep, 0, nullptr));
  EXPECT_EQ(client.Next().event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
  EXPECT_EQ(server.Next().event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
}

void UseOwnDatConf() {
  const std::string path = testing::TempDir() + "dat.conf";
  const auto library = std::filesystem::absolute("provider/emulated/libdaplfaux.so.2");
  std::ofstream conf(path);
  for (const char* name : {"faux0", "faux1"}) {
    conf << name << " u2.0 nonthreadsafe default " << library << " faux.2.0 " << name << " \"\"\n";
  }
  setenv("DAT_OVERRIDE", path.c_str(), 1);
}

class DatSimulationTest : public SimulatedFabricTest {
 protected:
  static void SetUpTestSuite() { UseOwnDatConf(); }

  DatSimulationTest() { server_.Listen(); }

  void Connect(const Side& client) { fauxband::Connect(client, server_); }

  const Side client_{"faux0"};
  const Side server_{"faux1"};
};

TEST_F(DatSimulationTest, AWaitTakesVirtualTimeOnly) {
  DAT_EVENT event = {};
  DAT_COUNT more = 0;

  EXPECT_EQ(DAT_GET_TYPE(dat_evd_wait(client_.evd, 3'600'000'000, 1, &event, &more)),
            DAT_TIMEOUT_EXPIRED);
  EXPECT_EQ(Now(), hours(1));
}

TEST_F(DatSimulationTest, AWaitThatNothingCanEndIsAborted) {
  DAT_EVENT event = {};
  DAT_COUNT more = 0;

  EXPECT_EQ(DAT_GET_TYPE(dat_evd_wait(client_.evd, DAT_TIMEOUT_INFINITE, 1, &event, &more)),
            DAT_ABORT);
  EXPECT_FALSE(RunUntil([] { return false; }));
  EXPECT_EQ(errno, EDEADLK);
}

TEST_F(DatSimulationTest, PollingAloneMakesProgress) {
  client_.Request(server_);
  DAT_EVENT event = {};

  for (int polls = 0; dat_evd_dequeue(server_.evd, &event) != DAT_SUCCESS; ++polls) {
    ASSERT_LT(polls, 100);
  }

  EXPECT_EQ(event.event_number, DAT_CONNECTION_REQUEST_EVENT);
}

TEST_F(DatSimulationTest, ALostRequestIsSentAgainAfterItsTimeout) {
  const int rule = AddFault("drop op=cm nth=1");

  Connect(client_);

  EXPECT_EQ(TimesFired(rule), 1);
  EXPECT_GT(Now(), seconds(4));
}

TEST_F(DatSimulationTest, ASilentHostIsUnreachableAndASilentConsumerTimesOut) {
  const int rule = AddFault("partition");
  client_.Request(server_, 1'000'000);
  EXPECT_EQ(client_.Next().event_number, DAT_CONNECTION_EVENT_UNREACHABLE);
  EXPECT_EQ(Now(), seconds(1));
  RunFor(seconds(1));

  RemoveFault(rule);
  const Side other("faux0");
  other.Request(server_, 1'000'000);
  EXPECT_EQ(other.Next().event_number, DAT_CONNECTION_EVENT_TIMED_OUT);
}

TEST_F(DatSimulationTest, APartitionBreaksTheConnection) {
  Connect(client_);
  AddFault("partition");

  EXPECT_EQ(client_.Send(), DAT_DTO_ERR_TRANSPORT);
  EXPECT_EQ(client_.Next().event_number, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_F(DatSimulationTest, ASendThatArrivedSucceedsThoughTheDisconnectOvertakesItsAck) {
  Connect(client_);
  AddFault("delay op=ack by=10ms");
  EXPECT_DAT(dat_ep_post_recv(server_.ep, 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG));
  EXPECT_DAT(dat_ep_post_send(client_.ep, 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG));
  EXPECT_EQ(server_.Next().event_number, DAT_DTO_COMPLETION_EVENT);

  EXPECT_DAT(dat_ep_disconnect(server_.ep, DAT_CLOSE_ABRUPT_FLAG));

  EXPECT_EQ(client_.Next().event_data.dto_completion_event_data.status, DAT_DTO_SUCCESS);
  EXPECT_EQ(client_.Next().event_number, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_F(DatSimulationTest, AFailedDeviceIsCatastrophic) {
  Connect(client_);
  AddFault("device-fatal device=faux1");

  EXPECT_EQ(server_.Next(server_.async).event_number, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
  EXPECT_EQ(server_.Next().event_number, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_F(DatSimulationTest, ARemovedDeviceIsCatastrophic) {
  AddFault("device-remove device=faux0");

  EXPECT_EQ(client_.Next(client_.async).event_number, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
}

TEST_F(DatSimulationTest, AConnectionOutlivesAGidChangeButNotAnErrorOfTheCm) {
  Connect(client_);
  EXPECT_DAT(dat_ep_post_recv(server_.ep, 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG));

  AddFault("gid-change");
  EXPECT_EQ(client_.Send(), DAT_DTO_SUCCESS);

  AddFault("cm-event event=UNREACHABLE device=faux0");
  EXPECT_EQ(client_.Next().event_number, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_F(DatSimulationTest, AStaleConnectionIsNoRejectionByThePeer) {
  AddFault("reject status=10");

  client_.Request(server_);

  EXPECT_EQ(client_.Next().event_number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

// CM-5
TEST_F(DatSimulationTest, ADisconnectIsAnsweredThoughThePeersConsumerDoesNothing) {
  Connect(client_);

  EXPECT_DAT(dat_ep_disconnect(client_.ep, DAT_CLOSE_GRACEFUL_FLAG));

  EXPECT_EQ(client_.Next().event_number, DAT_CONNECTION_EVENT_DISCONNECTED);
  EXPECT_LT(Now(), seconds(1));
}

TEST_F(DatSimulationTest, AnIaConnectsAgainAfterItsCqHasOverrun) {
  Connect(client_);
  RemoveFault(AddFault("cq-overrun"));
  for (const Side* side : {&client_, &server_}) {
    EXPECT_EQ(side->Next(side->async).event_number, DAT_ASYNC_ERROR_EVD_OVERFLOW);
    EXPECT_EQ(side->Next().event_number, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_DAT(dat_ep_reset(side->ep));
  }

  Connect(client_);

  EXPECT_DAT(dat_ep_post_recv(server_.ep, 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG));
  EXPECT_EQ(client_.Send(), DAT_DTO_SUCCESS);
}

// DTO-9
TEST_F(DatSimulationTest, RnrRetriesCanBeLimited) {
  setenv("FAUXBAND_DAT_RNR_RETRY", "2", 1);
  const Side impatient("faux0");
  unsetenv("FAUXBAND_DAT_RNR_RETRY");
  Connect(impatient);

  EXPECT_EQ(impatient.Send(), DAT_DTO_ERR_RECEIVER_NOT_READY);
}

TEST_F(DatSimulationTest, TheCApiRefusesMistakesAndSaysWhy) {
  EXPECT_EQ(fauxband_fault_add("dorp"), -1);
  EXPECT_THAT(fauxband_last_error(), testing::HasSubstr("the nearest is \"drop\""));
  EXPECT_EQ(fauxband_fault_add(nullptr), -1);
  EXPECT_EQ(fauxband_fault_remove(41), -1);
  EXPECT_EQ(fauxband_simulation_start(nullptr, 2, 0), -1);
  EXPECT_EQ(fauxband_simulation_stop(), -1);
  EXPECT_EQ(errno, EBUSY);
  EXPECT_EQ(fauxband_object_count(), 2);
}

// As on ConnectX, an SRQ cannot grow, and pins memory: 1 MiB if it were made as deep as can be.
class DatFixedSrqTest : public SimulatedFabricTest {
 protected:
  static void SetUpTestSuite() {
    UseOwnDatConf();
    std::ofstream(ProfilePath()) << R"(format = 1
        limits = {max_srq_wr = 32767, locked_memory = 524288}
        features.srq_resize = false
        quirks.queues_lock_memory = true)";
  }
  static std::string ProfilePath() { return testing::TempDir() + "fixed_srq.toml"; }

  DatFixedSrqTest() : SimulatedFabricTest(ProfilePath().c_str()) {}
};

TEST_F(DatFixedSrqTest, AnSrqPinsLittleAndStillGrows) {
  constexpr uint64_t kBuffers = 600;
  const Side client("faux0");
  Side server("faux1");
  DAT_SRQ_ATTR attributes = {4, 1, DAT_SRQ_LW_DEFAULT};
  DAT_SRQ_HANDLE srq = nullptr;
  ASSERT_EQ(dat_srq_create(server.ia, server.pz, &attributes, &srq), DAT_SUCCESS);
  DAT_EP_PARAM usual = {};
  EXPECT_DAT(dat_ep_query(server.ep, DAT_EP_FIELD_ALL, &usual));
  EXPECT_DAT(dat_ep_create_with_srq(server.ia, server.pz, server.evd, server.evd, server.evd, srq,
                                    &usual.ep_attr, &server.ep));
  server.Listen();
  Connect(client, server);

  EXPECT_DAT(dat_srq_resize(srq, kBuffers));
  for (uint64_t cookie = 0; cookie < kBuffers; ++cookie)
    EXPECT_DAT(dat_srq_post_recv(srq, 0, nullptr, {.as_64 = cookie}));

  for (uint64_t cookie = 0; cookie < kBuffers; ++cookie) {
    ASSERT_EQ(client.Send(), DAT_DTO_SUCCESS);
    ASSERT_EQ(server.Next().event_data.dto_completion_event_data.user_cookie.as_64, cookie);
  }
}

class DatClusterTest : public SimulatedFabricTest {
 protected:
  static void SetUpTestSuite() { UseOwnDatConf(); }

  DatClusterTest() : SimulatedFabricTest(Hosts{3}) { server_.Listen(); }

  static Side On(const std::string& host) {
    UseHost(host);
    return Side("faux0");
  }

  const Side spared_ = On("host0");
  const Side server_ = On("host1");
  const Side cut_off_ = On("host2");
};

TEST_F(DatClusterTest, APartitionCutsOnePairAndACrashShowsOnlyInUse) {
  AddFault("partition from=host2 to=host1");
  cut_off_.Request(server_);
  EXPECT_EQ(cut_off_.Next().event_number, DAT_CONNECTION_EVENT_UNREACHABLE);

  spared_.Request(server_);
  const DAT_CR_HANDLE request = server_.Next().event_data.cr_arrival_event_data.cr_handle;
  EXPECT_DAT(dat_cr_accept(request, server_.ep, 0, nullptr));
  EXPECT_EQ(spared_.Next().event_number, DAT_CONNECTION_EVENT_ESTABLISHED);

  AddFault("crash host=host1");
  RunFor(hours(1));
  DAT_EVENT event = {};
  EXPECT_EQ(DAT_GET_TYPE(dat_evd_dequeue(spared_.evd, &event)), DAT_QUEUE_EMPTY);
  EXPECT_EQ(spared_.Send(), DAT_DTO_ERR_TRANSPORT);
  EXPECT_EQ(spared_.Next().event_number, DAT_CONNECTION_EVENT_BROKEN);
}

}  // namespace
}  // namespace fauxband

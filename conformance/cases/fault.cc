// What a provider does when its adapter or network fails. Only the emulator fails on request.

#include <dlfcn.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"
#include "fauxband/fauxband.h"

namespace fauxband::conformance {
namespace {

// The emulator's C API, where the provider has loaded it. The suite itself links no emulator.
struct Emulator {
  decltype(&fauxband_fault_add) fault_add = nullptr;
  decltype(&fauxband_fault_clear) fault_clear = nullptr;
  decltype(&fauxband_fault_count) fault_count = nullptr;
  decltype(&fauxband_last_error) last_error = nullptr;
  decltype(&fauxband_object_count) object_count = nullptr;

  bool Find() {
    void* library = dlopen("libfauxband.so.0", RTLD_NOW | RTLD_NOLOAD);
    const auto find = [&]<typename Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(library, name));
      return function != nullptr;
    };
    return library != nullptr && find(fault_add, "fauxband_fault_add") &&
           find(fault_clear, "fauxband_fault_clear") && find(fault_count, "fauxband_fault_count") &&
           find(last_error, "fauxband_last_error") && find(object_count, "fauxband_object_count");
  }
};

class Fault : public Fixture {
 protected:
  void SetUp() override {
    // Otherwise a lost connection request is repeated only after four seconds.
    setenv("FAUXBAND_TIME_SCALE", "0.1", 1);  // NOLINT(concurrency-mt-unsafe): one thread so far.
    Fixture::SetUp();
    SkipUnless(emulator_.Find(), "faults can be injected only into the emulator");
  }
  // A case whose fault never happened has shown nothing.
  void TearDown() override {
    if (must_fire_ && emulator_.fault_count(id_) <= 0) Fail(rule_, "happens", "never happened");
    Fixture::TearDown();
  }

  void Inject(const std::string& rule) {
    rule_ = rule;
    id_ = emulator_.fault_add(rule.c_str());
    if (id_ < 0) FailAndEnd(rule, "is a valid fault", emulator_.last_error());
    must_fire_ = true;
  }
  // Ends the fault, and says whether it happened.
  bool Heal() {
    const bool fired = emulator_.fault_count(id_) > 0;
    emulator_.fault_clear();
    must_fire_ = false;
    return fired;
  }
  int64_t AdapterObjects() const { return emulator_.object_count(); }

  // Makes and frees one of each object, with a connection and a transfer. The adapter fails at most
  // one call, so whatever is refused must work the second time.
  void UseEverythingWithOneRetry();

 private:
  void ConnectWithOneRetry(const Pair& pair, const Listener& listener);

  Emulator emulator_;
  std::string rule_;
  int id_ = -1;
  bool must_fire_ = false;
};

void Retrying(const char* call, const std::function<DAT_RETURN()>& make,
              Here here = Here::current()) {
  NoteStep(call, here.file_name(), here.line());
  const DAT_RETURN first = make();
  if (first == DAT_SUCCESS) return;
  CheckReturn(first, {DAT_INSUFFICIENT_RESOURCES}, call, here);
  CheckSuccess(make(), call, here);
}

#define MUST_AT_THE_SECOND_TRY(call) Retrying(#call, [&] { return call; })

// A connection that lacks a resource may say so in a call, or on either side in an event.
void Fault::ConnectWithOneRetry(const Pair& pair, const Listener& listener) {
  const auto ended = [](const Endpoint& ep) { return StateOf(ep.handle) == kDisconnected; };
  MUST_AT_THE_SECOND_TRY(Connect(pair.active.handle, listener.qualifier));
  DAT_EVENT request = {};
  AWAIT(dat_evd_dequeue(listener.evd, &request) == DAT_SUCCESS || ended(pair.active));
  if (DAT_CR_HANDLE cr = request.event_data.cr_arrival_event_data.cr_handle) {
    MUST_AT_THE_SECOND_TRY(Accept(cr, pair.passive.handle));
    Await(pair.passive.connect_evd, {});
  }
  if (Await(pair.active.connect_evd, {}).event_number == DAT_CONNECTION_EVENT_ESTABLISHED) return;
  MUST(dat_ep_reset(pair.active.handle));
  MUST(dat_ep_reset(pair.passive.handle));
  Establish(pair.active, Request(pair.active, listener), pair.passive);
}

void Fault::UseEverythingWithOneRetry() {
  OpenedIa opened;
  MUST_AT_THE_SECOND_TRY(TryOpenIa(opened = {}));
  SwitchTo(opened);
  std::vector<std::pair<DAT_HANDLE_TYPE, DAT_HANDLE>> made;
  const auto new_evd = [&](uint32_t flags) {
    DAT_EVD_HANDLE evd = nullptr;
    MUST_AT_THE_SECOND_TRY(dat_evd_create(ia(), 16, nullptr, As<DAT_EVD_FLAGS>(flags), &evd));
    return made.emplace_back(DAT_HANDLE_TYPE_EVD, evd).second;
  };

  DAT_HANDLE object = nullptr;
  DAT_PZ_HANDLE zone = nullptr;
  MUST_AT_THE_SECOND_TRY(dat_pz_create(ia(), &zone));
  made.emplace_back(DAT_HANDLE_TYPE_PZ, zone);
  MUST_AT_THE_SECOND_TRY(dat_cno_create(ia(), kNoAgent, &object));
  made.emplace_back(DAT_HANDLE_TYPE_CNO, object);
  if (limits().max_rmrs > 0) {
    MUST_AT_THE_SECOND_TRY(TryNewRmr(zone, &object));
    made.emplace_back(DAT_HANDLE_TYPE_RMR, object);
  }
  if (provider().srq_supported == DAT_TRUE) {
    DAT_SRQ_ATTR attributes = {.max_recv_dtos = 4, .max_recv_iov = 1};
    MUST_AT_THE_SECOND_TRY(dat_srq_create(ia(), zone, &attributes, &object));
    made.emplace_back(DAT_HANDLE_TYPE_SRQ, object);
  }
  Pair pair;
  for (Endpoint* ep : {&pair.active, &pair.passive}) {
    *ep = {nullptr,
           new_evd(DAT_EVD_DTO_FLAG),
           new_evd(DAT_EVD_DTO_FLAG),
           new_evd(DAT_EVD_CONNECTION_FLAG),
           {.data = NewMemory(kBufferSize), .size = kBufferSize}};
    MUST_AT_THE_SECOND_TRY(Register(ep->buffer, DAT_MEM_TYPE_VIRTUAL, {.for_va = ep->buffer.data},
                                    DAT_MEM_PRIV_ALL_FLAG, zone));
    made.emplace_back(DAT_HANDLE_TYPE_LMR, ep->buffer.lmr);
    MUST_AT_THE_SECOND_TRY(
        TryNewEp({zone, ep->recv_evd, ep->request_evd, ep->connect_evd, nullptr, Attributes()},
                 &ep->handle));
    made.emplace_back(DAT_HANDLE_TYPE_EP, ep->handle);
  }
  Listener listener = {.evd = new_evd(DAT_EVD_CR_FLAG)};
  MUST_AT_THE_SECOND_TRY(dat_psp_create_any(ia(), &listener.qualifier, listener.evd,
                                            DAT_PSP_CONSUMER_FLAG, &listener.handle));
  made.emplace_back(DAT_HANDLE_TYPE_PSP, listener.handle);

  ConnectWithOneRetry(pair, listener);
  ExpectMessagePasses(pair);
  Part(pair);
  // These are refused if a failed call still holds on to something.
  for (; !made.empty(); made.pop_back()) MUST(FreeObject(made.back().first, made.back().second));
  MUST(CloseIa(ia(), DAT_CLOSE_GRACEFUL_FLAG));
}

// One failure may bring several asynchronous events, in any order.
void AwaitAmong(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number, Here here = Here::current()) {
  while (Await(evd, {}, here).event_number != number) continue;
}

using Rules = std::vector<Variant<const char*>>;

REQUIRED_FOR_EACH(Fault, TransfersSurviveABadNetwork, "FAULT-1 EVD-ORDER-1",
                  Rules{{"Drop", "drop every=11 times=3"},
                        {"Duplicate", "duplicate every=2"},
                        {"Reorder", "reorder every=7 times=3"},
                        {"Corrupt", "corrupt every=11 times=3"},
                        {"NotReady", "rnr times=2"},
                        {"Jitter", "jitter"}}) {
  if (std::string_view(param).starts_with("rnr")) NeedHeldSends();
  const Pair pair = NewPair();
  const Buffer& local = pair.active.buffer;
  const Buffer& remote = pair.passive.buffer;
  Inject(param);
  for (uint64_t round = 0; round < 8; ++round) {
    const std::string text = Pattern(1000 + round).substr(round);
    MUST(Receive(pair.passive, {remote.Local(0, 1000)}, round));
    MUST(Write(pair.active, {local.Put(0, text)}, remote.Remote(1000, 1000), 1));
    MUST(Read(pair.active, {local.Local(1000, 1000)}, remote.Remote(1000, 1000), 2));
    MUST(Send(pair.active, {local.Local(1000, 1000)}, 3, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    for (const uint64_t cookie : {1, 2, 3}) ExpectCompletion(pair.active.request_evd, cookie);
    ExpectCompletion(pair.passive.recv_evd, round);
    ASSERT_TRUE(remote.Get(0, 1000) == text);
  }
  MUST(Receive(pair.passive, {remote.Local(0, 1000)}));
  ExpectStaysEmpty(pair.passive.recv_evd);
}

REQUIRED_FOR_EACH(Fault, ConnectionComesAboutOnce, "FAULT-1",
                  Rules{{"RequestLost", "drop op=cm nth=1"}, {"Duplicate", "duplicate op=cm"}}) {
  const Scene scene = Reach(kUnconnected);
  const Listener listener = Listen();
  Inject(param);
  const Pair pair = Establish(scene.ep, Request(scene.ep, listener), scene.peer);
  ExpectMessagePasses(pair);
  Part(pair);
  ExpectStaysEmpty(listener.evd);
  ExpectEmpty(pair.active.connect_evd);
  ExpectEmpty(pair.passive.connect_evd);
}

REQUIRED(Fault, SilentPeerBreaksTheConnection, "FAULT-2 EP-SM-21") {
  const Pair pair = NewPair();
  MUST(Receive(pair.active, {}, 3));
  Inject("drop");
  MUST(Send(pair.active, {}, 1));
  MUST(Send(pair.active, {}, 2));
  ExpectCompletion(pair.active.request_evd, 1, DAT_DTO_ERR_TRANSPORT);
  ExpectCompletion(pair.active.request_evd, 2, DAT_DTO_ERR_FLUSHED);
  ExpectCompletion(pair.active.recv_evd, 3, DAT_DTO_ERR_FLUSHED);
  ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_BROKEN);
}

REQUIRED(Fault, SilentHostEndsAConnect, "FAULT-2 EP-SM-6") {
  const Scene scene = Reach(kUnconnected);
  const Listener listener = Listen();
  Inject("drop");
  MUST(Connect(scene.ep.handle, listener.qualifier, "", ShortConnectTimeout()));
  Await(scene.ep.connect_evd, {DAT_CONNECTION_EVENT_UNREACHABLE, DAT_CONNECTION_EVENT_TIMED_OUT});
  EXPECT_TRUE(Heal());
  MUST(dat_ep_reset(scene.ep.handle));
  ExpectMessagePasses(Join(scene.ep, scene.peer));
}

ADVISORY(Fault, SilentPeerDoesNotHoldUpAnAbruptDisconnect, "FAULT-2 EP-SM-18") {
  const Pair pair = NewPair();
  Inject("drop");
  MUST(dat_ep_disconnect(pair.active.handle, DAT_CLOSE_ABRUPT_FLAG));
  ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_DISCONNECTED);
}

REQUIRED(Fault, RefusalByTheTransportIsANonPeerReject, "FAULT-2 EP-SM-5") {
  const Endpoint ep = NewEp();
  const Listener listener = Listen();
  Inject("reject");
  MUST(Connect(ep.handle, listener.qualifier));
  ExpectEndedBy(ep, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  ExpectEmpty(listener.evd);
}

struct Status {
  const char* verbs;
  DAT_DTO_COMPLETION_STATUS dat;
};

ADVISORY_FOR_EACH(Fault, FailedRequestHasTheMatchingStatus, "FAULT-3 DTO-8",
                  std::vector<Variant<Status>>{
                      {"LocalLength", {"LOC_LEN_ERR", DAT_DTO_ERR_LOCAL_LENGTH}},
                      {"LocalEp", {"LOC_QP_OP_ERR", DAT_DTO_ERR_LOCAL_EP}},
                      {"LocalProtection", {"LOC_PROT_ERR", DAT_DTO_ERR_LOCAL_PROTECTION}},
                      {"BadResponse", {"BAD_RESP_ERR", DAT_DTO_ERR_BAD_RESPONSE}},
                      {"RemoteAccess", {"REM_ACCESS_ERR", DAT_DTO_ERR_REMOTE_ACCESS}},
                      {"RemoteResponder", {"REM_OP_ERR", DAT_DTO_ERR_REMOTE_RESPONDER}},
                      {"NotReady", {"RNR_RETRY_EXC_ERR", DAT_DTO_ERR_RECEIVER_NOT_READY}},
                      {"Transport", {"RETRY_EXC_ERR", DAT_DTO_ERR_TRANSPORT}}}) {
  const Pair pair = NewPair();
  Inject(std::string("fail-wr times=1 status=") + param.verbs);
  MUST(Write(pair.active, {pair.active.buffer.Local(0, 8)}, pair.passive.buffer.Remote(0, 8), 1));
  ExpectCompletion(pair.active.request_evd, 1, param.dat);
  ExpectEndedBy(pair.active, DAT_CONNECTION_EVENT_BROKEN);
  ExpectConnectionLost(pair.passive);
}

REQUIRED(Fault, FailedQueuePairEndsItsConnectionAndCanBeReset, "FAULT-3 EP-SM-23") {
  const Pair pair = NewPair();
  for (const Endpoint& ep : {pair.active, pair.passive}) MUST(Receive(ep, {}, 1));
  Inject("qp-error");
  for (const Endpoint& ep : {pair.active, pair.passive}) {
    ExpectConnectionLost(ep);
    ExpectCompletion(ep.recv_evd, 1, DAT_DTO_ERR_FLUSHED);
  }
  EXPECT_TRUE(Heal());
  for (const Endpoint& ep : {pair.active, pair.passive}) MUST(dat_ep_reset(ep.handle));
  ExpectMessagePasses(Join(pair.active, pair.passive));
}

ADVISORY_FOR_EACH(Fault, FailedAdapterIsCatastrophicAndStillCloses, "FAULT-4 IA-CLOSE-2",
                  Rules{{"Device", "device-fatal"}, {"Port", "port-down"}}) {
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {}));
  Inject(param);
  AwaitAmong(async_evd(), DAT_ASYNC_ERROR_IA_CATASTROPHIC);
  MUST(CloseIa(ia(), DAT_CLOSE_ABRUPT_FLAG));
  EXPECT_EQ(AdapterObjects(), 0);
}

ADVISORY(Fault, EveryAsyncEvdOfTheAdapterHearsOfIt, "FAULT-4 IA-OPEN-3") {
  const OpenedIa second = OpenIa();
  Inject("device-fatal");
  AwaitAmong(async_evd(), DAT_ASYNC_ERROR_IA_CATASTROPHIC);
  AwaitAmong(second.async_evd, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
}

ADVISORY(Fault, OverrunOfTheAdaptersQueueIsAnOverflow, "FAULT-4 EVD-OVF-1") {
  const Pair pair = NewPair();
  MUST(Receive(pair.passive, {}));
  Inject("cq-overrun times=1");
  Send(pair.active, {});  // It may be too late for that already.
  AwaitAmong(async_evd(), DAT_ASYNC_ERROR_EVD_OVERFLOW);
}

ADVISORY(Fault, FailedSrqTakesItsEpsWithIt, "FAULT-4") {
  DAT_SRQ_HANDLE srq = NewSrq();
  const Pair pair = NewPair({}, {.srq = srq});
  Inject("srq-error");
  AwaitAmong(async_evd(), DAT_ASYNC_ERROR_EP_BROKEN);
  ExpectEndedBy(pair.passive, DAT_CONNECTION_EVENT_BROKEN);
  AWAIT(QuerySrq(srq).srq_state == DAT_SRQ_STATE_ERROR);
  MUST(dat_ep_free(pair.passive.handle));
  MUST(dat_srq_free(srq));
}

ADVISORY(Fault, ExhaustedSrqBreaksOnlyTheConnectionThatRunsOutOfRetries,
         "FAULT-5 DTO-9 SRQ-POST-2") {
  NeedHeldSends();
  setenv("FAUXBAND_DAT_RNR_RETRY", "1", 1);  // NOLINT(concurrency-mt-unsafe): read at open.
  SwitchTo(OpenIa());
  DAT_SRQ_HANDLE srq = NewSrq();
  const Pair starved = NewPair({}, {.srq = srq});
  const Pair other = NewPair({}, {.srq = srq});
  MUST(PostToSrq(srq, {starved.passive.buffer.Local(0, 64)}));
  Deliver(starved.active);
  MUST(Send(starved.active, {}, 1));
  ExpectCompletion(starved.active.request_evd, 1, DAT_DTO_ERR_RECEIVER_NOT_READY);
  ExpectEndedBy(starved.active, DAT_CONNECTION_EVENT_BROKEN);
  MUST(PostToSrq(srq, {other.passive.buffer.Local(0, 64)}, 2));
  Deliver(other.active);
  ExpectCompletion(other.passive.recv_evd, 2);
}

REQUIRED(Fault, EachAllocationMayFailAndLeavesNothingBehind, "FAULT-6 GEN-4") {
  MUST(CloseIa(ia(), DAT_CLOSE_GRACEFUL_FLAG));
  int nth = 0;
  do {
    const std::string rule = "fail-call nth=" + std::to_string(++nth);
    SCOPED_TRACE(rule);
    Inject(rule);
    UseEverythingWithOneRetry();
    ASSERT_EQ(AdapterObjects(), 0);
  } while (Heal());
  EXPECT_GT(nth, 1);
}

}  // namespace
}  // namespace fauxband::conformance

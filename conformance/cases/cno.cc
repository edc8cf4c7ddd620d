// Consumer notification objects.

#include <poll.h>

#include <atomic>

#include "conformance/fixture/fixture.h"
#include "conformance/fixture/waiter.h"

namespace fauxband::conformance {
namespace {

// A proxy agent that remembers its calls.
struct Agent {
  std::atomic<DAT_EVD_HANDLE> evd = this;
  std::atomic<int> calls = 0;

  DAT_OS_WAIT_PROXY_AGENT Proxy() {
    return {this, [](DAT_PVOID data, DAT_EVD_HANDLE triggering) {
              static_cast<Agent*>(data)->evd = triggering;
              ++static_cast<Agent*>(data)->calls;
            }};
  }
};

class Cno : public Fixture {
 protected:
  void SetUp() override {
    Fixture::SetUp();
    cno_ = NewCno();
    evd_ = NewSoftwareEvd(cno_);
  }

  // Triggers the CNO, and leaves it and the EVD as they were.
  void TriggerOnce(Here here = Here::current()) const {
    MUST(PostSoftwareEvent(evd_, 1));
    ExpectTriggered(cno_, evd_, here);
    ExpectSoftwareEvent(evd_, 1, here);
  }

  DAT_CNO_HANDLE cno_ = nullptr;
  DAT_EVD_HANDLE evd_ = nullptr;
  // Here, because closing the IA may call it.
  Agent agent_;
};

// A CNO that is still triggered need not be triggered again.
void TakeAnyTrigger(DAT_CNO_HANDLE cno) {
  DAT_EVD_HANDLE evd = nullptr;
  dat_cno_wait(cno, 0, &evd);
}

bool IsReadable(DAT_FD fd) {
  pollfd request = {.fd = fd, .events = POLLIN};
  return poll(&request, 1, 0) == 1 && request.revents == POLLIN;
}

REQUIRED(Cno, SoftwareEventWakesAWaiter, "CNO-WAIT-1") {
  Waiter waiter = Waiter::OnCno(cno_);
  MUST(PostSoftwareEvent(evd_, 1));
  MUST(waiter.Finish());
  EXPECT_EQ(waiter.evd(), evd_);
  ExpectSoftwareEvent(evd_, 1);
}

REQUIRED(Cno, EveryCompletionWakesAWaiter, "CNO-WAIT-1") {
  const Pair pair = NewPair({}, {.recv_evd = NewEvd(DAT_EVD_DTO_FLAG, 8, cno_)});
  for (int round = 0; round < 2; ++round) {
    MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, 64)}));
    Waiter waiter = Waiter::OnCno(cno_);
    Deliver(pair.active);
    MUST(waiter.Finish());
    EXPECT_EQ(waiter.evd(), pair.passive.recv_evd);
    EXPECT_EQ(Poll(pair.passive.recv_evd).event_number, DAT_DTO_COMPLETION_EVENT);
    ExpectEmpty(pair.passive.recv_evd);
  }
}

REQUIRED(Cno, ConnectionRequestWakesAWaiter, "CNO-WAIT-1") {
  const Listener listener = Listen(DAT_PSP_CONSUMER_FLAG, NewEvd(DAT_EVD_CR_FLAG, 8, cno_));
  Waiter waiter = Waiter::OnCno(cno_);
  MUST(Connect(NewEp().handle, listener.qualifier));
  MUST(waiter.Finish());
  EXPECT_EQ(waiter.evd(), listener.evd);
}

ADVISORY(Cno, TriggerBeforeTheWaitIsRememberedOnce, "CNO-WAIT-1") {
  TriggerOnce();
  ExpectNotTriggered(cno_);
}

REQUIRED(Cno, SeveralThreadsMayWait, "CNO-WAIT-1") {
  DAT_EVD_HANDLE other = NewSoftwareEvd(cno_);
  Waiter first = Waiter::OnCno(cno_);
  Waiter second = Waiter::OnCno(cno_);
  EXPECT_FALSE(first.done() || second.done());
  MUST(PostSoftwareEvent(evd_, 1));
  AWAIT(first.done() || second.done());
  MUST(PostSoftwareEvent(other, 1));
  MUST(first.Finish());
  MUST(second.Finish());
}

REQUIRED(Cno, TimeoutGivesQueueEmptyAndNoEvd, "CNO-WAIT-2") {
  for (const DAT_TIMEOUT timeout : {DAT_TIMEOUT{0}, kBriefly}) {
    DAT_EVD_HANDLE evd = evd_;
    EXPECT_RETURNS(dat_cno_wait(cno_, timeout, &evd), DAT_QUEUE_EMPTY);
    EXPECT_EQ(evd, nullptr);
  }
}

REQUIRED(Cno, FreeingItsLastEvdWakesEveryWaiter, "CNO-WAIT-2") {
  DAT_EVD_HANDLE other = NewSoftwareEvd(cno_);
  Waiter first = Waiter::OnCno(cno_);
  Waiter second = Waiter::OnCno(cno_);
  MUST(dat_evd_free(other));
  first.Settle();
  EXPECT_FALSE(first.done());
  MUST(dat_evd_free(evd_));
  first.Finish();
  second.Finish();
  EXPECT_EQ(first.evd(), nullptr);
  EXPECT_EQ(second.evd(), nullptr);
}

REQUIRED(Cno, SignalInterruptsAWait, "CNO-WAIT-2") {
  EXPECT_RETURNS(Waiter::OnCno(cno_).Interrupt(), DAT_INTERRUPTED_CALL);
}

REQUIRED(Cno, AgentIsCalledOnceWithTheEvd, "CNO-AGENT-1") {
  DAT_CNO_HANDLE cno = NewCno(agent_.Proxy());
  DAT_EVD_HANDLE evd = NewSoftwareEvd(cno);
  MUST(PostSoftwareEvent(evd, 1));
  AWAIT(agent_.calls > 0);
  EXPECT_EQ(agent_.evd.load(), evd);
  ExpectSoftwareEvent(evd, 1);
  TakeAnyTrigger(cno);
  MUST(PostSoftwareEvent(evd, 2));
  ExpectTriggered(cno, evd);
  ExpectSoftwareEvent(evd, 2);
  EXPECT_EQ(agent_.calls.load(), 1);
}

REQUIRED(Cno, AgentIsCalledWhileNobodyCallsTheProvider, "CNO-AGENT-1") {
  DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_DTO_FLAG, 8, NewCno(agent_.Proxy()));
  const Pair pair = NewPair({}, {.recv_evd = evd});
  MUST(Receive(pair.passive, {}));
  MUST(Send(pair.active, {}));
  AWAIT(agent_.calls > 0);
  EXPECT_EQ(agent_.evd.load(), evd);
}

REQUIRED(Cno, AgentCanBeInstalledAgainAndRemoved, "CNO-AGENT-1") {
  for (int round = 1; round <= 2; ++round) {
    MUST(dat_cno_modify_agent(cno_, agent_.Proxy()));
    MUST(PostSoftwareEvent(evd_, 1));
    AWAIT(agent_.calls == round);
    ExpectSoftwareEvent(evd_, 1);
    TakeAnyTrigger(cno_);
  }
  MUST(dat_cno_modify_agent(cno_, agent_.Proxy()));
  MUST(dat_cno_modify_agent(cno_, kNoAgent));
  TriggerOnce();
  EXPECT_EQ(agent_.calls.load(), 2);
}

REQUIRED(Cno, QueryShowsTheAgent, "CNO-AGENT-1 CNO-FD-1") {
  DAT_CNO_PARAM param = {};
  MUST(dat_cno_query(NewCno(agent_.Proxy()), DAT_CNO_FIELD_ALL, &param));
  EXPECT_EQ(param.proxy_type, DAT_PROXY_TYPE_AGENT);
  EXPECT_EQ(param.proxy.agent.instance_data, &agent_);
}

REQUIRED(Cno, AbruptCloseCallsTheAgentWithNoEvd, "IA-CLOSE-2") {
  MUST(dat_cno_modify_agent(cno_, agent_.Proxy()));
  MUST(CloseIa(ia(), DAT_CLOSE_ABRUPT_FLAG));
  AWAIT(agent_.calls > 0);
  EXPECT_EQ(agent_.evd.load(), nullptr);
}

REQUIRED(Cno, EvdMovesToAnother, "CNO-MOD-1") {
  DAT_CNO_HANDLE other = NewCno();
  NewSoftwareEvd(cno_);  // A CNO that has no EVD need not wait.
  MUST(dat_evd_modify_cno(evd_, other));
  EXPECT_EQ(QueryEvd(evd_).cno_handle, other);
  MUST(PostSoftwareEvent(evd_, 1));
  ExpectTriggered(other, evd_);
  ExpectNotTriggered(cno_);
}

ADVISORY(Cno, TriggerSurvivesAMove, "CNO-MOD-1 CNO-WAIT-1") {
  DAT_CNO_HANDLE other = NewCno();
  NewSoftwareEvd(cno_);
  MUST(PostSoftwareEvent(evd_, 1));
  MUST(dat_evd_modify_cno(evd_, other));
  DAT_EVD_HANDLE evd = nullptr;
  AWAIT(dat_cno_wait(cno_, 0, &evd) == DAT_SUCCESS || dat_cno_wait(other, 0, &evd) == DAT_SUCCESS);
}

REQUIRED(Cno, EvdMovesToNone, "CNO-MOD-1") {
  NewSoftwareEvd(cno_);
  MUST(dat_evd_modify_cno(evd_, nullptr));
  EXPECT_EQ(QueryEvd(evd_).cno_handle, nullptr);
  MUST(PostSoftwareEvent(evd_, 1));
  ExpectNotTriggered(cno_);
}

REQUIRED(Cno, FreeWaitsForItsEvds, "CNO-FREE-1") {
  DAT_EVD_HANDLE other = NewSoftwareEvd(cno_);
  MUST(dat_evd_free(other));
  EXPECT_RETURNS(dat_cno_free(cno_), BadState(DAT_INVALID_STATE_CNO_IN_USE));
  MUST(dat_evd_modify_cno(evd_, nullptr));
  MUST(dat_cno_free(cno_));
}

REQUIRED(Cno, FreeWaitsForAWaiter, "CNO-FREE-1") {
  DAT_CNO_HANDLE cno = NewCno();
  Waiter waiter = Waiter::OnCno(cno);
  // Nothing could trigger this CNO, so a provider may decline to wait on it.
  if (!waiter.done()) {
    EXPECT_RETURNS(dat_cno_free(cno), BadState(DAT_INVALID_STATE_CNO_IN_USE));
    MUST(dat_evd_modify_cno(evd_, cno));
    MUST(PostSoftwareEvent(evd_, 1));
    waiter.Finish();
    MUST(dat_evd_free(evd_));
  }
  MUST(dat_cno_free(cno));
}

ADVISORY(Cno, TriggerNamesTheLatestEvd, "CNO-FD-1") {
  for (DAT_EVD_HANDLE evd : {evd_, NewSoftwareEvd(cno_)}) {
    MUST(PostSoftwareEvent(evd, 1));
    DAT_EVD_HANDLE latest = nullptr;
    MUST(dat_cno_trigger(cno_, &latest));
    EXPECT_EQ(latest, evd);
    TakeAnyTrigger(cno_);
  }
}

ADVISORY(Cno, DescriptorBecomesReadable, "CNO-FD-1") {
  DAT_FD fd = -1;
  DAT_CNO_HANDLE cno = nullptr;
  MUST(dat_cno_fd_create(ia(), &fd, &cno));
  DAT_CNO_PARAM param = {};
  MUST(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &param));
  EXPECT_EQ(param.proxy_type, DAT_PROXY_TYPE_FD);
  EXPECT_EQ(param.proxy.fd, fd);

  const Pair pair = NewPair({}, {.recv_evd = NewEvd(DAT_EVD_DTO_FLAG, 8, cno)});
  MUST(Receive(pair.passive, {}));
  EXPECT_FALSE(IsReadable(fd));
  MUST(Send(pair.active, {}));
  AWAIT(IsReadable(fd));
  DAT_EVD_HANDLE latest = nullptr;
  MUST(dat_cno_trigger(cno, &latest));
  EXPECT_EQ(latest, pair.passive.recv_evd);
}

}  // namespace
}  // namespace fauxband::conformance

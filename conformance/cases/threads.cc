// Calls from several threads at once, for providers that say they are thread-safe.

#include <array>
#include <atomic>
#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

constexpr int kThreads = 4;

class Threads : public Fixture {
 protected:
  void SetUp() override {
    Fixture::SetUp();
    SkipUnless(provider().is_thread_safe == DAT_TRUE, "is_thread_safe is false");
  }
  DAT_BOOLEAN PreferredThreadSafety() const override { return DAT_TRUE; }
};

// Runs `body` on `count` threads that start together, and gives each its number.
void InParallel(int count, const std::function<void(int)>& body) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      body(i);
    });
  }
}

void Race(const std::function<void()>& first, const std::function<void()>& second) {
  InParallel(2, [&](int thread) { thread == 0 ? first() : second(); });
}

// Repeats a call for as long as it finds its queue full.
void Insist(const std::function<DAT_RETURN()>& call) {
  DAT_RETURN returned = DAT_SUCCESS;
  const auto found_room = [&] {
    returned = call();
    return DAT_GET_TYPE(returned) != DAT_QUEUE_FULL &&
           DAT_GET_TYPE(returned) != DAT_INSUFFICIENT_RESOURCES;
  };
  AWAIT(found_room());
  MUST(returned);
}

REQUIRED(Threads, EachProducersEventsStayInOrder, "EVD-ORDER-1 EVD-SE-1") {
  constexpr uintptr_t kEach = 100;
  DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_SOFTWARE_FLAG);
  InParallel(kThreads + 1, [&](int thread) {
    for (uintptr_t i = 0; thread < kThreads && i < kEach; ++i) {
      Insist([&] { return PostSoftwareEvent(evd, i * kThreads + thread); });
    }
    std::array<uintptr_t, kThreads> next = {};
    for (uintptr_t i = 0; thread == kThreads && i < kEach * kThreads; ++i) {
      const DAT_EVENT event = Await(evd, DAT_SOFTWARE_EVENT);
      const auto tag = TagOf(event);
      ASSERT_EQ(tag / kThreads, next[tag % kThreads]++);
    }
  });
  ExpectEmpty(evd);
}

REQUIRED(Threads, ShareAnEndpointAndItsEvds, "EVD-ORDER-1 DTO-3") {
  constexpr uint64_t kEach = 25;
  const Pair pair = NewPair();
  std::array<std::atomic<int>, kEach* kThreads> seen = {};
  InParallel(kThreads, [&](int thread) {
    for (uint64_t i = thread * kEach; i < (thread + 1) * kEach; ++i) {
      Insist([&] { return Receive(pair.passive, {}, i); });
      Insist([&] { return Send(pair.active, {}, i); });
      for (DAT_EVD_HANDLE evd : {pair.active.request_evd, pair.passive.recv_evd}) {
        const Completion done = Poll(evd).event_data.dto_completion_event_data;
        ASSERT_EQ(done.status, DAT_DTO_SUCCESS);
        ++seen.at(done.user_cookie.as_64);
      }
    }
  });
  for (const std::atomic<int>& completions : seen) ASSERT_EQ(completions.load(), 2);
}

REQUIRED(Threads, EachRunsItsOwnConnections, "EP-SM-3 EP-SM-23 DTO-1") {
  std::vector<Pair> pairs;
  std::vector<Listener> listeners;
  for (int i = 0; i < 3; ++i) {
    pairs.push_back({NewEp(), NewEp()});
    listeners.push_back(Listen());
  }
  InParallel(3, [&](int thread) {
    const Pair& pair = pairs[thread];
    for (int round = 0; round < 3; ++round) {
      Establish(pair.active, Request(pair.active, listeners[thread]), pair.passive);
      for (int i = 0; i < 5; ++i) ExpectMessagePasses(pair);
      Part(pair);
      MUST(dat_ep_reset(pair.active.handle));
      MUST(dat_ep_reset(pair.passive.handle));
    }
  });
}

REQUIRED(Threads, ShareAnSrq, "SRQ-POST-2") {
  DAT_SRQ_HANDLE srq = NewSrq();
  const std::array pairs = {NewPair({}, {.srq = srq}), NewPair({}, {.srq = srq}),
                            NewPair({}, {.srq = srq})};
  std::array<std::atomic<int>, 60> seen = {};
  InParallel(3, [&](int thread) {
    for (int i = thread; i < 60; i += 3) {
      Insist([&] { return PostToSrq(srq, {}, i); });
      MUST(Send(pairs[thread].active, {}));
      ExpectCompletion(pairs[thread].active.request_evd, 0);
      ++seen.at(AwaitCompletion(pairs[thread].passive.recv_evd).user_cookie.as_64);
    }
  });
  for (const std::atomic<int>& completions : seen) ASSERT_EQ(completions.load(), 1);
}

REQUIRED(Threads, MakeAndFreeObjectsInOnePz, "PZ-1 EVD-FREE-1") {
  char* memory = NewMemory(kBufferSize);
  DAT_PZ_HANDLE zone = pz();
  InParallel(kThreads, [&](int /*thread*/) {
    for (int round = 0; round < 10; ++round) {
      Buffer buffer = {.data = memory, .size = kBufferSize};
      DAT_EVD_HANDLE evd = NewEvd(DAT_EVD_DTO_FLAG);
      DAT_EP_HANDLE ep = nullptr;
      MUST(Register(buffer, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory}));
      MUST(TryNewEp({.pz = zone, .recv_evd = evd, .request_evd = evd, .attributes = Attributes()},
                    &ep));
      MUST(dat_ep_free(ep));
      MUST(dat_evd_free(evd));
      MUST(dat_lmr_free(buffer.lmr));
    }
  });
  MUST(dat_pz_free(zone));
  MUST(CloseIa(ia(), DAT_CLOSE_GRACEFUL_FLAG));
}

REQUIRED(Threads, OpenAndCloseTheSameName, "IA-OPEN-1 REG-4") {
  MUST(CloseIa(ia(), DAT_CLOSE_GRACEFUL_FLAG));
  InParallel(kThreads, [&](int /*thread*/) {
    DAT_PROVIDER_INFO key = entry();
    for (int round = 0; round < 3; ++round) {
      OpenedIa opened;
      MUST(dat_ia_openv(key.ia_name, kAsyncEvdLength, &opened.async_evd, &opened.handle,
                        key.dapl_version_major, key.dapl_version_minor, key.is_thread_safe));
      ExpectEmpty(opened.async_evd);
      MUST(dat_ia_close(opened.handle, DAT_CLOSE_GRACEFUL_FLAG));
    }
  });
}

REQUIRED(Threads, PostsThatRaceADisconnectEachCompleteOnce, "EP-DISC-2 DTO-1") {
  const Pair pair = NewPair();
  std::latch under_way(1);
  const auto write = [&] {
    bool failed = false;
    for (uint64_t i = 0; i < 50; ++i) {
      if (i == 10) under_way.count_down();
      const DAT_RETURN posted = Write(pair.active, {pair.active.buffer.Local(0, 64)},
                                      pair.passive.buffer.Remote(0, 64), i);
      // The EP may pass through disconnect-pending.
      EXPECT_RETURNS(posted, DAT_SUCCESS, DAT_INVALID_STATE);
      if (posted != DAT_SUCCESS) continue;
      const Completion done = AwaitCompletion(pair.active.request_evd);
      ASSERT_EQ(done.user_cookie.as_64, i);
      if (failed) EXPECT_ONE_OF(done.status, DAT_DTO_ERR_FLUSHED);
      failed = failed || done.status != DAT_DTO_SUCCESS;
    }
  };
  Race(write, [&] {
    under_way.wait();
    Part(pair);
  });
  ExpectEmpty(pair.active.request_evd);
}

REQUIRED(Threads, RequestThatRacesAFreeIsDeliveredOrRejected, "SP-FREE-1") {
  const Endpoint ep = NewEp();
  const Listener listener = Listen();
  Race([&] { MUST(Connect(ep.handle, listener.qualifier)); },
       [&] { MUST(dat_psp_free(listener.handle)); });
  DAT_EVENT request = {};
  if (dat_evd_dequeue(listener.evd, &request) == DAT_SUCCESS) {
    Establish(ep, request.event_data.cr_arrival_event_data.cr_handle, NewEp());
  } else {
    ExpectEndedBy(ep, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  }
}

REQUIRED(Threads, ReadThatRacesAFreeGoesEitherWay, "LMR-FREE-2") {
  const Pair pair = NewPair();
  const Buffer target = NewBuffer();
  target.Put(0, Pattern(kBufferSize));
  Race(
      [&] {
        MUST(Read(pair.active, {pair.active.buffer.Local(0, kBufferSize)},
                  target.Remote(0, kBufferSize)));
      },
      [&] { MUST(dat_lmr_free(target.lmr)); });
  if (AwaitCompletion(pair.active.request_evd).status == DAT_DTO_SUCCESS) {
    EXPECT_TRUE(pair.active.buffer.Get(0, kBufferSize) == Pattern(kBufferSize));
  } else {
    ExpectConnectionLost(pair.active);
  }
}

ADVISORY(Threads, EventThatRacesAMoveTriggersOneCnoOrTheOther, "CNO-MOD-1") {
  const std::array cnos = {NewCno(), NewCno()};
  for (DAT_CNO_HANDLE cno : cnos) NewSoftwareEvd(cno);
  DAT_EVD_HANDLE evd = NewSoftwareEvd(cnos[0]);
  for (size_t round = 1; round <= 20; ++round) {
    Race([&] { MUST(PostSoftwareEvent(evd, round)); },
         [&] { MUST(dat_evd_modify_cno(evd, cnos[round % 2])); });
    const auto is_triggered = [](DAT_CNO_HANDLE cno) {
      DAT_EVD_HANDLE by = nullptr;
      return dat_cno_wait(cno, 0, &by) == DAT_SUCCESS;
    };
    AWAIT(std::ranges::count_if(cnos, is_triggered) > 0);
    ExpectSoftwareEvent(evd, round);
  }
}

}  // namespace
}  // namespace fauxband::conformance

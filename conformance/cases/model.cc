// Random calls, each checked against a simple model of its object. The variant is the seed.

#include <algorithm>
#include <deque>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

std::vector<Variant<uint32_t>> Seeds() {
  std::vector<Variant<uint32_t>> seeds;
  for (uint32_t seed = 1; seed <= 4; ++seed) seeds.push_back({"Seed" + std::to_string(seed), seed});
  return seeds;
}

class Model : public Fixture {
 protected:
  // Takes `count` of the `steps` at random, checks after each, and stops at the first failure.
  void Walk(uint32_t seed, int count, const std::vector<std::function<void()>>& steps,
            const std::function<void()>& check) {
    random_.seed(seed);
    for (int i = 1; i <= count && !HasFailure(); ++i) {
      SCOPED_TRACE("step " + std::to_string(i));
      steps[Below(steps.size())]();
      check();
    }
  }
  // Not a distribution, whose results differ between standard libraries.
  DAT_COUNT Below(DAT_COUNT limit) { return static_cast<DAT_COUNT>(random_() % limit); }

  uint64_t next_cookie_ = 1;

 private:
  std::mt19937 random_;
};

ADVISORY_FOR_EACH(Model, EvdIsABoundedQueue,
                  "EVD-ORDER-1 EVD-WAIT-1 EVD-SE-1 EVD-RESIZE-1 EVD-UNWAIT-1", Seeds()) {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  std::deque<uintptr_t> queue;
  DAT_COUNT length = QueryEvd(evd).evd_qlen;
  bool waitable = true;
  DAT_EVENT event = {};
  const auto expect_front = [&] {
    EXPECT_EQ(TagOf(event), queue.front());
    queue.pop_front();
  };

  const auto post = [&] {
    const bool full = std::ssize(queue) == length;
    EXPECT_RETURNS(PostSoftwareEvent(evd, ++next_cookie_), full ? DAT_QUEUE_FULL : DAT_SUCCESS);
    if (!full) queue.push_back(next_cookie_);
  };
  const auto dequeue = [&] {
    EXPECT_RETURNS(dat_evd_dequeue(evd, &event), queue.empty() ? DAT_QUEUE_EMPTY : DAT_SUCCESS);
    if (!queue.empty()) expect_front();
  };
  const auto wait = [&] {
    const DAT_COUNT threshold = 1 + Below(length);
    const bool reached = std::ssize(queue) >= threshold;
    DAT_COUNT more = -1;
    const DAT_RETURN expected = reached ? DAT_SUCCESS : DAT_TIMEOUT_EXPIRED;
    EXPECT_RETURNS(dat_evd_wait(evd, 0, threshold, &event, &more),
                   waitable ? expected : DAT_RETURN{DAT_INVALID_STATE});
    if (!waitable) return;
    if (reached) expect_front();
    EXPECT_EQ(more, std::ssize(queue));
  };
  const auto resize = [&] {
    const DAT_COUNT wanted = 1 + Below(12);
    const bool fits = wanted >= std::ssize(queue);
    EXPECT_RETURNS(dat_evd_resize(evd, wanted), fits ? DAT_SUCCESS : DAT_INVALID_STATE);
    if (!fits) return;
    length = QueryEvd(evd).evd_qlen;
    EXPECT_GE(length, wanted);
  };
  const auto choose_waitable = [&] {
    waitable = Below(4) != 0;
    MUST(waitable ? dat_evd_clear_unwaitable(evd) : dat_evd_set_unwaitable(evd));
  };
  Walk(param, 1000, {post, post, dequeue, wait, resize, choose_waitable},
       [&] { EXPECT_EQ(QueryEvd(evd).evd_qlen, length); });
}

ADVISORY_FOR_EACH(Model, SrqKeepsCountOfItsBuffers, "SRQ-POST-2 SRQ-QUERY-1 SRQ-RESIZE-1 SRQ-LW-1",
                  Seeds()) {
  NeedWatermark(kLowWatermark);
  SkipUnless(provider().srq_info_supported == (kAvailableCount | kOutstandingCount),
             "srq_info_supported lacks a count");
  constexpr DAT_COUNT kDepth = 8;
  DAT_SRQ_HANDLE srq = NewSrq(kDepth);
  const std::vector<Pair> pairs = {NewPair({}, {.srq = srq}), NewPair({}, {.srq = srq})};
  std::set<uint64_t> outstanding;
  std::vector<DAT_COUNT> unreaped(pairs.size());
  DAT_COUNT available = 0;
  DAT_COUNT mark = 0;
  bool armed = false;

  const auto post = [&] {
    if (std::ssize(outstanding) == kDepth) return;
    MUST(PostToSrq(srq, {pairs[0].passive.buffer.Local(0, 64)}, ++next_cookie_));
    outstanding.insert(next_cookie_);
    ++available;
  };
  const auto send = [&] {
    if (available == 0) return;
    const DAT_COUNT which = Below(2);
    Deliver(pairs[which].active);
    --available;
    ++unreaped[which];
  };
  const auto reap = [&] {
    const DAT_COUNT which = Below(2);
    if (unreaped[which] == 0) return ExpectEmpty(pairs[which].passive.recv_evd);
    const Completion done = AwaitCompletion(pairs[which].passive.recv_evd);
    EXPECT_EQ(done.ep_handle, pairs[which].passive.handle);
    EXPECT_EQ(outstanding.erase(done.user_cookie.as_64), 1U);
    --unreaped[which];
  };
  const auto arm = [&] {
    mark = 1 + Below(4);
    armed = true;
    MUST(dat_srq_set_lw(srq, mark));
  };
  const auto shrink_too_far = [&] {
    const DAT_COUNT least = std::max<DAT_COUNT>(mark, outstanding.size());
    if (least > 1) EXPECT_RETURNS(dat_srq_resize(srq, least - 1), DAT_INVALID_STATE);
  };
  Walk(param, 200, {post, post, send, reap, reap, arm, shrink_too_far}, [&] {
    AWAIT(QuerySrq(srq).available_dto_count == available);
    EXPECT_EQ(QuerySrq(srq).outstanding_dto_count, std::ssize(outstanding));
    if (armed && available < mark) {
      Await(async_evd(), {});
      armed = false;
    }
    ExpectEmpty(async_evd());
  });
}

// One of two EPs that connect to each other, and what the model knows of it.
struct Side {
  Endpoint ep;
  DAT_EP_STATE state = kUnconnected;
  std::deque<uint64_t> receives;
  bool must_hear_first = false;

  void EndWith(DAT_EVENT_NUMBER number) {
    ExpectEndedBy(ep, number);
    state = kDisconnected;
    Flush();
  }
  void Flush() {
    for (const uint64_t cookie : std::exchange(receives, {})) {
      ExpectCompletion(ep.recv_evd, cookie, DAT_DTO_ERR_FLUSHED);
    }
  }
};

ADVISORY_FOR_EACH(Model, EpsFollowTheStateTable,
                  "EP-SM-2 EP-SM-4 EP-SM-18 EP-SM-20 EP-SM-23 EP-SM-24 EP-RESET-1 DTO-1 DTO-2",
                  Seeds()) {
  const Listener listener = Listen();
  Side first = {NewEp()};
  Side second = {NewEp()};
  // The side that acts, and the other one.
  Side* self = &first;
  Side* peer = &second;
  DAT_CR_HANDLE request = nullptr;  // Of the side that is active-pending.
  const auto expect_only_in = [&](bool allowed, DAT_RETURN returned, Here here = Here::current()) {
    CheckReturn(returned, {allowed ? DAT_SUCCESS : DAT_INVALID_STATE}, "the call", here);
    return allowed;
  };

  const auto connect = [&] {
    if (peer->state == kActivePending) return;
    if (!expect_only_in(self->state == kUnconnected, Connect(self->ep.handle, listener.qualifier)))
      return;
    self->state = kActivePending;
    request = AwaitRequest(listener);
  };
  const auto accept = [&] {
    if (peer->state != kActivePending) return;
    if (!expect_only_in(self->state == kUnconnected, Accept(request, self->ep.handle))) return;
    for (Side* side : {peer, self}) {
      Await(side->ep.connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
      side->state = kConnected;
      side->must_hear_first = side == self && IsIwarp();
    }
  };
  const auto reject = [&] {
    if (peer->state != kActivePending) return;
    MUST(Reject(request));
    peer->EndWith(DAT_CONNECTION_EVENT_PEER_REJECTED);
  };
  const auto disconnect = [&] {
    const DAT_EP_STATE was = self->state;
    const DAT_CLOSE_FLAGS how = Below(2) == 0 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG;
    expect_only_in(was != kUnconnected, dat_ep_disconnect(self->ep.handle, how));
    if (was == kConnected || was == kActivePending)
      self->EndWith(DAT_CONNECTION_EVENT_DISCONNECTED);
    if (was == kConnected) peer->EndWith(DAT_CONNECTION_EVENT_DISCONNECTED);
    if (was == kActivePending) MUST(Reject(request));
  };
  const auto reset = [&] {
    const bool idle = self->state == kUnconnected || self->state == kDisconnected;
    if (expect_only_in(idle, dat_ep_reset(self->ep.handle))) self->state = kUnconnected;
  };
  const auto receive = [&] {
    if (std::ssize(self->receives) == Attributes().max_recv_dtos) return;
    MUST(Receive(self->ep, {}, ++next_cookie_));
    self->receives.push_back(next_cookie_);
    if (self->state == kDisconnected) self->Flush();
  };
  const auto send = [&] {
    const bool connected = self->state == kConnected;
    if (connected && (peer->receives.empty() || self->must_hear_first)) return;
    if (!expect_only_in(connected || self->state == kDisconnected,
                        Send(self->ep, {}, ++next_cookie_)))
      return;
    ExpectCompletion(self->ep.request_evd, next_cookie_,
                     connected ? DAT_DTO_SUCCESS : DAT_DTO_ERR_FLUSHED);
    if (!connected) return;
    ExpectCompletion(peer->ep.recv_evd, peer->receives.front());
    peer->receives.pop_front();
    peer->must_hear_first = false;
  };
  Walk(param, 300,
       {connect, connect, accept, accept, accept, reject, disconnect, reset, reset, receive,
        receive, send, send},
       [&] {
         for (const Side* side : {self, peer}) {
           EXPECT_EQ(StateOf(side->ep.handle), side->state);
           ExpectEmpty(side->ep.recv_evd);
           ExpectEmpty(side->ep.request_evd);
           ExpectEmpty(side->ep.connect_evd);
         }
         if (Below(2) == 0) std::swap(self, peer);
       });
}

}  // namespace
}  // namespace fauxband::conformance

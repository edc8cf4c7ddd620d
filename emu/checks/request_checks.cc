#include "emu/checks/request_checks.h"

#include <algorithm>
#include <utility>

#include "emu/checks/stacks.h"
#include "emu/hca/adapter.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

// Every hook that lends or returns a buffer does this first, which keeps the events in order.
void RequestChecks::TakeMemoryEvents() {
  if (!regions_.watch().has_events()) return;
  for (const MemoryEvent& event : regions_.watch().TakeEvents())
    event.kind == MemoryEvent::Kind::kGivenUp ? buffers_.OnGivenUp(event)
                                              : regions_.OnUnmapped(event);
}

RequestChecks::Queues& RequestChecks::QueuesOf(QueuePair& qp) {
  TakeMemoryEvents();
  std::unique_ptr<Queues>& queues = queues_[&qp];
  if (queues == nullptr) queues = std::make_unique<Queues>(Queues{.qp = &qp});
  return *queues;
}

void RequestChecks::Resolve(InFlight& request, const Accessor& accessor,
                            std::span<const ibv_sge> list) {
  const KeyTable& keys = accessor.pd->adapter().keys();
  for (const ibv_sge& segment : list) {
    if (segment.length == 0) {
      findings_.Add(Check::kEmptySegment, {{"posted at", request.posted_at}}, [&] {
        Description description = request.Describe();
        description.message +=
            " has a segment of length 0, which some cards take for 2 GiB; leave it out of the list";
        return description;
      });
      continue;
    }
    const auto memory = keys.ResolveLocal(accessor, segment.lkey, segment.addr, segment.length, 0);
    if (!memory.ok()) continue;
    const auto& [range, region] = request.segments.emplace_back(
        InFlight::Segment{Range::Of(*memory, segment.length), keys.Find(segment.lkey)});
    if (regions_.has_stale_regions())
      regions_.CheckUse(*region, range, request.posted_at, [&] { return request.Describe(); });
  }
}

void RequestChecks::Publish(const Queues& queues) {
  const QueuePair& qp = *queues.qp;
  if (qp.type() != IBV_QPT_RC) return;
  board_.Publish(qp.port().id(), qp.number(),
                 {qp.attributes().max_dest_rd_atomic, queues.receives_polled});
}

void RequestChecks::OnStateChange(QueuePair& qp, ibv_qp_state /*previous*/) {
  Queues& queues = QueuesOf(qp);
  if (qp.state() == IBV_QPS_RESET) return ForgetAll(queues);
  if (qp.state() == IBV_QPS_RTR || qp.state() == IBV_QPS_RTS) Publish(queues);
  if (TraitsOf(qp.state()).flushes_sends)
    EndSendsBefore(queues, queues.first + queues.sends.size(), /*have_succeeded=*/false);
}

void RequestChecks::OnDestroy(QueuePair& qp) {
  Queues& queues = QueuesOf(qp);
  if (!queues.sends.empty()) {
    const Send& last = queues.sends.back();
    findings_.Add(Check::kEarlyDestroy,
                  {{"destroyed at", CurrentCallStack()}, {"posted at", last.posted_at}}, [&] {
                    Description description = last.Describe();
                    description.message +=
                        " may never be done, since its QP was destroyed before a completion was "
                        "polled; wait for one, or move the QP to ERR";
                    return description;
                  });
  }
  ForgetAll(queues);
}

void RequestChecks::ForgetAll(Queues& queues) {
  const QueuePair& qp = *queues.qp;
  EndSendsBefore(queues, queues.first + queues.sends.size(), /*have_succeeded=*/false);
  if (queues.taken != nullptr) buffers_.Forget(*queues.taken);
  for (const auto& receive : queues.receives) buffers_.Forget(*receive);
  for (const CompletionQueue* cq : {&qp.send_cq(), &qp.receive_cq()}) {
    std::deque<Unpolled>& completions = unpolled_[cq];
    for (const Unpolled& each : completions) {
      if (each.queues == &queues && each.receive != nullptr) buffers_.Forget(*each.receive);
    }
    std::erase_if(completions, [&queues](const Unpolled& each) { return each.queues == &queues; });
    if (completions.empty()) unpolled_.erase(cq);
  }
  if (queues.is_busy) std::erase(busy_, &queues);
  board_.Withdraw(qp.port().id(), qp.number());
  queues_.erase(&qp);
}

// The send queue

void RequestChecks::OnSendPosted(QueuePair& qp, size_t position) {
  Queues& queues = QueuesOf(qp);
  if (TraitsOf(qp.state()).flushes_sends) {
    ++queues.first;
    return;
  }
  const SendWqe& posted = qp.sends()[position];
  const Operation& operation = *posted.operation;
  const bool awaits_read = posted.has(IBV_SEND_FENCE) && queues.reads > 0;
  const auto role =
      operation.expects_data() ? InFlight::Role::kResponseTarget : InFlight::Role::kSource;
  Send& send = queues.sends.emplace_back();
  send.Identify(&qp, posted.wr_id, operation.name, role, ++serial_);
  if (!operation.is_local) {
    send.is_write = operation.wire == Opcode::kWrite;
    const bool is_send = operation.wire == Opcode::kSend;
    if (is_send || (operation.last_packet_flags & Header::kImmediate) != 0)
      ++queues.receives_needed;
    if (is_send) send.receive_number = queues.receives_needed;
  }
  if (!posted.has(IBV_SEND_INLINE)) Resolve(send, qp.accessor(), qp.sends().ListOf(posted));
  buffers_.Lend(send, awaits_read && !send.is_target());
  if (posted.has(IBV_SEND_FENCE)) queues.reads_since_fence = 0;
  if (send.is_target()) {
    queues.reads_since_fence = std::min(queues.reads_since_fence, queues.reads++) + 1;
    CheckReadDepth(queues, send);
  }
  if (!std::exchange(queues.is_busy, true)) busy_.push_back(&queues);
  has_busy_queues_.store(true, std::memory_order_relaxed);
}

// RC-6. The emulator answers a read at once, so its responder seldom has too many.
void RequestChecks::CheckReadDepth(const Queues& queues, const Send& read) {
  const QueuePair& qp = *queues.qp;
  const uint32_t own_limit = std::max<uint32_t>(qp.attributes().max_rd_atomic, 1);
  const uint32_t in_flight = std::min(queues.reads_since_fence, own_limit);
  const auto peer = board_.Find(qp.peer_port(), qp.attributes().dest_qp_num);
  if (!peer.has_value() || in_flight <= peer->max_dest_rd_atomic) return;
  findings_.Add(Check::kReadDepth, {{"posted at", read.posted_at}}, [&] {
    Description description = read.Describe();
    absl::StrAppendFormat(&description.message,
                          " makes %d reads and atomics in flight, and the peer's "
                          "max_dest_rd_atomic is %d; max_rd_atomic is %d, and must not be above it",
                          in_flight, peer->max_dest_rd_atomic, own_limit);
    return description;
  });
}

void RequestChecks::OnSendStarted(QueuePair& qp) {
  Queues& queues = QueuesOf(qp);
  if (Send* send = queues.Find(queues.started++)) send->started = ++serial_;
}

void RequestChecks::BeforeResponseData(QueuePair& qp) {
  Queues& queues = QueuesOf(qp);
  if (Send* read = queues.Find(queues.finished)) buffers_.BeforePlacement(*read);
}

void RequestChecks::OnSendEnd(QueuePair& qp, ibv_wc_status status) {
  Queues& queues = QueuesOf(qp);
  Send* const send = queues.Find(queues.finished++);
  queues.started = std::max(queues.started, queues.finished);
  const bool has_succeeded = status == IBV_WC_SUCCESS;
  const bool brings_data = has_succeeded && send != nullptr && send->is_target();
  if (brings_data) buffers_.AfterPlacement(*send, SIZE_MAX);
  if (has_succeeded && !qp.sends().is_signalled(qp.oldest_send())) return;
  unpolled_[&qp.send_cq()].push_back(
      {.queues = &queues, .sends_end = queues.finished, .news = brings_data ? send->serial : 0});
}

void RequestChecks::EndSendsBefore(Queues& queues, uint64_t end, bool have_succeeded) {
  for (; queues.first < end; ++queues.first) {
    Send& send = queues.sends.front();
    have_succeeded ? buffers_.Return(send) : buffers_.Forget(send);
    if (send.is_target()) --queues.reads;
    queues.sends.pop_front();
  }
}

// Receives

void RequestChecks::AddReceive(Receives& queue, QueuePair* qp, const Accessor& accessor,
                               const ibv_recv_wr& request) {
  InFlight& receive = *queue.emplace_back(std::make_unique<InFlight>());
  receive.Identify(qp, request.wr_id, "receive", InFlight::Role::kReceiveTarget, ++serial_);
  Resolve(receive, accessor, {request.sg_list, static_cast<size_t>(request.num_sge)});
  if (qp == nullptr || qp->state() != IBV_QPS_ERR) buffers_.Lend(receive);
}

void RequestChecks::OnReceivePosted(QueuePair& qp, const ibv_recv_wr& request) {
  AddReceive(QueuesOf(qp).receives, &qp, qp.accessor(), request);
}

void RequestChecks::OnSharedReceivePosted(SharedReceiveQueue& srq, const ibv_recv_wr& request) {
  TakeMemoryEvents();
  AddReceive(shared_receives_[&srq], nullptr, {&srq.pd(), 0}, request);
  shared_receives_[&srq].back()->srq = &srq;
}

void RequestChecks::OnSrqDestroy(SharedReceiveQueue& srq) {
  TakeMemoryEvents();
  for (const auto& receive : shared_receives_[&srq]) buffers_.Forget(*receive);
  shared_receives_.erase(&srq);
}

void RequestChecks::TakeNextReceive(Queues& queues) {
  Receives& from =
      queues.qp->srq() != nullptr ? shared_receives_[queues.qp->srq()] : queues.receives;
  queues.taken = std::move(from.front());
  from.pop_front();
  queues.taken->qp = queues.qp;
}

void RequestChecks::OnReceiveTaken(QueuePair& qp) {
  Queues& queues = QueuesOf(qp);
  TakeNextReceive(queues);
  // A reply may land on the message that it answers.
  for (const InFlight::Segment& segment : queues.taken->segments) {
    absl::InlinedVector<QueuePair*, 2> senders;
    for (const InFlight* source : buffers_.SourcesIn(segment.range)) {
      if (std::ranges::count(senders, source->qp) == 0) senders.push_back(source->qp);
    }
    for (QueuePair* sender : senders) LearnOf(QueuesOf(*sender), ++serial_);
  }
  buffers_.BeforePlacement(*queues.taken);
}

void RequestChecks::OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) {
  Queues& queues = QueuesOf(qp);
  // A flush takes them by itself.
  if (queues.taken == nullptr) TakeNextReceive(queues);
  Unpolled unpolled = {.queues = &queues, .receive = std::move(queues.taken)};
  if (completion.status == IBV_WC_SUCCESS) {
    buffers_.AfterPlacement(*unpolled.receive,
                            completion.opcode == IBV_WC_RECV ? completion.byte_len : 0);
    unpolled.news = ++serial_;
  } else {
    buffers_.Forget(*unpolled.receive);
  }
  unpolled_[&qp.receive_cq()].push_back(std::move(unpolled));
}

// What the program can know

void RequestChecks::OnPolled(CompletionQueue& cq, std::span<const ibv_wc> completions) {
  TakeMemoryEvents();
  uint64_t news = 0;
  std::deque<Unpolled>& unpolled = unpolled_[&cq];
  for (size_t left = completions.size(); left > 0; --left) {
    const Unpolled& polled = unpolled.front();
    EndSendsBefore(*polled.queues, polled.sends_end, /*have_succeeded=*/true);
    if (polled.receive != nullptr) {
      buffers_.Return(*polled.receive);
      ++polled.queues->receives_polled;
      Publish(*polled.queues);
    }
    news = std::max(news, polled.news);
    unpolled.pop_front();
  }
  if (news != 0) Learn(news, [](const QueuePair&) { return true; });
}

void RequestChecks::BeforeRemoteAccess(QueuePair& qp, uint32_t rkey, std::span<std::byte> memory,
                                       unsigned right) {
  TakeMemoryEvents();
  const Range range = Range::Of(memory.data(), memory.size());
  const bool writes = (right & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0;
  if (writes) {
    // The program may be spinning on that memory. But a write is no reply to itself.
    Learn(++serial_, [&qp](const QueuePair& sender) {
      const bool is_writer =
          sender.number() == qp.attributes().dest_qp_num && sender.port().id() == qp.peer_port();
      return &sender.adapter() == &qp.adapter() && !is_writer;
    });
  }
  buffers_.BeforeOtherAccess(range, writes);
  if (!regions_.has_stale_regions()) return;
  regions_.CheckUse(*qp.adapter().keys().Find(rkey), range, nullptr, [&qp] {
    return Description{"a request of " + qp.peer_name(), &qp};
  });
}

void RequestChecks::BeforeLateWrite(std::span<std::byte> memory) {
  TakeMemoryEvents();
  buffers_.BeforeLateWrite(Range::Of(memory.data(), memory.size()));
}

void RequestChecks::OnNewsFromOutside() {
  TakeMemoryEvents();
  Learn(++serial_, [](const QueuePair&) { return true; });
}

template <typename Filter>
void RequestChecks::Learn(uint64_t news, Filter is_concerned) {
  std::erase_if(busy_, [&](Queues* queues) {
    if (is_concerned(*queues->qp)) LearnOf(*queues, news);
    queues->is_busy = !queues->sends.empty();
    return !queues->is_busy;
  });
  has_busy_queues_.store(!busy_.empty(), std::memory_order_relaxed);
}

// Ends the requests up to the last that the peer could have seen before `news`.
void RequestChecks::LearnOf(Queues& queues, uint64_t news) {
  if (queues.started <= queues.first) return;
  const QueuePair& qp = *queues.qp;
  const auto peer = qp.type() == IBV_QPT_RC
                        ? board_.Find(qp.peer_port(), qp.attributes().dest_qp_num)
                        : std::nullopt;
  const auto is_polled = [&peer](Sequence number) {
    return !peer.has_value() || Widen(peer->receives_polled, number) >= number;
  };
  for (uint64_t end = queues.started; end > queues.first; --end) {
    const Send& send = *queues.Find(end - 1);
    if (send.started < news &&
        (send.is_write || (send.receive_number != 0 && is_polled(send.receive_number))))
      return EndSendsBefore(queues, end, /*have_succeeded=*/true);
  }
}

// Regions

void RequestChecks::OnRegistered(const KeyEntry& region) {
  TakeMemoryEvents();
  regions_.OnRegistered(region);
}

void RequestChecks::BeforeDeregistration(const KeyEntry& region) {
  TakeMemoryEvents();
  buffers_.BeforeDeregistration(region);
  regions_.BeforeDeregistration(region);
}

}  // namespace fauxband::emu

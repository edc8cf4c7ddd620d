#include "emu/faults/placement.h"

#include <sched.h>

#include <algorithm>

#include "base/guest_scope.h"
#include "base/mappings.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

using Cause = DmaTag::Cause;

// A program may spin on a target and never poll, so its data lands after this many steps.
constexpr int kStepsUntilUnpolledDataLands = 32;
constexpr size_t kWordSize = sizeof(uint64_t);

}  // namespace

Placement::Placement(Node& node, Rules& rules)
    : DmaLayer(node.dma()),
      Timer(node.timers()),
      node_(node),
      rules_(rules),
      poison_(node, direct()) {
  node.set_dma(*this);
  node.observers().AddFirst(*this);
}

Placement::~Placement() {
  LandAll();
  node_.observers().Remove(*this);
  node_.set_dma(direct());
}

Placement::Flow Placement::FlowOf(const QueuePair& qp, Cause cause) {
  return {qp.adapter().id(), qp.number(), cause};
}

QueuePair& Placement::QpOf(const DmaTag& tag) const {
  return *node_.FindAdapter(tag.device)->qps().Find(tag.qp_number);
}

// The adapter's accesses

bool Placement::Read(const DmaTag& tag, const std::byte* from, std::span<std::byte> to) {
  LandOverlapping({from, to.size()});
  poison_.Remove({from, to.size()});
  return direct().Read(tag, from, to);
}

bool Placement::Write(const DmaTag& tag, std::span<const std::byte> from, std::byte* to) {
  if (from.empty()) return true;
  if (tag.cause == Cause::kPeerRequest) return WriteOfPeer(tag, from, to);
  const auto [jitter, scramble] = rules_.StepsFor(QpOf(tag), JitterEffect::kLateData);
  const Time delay = std::max(jitter * kStepsUntilUnpolledDataLands, scramble);
  if (delay > Time()) return Hold(tag, from, to, delay);
  Land({tag.device, tag.qp_number, tag.cause});
  return WriteNow(tag, from, to);
}

bool Placement::WriteOfPeer(const DmaTag& tag, std::span<const std::byte> from, std::byte* to) {
  QueuePair& qp = QpOf(tag);
  const Flow flow = FlowOf(qp, Cause::kPeerRequest);
  const auto [jitter, scramble] = rules_.StepsFor(qp, JitterEffect::kRelaxedWrites);
  const bool starts_message = to == arriving_.data();
  // ORD-4
  const bool may_pass = is_arriving_relaxed_ && jitter > Time();
  if (starts_message && !may_pass) Land(flow);

  // ORD-5: the last word lands first. A single word lands whole.
  if (scramble > Time() && arriving_.size() > kWordSize) {
    if (starts_message) rules_.OnScrambled(qp);
    const std::byte* const last_word = &arriving_.back() + 1 - kWordSize;
    const size_t body = std::clamp<ptrdiff_t>(last_word - to, 0, from.size());
    return Hold(tag, from.first(body), to, scramble) &&
           WriteNow(tag, from.subspan(body), to + body);
  }
  const auto held = held_.find(flow);
  const bool is_late =
      starts_message
          ? may_pass && rules_.DrawForJitter(qp) < 0.5
          : held != held_.end() &&
                held->second.back().place().data() + held->second.back().bytes.size() == to;
  return is_late ? Hold(tag, from, to, 2 * jitter) : WriteNow(tag, from, to);
}

bool Placement::WriteNow(const DmaTag& tag, std::span<const std::byte> from, std::byte* to) {
  LandOverlapping({to, from.size()});
  poison_.Remove({to, from.size()});
  return direct().Write(tag, from, to);
}

bool Placement::Hold(const DmaTag& tag, std::span<const std::byte> from, std::byte* to,
                     Time delay) {
  if (from.empty()) return true;
  const GuestScope guest;
  if (!direct().CheckMapped(to, from.size(), /*writable=*/true).ok()) return false;
  const Flow flow = {tag.device, tag.qp_number, tag.cause};
  LandOverlapping({to, from.size()}, &flow);
  std::deque<HeldBytes>& pieces = held_[flow];
  const bool continues = !pieces.empty() && !pieces.back().ends_message &&
                         pieces.back().to + pieces.back().bytes.size() == to;
  if (!continues) pieces.push_back({.to = to, .due = node_.Now() + delay});
  pieces.back().bytes.insert(pieces.back().bytes.end(), from.begin(), from.end());
  if (!timer_running() || pieces.back().due < next_due_) StartTimer(next_due_ = pieces.back().due);
  return true;
}

// ORD-6. On memory that another process may map, its adapter's atomics would be lost too (RC-9).
bool Placement::IsSlowAtomic(const DmaTag& tag, std::byte* word) {
  LandOverlapping({word, kWordSize});
  poison_.Remove({word, kWordSize});
  if (rules_.StepsFor(QpOf(tag), JitterEffect::kSlowAtomics).jitter == Time()) return false;
  const auto address = reinterpret_cast<uintptr_t>(word);
  const auto [known, is_new] = is_private_.try_emplace(address / kPinnedPageSize);
  if (is_new) {
    const GuestScope guest;
    const auto mappings = MappingsBetween(address, address + kWordSize);
    known->second = mappings.has_value() && !mappings->empty() && !mappings->front().shared;
  }
  return known->second;
}

template <typename Change>
bool Placement::ChangeWordSlowly(const DmaTag& tag, std::byte* word, uint64_t& old_value,
                                 Change change) {
  if (!direct().FetchAdd(tag, word, 0, old_value)) return false;
  const std::optional<uint64_t> new_value = change(old_value);
  if (!new_value.has_value()) return true;
  // The program's threads get their turn in between, even if they share this core.
  sched_yield();
  return direct().Write(tag, BytesOf(*new_value), word);
}

bool Placement::FetchAdd(const DmaTag& tag, std::byte* word, uint64_t addend, uint64_t& old_value) {
  if (!IsSlowAtomic(tag, word)) return direct().FetchAdd(tag, word, addend, old_value);
  return ChangeWordSlowly(tag, word, old_value,
                          [addend](uint64_t value) { return value + addend; });
}

bool Placement::CompareSwap(const DmaTag& tag, std::byte* word, uint64_t compare, uint64_t swap,
                            uint64_t& old_value) {
  if (!IsSlowAtomic(tag, word)) return direct().CompareSwap(tag, word, compare, swap, old_value);
  return ChangeWordSlowly(tag, word, old_value, [&](uint64_t value) {
    return value == compare ? std::optional(swap) : std::nullopt;
  });
}

// What the adapter tells of its requests

void Placement::OnStateChange(QueuePair& qp, ibv_qp_state /*previous*/) {
  if (qp.state() != IBV_QPS_RTS) LandAllOf(qp);
}

void Placement::OnSendPosted(QueuePair& qp, size_t position) {
  const SendWqe& request = qp.sends()[position];
  if (request.operation->expects_data() && qp.state() == IBV_QPS_RTS &&
      rules_.WritesPattern(qp.adapter().id(), &qp))
    poison_.Add(qp.accessor(), qp.sends().ListOf(request));
}

void Placement::OnReceivePosted(QueuePair& qp, const ibv_recv_wr& request) {
  if (qp.state() != IBV_QPS_ERR && rules_.WritesPattern(qp.adapter().id(), &qp))
    poison_.Add(qp.accessor(), {request.sg_list, static_cast<size_t>(request.num_sge)});
}

void Placement::OnSharedReceivePosted(SharedReceiveQueue& srq, const ibv_recv_wr& request) {
  if (rules_.WritesPattern(srq.pd().adapter().id(), nullptr))
    poison_.Add({&srq.pd(), 0}, {request.sg_list, static_cast<size_t>(request.num_sge)});
}

// A completion vouches for all the data that came before it.
void Placement::OnReceiveTaken(QueuePair& qp) { Land(FlowOf(qp, Cause::kPeerRequest)); }

void Placement::OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) {
  Land(FlowOf(qp, Cause::kPeerRequest));
  if (completion.status != IBV_WC_SUCCESS || completion.opcode != IBV_WC_RECV ||
      completion.byte_len == 0)
    poison_.Remove(qp.receive_accessor(), qp.taken_receive().list);
  EndMessage(qp, Cause::kReceiveQueue);
}

void Placement::OnSendEnd(QueuePair& qp, ibv_wc_status /*status*/) {
  if (qp.oldest_send().operation->expects_data()) EndMessage(qp, Cause::kSendQueue);
}

void Placement::EndMessage(QueuePair& qp, Cause cause) {
  const Flow flow = FlowOf(qp, cause);
  const auto held = held_.find(flow);
  if (held == held_.end() || std::exchange(held->second.back().ends_message, true)) return;
  HeldBytes& last = held->second.back();
  if (rules_.StepsFor(qp, JitterEffect::kLateData).scramble == Time() ||
      last.bytes.size() <= kWordSize)
    return;
  // ORD-5. An earlier message for the same bytes must not land on top of that word.
  Land(flow, std::ranges::find_if(held->second.rbegin() + 1, held->second.rend(),
                                  &HeldBytes::ends_message)
                     .base() -
                 held->second.begin());
  rules_.OnScrambled(qp);
  const size_t body = last.bytes.size() - kWordSize;
  LandBytes(flow, std::span(last.bytes).subspan(body), last.to + body);
  last.bytes.resize(body);
}

void Placement::BeforeRemoteAccess(QueuePair& qp, uint32_t rkey, std::span<std::byte> memory,
                                   unsigned right) {
  arriving_ = memory;
  is_arriving_relaxed_ =
      (qp.adapter().keys().Find(rkey)->access & IBV_ACCESS_RELAXED_ORDERING) != 0;
  // No read, atomic or flush passes a write.
  if (right != IBV_ACCESS_REMOTE_WRITE) Land(FlowOf(qp, Cause::kPeerRequest));
}

void Placement::OnPolled(CompletionQueue& cq, std::span<const ibv_wc> completions) {
  for (const ibv_wc& completion : completions) {
    // A QP that fails has landed everything.
    if (completion.status != IBV_WC_SUCCESS) continue;
    const bool is_receive = (completion.opcode & IBV_WC_RECV) != 0;
    const Flow flow = {cq.adapter().id(), completion.qp_num,
                       is_receive ? Cause::kReceiveQueue : Cause::kSendQueue};
    const auto held = held_.find(flow);
    if (held == held_.end()) continue;
    const std::deque<HeldBytes>& pieces = held->second;
    // One completion of a send queue may stand for several reads.
    Land(flow, is_receive
                   ? std::ranges::find_if(pieces, &HeldBytes::ends_message) - pieces.begin() + 1
                   : SIZE_MAX);
  }
}

void Placement::BeforeDeregistration(const KeyEntry& region) {
  LandOverlapping({region.memory, std::min<size_t>(region.length, PTRDIFF_MAX)});
  poison_.Forget(region);
  is_private_.clear();
}

// Landing

void Placement::Land(const Flow& flow, size_t count) {
  const auto held = held_.find(flow);
  if (held == held_.end()) return;
  std::deque<HeldBytes>& pieces = held->second;
  for (; count > 0 && !pieces.empty(); --count) {
    LandBytes(flow, pieces.front().bytes, pieces.front().to);
    pieces.pop_front();
  }
  if (pieces.empty()) held_.erase(held);
}

void Placement::LandBytes(const Flow& flow, std::span<const std::byte> from, std::byte* to) {
  const auto& [device, qp_number, cause] = flow;
  poison_.Remove({to, from.size()});
  node_.observers().Tell(&Observer::BeforeLateWrite, std::span(to, from.size()));
  // If the program has unmapped it meanwhile, a card would write to pages that nobody sees.
  (void)direct().Write({cause, device, qp_number}, from, to);
}

void Placement::LandOverlapping(std::span<const std::byte> memory, const Flow* except) {
  for (auto next = held_.begin(); next != held_.end();) {
    const auto& [flow, pieces] = *next++;
    if (except != nullptr && flow == *except) continue;
    const auto last =
        std::find_if(pieces.rbegin(), pieces.rend(),
                     [memory](const HeldBytes& piece) { return Overlap(piece.place(), memory); });
    if (last != pieces.rend()) Land(Flow(flow), last.base() - pieces.begin());
  }
}

void Placement::LandAllOf(const QueuePair& qp) {
  for (const Cause cause : {Cause::kPeerRequest, Cause::kReceiveQueue, Cause::kSendQueue})
    Land(FlowOf(qp, cause));
}

void Placement::LandAll() {
  while (!held_.empty()) Land(Flow(held_.begin()->first));
}

void Placement::OnTimer() {
  const Time now = node_.Now();
  next_due_ = kNever;
  for (auto next = held_.begin(); next != held_.end();) {
    const auto& [flow, pieces] = *next++;
    const auto waiting =
        std::ranges::find_if(pieces, [now](const HeldBytes& piece) { return piece.due > now; });
    if (waiting != pieces.end()) next_due_ = std::min(next_due_, waiting->due);
    Land(Flow(flow), waiting - pieces.begin());
  }
  if (next_due_ != kNever) StartTimer(next_due_);
}

}  // namespace fauxband::emu

// The responder of RC: executes each request exactly once, in order, and answers in order.

#include <algorithm>
#include <cassert>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/ring.h"
#include "emu/hca/adapter.h"
#include "emu/hca/inbound.h"
#include "emu/hca/node.h"
#include "emu/hca/queue_pair.h"
#include "emu/hca/transport.h"

namespace fauxband::emu {
namespace {

class ReliableResponder final : public Responder {
 public:
  explicit ReliableResponder(QueuePair& qp)
      : qp_(qp),
        link_(qp.adapter().link()),
        message_(qp),
        first_(qp.attributes().rq_psn),
        expected_(first_) {
    resources_.reserve(2 * max_reads());
    atomic_results_.Resize(max_reads());
  }

  void Receive(const Frame& request) override;
  void Transmit() override;
  bool DeferProbe(const Header& probe) override;
  void Abandon() override;
  uint32_t expected_psn() const override { return PsnOf(expected_); }

 private:
  // A read or an atomic whose response has yet to be sent in full.
  struct ResponderResource {
    Opcode opcode;
    // For a duplicate request. Those do not count against the requester's limit.
    bool is_duplicate;
    bool has_begun;
    Sequence next;
    Sequence end;
    uint64_t address;
    uint32_t rkey;
    uint32_t length;
    uint64_t atomic_result;
    // The response to a flush or an atomic write, which reads nothing.
    bool is_empty;
  };
  struct Acknowledgement {
    Opcode opcode;
    Sequence sequence;
  };
  struct AtomicResult {
    Sequence sequence;
    uint64_t value;
  };

  void Execute(const Frame& request);
  void ExecuteRest(const Frame& request, Sequence first);
  std::optional<ResponderError> ExecuteSendOrWrite(const Frame& request);
  void AcknowledgeExecuted(bool in_batch);
  // A requester on the wire says which packets it wants an ACK for.
  static bool NeedsAck(const Header& request) {
    return request.has(Header::kLast) || request.wants_ack || !IsRemote(request.source_port);
  }
  std::optional<ResponderError> ExecuteReadOrAtomic(const Frame& request);
  std::optional<ResponderError> CheckResourceAvailable() const;
  std::optional<ResponderError> ExecuteRead(const Header& request);
  std::optional<ResponderError> ExecuteAtomic(const Frame& request);
  static ResponderResource EmptyResponse(Sequence sequence) {
    return {
        .opcode = Opcode::kReadResponse, .next = sequence, .end = sequence + 1, .is_empty = true};
  }
  void RespondToDuplicate(const Frame& request, Sequence sequence);
  ResponderResource ResourceForRead(const Header& request, Sequence sequence) const;
  void QueueResponse(const ResponderResource& resource);
  void SendResponses();
  bool has_responses() const { return !resources_.empty() || acknowledgement_.has_value(); }
  // These two are false if there is no room.
  bool SendResult(ResponderResource& resource);
  bool SendReadData(ResponderResource& resource);
  Header ResponseHeader(const ResponderResource& resource, uint32_t size) const;
  void CommitResponse(ResponderResource& resource, const Link::Reservation& room, Header& header);
  void Acknowledge(const Acknowledgement& acknowledgement);
  void Refuse(ResponderError error, Sequence sequence);
  void SendBatchAck();
  void SendAcknowledgement();
  void SendFatalNak(const Header& header);

  Dma& dma() const { return qp_.node().dma(); }
  size_t max_reads() const { return qp_.attributes().max_dest_rd_atomic; }

  QueuePair& qp_;
  Link& link_;
  InboundMessage message_;
  const Sequence first_;
  Sequence expected_;
  // The MSN: how many requests have been executed to their end.
  uint32_t messages_ = 0;
  // After a NAK, what is already on its way is dropped in silence until expected_ comes again.
  bool nak_sent_ = false;
  Ring<AtomicResult> atomic_results_;

  // What must go out, in this order. The resources are sorted by sequence.
  std::vector<ResponderResource> resources_;
  std::optional<Acknowledgement> acknowledgement_;
  std::optional<ResponderError> fatal_;  // Goes with acknowledgement_, and ends the connection.
  std::optional<Header> probe_;
};

[[gnu::flatten]] void ReliableResponder::Receive(const Frame& request) {
  if (fatal_.has_value()) return;
  const Sequence sequence = Widen(request.header.psn, expected_);
  if (sequence > expected_) {
    if (!std::exchange(nak_sent_, true)) Acknowledge({Opcode::kSequenceNak, expected_});
  } else if (sequence + request.packets() <= expected_) {
    RespondToDuplicate(request, sequence);
  } else {
    nak_sent_ = false;
    if (sequence == expected_) return Execute(request);
    ExecuteRest(request, sequence);
  }
}

[[gnu::cold, gnu::noinline]] void ReliableResponder::ExecuteRest(const Frame& request,
                                                                 Sequence first) {
  Execute(request.Without(expected_ - first));
}

void ReliableResponder::Execute(const Frame& request) {
  std::optional<ResponderError> error;
  if (request.header.has(Header::kRefuseOperation)) {
    error = ForcedError(request.header);
  } else if (request.header.opcode == Opcode::kSend || request.header.opcode == Opcode::kWrite) {
    error = ExecuteSendOrWrite(request);
  } else {
    error = ExecuteReadOrAtomic(request);
  }
  if (!error.has_value()) return;
  SendBatchAck();
  Refuse(*std::move(error), expected_);
}

std::optional<ResponderError> ReliableResponder::ExecuteSendOrWrite(const Frame& request) {
  if (auto error = message_.Place(request)) return error;
  expected_ += request.packets();
  if (request.header.has(Header::kLast)) ++messages_;
  // A NAK that still waits must not go out.
  if (NeedsAck(request.header) || acknowledgement_.has_value())
    AcknowledgeExecuted(request.in_batch);
  message_.CompleteIfLast(request.header);
  return std::nullopt;
}

// RC-3: the ACK must be on its way before the program can poll the receive. One ACK at the end of a
// batch is early enough, since the batch holds the emulator's lock.
void ReliableResponder::AcknowledgeExecuted(bool in_batch) {
  acknowledgement_ = {Opcode::kAck, expected_ - 1};
  if (in_batch) return qp_.Schedule();
  if (resources_.empty()) SendAcknowledgement();
}

std::optional<ResponderError> ReliableResponder::ExecuteReadOrAtomic(const Frame& request) {
  if (auto error = CheckResourceAvailable()) return error;
  SendBatchAck();
  // The response acknowledges all that came before it.
  acknowledgement_.reset();
  const Opcode opcode = request.header.opcode;
  if (opcode == Opcode::kReadRequest) return ExecuteRead(request.header);
  if (TraitsOf(opcode).is_atomic) return ExecuteAtomic(request);
  if (auto error =
          opcode == Opcode::kFlush ? CheckFlush(qp_, request) : WriteAtomically(qp_, request))
    return error;
  ++messages_;
  QueueResponse(EmptyResponse(expected_++));
  return std::nullopt;
}

// RC-3: sends the ACK of a batch now, since the response or NAK that would replace it may have to
// wait for room.
void ReliableResponder::SendBatchAck() {
  if (resources_.empty() && !fatal_.has_value()) SendAcknowledgement();
}

std::optional<ResponderError> ReliableResponder::CheckResourceAvailable() const {
  if (message_.in_progress()) {
    return ResponderError{ResponderError::kInvalidRequest,
                          "the request came in the middle of another"};
  }
  if (std::cmp_less(std::ranges::count(resources_, false, &ResponderResource::is_duplicate),
                    max_reads())) {
    return std::nullopt;
  }
  return ResponderError{
      ResponderError::kInvalidRequest,
      absl::StrFormat("more reads and atomics are in flight than max_dest_rd_atomic = %d",
                      max_reads())};
}

[[gnu::noinline]] std::optional<ResponderError> ReliableResponder::ExecuteRead(
    const Header& request) {
  if (request.length > qp_.adapter().limits().max_msg_sz) {
    return ResponderError{ResponderError::kInvalidRequest, "the read is longer than max_msg_sz"};
  }
  std::byte* memory = nullptr;
  if (auto error = CheckRemoteAccess(qp_, request.key, request.address, request.length,
                                     IBV_ACCESS_REMOTE_READ, memory)) {
    return error;
  }
  const ResponderResource resource = ResourceForRead(request, expected_);
  expected_ = resource.end;
  ++messages_;
  QueueResponse(resource);
  if (Interceptor* interceptor = qp_.node().interceptor()) interceptor->DeferReadData(qp_);
  return std::nullopt;
}

[[gnu::noinline]] std::optional<ResponderError> ReliableResponder::ExecuteAtomic(
    const Frame& request) {
  const Header& header = request.header;
  std::byte* word = nullptr;
  if (auto error = FindWord(qp_, header, IBV_ACCESS_REMOTE_ATOMIC, word)) return error;
  const auto [operand, swap] = Load<AtomicOperands>(request.payload);
  uint64_t result = 0;
  const DmaTag tag = qp_.TagFor(DmaTag::Cause::kPeerRequest);
  if (header.opcode == Opcode::kFetchAdd ? !dma().FetchAdd(tag, word, operand, result)
                                         : !dma().CompareSwap(tag, word, operand, swap, result)) {
    return ResponderError{ResponderError::kNoAccess,
                          absl::StrCat(UnmappedError(header.key).message())};
  }
  if (atomic_results_.capacity() != max_reads()) atomic_results_.Resize(max_reads());
  if (atomic_results_.full()) atomic_results_.Pop();
  atomic_results_.Push({expected_, result});
  QueueResponse({.opcode = Opcode::kAtomicAck,
                 .next = expected_,
                 .end = expected_ + 1,
                 .atomic_result = result});
  ++expected_;
  ++messages_;
  return std::nullopt;
}

// RC-2. A read is executed again; nothing else is.
[[gnu::cold, gnu::noinline]] void ReliableResponder::RespondToDuplicate(const Frame& request,
                                                                        Sequence sequence) {
  const Opcode opcode = request.header.opcode;
  if (opcode == Opcode::kSend || opcode == Opcode::kWrite) {
    if (!NeedsAck(request.header)) return;
    // Acknowledge only the duplicate. An ACK beyond it could cover a read whose response was lost.
    const Sequence last = sequence + request.packets() - 1;
    if (!acknowledgement_.has_value() ||
        (acknowledgement_->opcode == Opcode::kAck && acknowledgement_->sequence < last)) {
      Acknowledge({Opcode::kAck, last});
    }
    return;
  }
  // It repeats nothing: the peer's sq_psn is wrong.
  if (sequence < first_) return;
  std::optional<ResponderResource> resource;
  if (opcode == Opcode::kReadRequest) {
    resource = ResourceForRead(request.header, sequence);
  } else if (!TraitsOf(opcode).is_atomic) {
    resource = EmptyResponse(sequence);
  } else {
    for (size_t i = 0; i < atomic_results_.size(); ++i) {
      if (atomic_results_[i].sequence != sequence) continue;
      resource = {.opcode = Opcode::kAtomicAck,
                  .next = sequence,
                  .end = sequence + 1,
                  .atomic_result = atomic_results_[i].value};
    }
  }
  if (!resource.has_value() || resource->end > expected_) return;

  if (const auto queued = std::ranges::find(resources_, resource->end, &ResponderResource::end);
      queued != resources_.end()) {
    resource->is_duplicate = queued->is_duplicate;
    if (resource->next < queued->next) *queued = *resource;
  } else if (std::cmp_less(std::ranges::count(resources_, true, &ResponderResource::is_duplicate),
                           max_reads())) {
    resource->is_duplicate = true;
    QueueResponse(*resource);
  }
}

ReliableResponder::ResponderResource ReliableResponder::ResourceForRead(const Header& request,
                                                                        Sequence sequence) const {
  return {.opcode = Opcode::kReadResponse,
          .next = sequence,
          .end = sequence + PacketsFor(request.length, qp_.mtu()),
          .address = request.address,
          .rkey = request.key,
          .length = request.length};
}

void ReliableResponder::QueueResponse(const ResponderResource& resource) {
  assert(resource.next < resource.end);
  resources_.insert(std::ranges::upper_bound(resources_, resource.end, {}, &ResponderResource::end),
                    resource);
  qp_.Schedule();
}

void ReliableResponder::Transmit() {
  if (has_responses() || probe_.has_value()) SendResponses();
}

void ReliableResponder::SendResponses() {
  while (!resources_.empty()) {
    ResponderResource& resource = resources_.front();
    const bool is_read = resource.opcode == Opcode::kReadResponse && !resource.is_empty;
    if (!(is_read ? SendReadData(resource) : SendResult(resource))) return;
    if (!resources_.empty() && resources_.front().next == resources_.front().end) {
      resources_.erase(resources_.begin());
    }
  }
  SendAcknowledgement();
  if (probe_.has_value()) EchoProbe(link_, *probe_);
  probe_.reset();
}

Header ReliableResponder::ResponseHeader(const ResponderResource& resource, uint32_t size) const {
  Header header = qp_.HeaderFor(resource.opcode);
  header.psn = PsnOf(resource.next);
  header.length = messages_;
  header.payload_size = size;
  if (!resource.has_begun) header.flags |= Header::kFirst;
  return header;
}

void ReliableResponder::CommitResponse(ResponderResource& resource, const Link::Reservation& room,
                                       Header& header) {
  resource.has_begun = true;
  const uint32_t packets = PacketsFor(header.payload_size, qp_.mtu());
  resource.next += packets;
  qp_.port().CountSent(packets, header.payload_size);
  if (resource.next == resource.end) header.flags |= Header::kLast;
  link_.Commit(room, header);
}

bool ReliableResponder::SendResult(ResponderResource& resource) {
  Header header = ResponseHeader(resource, resource.is_empty ? 0 : sizeof resource.atomic_result);
  const Link::Reservation room = link_.Reserve(header, qp_);
  if (room.payload == nullptr) return false;
  std::ranges::copy(BytesOf(resource.atomic_result).first(header.payload_size), room.payload);
  CommitResponse(resource, room, header);
  return true;
}

// Sends the next frame of a read's response.
bool ReliableResponder::SendReadData(ResponderResource& resource) {
  const auto refuse = [&](ResponderError error) {
    const Sequence failed = resource.next;
    resources_.clear();
    Refuse(std::move(error), failed);
    return true;
  };
  // MR-2: the region may have gone since the request was accepted.
  std::byte* memory = nullptr;
  if (auto error = CheckRemoteAccess(qp_, resource.rkey, resource.address, resource.length,
                                     IBV_ACCESS_REMOTE_READ, memory)) {
    return refuse(*std::move(error));
  }
  Header header = ResponseHeader(resource, std::min(resource.length, kMaxPayload));
  const Link::Reservation room = link_.Reserve(header, qp_);
  if (room.payload == nullptr) return false;
  const uint32_t size = header.payload_size;
  if (!dma().Read(qp_.TagFor(DmaTag::Cause::kPeerRequest), memory, {room.payload, size})) {
    return refuse(
        {ResponderError::kNoAccess, absl::StrCat(UnmappedError(resource.rkey).message())});
  }
  CommitResponse(resource, room, header);
  resource.address += size;
  resource.length -= size;
  return true;
}

[[gnu::cold, gnu::noinline]] void ReliableResponder::Refuse(ResponderError error,
                                                            Sequence sequence) {
  // IW-2
  if (error.kind == ResponderError::kNoReceive && qp_.adapter().profile().is_iwarp()) {
    error = {ResponderError::kInvalidRequest, "no receive was posted, and iWARP does not retry"};
  }
  const Opcode nak = NakFor(error.kind);
  nak_sent_ = true;
  if (error.kind != ResponderError::kNoReceive) fatal_ = std::move(error);
  Acknowledge({nak, sequence});
}

// It waits behind pending responses, or the requester would take those for lost.
void ReliableResponder::Acknowledge(const Acknowledgement& acknowledgement) {
  acknowledgement_ = acknowledgement;
  if (resources_.empty()) SendAcknowledgement();
}

void ReliableResponder::SendAcknowledgement() {
  if (!acknowledgement_.has_value()) return;
  Header header = qp_.HeaderFor(acknowledgement_->opcode);
  header.psn = PsnOf(acknowledgement_->sequence);
  header.length = messages_;
  header.value = qp_.attributes().min_rnr_timer;
  acknowledgement_.reset();
  qp_.port().CountSent(1, 0);
  if (fatal_.has_value()) return SendFatalNak(header);
  link_.SendNow(header, {});
}

[[gnu::cold, gnu::noinline]] void ReliableResponder::SendFatalNak(const Header& header) {
  const ResponderError error = *std::move(fatal_);
  link_.SendNow(header, std::as_bytes(std::span(error.reason)));
  FailQp(qp_, error);
}

bool ReliableResponder::DeferProbe(const Header& probe) {
  if (!has_responses() || probe.source_qp != qp_.attributes().dest_qp_num) return false;
  probe_ = probe;
  return true;
}

void ReliableResponder::Abandon() {
  // Nothing will answer a retry, and a real network may have lost the last ACK. So it goes again.
  if (IsRemote(qp_.peer_port()) && expected_ > first_ && !std::exchange(nak_sent_, true))
    acknowledgement_ = {Opcode::kAck, expected_ - 1};
  SendBatchAck();
  resources_.clear();
  acknowledgement_.reset();
  fatal_.reset();
  if (probe_.has_value()) EchoProbe(link_, *probe_);
  probe_.reset();
}

}  // namespace

std::unique_ptr<Responder> MakeReliableResponder(QueuePair& qp) {
  return std::make_unique<ReliableResponder>(qp);
}

}  // namespace fauxband::emu

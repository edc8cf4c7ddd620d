#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/use.h"
#include "emu/hca/completion_queue.h"
#include "emu/hca/memory.h"
#include "emu/hca/observer.h"
#include "emu/hca/port.h"
#include "emu/hca/qp_states.h"
#include "emu/hca/receive_queue.h"
#include "emu/hca/send_queue.h"
#include "emu/hca/transport.h"

namespace fauxband::emu {

class Node;

// A QP's state, queues and completions. The protocol is in its Requester and Responder.
class QueuePair final : public Link::Sender, public ListNode<QueuePair> {
 public:
  struct Spec {
    ibv_qp_type type;
    CompletionQueue* send_cq;
    CompletionQueue* receive_cq;
    SharedReceiveQueue* srq;
    ibv_qp_cap capacity;
    bool signal_all;
    EventHandler on_event;
    // From Adapter::qps().FindFree, for QPs that must have consecutive numbers.
    std::optional<uint32_t> number;
  };

  // On iWARP, the connection that lasts as long as the QP does.
  class Stream {
   public:
    // The QP has gone to ERR, or is being destroyed.
    virtual void OnQpStopped(bool has_failed) = 0;

   protected:
    ~Stream() = default;
  };

  // Since it was made.
  struct Counters {
    // Those that completed successfully.
    uint64_t requests = 0;
    uint64_t receives = 0;
    uint64_t retries = 0;
    uint64_t rnr_waits = 0;
  };

  static absl::StatusOr<std::unique_ptr<QueuePair>> Create(ProtectionDomain& pd, Spec spec);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  // Takes its completions out of its CQs, as a reset does.
  ~QueuePair();

  uint32_t number() const { return number_; }
  // As "faux0 qp 0x008002", after the host's name if there are several.
  std::string name() const;
  // As "qp 0x010002", after its host and device if there are several hosts, or after its
  // address on the wire.
  std::string peer_name() const;
  ibv_qp_type type() const { return type_; }
  ibv_qp_state state() const { return attributes_.qp_state; }
  ibv_qp_attr Query() const;
  // Why the QP last went to ERR or SQE by itself. Empty if it has not.
  const std::string& failure() const { return failure_; }

  Counters& counters() { return counters_; }
  CompletionQueue& send_cq() const { return *send_cq_; }
  CompletionQueue& receive_cq() const { return *receive_cq_; }
  SharedReceiveQueue* srq() const { return srq_.get(); }
  DevicePort& port() const { return *port_; }
  PortId peer_port() const { return peer_port_; }
  uint32_t receives_posted() const { return receives_.size() + (holds_receive_ ? 1 : 0); }
  // The send queue must not be empty.
  const SendWqe& oldest_send() const { return sends_.front(); }

  // ORD-5: whether the bytes of each message will land in order from now on.
  bool PromiseDataInOrder();

  // A failure changes nothing.
  absl::Status Modify(const ibv_qp_attr& attributes, int mask);
  // For the connection manager, which on iWARP may make the changes that a program may not.
  absl::Status Apply(const ibv_qp_attr& attributes, int mask);
  Stream* stream() const { return stream_; }
  void set_stream(Stream* stream) { stream_ = stream; }
  // IW-3: nothing is sent until a request has arrived.
  void AwaitFirstRequest() { must_hear_first_ = true; }
  absl::Status CheckResize(uint32_t send_depth, uint32_t receive_depth) const;
  absl::Status Resize(uint32_t send_depth, uint32_t receive_depth);

  // One request each: `next` is ignored.
  absl::Status PostSend(const ibv_send_wr& request);
  absl::Status PostBind(uint64_t wr_id, unsigned flags, const Binding& binding);
  absl::Status PostReceive(const ibv_recv_wr& request);
  // All of them, or none.
  absl::Status PostSends(std::span<const ibv_send_wr> requests);

  // For the node.
  void Receive(const Frame& frame);
  void Transmit();
  bool DeferProbe(const Header& probe);
  // What keeps this QP from answering the one that sent `probe`. Empty if nothing does.
  std::string WhyUnanswered(const Header& probe) const;
  // For fault rules: the PSN after the highest that has come from the wire since the last reset.
  std::optional<uint32_t>& next_psn_from_wire() { return next_psn_from_wire_; }
  // For the link.
  void OnRoom() override { Schedule(); }

  // For the requester and the responder.
  Adapter& adapter() const { return adapter_; }
  Node& node() const { return node_; }
  Accessor accessor() const { return {pd_.get(), number_}; }
  DmaTag TagFor(DmaTag::Cause cause, uint64_t wr_id = 0) const {
    return {cause, DeviceOf(port_->id()), number_, wr_id};
  }
  const ibv_qp_attr& attributes() const { return attributes_; }
  uint32_t mtu() const { return MtuBytes(attributes_.path_mtu); }
  const Observers& observers() const { return observers_; }
  SendQueue& sends() { return sends_; }
  void Schedule();
  // A header addressed to the peer of a connected QP.
  Header HeaderFor(Opcode opcode) const;
  // The RC requester has retried this often since its last progress.
  void NoteRetries(int spent);
  bool has_spare_retries() const { return addressed_.has_spare_retries; }
  void CompleteSend();
  // Completes the oldest request with `status`, and goes to ERR; a UC or UD QP goes to SQE.
  void FailSend(ibv_wc_status status, absl::string_view reason);
  // The receive for the arriving message: the one already taken, or else the next. May be null.
  const TakenReceive* TakeReceive();
  // The last that was taken.
  const TakenReceive& taken_receive() const { return taken_; }
  // Keys in a receive belong to the PD of the queue that it came from.
  Accessor receive_accessor() const { return {srq_ ? &srq_->pd() : pd_.get(), number_}; }
  // Completes the taken receive for the message that `last` ends.
  void CompleteReceive(const Header& last, uint32_t length);
  // Completes the taken receive with `status`, and goes to ERR.
  void FailReceive(ibv_wc_status status, absl::string_view reason);
  // Raises `event`, and goes to ERR.
  void Fail(ibv_event_type event, absl::string_view reason);

 private:
  QueuePair(ProtectionDomain& pd, Spec spec, uint32_t number, Quota::Share quota);

  template <typename Post>
  absl::Status PostToSendQueue(Post post);
  absl::Status ModifyOnIwarp(const ibv_qp_attr& attributes, int mask);
  absl::Status CheckResponderResources(uint8_t wanted) const;
  void OnFirstRequest();
  void EndStream();
  void ExplainWaitForInitiator() const;
  absl::Status CheckPathPort(const ibv_qp_attr& attributes, int mask) const;
  bool Admits(const Header& header);
  void Enter(ibv_qp_state state);
  void Reset();
  void EndSend(ibv_wc_status status);
  void NoteFailure(std::string failure);
  void FlushSends();
  void FlushReceives();
  uint32_t& held_receive_slots() { return srq_ ? srq_->held_slots() : receives_.held_slots(); }
  void EndReceive(Completion& completion, bool solicited);
  void EndReceiveInError(ibv_wc_status status);
  void FailIfCqOverran();
  void Raise(ibv_event_type event);

  Use<ProtectionDomain> pd_;
  Adapter& adapter_;
  Node& node_;
  const Observers& observers_;
  Quota::Share quota_;
  LockedMemory locked_{adapter_};
  Use<CompletionQueue> send_cq_;
  Use<CompletionQueue> receive_cq_;
  Use<SharedReceiveQueue> srq_;
  EventHandler on_event_;
  uint32_t number_;
  ibv_qp_type type_;
  ibv_qp_attr attributes_ = {};
  DevicePort* port_;
  PortId peer_port_ = kNoPort;
  // The fields that all of its headers share.
  Header addressed_ = {};

  SendQueue sends_;
  ReceiveQueue receives_;
  TakenReceive taken_;
  bool holds_receive_ = false;

  // Null until the state that needs them, and again after a reset.
  std::unique_ptr<Requester> requester_;
  std::unique_ptr<Responder> responder_;

  Stream* stream_ = nullptr;
  bool must_hear_first_ = false;
  bool heard_from_peer_ = false;
  // Set where a completion is lost, and acted on once the protocol has finished its step.
  bool cq_overran_ = false;
  std::optional<uint32_t> next_psn_from_wire_;
  std::string failure_;
  Counters counters_;
};

}  // namespace fauxband::emu

// The other processes of a shared fabric, and the queues to and from them. A queue is made when it
// is first needed. Not thread-safe.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/link/membership.h"
#include "emu/link/peer_queue.h"

namespace fauxband::emu {

class Peers {
 public:
  class Receiver {
   public:
    virtual ~Receiver() = default;

    virtual void Receive(const Frame& frame) = 0;
    // Comes after every frame that the member sent.
    virtual void OnMemberLost(const Member& member) = 0;
    virtual std::string AnswerTo(Greeting::Purpose inquiry) = 0;
  };

  // The busy queues are the few inbound ones that had frames last.
  enum class Queues : uint8_t { kBusy, kAll };

  // `own_blocks` are those that this process has leased, now and later.
  static absl::StatusOr<std::unique_ptr<Peers>> Join(
      const std::string& path, HostIndex host, const absl::flat_hash_set<QpBlock>& own_blocks);

  const Membership& membership() const { return membership_; }

  // Null if no other member has leased the block, or has that number. Call Flush after writing.
  FrameWriter* WriterToLessee(QpBlock block);
  FrameWriter* WriterToMember(ProcessNumber number);
  void SendBacklogs();
  // Rings the doorbell of each member that wants one for what was written.
  void Flush();
  bool needs_flush() const { return !unflushed_.empty(); }

  // These pass on frames that have arrived, with no system call unless a sender was held up. They
  // return false if there were none.
  bool Drain(Receiver& receiver);
  // Some from each busy queue and from one other, so its cost does not grow with idle queues.
  bool PollBatch(Receiver& receiver);
  // Whether the busy queues are empty.
  bool has_caught_up() const;
  // With less than kAll, a thread must keep calling PollBatch and retrying what is held up.
  void SetAttention(Attention attention, Queues which);

  // Polls readable when there is something for Serve: a doorbell, a hello or a death.
  int fd() const { return epoll_.get(); }
  void Serve(Receiver& receiver);
  // A queue could not be accepted for lack of descriptors, so Serve must be tried again later.
  bool is_starved() const { return starved_; }

 private:
  struct Outbox {
    std::unique_ptr<OutboundQueue> queue;
    bool needs_flush = false;
  };
  struct Inbox {
    std::unique_ptr<InboundQueue> queue;
    // The blocks that its frames may come from, and the one that the last did.
    absl::flat_hash_set<QpBlock> blocks;
    QpBlock last_block = kNoQpBlock;
  };

  static constexpr size_t kBusyQueues = 4;

  Peers(Membership membership, const absl::flat_hash_set<QpBlock>& own_blocks, UniqueFd listener,
        UniqueFd epoll);

  // In peers_outbound.cc.
  FrameWriter& WriterOf(Outbox& outbox);
  bool FindRoute(QpBlock block);
  Outbox* FindOrConnect(ProcessNumber number);
  void CloseOutbox(ProcessNumber number);

  // In peers_inbound.cc.
  size_t Count(Queues which) const;
  bool Deliver(Inbox& inbox, Frame& frame, Receiver& receiver);
  bool MaySendFrom(Inbox& inbox, QpBlock block);
  FrameReader::Outcome DrainFrom(Inbox& inbox, Receiver& receiver);
  void PollBatchFrom(size_t index, Receiver& receiver);
  void AfterFrames(size_t index, FrameReader::Outcome outcome, Receiver& receiver);

  void AcceptQueues(Receiver& receiver);
  absl::Status Greet(UniqueFd socket, const Hello& hello, Receiver& receiver);
  void NoteStarvation();
  // By value, since the queue that holds `member` is destroyed.
  void Lose(Member member, Receiver& receiver);
  std::vector<Inbox>::iterator FindInbox(ProcessNumber number);
  const PeerQueue* FindQueue(uint64_t tag);
  bool Watch(int socket, uint32_t events, ProcessNumber peer = 0) const;
  void Unwatch(int socket) const;
  static void ReportGarbage(const Member& peer);

  Membership membership_;
  const absl::flat_hash_set<QpBlock>& own_blocks_;
  UniqueFd listener_;
  UniqueFd epoll_;

  absl::flat_hash_map<ProcessNumber, std::unique_ptr<Outbox>> outboxes_;
  // A lease lasts as long as its process, so a route holds until its outbox is closed.
  absl::flat_hash_map<QpBlock, Outbox*> routes_;
  QpBlock last_block_ = kNoQpBlock;
  Outbox* last_route_ = nullptr;
  std::vector<Outbox*> unflushed_;
  absl::flat_hash_set<ProcessNumber> reported_unreachable_;

  // The busy ones come first.
  std::vector<Inbox> inboxes_;
  size_t next_quiet_ = 0;
  size_t next_demoted_ = 0;
  bool attended_ = false;
  // Accepted, with their hello still to be read.
  std::vector<UniqueFd> awaiting_hello_;
  bool starved_ = false;
  bool starvation_reported_ = false;
};

}  // namespace fauxband::emu

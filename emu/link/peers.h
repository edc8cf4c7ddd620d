// The other processes of a shared fabric, and the links to them. A link is made when either end
// first needs it. Not thread-safe.
//
// A link that cannot be made or accepted for lack of something is tried again, and its frames wait.
// They count as lost only once the shortage has lasted for kShortagePatience.

#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/guarded_fd.h"
#include "base/intrusive_list.h"
#include "base/shortage.h"
#include "base/status.h"
#include "emu/link/membership.h"
#include "emu/link/outbox.h"
#include "emu/link/peer_link.h"
#include "emu/wire/clock.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

class Peers final : private Timer {
 public:
  class Receiver {
   public:
    virtual ~Receiver() = default;

    virtual void Receive(const Frame& frame) = 0;
    // Comes after every frame that the member sent.
    virtual void OnMemberLost(const Member& member) = 0;
    virtual std::string AnswerTo(Greeting::Purpose inquiry) = 0;
    // The program has closed one of our descriptors. Call Close.
    virtual void OnDescriptorLost() = 0;
    // Senders have been told of room.
    virtual void TransmitScheduled() = 0;
  };

  // The busy queues are the few inbound ones that had frames last.
  enum class Queues : uint8_t { kBusy, kAll };

  // `own_blocks` are those that this process has leased, now and later.
  static absl::StatusOr<std::unique_ptr<Peers>> Join(const std::string& path, HostIndex host,
                                                     const absl::flat_hash_set<QpBlock>& own_blocks,
                                                     const Clock& clock, TimerQueue& timers);
  ~Peers() override;

  // Before any other call.
  void set_receiver(Receiver& receiver) { receiver_ = &receiver; }
  const Membership& membership() const { return membership_; }

  // Null if no other member has leased the block, or has that number. Call Flush after writing.
  Outbox* OutboxToLessee(QpBlock block) {
    return block == last_block_ || FindRoute(block) ? &OutboxOf(*last_route_) : nullptr;
  }
  Outbox* OutboxToMember(ProcessNumber number);
  bool HasRoute(QpBlock block) const { return routes_.contains(block); }
  // Whether its lessee has given up on accepting our link.
  bool IsStarved(QpBlock block);
  // Rings the doorbell of each member that wants one for what was written.
  void Flush();
  bool needs_flush() const { return !unflushed_.empty(); }
  bool is_held_up() const { return !held_up_.empty(); }
  bool has_backlog() const;

  // These pass on frames that have arrived, and resume outboxes that have room again, with no
  // system call unless a sender was held up. They return false if no frame had arrived.
  bool Drain();
  // From each busy queue, one other and one outbox, so its cost does not grow with idle peers.
  bool PollBatch();
  // Whether the busy queues are empty.
  bool has_caught_up() const;
  // With less than kAll, a thread must keep calling PollBatch.
  void SetAttention(Attention attention, Queues which);

  // Polls readable when there is something for Serve: a doorbell, a hello or a death.
  int fd() const { return epoll_.number(); }
  void Serve();

  // Whether the program has closed one of the descriptors that membership needs.
  bool CheckLost() const;
  // Loses every peer, and closes what is still ours. Nothing can be reached afterwards.
  void Close();

 private:
  // It is a node of unflushed_ or held_up_, or of neither.
  struct Peer : ListNode<Peer> {
    Peer(const Member& who, ProcessNumber self, const bool& is_polling)
        : member(who), is_older(who.number < self), outbox(is_polling) {}

    bool has_two_links() const { return made.has_value() && accepted.has_value(); }
    // The one whose socket counts.
    const PeerLink& link() const {
      return (has_two_links() ? is_older : accepted.has_value()) ? *accepted : *made;
    }

    const Member member;
    const bool is_older;
    // If both processes make a link at once, each writes to its own and reads from the other's. The
    // younger process then closes its socket, so that a peer costs one descriptor.
    std::optional<PeerLink> made;
    std::optional<PeerLink> accepted;
    std::optional<FrameReader> reader;
    Outbox outbox;
    bool is_unflushed = false;
    // The blocks that its frames may come from, and the one that the last did.
    QpBlock last_block = kNoQpBlock;
    absl::flat_hash_set<QpBlock> blocks;
  };

  // Tells when a shortage has lasted too long.
  class Shortage {
   public:
    // Call this at each failure.
    bool HasLasted(Time now, Time patience = kShortagePatience);
    void End() { last_ = {}; }

   private:
    Time since_ = {};
    Time last_ = {};
  };

  static constexpr size_t kBusyQueues = 4;
  // While something waits to be tried again.
  static constexpr Time kTick = std::chrono::milliseconds(10);

  Peers(Membership membership, const absl::flat_hash_set<QpBlock>& own_blocks, const Clock& clock,
        TimerQueue& timers, UniqueFd listener, UniqueFd epoll);

  // In peers_outbound.cc.
  Outbox& OutboxOf(Peer& peer) {
    if (!std::exchange(peer.is_unflushed, true)) {
      peer.Unlink();
      unflushed_.PushBack(peer);
    }
    return peer.outbox;
  }
  bool FindRoute(QpBlock block);
  void AttendTo(Peer& peer);
  void ResumeOne();
  void ResumeAll();
  void Widen(Peer& peer);
  void KeepToWideLimit();
  size_t WideLimit() const;
  // These two are true while they have more to do.
  bool ReviewStalls();
  bool TrimQueues();

  // In peers_inbound.cc.
  size_t Count(Queues which) const;
  bool Deliver(Peer& peer, Frame& frame);
  bool MaySendFrom(Peer& peer, QpBlock block);
  FrameReader::Outcome DrainFrom(Peer& peer);
  void PollBatchFrom(size_t index);
  void AfterFrames(size_t index, FrameReader::Outcome outcome);

  // In peers_connect.cc.
  bool IsUpToOthers(const absl::Status& failure) const;
  Peer* FindOrConnect(ProcessNumber number);
  absl::Status Connect(Peer& peer);
  bool ShouldRetry(const Peer& peer, const absl::Status& failure);
  void ConnectWaiting();
  void AcceptLinks();
  absl::Status Greet(GuardedFd& socket);
  absl::Status Accept(GuardedFd& socket, const Hello& hello);
  void NoteStarvation(const absl::Status& failure);
  void StartUsing(Peer& peer, const PeerLink& link);

  Peer& Add(const Member& member);
  // By value, since what holds `member` is destroyed.
  void Lose(Member member);
  void CloseSpareSocket(PeerLink& link) const;
  void Ring(const PeerLink& link);
  void StartTicking();
  void OnTimer() override;
  absl::Status Watch(int operation, const GuardedFd& socket, uint32_t events,
                     ProcessNumber peer = 0) const;
  void Unwatch(const GuardedFd& socket) const;
  void Complain(const std::string& message);
  static void ReportGarbage(const Member& peer);

  Membership membership_;
  // As of joining. The program may change its user later.
  const uid_t user_ = geteuid();
  const absl::flat_hash_set<QpBlock>& own_blocks_;
  const Clock& clock_;
  Receiver* receiver_ = nullptr;
  GuardedFd listener_;
  GuardedFd epoll_;
  bool has_lost_socket_ = false;
  bool is_polling_ = false;

  IntrusiveList<Peer> unflushed_;
  IntrusiveList<Peer> held_up_;
  absl::flat_hash_map<ProcessNumber, std::unique_ptr<Peer>> peers_;
  // A lease lasts as long as its process, so a route holds until its peer is lost.
  absl::flat_hash_map<QpBlock, Peer*> routes_;
  QpBlock last_block_ = kNoQpBlock;
  Peer* last_route_ = nullptr;
  // Those whose queue is wide, from the oldest, and those whose queue has yet to be trimmed.
  std::deque<Peer*> wide_;
  std::vector<Peer*> untrimmed_;

  // Those with a link. The busy ones come first.
  std::vector<Peer*> linked_;
  size_t next_quiet_ = 0;
  size_t next_demoted_ = 0;

  // Those to which a link has yet to be made.
  std::vector<ProcessNumber> unlinked_;
  Shortage connect_shortage_;
  // Accepted, with their hello still to be dealt with.
  std::vector<GuardedFd> awaiting_hello_;
  bool must_accept_again_ = false;
  bool is_starved_ = false;
  Shortage accept_shortage_;
  // Each complaint is made once.
  absl::flat_hash_set<std::string> complaints_;
};

}  // namespace fauxband::emu

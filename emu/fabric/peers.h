// The other processes of a shared fabric. Links are made when first needed. Not thread-safe.

#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/fabric/folder.h"
#include "emu/fabric/inquiry.h"
#include "emu/fabric/link.h"

namespace fauxband::emu {

class Peers {
 public:
  class Receiver {
   public:
    virtual ~Receiver() = default;
    virtual void Receive(const Frame& frame) = 0;
    // Comes after every frame that the member sent.
    virtual void OnMemberLost(Member member) = 0;
    virtual std::string AnswerTo(Inquiry inquiry) = 0;
  };

  // The busy links are the few that had frames last.
  enum class Links : uint8_t { kBusy, kAll };

  static absl::StatusOr<std::unique_ptr<Peers>> Join(const std::string& path);

  FabricFolder& folder() { return *folder_; }

  // Null if there is no such member. Call Flush after writing.
  FrameWriter* WriterTo(Member member);
  void SendBacklogs();
  // Wakes the members that have to be woken for what was written.
  void Flush();
  bool needs_flush() const { return !unflushed_.empty(); }

  // These pass on frames that have arrived, with no system call unless a sender was held up. They
  // return false if there were none.
  bool Drain(Receiver& receiver);
  // Some from each busy link and from one other, so its cost does not grow with idle links.
  bool PollBatch(Receiver& receiver);
  // Whether the busy links are empty.
  bool has_caught_up() const;

  // With less than kAll, a thread must keep calling PollBatch and retrying what is held up.
  void SetAttention(Attention attention, Links which);

  // Polls readable when there is something for Serve: a doorbell, a hello or a death.
  int fd() const { return epoll_.get(); }
  void Serve(Receiver& receiver);
  // A link could not be taken for lack of descriptors, so Serve must be tried again later.
  bool is_starved() const { return starved_; }

 private:
  struct Outbox {
    std::unique_ptr<OutboundLink> link;
    bool needs_flush = false;
    bool failure_reported = false;
  };

  Peers(std::unique_ptr<FabricFolder> folder, UniqueFd listener, UniqueFd epoll);

  static constexpr size_t kBusyLinks = 4;

  size_t Count(Links which) const;
  void PollBatchFrom(size_t index, Receiver& receiver);
  void AfterFrames(size_t index, FrameReader::Outcome outcome, Receiver& receiver);
  void Connect(Member member);
  void AcceptLinks(Receiver& receiver);
  absl::Status Greet(UniqueFd socket, const Hello& hello, Receiver& receiver);
  void Adopt(std::unique_ptr<InboundLink> link, Receiver& receiver);
  void NoteStarvation();
  void Lose(Member member, Receiver& receiver);
  const Link* FindLink(uint64_t tag) const;
  bool Watch(int socket, uint32_t events, Member peer = 0) const;
  void Unwatch(int socket) const;

  std::unique_ptr<FabricFolder> folder_;
  UniqueFd listener_;
  UniqueFd epoll_;
  std::array<Outbox, kLastMember + 1> outboxes_;
  std::vector<Member> unflushed_;
  // The busy ones come first.
  std::vector<std::unique_ptr<InboundLink>> inbound_;
  size_t next_quiet_ = 0;
  size_t next_demoted_ = 0;
  bool attended_ = false;
  // Accepted, with their hello still to be read.
  std::vector<UniqueFd> awaiting_hello_;
  bool starved_ = false;
  bool starvation_reported_ = false;
};

}  // namespace fauxband::emu

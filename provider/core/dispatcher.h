// Brings what one device reports to the objects that it concerns: completions, events, deadlines.
//
// A consumer's thread moves completions itself when it looks for them. The device's service does
// the rest, and the completions too while someone is watching.

#pragma once

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "base/use.h"
#include "provider/core/completion_lanes.h"
#include "provider/core/directory.h"
#include "provider/core/provider.h"
#include "provider/transport/device.h"

namespace fauxband::provider {

class Client {
 public:
  virtual ~Client() = default;

  // Called while the CQs are being drained, so it must not drain them, or make or destroy a QP.
  virtual void OnCompletion(const ibv_wc& /*completion*/, uint32_t /*detail*/) {}
  // What a completion could not do, once the draining is over.
  virtual void OnFollowUp() {}
  virtual void OnEvent(transport::Event& /*event*/) {}
  virtual void OnDeadline() {}
};

class Dispatcher {
 public:
  // A client's tag. Whatever still carries it after its destruction is dropped.
  class Subscription {
   public:
    Subscription(Dispatcher& dispatcher, Client& client);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

    transport::Tag tag() const { return tag_; }
    // `detail` comes back with the completion.
    uint64_t WorkId(uint32_t detail) const { return tag_ << kDetailBits | detail; }
    // kNever cancels it.
    void SetDeadline(Time deadline);
    void SetTimeout(DAT_TIMEOUT timeout) { SetDeadline(dispatcher_.DeadlineAfter(timeout)); }
    [[gnu::noinline]] void RequestFollowUp();

   private:
    Dispatcher& dispatcher_;
    const transport::Tag tag_;
    Time deadline_ = kNever;
  };

  static constexpr int kDetailBits = 20;

  // `device_client` gets the events that have no tag.
  Dispatcher(std::unique_ptr<transport::Device> device, ProviderLock& lock, Client& device_client);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  // The service and the device go once the lock is released.
  ~Dispatcher();

  absl::Status Start();

  transport::Device& device() const { return *device_; }
  CompletionLanes& lanes() { return lanes_; }
  Time DeadlineAfter(DAT_TIMEOUT timeout) const;

  // Delivers the completions that have arrived.
  void Drain();
  // The same, and all that follows from them.
  [[gnu::noinline, gnu::flatten]] void Progress();

  // While the result lives, completions are delivered as they arrive, with no call needed.
  Use<Usable> Watch();
  // The same for a thread that is about to sleep. It makes progress.
  Use<Usable> WatchNow();
  // Call after making a reservation.
  void NoteNewLane();

 private:
  Time Serve();
  void Arm();

  std::shared_ptr<transport::Device> device_;
  ProviderLock& lock_;
  Client& device_client_;
  std::shared_ptr<Service> service_;
  // What the service looks at, under the lock, to learn whether we still exist.
  const std::shared_ptr<Dispatcher*> self_ = std::make_shared<Dispatcher*>(this);

  CompletionLanes lanes_;
  Usable watchers_;
  transport::Tag next_tag_ = 1;
  Directory<Client> clients_;
  std::set<std::pair<Time, transport::Tag>> deadlines_;
  std::vector<transport::Tag> follow_ups_;
};

}  // namespace fauxband::provider

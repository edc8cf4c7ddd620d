// Delivers one device's completions, events and deadlines to the objects that they concern.
//
// A consumer's thread polls the CQs itself when it looks for events. The device's service handles
// events and deadlines, and also polls the CQs while anyone holds a Watch.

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
  virtual void OnCompletion(const ibv_wc& /*completion*/, uint32_t /*detail*/)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {}
  // Called after the draining if RequestFollowUp was, to do what OnCompletion may not.
  virtual void OnFollowUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {}
  virtual void OnEvent(transport::Event& /*event*/) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {}
  virtual void OnDeadline() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {}
};

class Dispatcher {
 public:
  // Gives a client a tag. Completions and events that arrive with the tag after the subscription is
  // destroyed are dropped.
  class Subscription {
   public:
    Subscription(Dispatcher& dispatcher, Client& client);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

    transport::Tag tag() const { return tag_; }
    // Makes a wr_id that leads to this client. OnCompletion is given `detail` back.
    uint64_t WorkId(uint32_t detail) const { return tag_ << kDetailBits | detail; }
    // kNever cancels it.
    void SetDeadline(Time deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
    void SetTimeout(DAT_TIMEOUT timeout) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
      SetDeadline(dispatcher_.DeadlineAfter(timeout));
    }
    [[gnu::noinline]] void RequestFollowUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

   private:
    Dispatcher& dispatcher_;
    const transport::Tag tag_;
    Time deadline_ = kNever;
  };

  static constexpr int kDetailBits = 20;

  // `device_client` gets the events that have no tag.
  Dispatcher(std::unique_ptr<transport::Device> device, Provider& provider, Client& device_client);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  // The service and the device are destroyed later, when the provider's lock is released.
  ~Dispatcher();

  absl::Status Start();

  transport::Device& device() const { return *device_; }
  CompletionLanes& lanes() { return lanes_; }
  Time DeadlineAfter(DAT_TIMEOUT timeout) const;

  // Delivers the completions that have arrived.
  void Drain() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Drains, and then runs the follow-ups that the completions asked for.
  [[gnu::noinline, gnu::flatten]] void Progress() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  // While the result lives, completions are delivered as they arrive, with no call needed.
  Use<Usable> Watch();
  // Like Watch, for a thread that is about to sleep. It arms the CQs at once, and may deliver
  // completions before it returns.
  Use<Usable> WatchNow() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Call this after a reservation. It may have created a CQ, which the service must arm.
  void NoteNewLane();

 private:
  Time Serve() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Arm() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  std::shared_ptr<transport::Device> device_;
  Provider& provider_;
  Client& device_client_;
  std::shared_ptr<Service> service_;
  // The destructor sets this to null. The service reads it under the lock before each turn.
  const std::shared_ptr<Dispatcher*> self_ = std::make_shared<Dispatcher*>(this);

  CompletionLanes lanes_;
  Usable watchers_;
  transport::Tag next_tag_ ABSL_GUARDED_BY(kProviderLock) = 1;
  Directory<Client> clients_ ABSL_GUARDED_BY(kProviderLock);
  std::set<std::pair<Time, transport::Tag>> deadlines_ ABSL_GUARDED_BY(kProviderLock);
  std::vector<transport::Tag> follow_ups_ ABSL_GUARDED_BY(kProviderLock);
};

}  // namespace fauxband::provider

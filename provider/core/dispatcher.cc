#include "provider/core/dispatcher.h"

#include <algorithm>
#include <cassert>

namespace fauxband::provider {

Dispatcher::Subscription::Subscription(Dispatcher& dispatcher, Client& client)
    : dispatcher_(dispatcher), tag_(dispatcher.next_tag_++) {
  dispatcher_.clients_.Add(tag_, client);
}

Dispatcher::Subscription::~Subscription() {
  SetDeadline(kNever);
  assert(dispatcher_.clients_.all().contains(tag_));
  dispatcher_.clients_.Remove(tag_);
}

void Dispatcher::Subscription::SetDeadline(Time deadline) {
  auto& deadlines = dispatcher_.deadlines_;
  deadlines.erase({std::exchange(deadline_, deadline), tag_});
  if (deadline == kNever) return;
  const auto place = deadlines.emplace(deadline, tag_).first;
  if (place == deadlines.begin()) dispatcher_.service_->Request();
}

void Dispatcher::Subscription::RequestFollowUp() {
  std::vector<transport::Tag>& follow_ups = dispatcher_.follow_ups_;
  if (!follow_ups.empty() && follow_ups.back() == tag_) return;
  follow_ups.push_back(tag_);
  // The caller may be in Drain, which runs no follow-ups, so the service is asked to run them.
  dispatcher_.service_->Request();
}

Dispatcher::Dispatcher(std::unique_ptr<transport::Device> device, Provider& provider,
                       Client& device_client)
    : device_(std::move(device)),
      provider_(provider),
      device_client_(device_client),
      lanes_(*device_) {}

Dispatcher::~Dispatcher() {
  *self_ = nullptr;
  // The service's destructor waits for the service, which may be waiting for the lock that we hold.
  // So it is destroyed after the unlock.
  provider_.lock().AfterUnlock(
      [service = std::move(service_), device = std::move(device_)]() mutable {
        service.reset();
        device.reset();
      });
}

absl::Status Dispatcher::Start() {
  FAUX_ASSIGN_OR_RETURN(service_, device_->StartService([self = self_, &provider = provider_] {
    const MutexLock lock(provider.lock());
    return *self != nullptr ? (*self)->Serve() : kNever;
  }));
  return absl::OkStatus();
}

Time Dispatcher::DeadlineAfter(DAT_TIMEOUT timeout) const {
  if (timeout == DAT_TIMEOUT_INFINITE) return kNever;
  return device_->Now() + std::chrono::microseconds(timeout);
}

void Dispatcher::Drain() {
  lanes_.Drain([this](const ibv_wc& completion) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    if (Client* client = clients_.Find(completion.wr_id >> kDetailBits)) {
      client->OnCompletion(completion, completion.wr_id % (1 << kDetailBits));
    }
  });
}

void Dispatcher::Progress() {
  Drain();
  // Iterates by index, since OnFollowUp may append to the list.
  for (size_t next = 0; next < follow_ups_.size();) {
    if (Client* client = clients_.Find(follow_ups_[next++])) client->OnFollowUp();
  }
  follow_ups_.clear();
}

Use<Usable> Dispatcher::Watch() {
  if (!watchers_.in_use()) service_->Request();
  return Use(&watchers_);
}

Use<Usable> Dispatcher::WatchNow() {
  Use watch(&watchers_);
  Arm();
  return watch;
}

void Dispatcher::NoteNewLane() {
  if (watchers_.in_use()) service_->Request();
}

void Dispatcher::Arm() {
  if (lanes_.Arm(watchers_.in_use())) Progress();
}

Time Dispatcher::Serve() {
  while (std::optional<transport::Event> event = device_->NextEvent()) {
    // Completions go first, so that the consumer sees a failed transfer before the event that it
    // caused.
    Progress();
    if (Client* client = event->tag == 0 ? &device_client_ : clients_.Find(event->tag)) {
      client->OnEvent(*event);
    }
  }
  Progress();
  while (!deadlines_.empty() && deadlines_.begin()->first <= device_->Now()) {
    clients_.Find(deadlines_.extract(deadlines_.begin()).value().second)->OnDeadline();
  }
  Arm();
  return deadlines_.empty() ? kNever : deadlines_.begin()->first;
}

}  // namespace fauxband::provider

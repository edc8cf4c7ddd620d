#include "lockstep/waits.h"

#include <sys/epoll.h>

#include <array>

namespace fauxband::lockstep {

Waits::Waits(Scheduler& scheduler) : scheduler_(scheduler), epoll_(epoll_create1(EPOLL_CLOEXEC)) {}

bool Waits::Watch(Parked& parked, const pollfd& descriptor) const {
  UniqueFd borrowed = parked.thread->process->Borrow(descriptor.fd);
  // The events of poll and epoll have the same bits.
  epoll_event event = {.events = static_cast<uint16_t>(descriptor.events),
                       .data = {.u64 = parked.thread->serial}};
  if (!borrowed.valid() || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, borrowed.get(), &event) != 0)
    return false;
  parked.borrowed.push_back(std::move(borrowed));
  return true;
}

void Waits::Park(Thread& thread, const Causes& causes) {
  thread.state = Thread::State::kWaiting;
  thread.timer.Start(thread.wait->deadline, [this, &thread] { Wake(thread); });
  Parked& parked =
      parked_[thread.serial] = {&thread, {}, causes.futex, ++tickets_, causes.is_for_outside};
  bool is_watched = !causes.is_unwatched;
  for (const pollfd& descriptor : causes.descriptors)
    is_watched = is_watched && Watch(parked, descriptor);
  if (!is_watched) unwatched_[thread.serial] = &thread;
  if (causes.futex.has_value()) futexes_[*causes.futex][parked.ticket] = &thread;
  if (causes.is_for_outside) ++waits_for_outside_;
}

void Waits::Remove(Thread& thread) {
  const auto removed = parked_.extract(thread.serial);
  if (removed.empty()) return;
  const Parked& parked = removed.mapped();
  for (const UniqueFd& borrowed : parked.borrowed)
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, borrowed.get(), nullptr);
  unwatched_.erase(thread.serial);
  if (parked.is_for_outside) --waits_for_outside_;
  if (!parked.futex.has_value()) return;
  Queue& waiters = futexes_[*parked.futex];
  waiters.erase(parked.ticket);
  if (waiters.empty()) futexes_.erase(*parked.futex);
}

void Waits::Wake(Thread& thread) {
  if (thread.state != Thread::State::kWaiting) return;
  Remove(thread);
  scheduler_.MakeReady(thread);
}

void Waits::WakeAll(const Queue& threads) {
  // A copy, since waking a thread takes it from its queues.
  for (const auto& [order, thread] : Queue(threads)) Wake(*thread);
}

int Waits::WakeFutex(const FutexKey& key, int most) {
  int woken = 0;
  for (auto found = futexes_.find(key); found != futexes_.end() && woken < most; ++woken) {
    Thread& thread = *found->second.begin()->second;
    thread.wait->result = 0;
    Wake(thread);
    found = futexes_.find(key);
  }
  return woken;
}

void Waits::RetrySharedFutexes() {
  while (!futexes_.empty() && futexes_.begin()->first.first == 0) WakeAll(futexes_.begin()->second);
}

bool Waits::has_ready_descriptor() const {
  pollfd all = {epoll_.get(), POLLIN};
  return poll(&all, 1, 0) > 0;
}

bool Waits::RetryUnwatched() {
  const bool has_any = has_unwatched();
  WakeAll(unwatched_);
  return has_any;
}

bool Waits::WakeThoseWithReadyDescriptors() {
  std::array<epoll_event, 64> events;
  for (bool has_woken = false;; has_woken = true) {
    const int count = std::max(epoll_wait(epoll_.get(), events.data(), events.size(), 0), 0);
    Queue ready;
    for (const epoll_event& event : std::span(events).first(count)) {
      const uint64_t serial = event.data.u64;
      ready[serial] = parked_.at(serial).thread;
    }
    WakeAll(ready);
    if (std::cmp_less(count, events.size())) return has_woken || count > 0;
  }
}

}  // namespace fauxband::lockstep

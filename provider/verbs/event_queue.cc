#include "provider/verbs/event_queue.h"

#include <fcntl.h>
#include <sys/epoll.h>

namespace fauxband::verbs {

using transport::Event;

absl::StatusOr<EventQueue> EventQueue::Create() {
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.valid()) return LastSystemError("cannot create an epoll descriptor");
  FAUX_ASSIGN_OR_RETURN(EventFlag not_empty, EventFlag::Create());
  EventQueue queue(std::move(epoll), std::move(not_empty));
  FAUX_RETURN_IF_ERROR(queue.Watch(queue.not_empty_.fd()));
  return queue;
}

absl::Status EventQueue::Watch(int source) const {
  epoll_event readable = {.events = EPOLLIN};
  if (fcntl(source, F_SETFL, fcntl(source, F_GETFL) | O_NONBLOCK) != 0 ||
      epoll_ctl(fd(), EPOLL_CTL_ADD, source, &readable) != 0) {
    return LastSystemError("cannot watch the device's events");
  }
  return absl::OkStatus();
}

bool EventQueue::DropIfDead(int source, int error) const {
  if (error != EIO && error != ENODEV && error != EBADF) return false;
  epoll_ctl(fd(), EPOLL_CTL_DEL, source, nullptr);
  return true;
}

void EventQueue::Push(Event event) {
  if (empty()) not_empty_.Raise();
  events_.push_back(std::move(event));
}

std::optional<Event> EventQueue::Pop() {
  if (empty()) return std::nullopt;
  Event event = std::move(events_.front());
  events_.pop_front();
  if (empty()) not_empty_.Clear();
  return event;
}

void EventQueue::FailDevice(absl::string_view device, absl::string_view reason) {
  if (std::exchange(device_failed_, true)) return;
  Report(absl::StrFormat("%s: %s; close the IA", device, reason));
  Push({.kind = Event::Kind::kDeviceFailed});
}

}  // namespace fauxband::verbs

#include "provider/emulated/context.h"

namespace fauxband::emulated {

std::optional<transport::Event> Context::NextEvent() {
  return Run([this]()
                 ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) -> std::optional<transport::Event> {
                   if (pending_.empty()) return std::nullopt;
                   Pending next = pending_.Pop();
                   if (next.source != nullptr) return next.source->Process(std::move(next.event));
                   return transport::Event{.kind = next.kind, .tag = next.tag};
                 });
}

void Context::WakeService() const {
  if (service_ != nullptr) service_->Request();
}

void Context::Push(transport::Event::Kind kind, transport::Tag tag) {
  pending_.Push(nullptr, {.kind = kind, .tag = tag});
  WakeService();
}

void Context::Push(EventSource& source, emu::CmEvent event) {
  pending_.Push(&source, {.source = &source, .event = std::move(event)});
  WakeService();
}

void Context::Forget(const EventSource& source) { pending_.Extract(&source); }

}  // namespace fauxband::emulated

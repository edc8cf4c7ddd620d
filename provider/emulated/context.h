// What the objects of one open device share.

#pragma once

#include <functional>
#include <optional>

#include "base/keyed_queue.h"
#include "emu/emulator.h"
#include "provider/transport/connection.h"
#include "provider/transport/waiting.h"

namespace fauxband::emulated {

using emu::kEmulatorLock;

// Where the emulator's callbacks, which may only take note, leave things for the service.
class EventSource {
 public:
  virtual ~EventSource() = default;
  // Does what the event calls for, and gives it in the transport's terms. It must not destroy
  // a transport object, whose destructor takes the lock.
  virtual transport::Event Process(emu::CmEvent event)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) = 0;
};

class Context {
 public:
  Context(emu::Emulator& emulator, emu::Adapter& adapter, const emu::DevicePort& port)
      : emulator_(emulator), adapter_(adapter), port_(port) {}

  emu::Emulator& emulator() const { return emulator_; }
  emu::Adapter& adapter() const { return adapter_; }
  const emu::DevicePort& port() const { return port_; }
  template <typename Body>
  auto Run(Body body) const ABSL_LOCKS_EXCLUDED(kEmulatorLock) {
    return emulator_.Run(std::move(body));
  }

  std::optional<transport::Event> NextEvent() ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  void set_service(Service* service) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    service_ = service;
  }
  void WakeService() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void Push(transport::Event::Kind kind, transport::Tag tag)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void Push(EventSource& source, emu::CmEvent event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void Forget(const EventSource& source) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

 private:
  struct Pending {
    // Null for an event that is only a kind and a tag.
    EventSource* source;
    emu::CmEvent event;
    transport::Event::Kind kind;
    transport::Tag tag;
  };

  emu::Emulator& emulator_;
  emu::Adapter& adapter_;
  const emu::DevicePort& port_;
  Service* service_ ABSL_GUARDED_BY(kEmulatorLock) = nullptr;
  KeyedQueue<Pending> pending_ ABSL_GUARDED_BY(kEmulatorLock);
};

// Owns an object of the emulator, and destroys it under its lock.
template <typename T>
class Owned {
 public:
  Owned(Context& context, std::unique_ptr<T> object)
      : context_(context), object_(std::move(object)) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    context_.Run([this] { object_.reset(); });
  }

  Context& context() const { return context_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

 private:
  Context& context_;
  std::unique_ptr<T> object_;
};

}  // namespace fauxband::emulated

// How checks, traces and captures learn what the adapter and its connection manager do.

#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/guest_scope.h"
#include "base/time.h"
#include "emu/wire/frame.h"
#include "emu/wire/udp.h"

namespace fauxband::emu {

class CompletionQueue;
class QueuePair;
class SharedReceiveQueue;
struct ConnectRequest;
struct KeyEntry;
struct Route;

// Each hook runs in the middle of the adapter's work. It may look at objects, but change none.
class Observer {
 public:
  virtual ~Observer() = default;

  // The QP has its new state, and has not yet flushed or reset anything.
  virtual void OnStateChange(QueuePair& /*qp*/, ibv_qp_state /*previous*/) {}
  virtual void OnDestroy(QueuePair& /*qp*/) {}

  virtual void OnSendPosted(QueuePair& /*qp*/, size_t /*position*/) {}
  // For each request in turn, when the requester comes to it.
  virtual void OnSendStarted(QueuePair& /*qp*/) {}
  // The oldest request is about to get some of its data.
  virtual void BeforeResponseData(QueuePair& /*qp*/) {}
  // The oldest request is about to leave the send queue, whether it is signalled or not.
  virtual void OnSendEnd(QueuePair& /*qp*/, ibv_wc_status /*status*/) {}
  virtual void OnRnrWait(QueuePair& /*qp*/, Time /*delay*/) {}

  virtual void OnReceivePosted(QueuePair& /*qp*/, const ibv_recv_wr& /*request*/) {}
  virtual void OnSharedReceivePosted(SharedReceiveQueue& /*srq*/, const ibv_recv_wr& /*request*/) {}
  virtual void OnSrqDestroy(SharedReceiveQueue& /*srq*/) {}
  // The next receive has left its queue for a message that is arriving.
  virtual void OnReceiveTaken(QueuePair& /*qp*/) {}
  virtual void OnReceiveEnd(QueuePair& /*qp*/, const ibv_wc& /*completion*/) {}

  // A request of the peer has been allowed `right` over `memory`, and is about to use it.
  virtual void BeforeRemoteAccess(QueuePair& /*qp*/, uint32_t /*rkey*/,
                                  std::span<std::byte> /*memory*/, unsigned /*right*/) {}

  // A fault rule is about to have this memory written, at another time than its data's arrival.
  virtual void BeforeLateWrite(std::span<std::byte> /*memory*/) {}

  // The program has taken these, at least one.
  virtual void OnPolled(CompletionQueue& /*cq*/, std::span<const ibv_wc> /*completions*/) {}
  virtual void OnResized(CompletionQueue& /*cq*/) {}
  // Also when a region is registered again.
  virtual void OnRegistered(const KeyEntry& /*region*/) {}
  virtual void BeforeDeregistration(const KeyEntry& /*region*/) {}

  virtual void OnConnect(const ConnectRequest& /*request*/) {}
  virtual void OnConnectionMessage() {}
  // CM-6: a request has found a listener that was not there when it first arrived.
  virtual void OnLateListener(const Route& /*route*/) {}

  // Before the receiver, or a fault, can see it.
  virtual void OnFrameSent(const Frame& /*frame*/) {}
  // It is for a QP, and no fault has seen it yet.
  virtual void OnFrameFromWire(const Frame& /*frame*/) {}
  // As it passes the process's socket, either way.
  virtual void OnWirePacket(const UdpHeaders& /*headers*/, std::span<const std::byte> /*packet*/) {}
  // A fault rule has kept it from arriving.
  virtual void OnPacketLost(const Frame& /*packet*/) {}
  // `qp_number` is 0 if the fault concerns no QP, and `device` kNoPort if it concerns no device.
  virtual void OnFault(absl::string_view /*rule*/, PortId /*device*/, uint32_t /*qp_number*/) {}
};

class Observers {
 public:
  using Explainer = std::function<void(absl::string_view)>;

  void Add(Observer& observer) {
    if (std::ranges::count(observers_, &observer) == 0) observers_.push_back(&observer);
  }
  // For one whose work the others must see.
  void AddFirst(Observer& observer) { observers_.insert(observers_.begin(), &observer); }
  void Remove(Observer& observer) { std::erase(observers_, &observer); }
  void Clear() { observers_.clear(); }
  bool empty() const { return observers_.empty(); }

  // With no observer this is one comparison.
  template <typename Hook, typename... Args>
  void Tell(Hook hook, Args&&... args) const {
    if (!empty()) TellEach(hook, args...);
  }

  // Explanations are on by default. They are not an Observer, which would slow every request down.
  void set_explainer(Explainer explainer) { explainer_ = std::move(explainer); }
  void Explain(absl::string_view message) const {
    const GuestScope guest;
    if (explainer_) explainer_(message);
  }

 private:
  template <typename Hook, typename... Args>
  [[gnu::cold, gnu::noinline]] void TellEach(Hook hook, Args&... args) const {
    const GuestScope guest;
    for (Observer* observer : observers_) (observer->*hook)(args...);
  }

  std::vector<Observer*> observers_;
  Explainer explainer_;
};

}  // namespace fauxband::emu

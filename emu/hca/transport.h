// The two halves of a QP's protocol. Each type of QP has its own pair.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "emu/wire/frame.h"
#include "emu/wire/link.h"

namespace fauxband::emu {

class QueuePair;

// A requester that waits for the echo of a probe.
class Prober : public ListNode<Prober> {
 public:
  // The echo may never come: a process has been lost, or a path is cut.
  virtual void ProbeAgain() = 0;

 protected:
  ~Prober() = default;
};

// Works through the send queue. Made on entering RTS.
class Requester {
 public:
  virtual ~Requester() = default;

  // Sends as much as there is room for.
  virtual void Transmit() = 0;
  virtual void Receive(const Frame& /*response*/) {}
  // Whether a request has been started and not completed.
  virtual bool is_busy() const = 0;
  // The QP has been given a new path, with nothing in flight.
  virtual void FollowPath() {}
  // The send queue has been flushed.
  virtual void Abandon() = 0;
  virtual uint32_t next_psn() const = 0;
};

// Executes the peer's requests. Made on entering RTR.
class Responder {
 public:
  virtual ~Responder() = default;

  virtual void Receive(const Frame& request) = 0;
  virtual void Transmit() {}
  // True if answers are still waiting to go out. The probe is then echoed after them.
  virtual bool DeferProbe(const Header& /*probe*/) { return false; }
  // The QP has left its working states.
  virtual void Abandon() {}
  virtual uint32_t expected_psn() const = 0;
};

std::unique_ptr<Requester> MakeReliableRequester(QueuePair& qp);
std::unique_ptr<Requester> MakeUnreliableRequester(QueuePair& qp);
std::unique_ptr<Responder> MakeReliableResponder(QueuePair& qp);
std::unique_ptr<Responder> MakeUnreliableResponder(QueuePair& qp);

inline void EchoProbe(Link& link, const Header& probe, absl::string_view trouble = {}) {
  const Frame echo = EchoOf(probe, trouble);
  link.SendNow(echo.header, echo.payload);
}

}  // namespace fauxband::emu

// The two halves of a QP's protocol. Each type of QP has its own pair.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "emu/wire/frame.h"
#include "emu/wire/link.h"

namespace fauxband::emu {

class QueuePair;

enum class Flow : uint8_t {
  kDone,
  kBlocked,  // There is more to send, and no room on the way.
};

// Works through the send queue. Made on entering RTS.
class Requester {
 public:
  virtual ~Requester() = default;

  virtual Flow Transmit() = 0;
  virtual void Receive(const Frame& /*response*/) {}
  // Whether a request has been started and not completed.
  virtual bool is_busy() const = 0;
  // The send queue has been flushed.
  virtual void Abandon() = 0;
  // A probe that is on its way may never be echoed: a process has died, or a path is cut.
  virtual void ProbeAgain() {}
  virtual uint32_t next_psn() const = 0;
};

// Executes the peer's requests. Made on entering RTR.
class Responder {
 public:
  virtual ~Responder() = default;

  virtual void Receive(const Frame& request) = 0;
  virtual Flow Transmit() { return Flow::kDone; }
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

// `trouble` says why the prober gets no answers, if the cause lies here.
inline void EchoProbe(Link& link, const Header& probe, absl::string_view trouble = {}) {
  Header echo = ReplyTo(probe, Opcode::kProbeEcho);
  echo.value = probe.value;
  link.SendNow(echo, std::as_bytes(std::span(trouble)));
}

}  // namespace fauxband::emu

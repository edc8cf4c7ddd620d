// Where faults reach into the adapter and the connection manager. See emu/faults/injector.h.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/time.h"
#include "emu/wire/frame.h"

namespace fauxband::emu {

class QueuePair;
struct SendWqe;

// An rdma_cm_event_type and its status, which a fault rule gives to a connection's owner.
struct ForcedCmEvent {
  int type = 0;
  int status = 0;
};

// These are called in the middle of the adapter's work, and so change nothing of it.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // A failure fails the call, which is named as in verbs, before it has done anything.
  virtual absl::Status OnCall(const char* call, PortId device, uint32_t qp) = 0;
  // The status that a request which is about to start must fail with.
  virtual std::optional<ibv_wc_status> OnRequest(const QueuePair& qp, const SendWqe& request) = 0;
  // If so, the interceptor schedules the QP later.
  virtual bool DefersSends(const QueuePair& qp) = 0;
  // The QP has accepted a read of its peer. The interceptor may put its turn off.
  virtual void DeferReadData(const QueuePair& qp) = 0;
  // ORD-5
  virtual bool MayScramble(const QueuePair& qp) const = 0;
  virtual bool HidesReceives(const QueuePair& qp) = 0;
  // If so, the status of the rejection.
  virtual std::optional<int> RefusesConnection(PortId device, PortId requester) = 0;
  virtual std::optional<ForcedCmEvent> OnEstablished(PortId device, uint32_t qp) = 0;
  // Whether an outage keeps such a packet from arriving, as of now.
  virtual bool IsCut(const Header& packet) const = 0;
  // The same, by an outage that the receiver knows of too.
  virtual bool IsCutForAll(const Header& packet) const = 0;
  // Whether `host` has been without power at any time after `time`.
  virtual bool HasCrashedSince(HostIndex host, Time time) const = 0;

  // CM-6: whether a connection request must not wait for a listener.
  virtual bool DeniesGrace() const = 0;

  // Names the rules that could have made the QP's oldest request fail so. Empty if none could.
  virtual std::string Blame(const QueuePair& qp, ibv_wc_status status) const = 0;
};

}  // namespace fauxband::emu

// IW-1: on iWARP a connection and its QP start and end together.

#include "emu/cm/connection.h"
#include "emu/hca/adapter.h"

namespace fauxband::emu {

absl::Status CheckIdleQp(Adapter& adapter, uint32_t qp_number) {
  const QueuePair* qp = adapter.qps().Find(qp_number);
  if (qp != nullptr && qp->state() == IBV_QPS_INIT && qp->stream() == nullptr)
    return absl::OkStatus();
  return ErrnoError(
      EINVAL, "on iWARP a connection needs a QP that has never had one, and qp 0x%06x is none",
      qp_number);
}

bool Connection::is_iwarp() const { return adapter().profile().is_iwarp(); }

QueuePair* Connection::FindOwnQp() const {
  QueuePair* qp = adapter().qps().Find(params_.qp_number);
  return qp != nullptr && qp->stream() == this ? qp : nullptr;
}

// It has passed CheckIdleQp.
void Connection::HoldQp() { adapter().qps().Find(params_.qp_number)->set_stream(this); }

absl::Status Connection::StartQp() {
  QueuePair* qp = FindOwnQp();
  if (qp == nullptr) return ErrnoError(EINVAL, "the connection's QP is gone");
  FAUX_RETURN_IF_ERROR(qp->Apply({.port_num = port().number()}, IBV_QP_PORT));
  for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
    FAUX_ASSIGN_OR_RETURN(QpChange change, AttributesFor(state));
    // TCP has its own timers, and so ignores what the program asks for.
    change.attributes.timeout = ConnParams().ack_timeout;
    change.attributes.retry_cnt = ConnParams().retry_count;
    FAUX_RETURN_IF_ERROR(qp->Apply(change.attributes, change.mask));
  }
  if (!is_requester_) qp->AwaitFirstRequest();
  return absl::OkStatus();
}

void Connection::LetGoOfQp() {
  QueuePair* qp = FindOwnQp();
  if (qp == nullptr) return;
  qp->set_stream(nullptr);
  qp->Apply({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE).IgnoreError();
}

void Connection::OnQpStopped(bool has_failed) {
  broken_ |= has_failed;
  if (state_ == State::kEstablished) Disconnect().IgnoreError();
}

}  // namespace fauxband::emu

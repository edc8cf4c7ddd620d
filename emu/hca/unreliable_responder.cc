// The responders of UC and UD. They answer nothing: what cannot be delivered is dropped.

#include "emu/hca/adapter.h"
#include "emu/hca/inbound.h"
#include "emu/hca/queue_pair.h"
#include "emu/hca/transport.h"

namespace fauxband::emu {
namespace {

// A faulty receive is this side's own mistake, and is reported here.
bool IsLocalError(const ResponderError& error) {
  return error.kind == ResponderError::kReceiveTooSmall ||
         error.kind == ResponderError::kBadReceive;
}

class ConnectedResponder final : public Responder {
 public:
  explicit ConnectedResponder(QueuePair& qp)
      : qp_(qp), message_(qp), expected_(qp.attributes().rq_psn) {}

  void Receive(const Frame& request) override {
    const Header& header = request.header;
    if (header.opcode != Opcode::kSend && header.opcode != Opcode::kWrite) return;
    // UC-1: a gap loses the message in progress, and any first packet starts afresh.
    if (header.psn != expected_ || header.has(Header::kFirst)) message_.Abandon();
    expected_ = PsnOf(Sequence{header.psn} + request.packets());
    if (const std::optional<ResponderError> error = message_.Place(request)) {
      message_.Abandon();
      if (IsLocalError(*error)) FailQp(qp_, *error);
      return;
    }
    message_.CompleteIfLast(header);
  }

  uint32_t expected_psn() const override { return expected_; }

 private:
  QueuePair& qp_;
  InboundMessage message_;
  uint32_t expected_;
};

class DatagramResponder final : public Responder {
 public:
  explicit DatagramResponder(QueuePair& qp) : qp_(qp) {}

  void Receive(const Frame& request) override {
    const Header& header = request.header;
    DevicePort& port = qp_.port();
    if (header.opcode != Opcode::kSend) return;
    if (header.key != qp_.attributes().qkey) {
      ++port.counters().bad_qkey;
      return;
    }
    const bool is_global = header.has(Header::kGlobalRoute);
    const auto data = request.data();
    std::optional<ResponderError> error;
    if (is_global) {
      error = PlaceInReceive(qp_, 0, BytesOf(port.AsReceived(Load<ibv_grh>(request.payload))));
    }
    if (!error.has_value()) error = PlaceInReceive(qp_, sizeof(ibv_grh), data);

    if (!error.has_value()) {
      Header last = header;
      if (port.is_ethernet() && is_global)
        last.service_level = DevicePort::PacketType(Load<ibv_grh>(request.payload));
      qp_.CompleteReceive(last, sizeof(ibv_grh) + data.size());
    } else if (IsLocalError(*error)) {
      FailQp(qp_, *error);
    } else {
      ++port.counters().no_receive;
    }
  }

  uint32_t expected_psn() const override { return 0; }

 private:
  QueuePair& qp_;
};

}  // namespace

std::unique_ptr<Responder> MakeUnreliableResponder(QueuePair& qp) {
  if (qp.type() == IBV_QPT_UD) return std::make_unique<DatagramResponder>(qp);
  return std::make_unique<ConnectedResponder>(qp);
}

}  // namespace fauxband::emu

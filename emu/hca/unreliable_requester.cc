// The requester of UC and UD: a request is complete as soon as it has been sent.

#include <array>

#include "emu/hca/adapter.h"
#include "emu/hca/address_handle.h"
#include "emu/hca/outbound.h"
#include "emu/hca/queue_pair.h"
#include "emu/hca/transport.h"

namespace fauxband::emu {
namespace {

// UD-1: a Q_Key with this bit stands for the sending QP's own.
constexpr uint32_t kControlledQkey = 1U << 31;

class UnreliableRequester final : public Requester {
 public:
  explicit UnreliableRequester(QueuePair& qp) : qp_(qp), next_(qp.attributes().sq_psn) {}

  void Transmit() override {
    while (!qp_.sends().empty() && (started_ || qp_.state() == IBV_QPS_RTS)) {
      SendWqe& request = qp_.sends()[0];
      Failure failure = started_ ? nullptr : Start(request);
      while (failure == nullptr && next_ < request.end()) {
        FrameOutcome outcome = qp_.type() == IBV_QPT_UD ? SendDatagram(request)
                                                        : SendPayloadFrame(qp_, request, next_);
        if (outcome.packets_sent == 0 && outcome.failure == nullptr) return;
        next_ += outcome.packets_sent;
        failure = std::move(outcome.failure);
      }
      started_ = false;
      if (failure != nullptr) {
        qp_.FailSend(failure->status, failure->reason);
      } else {
        qp_.CompleteSend();
      }
    }
  }

  bool is_busy() const override { return started_; }
  void Abandon() override { started_ = false; }
  uint32_t next_psn() const override { return PsnOf(next_); }

 private:
  Failure Start(SendWqe& request) {
    started_ = true;
    request.first = next_;
    if (qp_.type() == IBV_QPT_UD) {
      request.packets = 1;
    } else if (!request.operation->is_local) {
      request.packets = PacketsFor(request.length, qp_.mtu());
    }
    return StartRequest(qp_, request);
  }

  FrameOutcome SendDatagram(const SendWqe& request) {
    const SendWqe::Datagram& to = request.datagram;
    const AddressHandle* handle = qp_.adapter().address_handles().Find(to.address_handle);
    if (handle == nullptr || &handle->pd() != qp_.accessor().pd) {
      return {.failure = Fail(IBV_WC_LOC_QP_OP_ERR,
                              "its address handle is destroyed, or of another protection domain")};
    }
    const ibv_ah_attr& path = handle->path();
    const DevicePort& port = qp_.port();
    const bool is_global = path.is_global != 0;

    Header header = qp_.HeaderFor(Opcode::kSend);
    header.key = (to.qkey & kControlledQkey) != 0 ? qp_.attributes().qkey : to.qkey;
    header.value = request.value;
    header.destination_qp = to.qp_number;
    header.destination_port = port.Route(path);
    header.psn = PsnOf(next_);
    header.payload_size = request.length + (is_global ? sizeof(ibv_grh) : 0);
    header.flags =
        Header::kFirst | LastPacketFlags(request) | (is_global ? Header::kGlobalRoute : 0);
    header.mtu = port.mtu();
    header.service_level = path.sl;

    Link& link = qp_.adapter().link();
    const bool is_multicast = to.qp_number == kMulticastQp && is_global;
    std::array<std::byte, sizeof(ibv_grh) + 4096> staged;
    const Link::Reservation room =
        is_multicast ? Link::Reservation{staged.data()} : link.Reserve(header, qp_);
    if (room.payload == nullptr) return {};
    const std::span payload(room.payload, header.payload_size);
    if (is_global)
      std::ranges::copy(BytesOf(port.RoutingHeader(path, request.length)), room.payload);
    const absl::Status gathered = qp_.sends().Gather(request, 0, payload.last(request.length));
    if (!gathered.ok()) return {.failure = Fail(IBV_WC_LOC_PROT_ERR, gathered.message())};

    if (is_multicast && !link.Multicast({header, payload}, qp_)) return {};
    if (!is_multicast) link.Commit(room, header);
    qp_.port().CountSent(1, header.payload_size);
    return {.packets_sent = 1};
  }

  QueuePair& qp_;
  Sequence next_;
  // Whether the oldest request has been started.
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Requester> MakeUnreliableRequester(QueuePair& qp) {
  return std::make_unique<UnreliableRequester>(qp);
}

}  // namespace fauxband::emu

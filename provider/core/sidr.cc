#include "provider/core/sidr.h"

#include <cstring>

#include "base/explain.h"
#include "provider/core/ia.h"

namespace fauxband::provider {

SidrExchange::SidrExchange(const Object& ep, const EpConfig& config,
                           std::function<void()> on_resolved)
    : ep_(ep),
      config_(config),
      on_resolved_(std::move(on_resolved)),
      subscription_(ep.ia().dispatcher(), *this) {}

void SidrExchange::StartActive(std::unique_ptr<transport::Connection> connection,
                               DAT_TIMEOUT timeout) {
  connection_ = std::move(connection);
  subscription_.SetTimeout(timeout);
  ep_.ia().counters().Count(DCNT_IA_CM_AH_REQ_TX);
}

void SidrExchange::StartPassive(std::unique_ptr<transport::Connection> connection,
                                const ReceivedData& request_data) {
  connection_ = std::move(connection);
  is_passive_ = true;
  private_data_ = request_data;
}

void SidrExchange::OnEvent(transport::Event& event) {
  using Kind = transport::Event::Kind;
  if (connection_ == nullptr) return;
  if (!is_passive_) {
    private_data_.Assign(event.private_data,
                         ep_.ia().attributes().provider().max_private_data_size);
  }
  if (event.kind == Kind::kEstablished) return Succeed(event.datagram_peer);
  Fail(event.kind == Kind::kRejectedByConsumer);
}

void SidrExchange::OnDeadline() { Cancel(); }

void SidrExchange::Succeed(const transport::DatagramPeer& peer) {
  auto created = config_.pz()->domain().CreateAddressHandle(peer.path);
  if (!created.ok()) {
    Explain(created.status().message());
    return Fail(/*by_consumer=*/false);
  }
  DAT_IB_EXTENSION_EVENT_DATA extension = {
      .type = is_passive_ ? DAT_IB_UD_PASSIVE_REMOTE_AH : DAT_IB_UD_REMOTE_AH,
      .status = DAT_OP_SUCCESS};
  extension.remote_ah.ah = (*created)->get();
  extension.remote_ah.qpn = peer.qp_number;
  const SocketAddress address = connection_->remote_address().WithPort(0);
  std::memcpy(&extension.remote_ah.ia_addr, address.get(), address.size());
  config_.pz()->destinations()[extension.remote_ah.ah] = {*std::move(created), &ep_};
  ep_.ia().counters().Count(DCNT_IA_CM_AH_RESOLVED);
  Finish(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED, extension);
  on_resolved_();
}

void SidrExchange::Fail(bool by_consumer) {
  Finish(by_consumer ? DAT_IB_UD_CONNECTION_REJECT_EVENT : DAT_IB_UD_CONNECTION_ERROR_EVENT,
         {.type = by_consumer ? DAT_IB_UD_CONNECT_REJECT : DAT_IB_UD_CONNECT_ERROR,
          .status = DAT_IB_OP_ERR});
}

void SidrExchange::Finish(DAT_IB_EVENT_NUMBER number, DAT_IB_EXTENSION_EVENT_DATA extension) {
  connection_.reset();
  subscription_.SetDeadline(kNever);
  extension.context.as_64 = tag();
  DAT_EVENT event = ConnectionEvent(DAT_EXTENSION_EVENT, ep_.handle(), private_data_);
  Extend(event, number, extension);
  config_.connect_evd()->Post(event);
}

}  // namespace fauxband::provider

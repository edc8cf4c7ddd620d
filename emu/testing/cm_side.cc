#include "emu/testing/cm_side.h"

namespace fauxband::emu {

CmSide::~CmSide() {
  emulator_.Run([this] {
    port_.reset();
    connection_.reset();
    events_.clear();
  });
}

CmHandler CmSide::Recorder() {
  return [this](CmEvent event) {
    if (event.request != nullptr && connection_ == nullptr) {
      connection_ = std::move(event.request);
      connection_->set_handler(Recorder());
    }
    events_.push_back(std::move(event));
  };
}

absl::Status CmSide::Listen(const SocketAddress& address, PortSpace space) {
  const Emulator::Lock lock(emulator_);
  FAUX_ASSIGN_OR_RETURN(port_, emulator_.connections().Bind(host_, space, address));
  port_->Listen(Recorder());
  return absl::OkStatus();
}

absl::Status CmSide::Connect(const SocketAddress& address, ConnectRequest request) {
  return emulator_.Run([&] {
    const PortId own = PortAt(host_, 0);
    request.route = {request.route.space, emulator_.topology().AddressOf(own), address, own,
                     emulator_.connections().Resolve(host_, address)};
    request.handler = Recorder();
    FAUX_ASSIGN_OR_RETURN(connection_, emulator_.connections().Connect(std::move(request)));
    return absl::OkStatus();
  });
}

absl::StatusOr<CmEvent> CmSide::Next() {
  FAUX_RETURN_IF_ERROR(WaitUntil(emulator_, [this] { return pending_events() > 0; }));
  return emulator_.Run([this] {
    CmEvent event = std::move(events_.front());
    events_.pop_front();
    event.request.reset();
    return event;
  });
}

size_t CmSide::pending_events() {
  const Emulator::Lock lock(emulator_);
  return events_.size();
}

void CmSide::Release() {
  emulator_.Run([this] { connection_.reset(); });
}

absl::StatusOr<CmEvent> Expect(CmSide& side, CmEvent::Kind kind) {
  FAUX_ASSIGN_OR_RETURN(CmEvent event, side.Next());
  if (event.kind == kind) return event;
  return ErrnoError(EPROTO, "the event is of kind %d (reason %d), not %d",
                    static_cast<int>(event.kind), static_cast<int>(event.reason),
                    static_cast<int>(kind));
}

absl::Status Establish(CmSide& client, CmSide& server, const SocketAddress& address) {
  FAUX_RETURN_IF_ERROR(client.Connect(address));
  FAUX_RETURN_IF_ERROR(Expect(server, CmEvent::Kind::kRequest).status());
  FAUX_RETURN_IF_ERROR(server->Accept({}));
  FAUX_RETURN_IF_ERROR(Expect(client, CmEvent::Kind::kReply).status());
  FAUX_RETURN_IF_ERROR(client->Establish());
  return Expect(server, CmEvent::Kind::kEstablished).status();
}

}  // namespace fauxband::emu

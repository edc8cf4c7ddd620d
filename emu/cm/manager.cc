#include "emu/cm/manager.h"

#include <algorithm>

#include "base/split_mix.h"
#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

using Kind = Message::Kind;

bool IsWellFormed(const Message& message) {
  return NameOf(message.kind) != nullptr &&
         (message.space == PortSpace::kReliable || message.space == PortSpace::kDatagram) &&
         message.mtu >= IBV_MTU_256 && message.mtu <= IBV_MTU_4096 &&
         message.private_data_size <= message.private_data.size() &&
         (message.psn | message.params.qp_number) <= kPsnMask;
}

}  // namespace

ConnectionManager::ConnectionManager(Node& node, PortRegistry& registry)
    : Timer(node.timers()),
      node_(node),
      registry_(registry),
      next_remote_id_(node.topology().wire().has_value() ? Mix(node.Now().count()) : 0) {}

PortId ConnectionManager::Resolve(HostIndex host, const SocketAddress& address) const {
  const Topology& topology = node_.topology();
  if (const PortId port = topology.FindPort(GidOf(address)); port != kNoPort) return port;
  // Hosts have their addresses in 127/8, and a mistyped one must not lead back to the caller.
  const uint32_t ipv4 = address.ipv4().value_or(0);
  if (topology.has_many_hosts() && ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET &&
      ipv4 != INADDR_LOOPBACK) {
    return kNoPort;
  }
  const bool is_own = address.is_wildcard() || registry_.IsAddressOfThisMachine(address);
  return is_own ? PortAt(host, 0) : kNoPort;
}

absl::StatusOr<std::unique_ptr<BoundPort>> ConnectionManager::Bind(HostIndex host, PortSpace space,
                                                                   const SocketAddress& address,
                                                                   const BindOptions& options) {
  PortId device_port = kNoPort;
  if (!address.is_wildcard()) {
    device_port = Resolve(host, address);
    if (device_port == kNoPort || IsRemote(device_port)) {
      return ErrnoError(EADDRNOTAVAIL, "no device has the address %s", address.ToString());
    }
    if (HostOf(device_port) != host) {
      return ErrnoError(EADDRNOTAVAIL, "%s is an address of %s, and this is %s", address.ToString(),
                        node_.topology().NameOfPort(device_port),
                        node_.topology().hosts()[host].name);
    }
    if (const Adapter& adapter = *node_.FindAdapter(device_port); adapter.is_removed()) {
      return ErrnoError(ENODEV, "%s is an address of %s, which has been removed",
                        address.ToString(), adapter.label());
    }
  }
  if (Interceptor* interceptor = node_.interceptor()) {
    FAUX_RETURN_IF_ERROR(interceptor->OnCall("rdma_bind_addr", device_port, 0));
  }
  return ports_.Bind(host, space, device_port, address, options);
}

absl::StatusOr<ConnectionPtr> ConnectionManager::Connect(ConnectRequest request) {
  Adapter* adapter = node_.FindAdapter(request.route.local_port);
  if (adapter == nullptr) return ErrnoError(ENODEV, "the route starts at no device");
  size_t field_size = request.has_ip_header ? kReqDataAfterIpHeader : kReqData;
  if (request.route.space == PortSpace::kDatagram) field_size = kSidrReqData;
  FAUX_ASSIGN_OR_RETURN(field_size, FitPrivateData(*adapter, request.private_data, field_size));
  if (adapter->profile().is_iwarp())
    FAUX_RETURN_IF_ERROR(CheckIdleQp(*adapter, request.params.qp_number));
  FAUX_RETURN_IF_ERROR(CheckConnParams(*adapter, request.params));
  if (IsRemote(request.route.remote_port) && !HasFreeRemoteId())
    return ErrnoError(ENOMEM, "on the wire, the limit is %d connections in a process",
                      kLastRemoteId);
  FAUX_RETURN_IF_ERROR(adapter->Admit("rdma_connect", request.params.qp_number));
  node_.observers().Tell(&Observer::OnConnect, request);
  ConnectionPtr connection(&Add(request.route));
  connection->set_handler(std::move(request.handler));
  connection->StartAsRequester(request.params, request.private_data, field_size);
  return connection;
}

// With no holder of the port, the REQ goes to the host's kernel, which refuses it. That is a real
// exchange, so faults reach it too.
uint32_t ConnectionManager::FindListenerQp(const Route& route) const {
  const PortId port = route.remote_port;
  if (port == kNoPort || IsRemote(port)) return kGsiQp;
  const PortClaim wanted = {HostOf(port), route.space, FamilyOf(route.remote), route.remote.port(),
                            port};
  for (const PortClaim& claim : {wanted, InOtherFamily(wanted)}) {
    if (const auto holder = registry_.FindHolder(claim)) return holder->management_qp;
  }
  // One of our own listeners may still start before the REQ arrives.
  return node_.hosts().contains(HostOf(port)) ? node_.link().ManagementQp(HostOf(port)) : kGsiQp;
}

int ConnectionManager::owned_connections() const {
  return std::ranges::count_if(connections_,
                               [](const auto& entry) { return !entry.second->released_; });
}

Connection& ConnectionManager::Add(const Route& route) {
  uint32_t id = 0;
  while (id == 0 || connections_.contains(id))
    id = IsRemote(route.remote_port) ? next_remote_id_++ & kLastRemoteId : next_id_++;
  std::unique_ptr<Connection>& place = connections_[id];
  place.reset(new Connection(*this, id, route));
  return *place;
}

void ConnectionManager::Receive(const Frame& frame) {
  const Header& header = frame.header;
  if (frame.payload.size() != sizeof(Message)) return;
  const auto message = Load<Message>(frame.payload);
  if (!IsWellFormed(message) || !node_.topology().Has(header.destination_port)) return;
  node_.observers().Tell(&Observer::OnConnectionMessage);
  if (Connection* connection = Find(header, message)) return connection->Receive(message);
  // A REQ that names its responder is a late copy of one that has been dealt with.
  if (message.kind != Kind::kReq || message.destination_id != 0) {
    return AnswerUnknownConnection(header, message);
  }
  OnReq(header,
        {message.space, message.destination, message.source, header.destination_port,
         header.source_port},
        message);
}

Connection* ConnectionManager::Find(const Header& header, const Message& message) const {
  const Machine sender = MachineOf(header.source_port);
  Connection* connection = nullptr;
  if (message.destination_id == 0) {
    const auto found = responders_.find({sender, header.source_qp, message.source_id});
    if (found != responders_.end()) connection = found->second;
  } else if (const auto found = connections_.find(message.destination_id);
             found != connections_.end()) {
    connection = found->second.get();
  }
  const bool matches = connection != nullptr && connection->HasPeer(sender, header.source_qp) &&
                       connection->route().local_port == header.destination_port;
  return matches ? connection : nullptr;
}

void ConnectionManager::OnReq(const Header& header, const Route& route, const Message& request) {
  const PortClaim wanted = {HostOf(route.local_port), route.space, FamilyOf(route.local),
                            route.local.port(), route.local_port};
  const BoundPort* listener = ports_.FindListener(wanted);
  // CM-7: the service exists then, and it is rdma_cm that refuses.
  const bool has_wrong_family = listener == nullptr;
  if (has_wrong_family) listener = ports_.FindListener(InOtherFamily(wanted));
  if (listener == nullptr) return AnswerUnknownConnection(header, request);
  if (listener->is_full_ && listener->is_full_()) {
    return node_.observers().Explain(absl::StrFormat(
        "the backlog of the listener on %s is full, so a request is dropped; it comes again in 4 s",
        listener->address().ToString()));
  }

  if (IsRemote(route.remote_port) && !MakeRoomForRemoteRequest()) {
    return node_.observers().Explain(
        "too many requests from the wire await an answer, so one is dropped; it comes again in 4 "
        "s");
  }

  Connection& connection = Add(route);
  responders_[{MachineOf(route.remote_port), header.source_qp, request.source_id}] = &connection;
  connection.StartAsResponder(header.source_qp, request);
  ConnectionPtr owned(&connection);
  if (connection.RefuseIfMtuIsTooLarge(request)) return;
  if (has_wrong_family) {
    node_.observers().Explain(absl::StrFormat(
        "the listener on %s takes only its own family, so a request to %s is rejected",
        listener->address().ToString(), route.local.ToString()));
    return connection.Refuse(RejectReason::kConsumer);
  }
  if (Interceptor* interceptor = node_.interceptor()) {
    if (const auto status = interceptor->RefusesConnection(route.local_port, route.remote_port))
      return connection.Refuse(static_cast<RejectReason>(*status));
  }
  listener->handler_({.kind = CmEvent::Kind::kRequest,
                      .private_data = PrivateDataOf(request),
                      .request = std::move(owned)});
}

void ConnectionManager::AnswerUnknownConnection(const Header& header, const Message& message) {
  std::optional<Message> answer = AnswerForNoConnection(message);
  if (!answer.has_value()) return;
  if (node_.topology().device(header.destination_port).profile->is_iwarp())
    answer->private_data_size = 0;
  node_.link().SendNow(MadHeader(header.destination_port, header.destination_qp, header.source_port,
                                 header.source_qp),
                       BytesOf(*answer));
}

Header ConnectionManager::HeaderFor(const Route& route, uint32_t peer_qp) const {
  return MadHeader(route.local_port, node_.link().ManagementQp(HostOf(route.local_port)),
                   route.remote_port, peer_qp);
}

bool ConnectionManager::Send(const Route& route, uint32_t peer_qp, const Message& message) {
  return node_.link().SendNow(HeaderFor(route, peer_qp), BytesOf(message));
}

void ConnectionManager::OnPeerLost(HostIndex host, uint32_t management_qp) {
  // The next process to lease that QP number counts its ids from the start.
  responders_.erase(responders_.lower_bound({host, management_qp, 0}),
                    responders_.upper_bound({host, management_qp, UINT32_MAX}));
  for (const auto& [id, connection] : connections_) {
    if (connection->HasPeer(host, management_qp) && !TellOfDeath(*connection))
      untold_deaths_[id] = kMaxCmRetries;
  }
  if (!untold_deaths_.empty() && !timer_running())
    StartTimer(node_.DeadlineAfter(AckTimeout(kResponseTimeoutCode)));
}

// CM-5. The peer's kernel sends a DREQ or a REJ for it, unless it has lost power. False if an
// outage stops that message, and the kernel would repeat it.
bool ConnectionManager::TellOfDeath(Connection& connection) {
  if (connection.HasPeerCrashed()) return true;
  if (connection.IsCutInbound()) return false;
  connection.OnPeerLost();
  return true;
}

void ConnectionManager::OnTimer() {
  for (auto death = untold_deaths_.begin(); death != untold_deaths_.end();) {
    const auto connection = connections_.find(death->first);
    const bool is_over = connection == connections_.end() || TellOfDeath(*connection->second) ||
                         --death->second == 0;
    death = is_over ? untold_deaths_.erase(death) : std::next(death);
  }
  if (!untold_deaths_.empty()) StartTimer(node_.DeadlineAfter(AckTimeout(kResponseTimeoutCode)));
}

void ConnectionManager::ForEachEstablished(absl::FunctionRef<void(Connection&)> visit) {
  for (const auto& [id, connection] : connections_) {
    if (connection->state_ == Connection::State::kEstablished) visit(*connection);
  }
}

void ConnectionManager::PowerOff(HostIndex host) {
  ports_.StopListeners(host);
  for (const auto& [id, connection] : connections_) {
    if (HostOf(connection->route().local_port) == host)
      connection->Enter(Connection::State::kClosed);
  }
}

void ConnectionManager::Forget(Connection& connection) {
  const auto responder = responders_.find(
      {MachineOf(connection.route().remote_port), connection.peer_qp_, connection.peer_id_});
  if (responder != responders_.end() && responder->second == &connection) {
    responders_.erase(responder);
  }
  const uint32_t id = connection.id_;
  connections_.erase(id);
}

}  // namespace fauxband::emu

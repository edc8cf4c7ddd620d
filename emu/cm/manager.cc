#include "emu/cm/manager.h"

#include <algorithm>

#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

using Kind = Message::Kind;

// Linux's default range of ephemeral ports.
constexpr uint32_t kFirstFreePort = 32768;
constexpr uint32_t kFreePorts = 28232;

bool IsWellFormed(const Message& message) {
  return NameOf(message.kind) != nullptr &&
         (message.space == PortSpace::kReliable || message.space == PortSpace::kDatagram) &&
         message.mtu >= IBV_MTU_256 && message.mtu <= IBV_MTU_4096 &&
         message.private_data_size <= message.private_data.size() &&
         (message.psn | message.params.qp_number) <= kPsnMask;
}

}  // namespace

BoundPort::~BoundPort() {
  --manager_.bound_ports_;
  manager_.listeners_.erase({port_.space, port_.number, port_.device});
  manager_.host().ReleasePort(port_);
}

void BoundPort::Listen(CmHandler handler) {
  manager_.listeners_[{port_.space, port_.number, port_.device}] = std::move(handler);
}

// Members start apart, so that they seldom try the same port, and high, where few servers listen.
ConnectionManager::ConnectionManager(Node& node)
    : node_(node), host_(node.host()), next_free_port_(16384 + host_.member() % 64 * 128) {}

DeviceIndex ConnectionManager::DeviceAt(const SocketAddress& address) const {
  for (const Adapter& adapter : node_.adapters()) {
    const DeviceIndex device = adapter.index();
    if (address.SameHost(AddressOf(device)) || SameGid(GidOf(address), LinkLocalGidOf(device))) {
      return device;
    }
  }
  return address.is_wildcard() || host_.IsAddressOfThisMachine(address) ? 0 : kNoDevice;
}

absl::StatusOr<std::unique_ptr<BoundPort>> ConnectionManager::Bind(PortSpace space,
                                                                   const SocketAddress& address) {
  Port port = {space, address.is_wildcard() ? kNoDevice : DeviceAt(address), address.port()};
  if (port.device == kNoDevice && !address.is_wildcard()) {
    return ErrnoError(EADDRNOTAVAIL, "no device has the address %s", address.ToString());
  }
  if (Interceptor* interceptor = node_.interceptor()) {
    FAUX_RETURN_IF_ERROR(interceptor->OnCall("rdma_bind_addr", port.device, 0));
  }
  for (uint32_t tries = address.port() == 0 ? kFreePorts : 1; tries > 0; --tries) {
    if (address.port() == 0) port.number = kFirstFreePort + next_free_port_++ % kFreePorts;
    if (host_.ClaimPort(port)) {
      ++bound_ports_;
      return std::unique_ptr<BoundPort>(new BoundPort(*this, port, address.WithPort(port.number)));
    }
  }
  if (address.port() != 0) return ErrnoError(EADDRINUSE, "%s is taken", address.ToString());
  return ErrnoError(EADDRINUSE, "all %d ephemeral ports are taken", kFreePorts);
}

absl::StatusOr<ConnectionPtr> ConnectionManager::Connect(ConnectRequest request) {
  if (request.route.local_device >= node_.adapters().size()) {
    return ErrnoError(ENODEV, "the route starts at no device");
  }
  size_t field_size = request.has_ip_header ? kReqDataAfterIpHeader : kReqData;
  if (request.route.space == PortSpace::kDatagram) field_size = kSidrReqData;
  FAUX_RETURN_IF_ERROR(CheckPrivateData(request.private_data, field_size));
  const Adapter& adapter = node_.adapters()[request.route.local_device];
  FAUX_RETURN_IF_ERROR(CheckConnParams(adapter, request.params));
  FAUX_RETURN_IF_ERROR(adapter.Admit("rdma_connect", request.params.qp_number));
  node_.observers().Tell(&Observer::OnConnect, request);
  ConnectionPtr connection(&Add(request.route));
  connection->set_handler(std::move(request.handler));
  connection->StartAsRequester(request.params, request.private_data, field_size);
  return connection;
}

int ConnectionManager::owned_connections() const {
  return std::ranges::count_if(connections_,
                               [](const auto& entry) { return !entry.second->released_; });
}

Connection& ConnectionManager::Add(const Route& route) {
  while (next_id_ == 0 || connections_.contains(next_id_)) ++next_id_;
  std::unique_ptr<Connection>& place = connections_[next_id_];
  place.reset(new Connection(*this, next_id_++, route));
  return *place;
}

void ConnectionManager::Receive(const Frame& frame) {
  const Header& header = frame.header;
  if (frame.payload.size() != sizeof(Message)) return;
  const auto message = Load<Message>(frame.payload);
  if (!IsWellFormed(message) || header.destination_device >= node_.adapters().size()) return;
  const Member sender = MemberOf(header.source_qp);
  if (Connection* connection = Find(sender, message)) return connection->Receive(message);
  const Route route = {message.space, message.destination, message.source,
                       header.destination_device, header.source_device};
  // A request that names its responder is a late copy of one that has been dealt with.
  if (message.kind == Kind::kReq && message.destination_id == 0) {
    return OnRequest(sender, route, message);
  }
  AnswerUnknownConnection(sender, route, message);
}

Connection* ConnectionManager::Find(Member sender, const Message& message) const {
  if (message.destination_id == 0) {
    const auto found = responders_.find({sender, message.source_id});
    return found == responders_.end() ? nullptr : found->second;
  }
  const auto found = connections_.find(message.destination_id);
  return found == connections_.end() || found->second->peer_ != sender ? nullptr
                                                                       : found->second.get();
}

void ConnectionManager::OnRequest(Member sender, const Route& route, const Message& request) {
  auto listener = listeners_.find({route.space, route.local.port(), route.local_device});
  if (listener == listeners_.end()) {
    listener = listeners_.find({route.space, route.local.port(), kNoDevice});
  }
  if (listener == listeners_.end()) return AnswerUnknownConnection(sender, route, request);
  Connection& connection = Add(route);
  responders_[{sender, request.source_id}] = &connection;
  connection.StartAsResponder(sender, request);
  ConnectionPtr owned(&connection);
  Interceptor* interceptor = node_.interceptor();
  if (interceptor != nullptr &&
      interceptor->RefusesConnection(route.local_device, route.remote_device)) {
    return;
  }
  listener->second({.kind = CmEvent::Kind::kRequest,
                    .private_data = PrivateDataOf(request),
                    .request = std::move(owned)});
}

// Answers a message for which there is no connection, so that its sender stops repeating it.
void ConnectionManager::AnswerUnknownConnection(Member sender, const Route& route,
                                                const Message& message) {
  Message answer = {.kind = Kind::kRej,
                    .space = message.space,
                    .abnormal = 1,
                    .mtu = message.mtu,
                    .destination_id = message.source_id};
  if (message.kind == Kind::kReq) {
    answer.reason = message.destination_id == 0 ? RejectReason::kNoListener : RejectReason::kStale;
    answer.private_data_size = route.space == PortSpace::kDatagram ? kSidrRepData : kRejData;
  } else if (message.kind == Kind::kRep) {
    answer.reason = RejectReason::kStale;
  } else if (message.kind == Kind::kDreq) {
    answer.kind = Kind::kDrep;
  } else {
    return;
  }
  Send(sender, route, answer);
}

bool ConnectionManager::Send(Member member, const Route& route, const Message& message) {
  return host_.SendNow({.source_qp = ManagementQp(host_.member()),
                        .destination_qp = ManagementQp(member),
                        .pkey = DevicePort::Pkey(0),
                        .opcode = Opcode::kManagement,
                        .service = IBV_QPT_UD,
                        .flags = Header::kFirst | Header::kLast,
                        .mtu = IBV_MTU_4096,
                        .source_device = route.local_device,
                        .destination_device = route.remote_device},
                       BytesOf(message));
}

void ConnectionManager::OnMemberLost(Member member) {
  // The next process to take its number counts its ids from the start.
  std::erase_if(responders_, [member](const auto& entry) { return entry.first.first == member; });
  for (const auto& [id, connection] : connections_) {
    if (connection->peer_ == member) connection->OnPeerLost();
  }
}

void ConnectionManager::Forget(Connection& connection) {
  const auto responder = responders_.find({connection.peer_, connection.peer_id_});
  if (responder != responders_.end() && responder->second == &connection) {
    responders_.erase(responder);
  }
  const uint32_t id = connection.id_;
  connections_.erase(id);
}

}  // namespace fauxband::emu

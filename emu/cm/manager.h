// The connection manager of one process: addresses, ports, listeners and connections.
//
// Like the adapter it is not thread-safe and does no I/O: see emu/emulator.h for the way in.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/socket_address.h"
#include "base/status.h"
#include "emu/cm/connection.h"
#include "emu/cm/ports.h"
#include "emu/wire/cm_message.h"
#include "emu/wire/frame.h"
#include "emu/wire/port_registry.h"

namespace fauxband::emu {

class Node;

struct ConnectRequest {
  Route route;
  ConnParams params;
  std::span<const std::byte> private_data;
  // rdma_cm's header takes part of a request's private data (CM-2).
  bool has_ip_header;
  CmHandler handler;
};

class ConnectionManager final : private Timer {
 public:
  ConnectionManager(Node& node, PortRegistry& registry);

  // The port that has this address or GID, as `host` sees it. The wildcard and the machine's other
  // addresses mean that host's first port. The rest are kNoPort.
  PortId Resolve(HostIndex host, const SocketAddress& address) const;

  // Port 0 picks a free, unprivileged one. EACCES, EADDRNOTAVAIL or EADDRINUSE.
  absl::StatusOr<std::unique_ptr<BoundPort>> Bind(HostIndex host, PortSpace space,
                                                  const SocketAddress& address,
                                                  const BindOptions& options = {});

  // Ends in kReply (kEstablished for SIDR), kRejected or kUnreachable, perhaps before this
  // call returns.
  absl::StatusOr<ConnectionPtr> Connect(ConnectRequest request);

  // What has been handed out and not destroyed.
  int bound_ports() const { return ports_.size(); }
  int owned_connections() const;

  // For the fabric.
  void Receive(const Frame& frame);
  // The process with this Link::ManagementQp has died.
  void OnPeerLost(HostIndex host, uint32_t management_qp);
  // For faults. `visit` may only give them events.
  void ForEachEstablished(absl::FunctionRef<void(Connection&)> visit);
  // For a simulated crash: the host forgets its listeners and connections, and tells nobody.
  void PowerOff(HostIndex host);

 private:
  friend class Connection;

  // The requester's host, management QP and communication id.
  using RequesterKey = std::tuple<HostIndex, uint32_t, uint32_t>;

  Node& node() const { return node_; }
  // Where a REQ along `route` goes.
  uint32_t FindListenerQp(const Route& route) const;
  Connection& Add(const Route& route);
  Connection* Find(const Header& header, const Message& message) const;
  void OnReq(const Header& header, const Route& route, const Message& request);
  void AnswerUnknownConnection(const Header& header, const Message& message);
  Header HeaderFor(const Route& route, uint32_t peer_qp) const;
  // False if no process is at `peer_qp`.
  bool Send(const Route& route, uint32_t peer_qp, const Message& message);
  void Forget(Connection& connection);
  bool TellOfDeath(Connection& connection);
  void OnTimer() override;

  Node& node_;
  PortRegistry& registry_;
  uint32_t next_id_ = 1;
  Ports ports_{registry_};
  // Ordered, so that a simulation visits them in the same order every time.
  std::map<uint32_t, std::unique_ptr<Connection>> connections_;
  // The responders among them.
  std::map<RequesterKey, Connection*> responders_;
  // Connections whose peer has died behind a partition, by id, and how many tries its DREQ has
  // left.
  std::map<uint32_t, int> untold_deaths_;
};

}  // namespace fauxband::emu

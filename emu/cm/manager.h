// The connection manager of one process: addresses, ports, listeners and connections.
//
// Like the adapter it is not thread-safe and does no I/O: see emu/emulator.h for the way in.

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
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

  // The port that has this address or GID, as `host` sees it. It may be remote. The wildcard and
  // the machine's other addresses mean that host's first port. The rest are kNoPort.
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

  // The requester's machine, management QP and communication id.
  using RequesterKey = std::tuple<Machine, uint32_t, uint32_t>;

  // These bound what a flood of requests from the wire can take.
  static constexpr size_t kMaxUndecidedRemote = 1024;
  static constexpr size_t kMaxLingeringRemote = 4096;
  static constexpr uint32_t kLastRemoteId = (1 << kCommIdBits) - 1;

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

  // In connection_wire.cc.
  void NoteStateOfRemote(const Connection& connection);
  bool MakeRoomForRemoteRequest();
  bool HasFreeRemoteId() const { return connections_.size() < kLastRemoteId; }

  Node& node_;
  PortRegistry& registry_;
  uint32_t next_id_ = 1;
  // Starts by chance, since a peer may still remember the ids and PSNs of our last run.
  uint32_t next_remote_id_;
  Ports ports_{registry_};
  // Ordered, so that a simulation visits them in the same order every time.
  std::map<uint32_t, std::unique_ptr<Connection>> connections_;
  // The responders among them.
  std::map<RequesterKey, Connection*> responders_;
  // Connections whose peer has died behind a partition, by id, and how many tries its DREQ has
  // left.
  std::map<uint32_t, int> untold_deaths_;
  // The responders to the wire that await the program's decision, and those that are kept only for
  // a repeated REQ, from the oldest.
  std::set<uint32_t> undecided_remote_;
  std::deque<uint32_t> lingering_remote_;
};

}  // namespace fauxband::emu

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

#include "base/socket_address.h"
#include "base/status.h"
#include "emu/cm/connection.h"
#include "emu/cm/message.h"
#include "emu/wire/frame.h"
#include "emu/wire/host.h"

namespace fauxband::emu {

class Node;

// A port that is this process's until destroyed. Connections made through it outlive it.
class BoundPort {
 public:
  BoundPort(const BoundPort&) = delete;
  BoundPort& operator=(const BoundPort&) = delete;
  ~BoundPort();

  // With the port that was chosen.
  const SocketAddress& address() const { return address_; }
  // kNoDevice for a wildcard address.
  DeviceIndex device() const { return port_.device; }

  // From now on each request becomes a kRequest event.
  void Listen(CmHandler handler);

 private:
  friend class ConnectionManager;

  BoundPort(ConnectionManager& manager, const Port& port, const SocketAddress& address)
      : manager_(manager), port_(port), address_(address) {}

  ConnectionManager& manager_;
  Port port_;
  SocketAddress address_;
};

struct ConnectRequest {
  Route route;
  ConnParams params;
  std::span<const std::byte> private_data;
  // rdma_cm's header takes part of a request's private data (CM-2).
  bool has_ip_header;
  CmHandler handler;
};

class ConnectionManager {
 public:
  explicit ConnectionManager(Node& node);
  ConnectionManager(const ConnectionManager&) = delete;
  ConnectionManager& operator=(const ConnectionManager&) = delete;

  // The device that has this address or GID. Every other address of this machine, the wildcard
  // included, means the first device. The rest are kNoDevice.
  DeviceIndex DeviceAt(const SocketAddress& address) const;

  // Port 0 picks a free, unprivileged one. EADDRNOTAVAIL or EADDRINUSE.
  absl::StatusOr<std::unique_ptr<BoundPort>> Bind(PortSpace space, const SocketAddress& address);

  // Ends in kReply (kEstablished for SIDR), kRejected or kUnreachable, perhaps before this
  // call returns.
  absl::StatusOr<ConnectionPtr> Connect(ConnectRequest request);

  // What has been handed out and not destroyed.
  int bound_ports() const { return bound_ports_; }
  int owned_connections() const;

  // For the fabric.
  void Receive(const Frame& frame);
  void OnMemberLost(Member member);

 private:
  friend class BoundPort;
  friend class Connection;

  using ListenerKey = std::tuple<PortSpace, uint16_t, DeviceIndex>;

  Node& node() const { return node_; }
  Host& host() const { return host_; }
  Connection& Add(const Route& route);
  Connection* Find(Member sender, const Message& message) const;
  void OnRequest(Member sender, const Route& route, const Message& request);
  void AnswerUnknownConnection(Member sender, const Route& route, const Message& message);
  // False if the member is gone.
  bool Send(Member member, const Route& route, const Message& message);
  void Forget(Connection& connection);

  Node& node_;
  Host& host_;
  uint32_t next_id_ = 1;
  uint32_t next_free_port_;
  int bound_ports_ = 0;
  std::map<ListenerKey, CmHandler> listeners_;
  // Ordered, so that a simulation visits them in the same order every time.
  std::map<uint32_t, std::unique_ptr<Connection>> connections_;
  // The responders among them, by the requester's member and id.
  std::map<std::pair<Member, uint32_t>, Connection*> responders_;
};

}  // namespace fauxband::emu

// An rdma_cm_id. id.cc has its life and its events, id_address.cc its addresses, id_connection.cc
// its connection, and id_multicast.cc its groups. resources.cc makes its QP, CQs and SRQ.
//
// The emulator's lock guards the private members. Public functions take it, unless they say not.

#pragma once

#include <rdma/rdma_cma.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dropin/cm/channel.h"
#include "dropin/cm/devices.h"
#include "dropin/verbs/queue_pair.h"
#include "emu/cm/manager.h"

namespace fauxband::dropin {

class Id final : public rdma_cm_id {
 public:
  // Without a channel it is synchronous: its calls wait for their event, and leave it in `event`.
  static absl::StatusOr<Id*> Create(rdma_event_channel* channel, void* context, int port_space);
  static absl::StatusOr<Id*> Find(rdma_cm_id* id);
  absl::Status Destroy();

  emu::Emulator& emulator() const { return emulator_; }
  Unacknowledged& unacknowledged() { return unacknowledged_; }
  // The events of a synchronous id are the library's to acknowledge, and so are not checked.
  void CountDeliveredEvent() {
    unacknowledged_.Add(synchronous_ ? nullptr : emulator_.checker(),
                        emu::HeldResource::kConnectionEvent);
  }
  // For rdma_create_ep: what the QP of each request to this listener is made with.
  std::optional<ibv_qp_init_attr>& qp_for_requests() { return qp_for_requests_; }

  absl::Status Migrate(rdma_event_channel* to);
  absl::Status SetOption(int level, int name, const void* value, size_t size);
  absl::Status Bind(const sockaddr* address);
  absl::Status ResolveAddress(const sockaddr* source, const sockaddr* destination);
  absl::Status ResolveRoute();

  absl::Status Listen();
  absl::StatusOr<Id*> GetRequest();
  absl::Status Connect(const rdma_conn_param* parameters);
  absl::Status Accept(const rdma_conn_param* parameters);
  absl::Status Reject(const void* private_data, size_t size);
  absl::Status Establish();
  absl::Status Notify(ibv_event_type type);
  absl::Status Disconnect();
  absl::StatusOr<emu::QpChange> AttributesFor(ibv_qp_state state);

  absl::Status Join(const sockaddr* address, bool send_only, void* user_context);
  absl::Status Leave(const sockaddr* address);

  // For the channel. The first runs under the lock. The second fails only for a request.
  void OnDelivery(const CmEvent& delivered);
  absl::Status Process(CmEvent& delivered);

 private:
  enum class State : uint8_t { kIdle, kBound, kResolved, kRouted, kListening, kActive, kPassive };

  struct Membership {
    SocketAddress address;
    ibv_ah_attr path;
    bool send_only;
  };

  Id(std::shared_ptr<CmChannel> event_channel, void* user_context, rdma_port_space port_space);
  ~Id() = default;

  // With no lock held.
  void Publish();
  absl::Status AttachDevice();
  absl::Status Complete();
  absl::Status DropOwnEvent();
  // Null if the program keeps its QP to itself.
  absl::StatusOr<Qp*> FindQp() const;
  absl::Status ConfirmReply();
  absl::Status AttachToGroup(const ibv_ah_attr& path);
  void FailQp();

  // Under the lock.
  emu::PortSpace space() const;
  bool is_in_use() const { return state_ != State::kIdle && state_ != State::kBound; }
  emu::Adapter& adapter() const { return *emulator_.node().FindAdapter(local_port_); }
  emu::DevicePort& device_port() const { return adapter().port(emu::PortNumberOf(local_port_)); }
  absl::Status CheckState(State wanted, const char* complaint) const;
  absl::Status BindPort(const SocketAddress& address, bool as_ib);
  bool FindRoute(const SocketAddress& remote);
  absl::Status StartConnecting(const rdma_conn_param* parameters, const Qp* own_qp);
  absl::Status SendReply(const rdma_conn_param* parameters, Qp* own_qp);
  void ShowAddresses();
  void ShowRoute();
  CmEvent& Queue(rdma_cm_event_type type, int status = 0);
  bool Concerns(const QueuedCmEvent& queued) const;
  bool Admits(const emu::Route& request) const;
  void OnRequest(emu::CmEvent request);
  void OnConnectionEvent(emu::CmEvent happened);
  void Describe(std::vector<std::byte> private_data, CmEvent& to) const;
  emu::ConnParams ParamsFrom(const rdma_conn_param* parameters, const Qp* own_qp) const;
  absl::StatusOr<emu::QpChange> ChangeTo(ibv_qp_state state) const;
  absl::Status Activate(Qp& own_qp) const;

  emu::Emulator& emulator_;
  emu::HostIndex host_;
  std::shared_ptr<CmChannel> channel_;
  bool synchronous_ = false;
  // The listener, until the program gets this id's request. Till then the listener owns the id.
  Id* listener_ = nullptr;
  Unacknowledged unacknowledged_;
  State state_ = State::kIdle;

  SocketAddress local_;
  SocketAddress remote_;
  bool shows_ib_addresses_ = false;
  emu::PortId local_port_ = emu::kNoPort;
  emu::PortId remote_port_ = emu::kNoPort;
  ibv_sa_path_rec path_ = {};
  // Like the fields that the program sees, this one belongs to the thread that uses the id.
  CmDevice* device_ = nullptr;
  std::optional<ibv_qp_init_attr> qp_for_requests_;

  uint8_t type_of_service_ = 0;
  std::optional<uint8_t> ack_timeout_;
  bool own_family_only_ = false;

  std::unique_ptr<emu::BoundPort> bound_port_;
  emu::ConnectionPtr connection_;
  bool end_delivered_ = false;
  std::vector<Membership> groups_;
};

// The entry of a call whose `body` takes an Id& and gives a Status.
template <typename Body>
int CallOnId(const char* call, rdma_cm_id* id, Body body) {
  return ReturnMinusOne(call, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Id * found, Id::Find(id));
    return body(*found);
  });
}

}  // namespace fauxband::dropin

// An rdma_cm_id. id.cc has its life and its events, id_address.cc its addresses, id_connection.cc
// its connection, and id_multicast.cc its groups. resources.cc makes its QP, CQs and SRQ.

#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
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
  static absl::StatusOr<Id*> Find(rdma_cm_id* id, Dying dying) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status Destroy() ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  emu::Emulator& emulator() const { return emulator_; }
  Unacknowledged& unacknowledged() { return unacknowledged_; }
  // The events of a synchronous id are the library's to acknowledge, and so are not checked.
  void CountDeliveredEvent() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    unacknowledged_.Add(synchronous_ ? nullptr : emulator_.checker(),
                        emu::HeldResource::kConnectionEvent);
  }
  // For rdma_create_ep: what the QP of each request to this listener is made with.
  std::optional<ibv_qp_init_attr>& qp_for_requests() { return qp_for_requests_; }

  absl::Status Migrate(rdma_event_channel* to) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status SetOption(int level, int name, const void* value, size_t size);
  absl::Status Bind(const sockaddr* address);
  absl::Status ResolveAddress(const sockaddr* source, const sockaddr* destination);
  absl::Status ResolveRoute();

  absl::Status Listen(int backlog);
  absl::StatusOr<Id*> GetRequest();
  absl::Status Connect(const rdma_conn_param* parameters);
  absl::Status Accept(const rdma_conn_param* parameters);
  absl::Status Reject(const void* private_data, size_t size, emu::RejectReason reason);
  absl::Status Establish();
  absl::Status Notify(ibv_event_type type);
  absl::Status Disconnect();
  absl::StatusOr<emu::QpChange> AttributesFor(ibv_qp_state state);

  absl::Status Join(const sockaddr* address, bool send_only, void* user_context);
  absl::Status Leave(const sockaddr* address);

  // For the channel. Process fails only for a request.
  void OnDelivery(const CmEvent& delivered) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  bool Hides(const CmEvent& delivered) const;
  absl::Status Process(CmEvent& delivered) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

 private:
  enum class State : uint8_t {
    kIdle,
    kBound,
    kResolved,
    kRouted,
    kListening,
    kActive,
    kPassive,
    kRemoved
  };

  struct Membership {
    SocketAddress address;
    ibv_ah_attr path;
    bool send_only;
  };

  Id(std::shared_ptr<CmChannel> event_channel, bool synchronous, emu::HostIndex host,
     void* user_context, rdma_port_space port_space);
  ~Id() = default;

  // Null unless the id is synchronous.
  std::shared_ptr<CmChannel> OwnChannel() const ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  void Publish() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status AttachDevice() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status Complete() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status DropOwnEvent();
  // Null if the program keeps its QP to itself.
  absl::StatusOr<Qp*> FindQp() const ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status ConfirmReply() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status AttachToGroup(const ibv_ah_attr& path) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  void FailQp() ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  emu::PortSpace space() const;
  bool is_in_use() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return state_ != State::kIdle && state_ != State::kBound;
  }
  emu::Adapter& adapter() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return *emulator_.node().FindAdapter(local_port_);
  }
  bool is_iwarp() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return adapter().profile().is_iwarp();
  }
  emu::DevicePort& device_port() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return adapter().port(emu::PortNumberOf(local_port_));
  }
  absl::Status CheckState(State wanted, const char* complaint) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  absl::Status BindPort(const SocketAddress& address, bool as_ib)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  bool FindRoute(const SocketAddress& remote) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  absl::Status StartConnecting(const rdma_conn_param* parameters, const Qp* own_qp)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  absl::Status CheckHasQp(const rdma_conn_param* parameters) const;
  absl::Status SendReply(const rdma_conn_param* parameters, Qp* own_qp)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void ShowAddresses() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void ShowRoute() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  CmEvent& Queue(rdma_cm_event_type type, int status = 0)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  // Its own, and those of the requests to it that the program has not got yet.
  std::vector<QueuedCmEvent> ExtractEvents() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  // From now on it gets the events of its device.
  void WatchDevice() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void StopWatchingDevice() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void OnDeviceEvent(ibv_event_type type, uint8_t port)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void OnRequest(emu::CmEvent request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void OnConnectionEvent(emu::CmEvent happened) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void Describe(std::vector<std::byte> private_data, CmEvent& to) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  emu::ConnParams ParamsFrom(const rdma_conn_param* parameters, const Qp* own_qp) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  absl::StatusOr<emu::QpChange> ChangeTo(ibv_qp_state state) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  absl::Status Activate(Qp& own_qp, const emu::QpChange& rights) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  emu::Emulator& emulator_;
  const emu::HostIndex host_;
  std::shared_ptr<CmChannel> channel_ ABSL_GUARDED_BY(kEmulatorLock);
  bool synchronous_ ABSL_GUARDED_BY(kEmulatorLock);
  // The listener, until the program gets this id's request. Till then the listener owns the id.
  Id* listener_ ABSL_GUARDED_BY(kEmulatorLock) = nullptr;
  Unacknowledged unacknowledged_;
  std::atomic<bool> dying_ = false;
  State state_ ABSL_GUARDED_BY(kEmulatorLock) = State::kIdle;

  SocketAddress local_ ABSL_GUARDED_BY(kEmulatorLock);
  SocketAddress remote_ ABSL_GUARDED_BY(kEmulatorLock);
  bool shows_ib_addresses_ ABSL_GUARDED_BY(kEmulatorLock) = false;
  emu::PortId local_port_ ABSL_GUARDED_BY(kEmulatorLock) = emu::kNoPort;
  emu::PortId remote_port_ ABSL_GUARDED_BY(kEmulatorLock) = emu::kNoPort;
  ibv_sa_path_rec path_ ABSL_GUARDED_BY(kEmulatorLock) = {};
  // Like the fields that the program sees, these two belong to the thread that uses the id.
  CmDevice* device_ = nullptr;
  std::optional<ibv_qp_init_attr> qp_for_requests_;

  uint8_t type_of_service_ ABSL_GUARDED_BY(kEmulatorLock) = 0;
  std::optional<uint8_t> ack_timeout_ ABSL_GUARDED_BY(kEmulatorLock);
  std::optional<bool> own_family_only_ ABSL_GUARDED_BY(kEmulatorLock);
  bool shares_port_ ABSL_GUARDED_BY(kEmulatorLock) = false;
  // To a listener, that the program has not got yet.
  int waiting_requests_ ABSL_GUARDED_BY(kEmulatorLock) = 0;

  std::unique_ptr<emu::BoundPort> bound_port_ ABSL_GUARDED_BY(kEmulatorLock);
  emu::ConnectionPtr connection_ ABSL_GUARDED_BY(kEmulatorLock);
  std::optional<int> subscription_ ABSL_GUARDED_BY(kEmulatorLock);
  bool is_accepted_ ABSL_GUARDED_BY(kEmulatorLock) = false;
  std::atomic<bool> had_connect_error_ = false;
  bool end_delivered_ ABSL_GUARDED_BY(kEmulatorLock) = false;
  std::vector<Membership> groups_ ABSL_GUARDED_BY(kEmulatorLock);
};

// The entry of a call whose `body` takes an Id& and gives a Status.
template <typename Body>
int CallOnId(const char* call, rdma_cm_id* id, Body body, Dying dying = Dying::kRefused) {
  return ReturnMinusOne(call, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Id * found, Id::Find(id, dying));
    return body(*found);
  });
}

}  // namespace fauxband::dropin

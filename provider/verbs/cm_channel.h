#pragma once

#include <optional>
#include <unordered_map>

#include "base/socket_address.h"
#include "base/status.h"
#include "provider/transport/private_data.h"
#include "provider/verbs/handles.h"

namespace fauxband::verbs {

// A copy of an event that has been acknowledged, so that handling it may destroy its id.
struct CmEvent {
  rdma_cm_event_type type;
  // A negated errno, or if positive the transport's reason code, such as that of a REJ.
  int status;
  // For a request, a new id that the handler must take.
  rdma_cm_id* id;
  // The private_data pointers in these two are no longer valid. Use the copy below.
  rdma_conn_param reliable;
  rdma_ud_param datagram;
  transport::Bytes private_data;
};

// What the `context` of an id points to, if anything.
class CmHandler {
 public:
  virtual void Handle(CmEvent event) = 0;

 protected:
  ~CmHandler() = default;
};

// An rdma_cm event channel. It must outlive its ids.
class CmChannel {
 public:
  static absl::StatusOr<CmChannel> Create();

  int fd() const { return channel_->fd; }

  // An id that is bound to `address`. `handler` may be null.
  absl::StatusOr<UniqueCmId> Bind(rdma_port_space space, SocketAddress address, CmHandler* handler);

  // Does not block, given that fd() does not.
  std::optional<CmEvent> Read();
  void Dispatch(CmEvent event);

  // Keeps an id until its disconnect is answered or times out. Destroying it sooner would stop the
  // kernel from repeating a message that was lost, and leave the peer connected.
  void Linger(UniqueCmId id);

 private:
  explicit CmChannel(UniqueCmChannel channel) : channel_(std::move(channel)) {}

  UniqueCmChannel channel_;
  std::unordered_map<rdma_cm_id*, UniqueCmId> lingering_;
};

}  // namespace fauxband::verbs

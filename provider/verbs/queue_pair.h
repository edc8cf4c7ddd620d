#pragma once

#include <cstdint>
#include <memory>

#include "provider/transport/resources.h"
#include "provider/verbs/adapter.h"
#include "provider/verbs/async_events.h"

namespace fauxband::verbs {

// What the two ends of a connection have settled on, from one end's point of view.
struct ConnectionTerms {
  uint8_t responder_resources;
  uint8_t initiator_depth;
  uint8_t rnr_retries;
};

class QueuePair final : public transport::QueuePair {
 public:
  static absl::StatusOr<std::unique_ptr<QueuePair>> Make(Adapter& adapter, AsyncEvents& async,
                                                         ibv_pd& pd,
                                                         const transport::QueuePairSpec& spec);

  bool is_datagram() const { return qp_->qp_type == IBV_QPT_UD; }
  bool has_srq() const { return qp_->srq != nullptr; }

  // Takes a reliable QP to RTS on the path of `id`. ECONNRESET if the peer has given up.
  absl::Status Activate(rdma_cm_id& id, const ConnectionTerms& terms);

  // Whether the device has moved the QP to ERR of its own accord.
  bool HasFailed() const;

  uint32_t number() const override { return qp_->qp_num; }
  absl::Status PostSend(const ibv_send_wr& request) override;
  absl::Status PostReceive(const ibv_recv_wr& request) override;
  absl::StatusOr<uint32_t> PostBind(transport::MemoryWindow& window,
                                    const transport::WindowBinding& binding) override;
  void Stop() override;
  absl::Status Recover() override;

 private:
  QueuePair(Adapter& adapter, AsyncEvents& async, transport::Tag tag)
      : adapter_(adapter), async_(async), target_{.tag = tag} {}

  absl::Status Initialize();
  absl::Status Modify(ibv_qp_attr attributes, int mask);

  Adapter& adapter_;
  AsyncEvents& async_;
  EventTarget target_;
  UniqueQp qp_;
  // From RTR until Stop().
  bool receiving_ = false;
  bool may_read_ = false;
};

}  // namespace fauxband::verbs

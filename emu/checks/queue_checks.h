#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "emu/checks/findings.h"
#include "emu/hca/observer.h"

namespace fauxband::emu {

// cq-size, unsignalled and rnr.
class QueueChecks final : public Observer {
 public:
  explicit QueueChecks(Findings& findings) : findings_(findings) {}

  void OnStateChange(QueuePair& qp, ibv_qp_state previous) override;
  void OnDestroy(QueuePair& qp) override;
  void OnSendPosted(QueuePair& qp, size_t position) override;
  void OnRnrWait(QueuePair& qp, Time delay) override;
  void OnReceivePosted(QueuePair& qp, const ibv_recv_wr& request) override;
  void OnResized(CompletionQueue& cq) override { CheckSize(cq); }

 private:
  // Since the QP was made or reset.
  struct History {
    // A queue that is never used feeds no CQ. These are the depths that have been counted.
    uint32_t send_depth = 0;
    uint32_t receive_depth = 0;
    bool uses_srq = false;
    uint32_t unsignalled_in_a_row = 0;
    uint32_t rnr_waits = 0;
    Time rnr_time = {};
    // The last post that found the send queue empty.
    const CallStack* first_post = nullptr;
  };
  // What feeds a CQ.
  struct Demand {
    struct Shared {
      uint32_t depth;
      int users;
    };

    uint64_t sends = 0;
    uint64_t receives = 0;
    // An SRQ counts once, however many QPs it serves.
    absl::flat_hash_map<const SharedReceiveQueue*, Shared> srqs;
  };

  void CheckSize(const CompletionQueue& cq);

  Findings& findings_;
  absl::flat_hash_map<const QueuePair*, History> histories_;
  absl::flat_hash_map<const CompletionQueue*, Demand> demands_;
};

}  // namespace fauxband::emu

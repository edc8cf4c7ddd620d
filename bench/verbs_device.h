// The first verbs device, with what its RC QPs need to exchange 8-byte messages. Any failure ends
// the process, and so does all that is made here.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "bench/pingpong.h"

namespace fauxband::bench {

struct QpAddress {
  ibv_gid gid;
  uint32_t number;
  uint16_t lid;
};

class VerbsDevice {
 public:
  explicit VerbsDevice(int cq_depth = 4096);
  VerbsDevice(const VerbsDevice&) = delete;
  VerbsDevice& operator=(const VerbsDevice&) = delete;

  ibv_pd* pd() const { return pd_; }

  ibv_qp* CreateQp(uint32_t depth) const;
  QpAddress AddressOf(const ibv_qp* qp) const { return {gid_, qp->qp_num, port_.lid}; }
  void Connect(ibv_qp* qp, const QpAddress& peer) const;

  void PostReceive(ibv_qp* qp);
  void PostSend(ibv_qp* qp, uint64_t message);
  // Takes a completion if there is one, and says whether it was that of a receive.
  bool PollForReceive() const;
  uint64_t last_received() const { return buffers_.in; }

 private:
  struct {
    uint64_t in, out;
  } buffers_ = {};
  ibv_port_attr port_ = {};
  ibv_gid gid_ = {};
  ibv_pd* pd_;
  ibv_cq* cq_;
  ibv_mr* region_;
};

// Plays on a connected QP of at least kDepth, by polling. Both ends must exist before one sends.
class VerbsPlayer final : public Player {
 public:
  static constexpr uint32_t kDepth = 16;

  VerbsPlayer(VerbsDevice& device, ibv_qp* qp);

  void Send(uint64_t message) override;
  uint64_t Receive() override;

 private:
  VerbsDevice& device_;
  ibv_qp* qp_;
};

}  // namespace fauxband::bench

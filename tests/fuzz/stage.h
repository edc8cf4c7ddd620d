// Devices in virtual time, and a script that posts work, connects and lets time pass. Each target
// adds its own way to meddle.

#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "emu/dma/guarded_dma.h"
#include "emu/drive/clocks.h"
#include "emu/fabric.h"
#include "emu/hca/address_handle.h"
#include "emu/hca/qp_states.h"
#include "emu/hca/queue_pair.h"
#include "tests/fuzz/targets.h"

namespace fauxband::fuzz {

inline constexpr uint32_t kRegionSize = 4096;
inline constexpr uint32_t kQueueDepth = 8;
inline constexpr uint32_t kQkey = 5;
// The numbers of packets wrap round soon.
inline constexpr uint32_t kFirstPsn = emu::kPsnMask - 8;
inline constexpr std::array kQpTypes = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};
inline constexpr std::array kWork = {IBV_WR_SEND,
                                     IBV_WR_SEND_WITH_IMM,
                                     IBV_WR_SEND_WITH_INV,
                                     IBV_WR_RDMA_WRITE,
                                     IBV_WR_RDMA_WRITE_WITH_IMM,
                                     IBV_WR_RDMA_READ,
                                     IBV_WR_ATOMIC_FETCH_AND_ADD,
                                     IBV_WR_ATOMIC_CMP_AND_SWP};

// Gives zeros once it has run out.
class Script {
 public:
  explicit Script(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  // `bound` is at most 65536.
  uint32_t Below(size_t bound) {
    const uint32_t number = bound > 256 ? Byte() << 8 : 0;
    return (number | Byte()) % bound;
  }

  template <typename List>
  auto& OneOf(List& list) {
    return list[Below(list.size())];
  }

  void Alter(std::span<std::byte> bytes) {
    for (uint32_t count = bytes.empty() ? 0 : Below(4); count > 0; --count) {
      std::byte& victim = OneOf(bytes);
      victim ^= static_cast<std::byte>(Byte());
    }
  }

 private:
  uint32_t Byte() {
    if (rest_.empty()) return 0;
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  std::string_view rest_;
};

inline void Expect(const absl::Status& status) {
  Promise(status.ok(), "the set-up works", status.ToString());
}

// A device with a QP of each type. Regions are named from address 0, so that runs repeat exactly.
struct Side {
  explicit Side(emu::Adapter& adapter)
      : pd(emu::ProtectionDomain::Create(adapter).value()),
        cq(emu::CompletionQueue::Create(adapter, {.capacity = 256}).value()),
        open(Register(memory, IBV_ACCESS_LOCAL_WRITE | emu::kAllRemoteAccess)),
        read_only(Register(zeros, IBV_ACCESS_REMOTE_READ)) {
    for (const ibv_qp_type type : kQpTypes) {
      const emu::QueuePair::Spec spec = {.type = type,
                                         .send_cq = cq.get(),
                                         .receive_cq = cq.get(),
                                         .capacity = {kQueueDepth, kQueueDepth, 1, 1},
                                         .signal_all = true};
      qps.push_back(emu::QueuePair::Create(*pd, spec).value());
    }
  }

  std::unique_ptr<emu::MemoryRegion> Register(std::string& bytes, unsigned access) const {
    return emu::MemoryRegion::Create(*pd, {bytes.data(), bytes.size(), 0, access}).value();
  }

  void ConnectTo(const Side& peer, emu::PortId peer_port) {
    const ibv_ah_attr path = pd->adapter().port().PathTo(peer_port);
    address = emu::AddressHandle::Create(*pd, path).value();
    for (const emu::QpChange& change : emu::DatagramStart(kQkey)) {
      Expect(qps[2]->Modify(change.attributes, change.mask));
    }
    for (const size_t index : {0, 1}) {
      emu::QueuePair& qp = *qps[index];
      const auto for_rc = [&qp](int mask) { return qp.type() == IBV_QPT_RC ? mask : 0; };
      const emu::QpChange start = emu::ReliableInit(emu::kAllRemoteAccess);
      ibv_qp_attr wanted = {.qp_state = IBV_QPS_RTR,
                            .path_mtu = IBV_MTU_256,
                            .rq_psn = kFirstPsn,
                            .sq_psn = kFirstPsn,
                            .dest_qp_num = peer.qps[index]->number(),
                            .ah_attr = path,
                            .max_rd_atomic = 2,
                            .max_dest_rd_atomic = 2,
                            .min_rnr_timer = 1,
                            .timeout = 4,
                            .retry_cnt = 3,
                            .rnr_retry = 3};
      Expect(qp.Modify(start.attributes, start.mask));
      Expect(qp.Modify(wanted, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                   IBV_QP_RQ_PSN |
                                   for_rc(IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)));
      wanted.qp_state = IBV_QPS_RTS;
      Expect(qp.Modify(wanted, IBV_QP_STATE | IBV_QP_SQ_PSN |
                                   for_rc(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                          IBV_QP_MAX_QP_RD_ATOMIC)));
    }
  }

  // Each is an allocation of its own, so AddressSanitizer sees any access beyond its region.
  std::string memory = std::string(kRegionSize, 1);
  std::string zeros = std::string(kRegionSize, 0);
  std::unique_ptr<emu::ProtectionDomain> pd;
  std::unique_ptr<emu::CompletionQueue> cq;
  std::unique_ptr<emu::MemoryRegion> open;
  std::unique_ptr<emu::MemoryRegion> read_only;
  std::unique_ptr<emu::AddressHandle> address;
  std::vector<std::unique_ptr<emu::QueuePair>> qps;
};

class Stage {
 public:
  Stage(const std::string& input, const emu::Settings& settings)
      : script_(input),
        fabric_(
            emu::Fabric::Create(settings, emu::Fabric::Mode::kSimulation, clock_, dma_).value()) {
    for (emu::Adapter& adapter : fabric_->node().adapters()) sides_.emplace_back(adapter);
    port_->Listen([this](emu::CmEvent event) { connections_.push_back(std::move(event.request)); });
  }

  virtual ~Stage() = default;

  void Play() {
    constexpr std::array kSteps = {&Stage::PostSend, &Stage::PostReceive, &Stage::Forge,
                                   &Stage::Forge,    &Stage::Wait,        &Stage::Meddle,
                                   &Stage::Connect,  &Stage::Decide};
    while (!script_.empty()) {
      (this->*script_.OneOf(kSteps))();
      fabric_->engine().Pump();
      TakeCompletions();
    }
    for (Side& side : sides_) {
      for (const auto& qp : side.qps) Expect(qp->Modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
      Promise(side.zeros == std::string(kRegionSize, 0), "read-only memory stays so");
    }
    fabric_->engine().Pump();
    TakeCompletions();
    Promise(outstanding_.empty(), "all work completes");
  }

 protected:
  virtual void Forge() = 0;
  virtual void Meddle() = 0;
  virtual emu::Route RouteToListener() const = 0;

  void PostSend() {
    const uint32_t from = script_.Below(2);
    const Side& side = sides_[from % sides_.size()];
    const Side& peer = sides_[(1 - from) % sides_.size()];
    emu::QueuePair& qp = *script_.OneOf(side.qps);
    ibv_sge segment = {0, 8, side.open->lkey()};
    ibv_send_wr request = {
        .wr_id = next_id_++, .sg_list = &segment, .num_sge = 1, .opcode = script_.OneOf(kWork)};
    const uint32_t rkey = (script_.Below(8) == 7 ? peer.read_only : peer.open)->rkey();
    if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
        request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
      request.wr.atomic = {.compare_add = 1, .rkey = rkey};
    } else {
      segment.length = script_.Below(kRegionSize + 1);
      request.wr.rdma = {kRegionSize - segment.length, rkey};
    }
    if (qp.type() == IBV_QPT_UD)
      request.wr.ud = {side.address->get(), peer.qps[2]->number(), kQkey};
    if (qp.PostSend(request).ok()) outstanding_[request.wr_id] = segment.length;
  }

  void PostReceive() {
    const Side& side = script_.OneOf(sides_);
    const uint32_t start = script_.Below(kRegionSize);
    ibv_sge segment = {start, kRegionSize - start, side.open->lkey()};
    const ibv_recv_wr request = {.wr_id = next_id_++, .sg_list = &segment, .num_sge = 1};
    if (script_.OneOf(side.qps)->PostReceive(request).ok()) {
      outstanding_[request.wr_id] = segment.length;
    }
  }

  void Wait() { clock_.AdvanceTo(clock_.Now() + Time(int64_t{1} << script_.Below(38))); }

  void Connect() { connections_.push_back(manager_.Connect({.route = RouteToListener()}).value()); }

  // Whatever the state of the connection, each of these either works or is refused.
  void Decide() {
    if (connections_.empty()) return;
    emu::ConnectionPtr& connection = script_.OneOf(connections_);
    if (connection == nullptr) return;
    switch (script_.Below(6)) {
      case 0:
        return connection->Accept({}).IgnoreError();
      case 1:
        return connection->Establish().IgnoreError();
      case 2:
        return connection->Reject({}).IgnoreError();
      case 3:
        return connection->Disconnect().IgnoreError();
      case 4:
        return connection->AttributesFor(IBV_QPS_RTR).IgnoreError();
      default:
        return connection.reset();
    }
  }

  void TakeCompletions() {
    for (const Side& side : sides_) {
      for (std::array<ibv_wc, 1> taken; side.cq->Poll(taken).value() == 1;) {
        const auto posted = outstanding_.extract(taken[0].wr_id);
        Promise(!posted.empty(), "work completes only once");
        Promise(taken[0].status != IBV_WC_SUCCESS || taken[0].opcode != IBV_WC_RECV ||
                    taken[0].byte_len <= posted.mapped(),
                "a message fits its receive");
      }
    }
  }

  Script script_;
  emu::VirtualClock clock_;
  emu::GuardedDma dma_;
  uint64_t next_id_ = 1;
  // The length of each request's buffer, by its id.
  std::map<uint64_t, uint32_t> outstanding_;

  const std::unique_ptr<emu::Fabric> fabric_;
  emu::ConnectionManager& manager_ = fabric_->connections();
  std::deque<Side> sides_;
  const std::unique_ptr<emu::BoundPort> port_ =
      manager_.Bind(0, emu::PortSpace::kReliable, SocketAddress::Ipv4(INADDR_ANY, 7000)).value();
  std::deque<emu::ConnectionPtr> connections_;
};

}  // namespace fauxband::fuzz

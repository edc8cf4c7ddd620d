// The workload of the stress tests: an ordinary program of verbs and rdma_cm.
//
// In each round, both sides of an RC connection write, read and send at once, and check every byte
// that a completion says has arrived. Whatever no adapter may do, whatever becomes of the peer, is
// thrown as an exception: wrong bytes, a completion that is lost, repeated or out of order, and a
// wait that does not end.

#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>

#include "tests/stress/handles.h"

namespace fauxband::stress {

class Conversation;

enum class Role : uint8_t { kClient, kServer };
enum class Stage : uint8_t { kOpening, kConnecting, kTransferring, kClosing, kExiting };
// Up to 4 KiB, from 64 KiB to 1 MiB, or anything up to 1 MiB.
enum class Sizes : uint8_t { kSmall, kLarge, kMixed };
// Each is a region of its own. The peer reads kReadSource, and this side reads into kReadTarget.
enum class Area : uint8_t {
  kSendSource,
  kWriteSource,
  kReadSource,
  kSendTarget,
  kWriteTarget,
  kReadTarget,
};

// The two sides must agree on `port`, `sizes` and `rounds`.
struct Plan {
  using RoundHook = std::function<void(Conversation&, int round)>;

  uint64_t seed = 1;
  uint16_t port = 7000;
  Sizes sizes = Sizes::kMixed;
  int rounds = 20;
  // How often it polls in vain before it waits for an event.
  int spins = 0;
  uint8_t ack_timeout = 6;
  bool checks_bytes = true;
  // A server stops waiting for a request once this descriptor is readable.
  int give_up = -1;

  std::function<void(Stage)> on_stage;
  RoundHook before_posting;
  RoundHook after_posting;
};

struct Outcome {
  enum class Ending : uint8_t { kUnknown, kComplete, kNoRequest, kRefused, kBroken, kCallFailed };

  Ending ending = Ending::kUnknown;
  int rounds = 0;
  // The first failed completion of each queue.
  ibv_wc_status request_error = IBV_WC_SUCCESS;
  ibv_wc_status receive_error = IBV_WC_SUCCESS;
  // For kCallFailed.
  int error_number = 0;
};

std::ostream& operator<<(std::ostream& out, const Outcome& outcome);

class Conversation {
 public:
  // Runs one side from start to end. A server calls `ready` once it listens, and a client at once.
  static Outcome Hold(Role role, const Plan& plan, const std::function<void()>& ready);

  // For hooks. After deregistering, the area is filled with bytes that must stay, and stay here.
  void Deregister(Area area);
  void Unmap(Area area);
  // In a forked child: overwrites its copy of the buffers, and destroys what it inherited.
  void DestroyInherited();

 private:
  enum class Operation : uint8_t { kWrite, kRead, kSend, kReceive };

  struct Offer {
    uint64_t seed;
    ibv_sge write_target;
    ibv_sge read_source;
  };
  struct Buffer {
    Mapping memory;
    Handle<ibv_mr> region;
    uint32_t lkey = 0;
    bool is_lost = false;
    bool is_poisoned = false;
  };

  Conversation(Role role, const Plan& plan);

  void Enter(Stage stage) const;
  void Listen();
  bool Accept();
  bool Connect();
  void Equip();
  // Gives the result of rdma_create_qp.
  int CreateQp();
  Offer OwnOffer();
  void Transfer();
  void Close();

  void PostRound(int round);
  void PostRequest(Operation operation, ibv_send_wr request);
  void PostReceive(int round);
  void AwaitProgress();
  bool TakeCompletions();
  void OnCompletion(const ibv_wc& completion);
  void CheckBytes(Area target, int round, uint64_t seed, Operation operation, Area source);
  // Nothing if there is none yet.
  std::optional<rdma_cm_event_type> TakeEvent();
  // Nothing if the plan says to give up.
  std::optional<rdma_cm_event_type> AwaitEvent(int give_up = -1);

  Buffer& buffer(Area area) { return buffers_[static_cast<size_t>(area)]; }
  ibv_sge Segment(Area area, size_t offset, uint32_t length);
  size_t SlotOf(int round) const { return round % 2 * longest_; }
  bool has_failed() const {
    return outcome_.request_error != IBV_WC_SUCCESS || outcome_.receive_error != IBV_WC_SUCCESS;
  }

  const Plan& plan_;
  const uint64_t seed_;
  const uint32_t longest_;
  Outcome outcome_;
  Offer peer_ = {};
  bool disconnected_ = false;
  // Work requests are numbered in each queue, which must complete them in that order.
  uint32_t requests_posted_ = 0;
  uint32_t requests_done_ = 0;
  int receives_posted_ = 0;
  int receives_done_ = 0;
  int messages_ = 0;

  // In the order in which they are made.
  Handle<rdma_event_channel> events_;
  Handle<rdma_cm_id> listener_;
  Handle<rdma_cm_id> id_;
  Handle<ibv_pd> pd_;
  Handle<ibv_comp_channel> channel_;
  Handle<ibv_cq> cq_;
  std::array<Buffer, 6> buffers_;
  std::unique_ptr<rdma_cm_id, void (*)(rdma_cm_id*)> qp_{nullptr, rdma_destroy_qp};
};

}  // namespace fauxband::stress

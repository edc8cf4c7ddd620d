#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "emu/faults/jitter_effects.h"
#include "emu/faults/poison.h"
#include "emu/hca/node.h"
#include "emu/hca/observer.h"
#include "emu/wire/dma_layer.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

// What `jitter` and `scramble` do to the program's memory: data lands late and out of order, as far
// as ORD-1 and ORD-4 to ORD-6 allow. It stands before the node's own Dma while it lives.
//
// To land data earlier than it must is always right, so each doubt is settled that way.
class Placement final : public DmaLayer, private Observer, private Timer {
 public:
  // The step of each rule that applies to a QP, or 0.
  struct Steps {
    Time jitter;
    Time scramble;
  };

  class Rules {
   public:
    // `jitter` counts only if it has `effect`.
    virtual Steps StepsFor(const QueuePair& qp, JitterEffect effect) = 0;
    // `qp` is null for an SRQ.
    virtual bool WritesPattern(PortId device, const QueuePair* qp) = 0;
    // From [0, 1), by the seed of the QP's `jitter`.
    virtual double DrawForJitter(const QueuePair& qp) = 0;
    virtual void OnScrambled(const QueuePair& qp) = 0;

   protected:
    ~Rules() = default;
  };

  Placement(Node& node, Rules& rules);
  // Lands all that is held.
  ~Placement() override;

  bool Read(const DmaTag& tag, const std::byte* from, std::span<std::byte> to) override;
  bool Write(const DmaTag& tag, std::span<const std::byte> from, std::byte* to) override;
  bool FetchAdd(const DmaTag& tag, std::byte* word, uint64_t addend, uint64_t& old_value) override;
  bool CompareSwap(const DmaTag& tag, std::byte* word, uint64_t compare, uint64_t swap,
                   uint64_t& old_value) override;

 private:
  struct HeldBytes {
    std::span<std::byte> place() const { return {to, bytes.size()}; }

    std::byte* to;
    std::vector<std::byte> bytes;
    Time due;
    bool ends_message = false;
  };
  // A QP's receives, its responses and its peer's writes each land in their own order.
  using Flow = std::tuple<PortId, uint32_t, DmaTag::Cause>;

  void OnStateChange(QueuePair& qp, ibv_qp_state previous) override;
  void OnDestroy(QueuePair& qp) override { LandAllOf(qp); }
  void OnSendPosted(QueuePair& qp, size_t position) override;
  void OnSendEnd(QueuePair& qp, ibv_wc_status status) override;
  void OnReceivePosted(QueuePair& qp, const ibv_recv_wr& request) override;
  void OnSharedReceivePosted(SharedReceiveQueue& srq, const ibv_recv_wr& request) override;
  void OnReceiveTaken(QueuePair& qp) override;
  void OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) override;
  void BeforeRemoteAccess(QueuePair& qp, uint32_t rkey, std::span<std::byte> memory,
                          unsigned right) override;
  void OnPolled(CompletionQueue& cq, std::span<const ibv_wc> completions) override;
  void BeforeDeregistration(const KeyEntry& region) override;
  void OnTimer() override;

  static Flow FlowOf(const QueuePair& qp, DmaTag::Cause cause);
  QueuePair& QpOf(const DmaTag& tag) const;
  bool WriteOfPeer(const DmaTag& tag, std::span<const std::byte> from, std::byte* to);
  bool WriteNow(const DmaTag& tag, std::span<const std::byte> from, std::byte* to);
  bool Hold(const DmaTag& tag, std::span<const std::byte> from, std::byte* to, Time delay);
  void EndMessage(QueuePair& qp, DmaTag::Cause cause);
  template <typename Change>
  bool ChangeWordSlowly(const DmaTag& tag, std::byte* word, uint64_t& old_value, Change change);
  bool IsSlowAtomic(const DmaTag& tag, std::byte* word);

  // Lands the first `count` pieces of a flow.
  void Land(const Flow& flow, size_t count = SIZE_MAX);
  void LandBytes(const Flow& flow, std::span<const std::byte> from, std::byte* to);
  void LandOverlapping(std::span<const std::byte> memory, const Flow* except = nullptr);
  void LandAllOf(const QueuePair& qp);
  void LandAll();

  Node& node_;
  Rules& rules_;
  Poison poison_;
  // Ordered, so that a simulation does the same every time. None is empty.
  std::map<Flow, std::deque<HeldBytes>> held_;
  Time next_due_ = kNever;
  // The whole of the peer's write that is arriving, and whether its region is relaxed.
  std::span<std::byte> arriving_;
  bool is_arriving_relaxed_ = false;
  // By page. An atomic there cannot meet that of another process.
  absl::flat_hash_map<uintptr_t, bool> is_private_;
};

}  // namespace fauxband::emu

// The fault rules of one process, and what they do. Not thread-safe.
//
// Packets are judged where they arrive, and calls and requests where they are made. Every count
// is that of this process.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/faults/packet_filter.h"
#include "emu/faults/rule.h"
#include "emu/faults/trigger.h"
#include "emu/hca/interceptor.h"
#include "emu/hca/node.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

class Injector final : private Interceptor, private Timer {
 public:
  struct Firing {
    const Rule& rule;
    const MatchContext& context;
    // For fail-call.
    const char* call;
  };
  // Told each time that a rule fires. It may only take note.
  using OnFiring = std::function<void(const Firing&)>;

  // `program` is the name that `process=` matches.
  Injector(Node& node, PacketFilter& filter, std::string program, ProcessNumber process)
      : Timer(node.timers()),
        node_(node),
        filter_(filter),
        program_(std::move(program)),
        process_(process) {}
  ~Injector() override;

  // Returns the rule's id. Its times count from `start`. One that is due takes effect at once.
  absl::StatusOr<int> Add(const Rule& rule, Time start, uint64_t seed, OnFiring on_firing);
  // Ends an outage that the rule has caused, unless it is fatal. False if there is no such rule.
  bool Remove(int id);
  std::optional<uint64_t> CountOf(int id) const;

  // Lets all that `jitter` holds back happen, since a program is about to arm a CQ. False if there
  // was nothing.
  bool ReleaseJitter();

 private:
  struct Entry {
    int id;
    Trigger trigger;
    OnFiring on_firing;
    // False if `process=` names another.
    bool applies;
    uint64_t fired = 0;
    // Whether `after=` has passed and been acted on.
    bool has_opened = false;
    // While an outage lasts, when it ends.
    std::optional<Time> outage_end;

    const Rule& rule() const { return trigger.rule(); }
  };
  struct DeferredQp {
    PortId device;
    uint32_t number;
    Time due;
  };

  // Interceptor
  absl::Status OnCall(const char* call, PortId device, uint32_t qp) override;
  std::optional<ibv_wc_status> OnRequest(const QueuePair& qp, const SendWqe& request) override;
  bool DefersSends(const QueuePair& qp) override;
  bool HidesReceives(const QueuePair& qp) override;
  bool RefusesConnection(PortId device, PortId requester) override;
  bool has_jitter() const override;
  std::string Blame(const QueuePair& qp, ibv_wc_status status) const override;

  // In injector_packets.cc.
  Fate Judge(const Frame& packet);
  void JudgeBy(Entry& entry, const MatchContext& context, Fate& fate);
  Fate Jitter(const Header& header, const MatchContext& context);
  void Open(Entry& entry);
  void BeginOutage(Entry& entry, const MatchContext& context);
  void EndOutage(Entry& entry);
  void UpdatePorts();
  bool CanStrike(const Entry& entry, const QueuePair* qp) const;
  void Strike(Entry& entry, QueuePair& qp, const MatchContext& context);

  // The first rule of this kind that picks the occasion.
  Entry* Pick(FaultKind kind, const MatchContext& context, const char* call = nullptr);
  Entry* FindJitter(const MatchContext& context);
  void Fire(Entry& entry, const MatchContext& context, const char* call = nullptr);
  bool ScheduleDeferred(Time due_by);
  void OnTimer() override;
  void Review();
  Time Now() const { return node_.Now(); }

  Node& node_;
  PacketFilter& filter_;
  const std::string program_;
  const ProcessNumber process_;
  int next_id_ = 0;
  std::list<Entry> entries_;
  std::vector<DeferredQp> deferred_;
};

// A QP's own occasion.
MatchContext ContextOf(const QueuePair& qp, std::optional<Traffic> op = std::nullopt);
Traffic TrafficOf(Opcode opcode);

}  // namespace fauxband::emu

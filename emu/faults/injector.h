// The fault rules of one process, and what they do. Not thread-safe.
//
// Packets are judged where they arrive, and calls and requests where they are made. Triggers count
// the occasions of this process. Outages are common to all who share their rule's state.

#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/cm/manager.h"
#include "emu/faults/outage.h"
#include "emu/faults/packet_filter.h"
#include "emu/faults/placement.h"
#include "emu/faults/rule.h"
#include "emu/faults/trigger.h"
#include "emu/hca/interceptor.h"
#include "emu/hca/node.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

class Injector final : private Interceptor, private Placement::Rules, private Timer {
 public:
  struct Process {
    // What `process=` matches.
    std::string program;
    ProcessNumber number;
    // If so, `crash` and `pause` act on a host's adapters, since there is no process to signal.
    bool is_simulated;
    // If so, the run kills all processes of a host that crashes.
    bool is_in_run;
    // Has the other processes call CatchUp soon.
    std::function<void()> wake_others;
  };

  struct Installation {
    // The rule's times count from this.
    Time start;
    uint64_t seed;
    // Null if no other process has the rule.
    std::shared_ptr<RuleState> shared_state;
    // Whether every process of the fabric has it.
    bool reaches_all = false;
    // Told of each call that it fails. It may only take note.
    std::function<void(const char* call)> on_failed_call;
    // The same for each packet that it acts on, with its number as `nth=` counts.
    std::function<void(uint64_t occasion)> on_packet;
  };

  Injector(Node& node, ConnectionManager& connections, PacketFilter& filter, Process process);
  ~Injector() override;

  // Returns the rule's id. One that is due takes effect at once.
  absl::StatusOr<int> Add(const Rule& rule, Installation installation);
  // Ends an outage that the rule has caused, unless it is fatal. False if there is no such rule.
  bool Remove(int id);
  // How often it has fired in this process.
  std::optional<uint64_t> CountOf(int id) const;

  // `host` was without power at `time`, by a rule that this process may never have had.
  void NoteCrash(HostIndex host, Time time);

  // Acts on whatever has come due, or has been set off by another process.
  void CatchUp();
  // Lets all that `jitter` holds back happen, since a program is about to arm a CQ. False if there
  // was nothing.
  bool ReleaseJitter();
  // Whether a rule with this effect is in force, for any QP.
  bool HasJitter(JitterEffect effect) const;

 private:
  struct Entry {
    const Rule& rule() const { return trigger.rule(); }
    bool is_outage() const { return TraitsOf(rule().kind).target == FaultTarget::kOutage; }
    OutageSchedule outages() const { return {rule(), installation.start, *state}; }

    int id;
    Trigger trigger;
    Installation installation;
    std::shared_ptr<RuleState> state;
    // False if `process=` names another.
    bool applies;
    uint64_t fired = 0;
    // Whether `after=` has passed and been acted on.
    bool has_opened = false;
    // The beginning of the last outage that this process has acted on, and whether that is on.
    std::optional<Time> seen_outage;
    bool is_in_outage = false;
  };
  struct DeferredQp {
    PortId device;
    uint32_t number;
    Time due;
  };

  // Interceptor
  absl::Status OnCall(const char* call, PortId device, uint32_t qp) override;
  std::optional<ibv_wc_status> OnRequest(const QueuePair& qp, const SendWqe& request) override;
  bool HidesReceives(const QueuePair& qp) override;
  std::string Blame(const QueuePair& qp, ibv_wc_status status) const override;

  // In injector_packets.cc.
  Fate Judge(const Frame& packet);
  void JudgeBy(Entry& entry, const MatchContext& context, Fate& fate);
  bool CanRecover(const Header& packet, FaultKind kind) const;
  QueuePair* FindDestination(const Header& packet) const;
  bool IsFirstTry(const Header& request) const;
  void StrikeReadyQps(Entry& entry);
  bool CanStrike(const Entry& entry, const QueuePair* qp) const;
  void Strike(Entry& entry, QueuePair& qp, const MatchContext& context);

  // In injector_jitter.cc.
  bool DeniesGrace() const override { return HasJitter(JitterEffect::kNoGraceForListeners); }
  bool DefersSends(const QueuePair& qp) override;
  void DeferReadData(const QueuePair& qp) override;
  bool MayScramble(const QueuePair& qp) const override;
  Placement::Steps StepsFor(const QueuePair& qp, JitterEffect effect) override;
  bool WritesPattern(PortId device, const QueuePair* qp) override;
  double DrawForJitter(const QueuePair& qp) override;
  void OnScrambled(const QueuePair& qp) override;
  Entry* FindInForce(FaultKind kind, const MatchContext& context);
  // Null unless the rule in force has this effect.
  Entry* FindJitter(JitterEffect effect, const MatchContext& context);
  Fate Jitter(const Header& header, const MatchContext& context);
  void Defer(const QueuePair& qp, Time delay);
  bool ScheduleDeferred(Time due_by);

  // In injector_connections.cc.
  std::optional<int> RefusesConnection(PortId device, PortId requester) override;
  std::optional<ForcedCmEvent> OnEstablished(PortId device, uint32_t qp) override;
  void StrikeEstablishedConnections(Entry& entry);

  // In injector_outages.cc.
  bool IsCut(const Header& packet) const override;
  bool IsCutForAll(const Header& packet) const override;
  bool HasCrashedSince(HostIndex host, Time time) const override;
  bool Cuts(const Entry& entry, const MatchContext& context) const;
  void JudgeByOutage(Entry& entry, const MatchContext& context, Fate& fate);
  void FollowOutage(Entry& entry, Time now);
  void BeginOutage(Entry& entry, Time now);
  void EndOutage(Entry& entry);
  bool IsInOutage(FaultKind kind, PortId port) const;
  void UpdatePorts();
  void PauseIfDue();

  // The first rule of this kind that picks the occasion.
  Entry* Pick(FaultKind kind, const MatchContext& context, const char* call = nullptr);
  void Fire(Entry& entry, const MatchContext& context);
  void NoteFiring(Entry& entry, const MatchContext& context);
  void UpdateHooks();
  void OnTimer() override;
  Time Now() const { return node_.Now(); }

  Node& node_;
  ConnectionManager& connections_;
  PacketFilter& filter_;
  const Process process_;
  // An outage that had ended by then did not happen to this process.
  const Time born_;
  int next_id_ = 0;
  std::list<Entry> entries_;
  std::vector<DeferredQp> deferred_;
  // When the last request that `jitter` has held for each QP is due.
  absl::flat_hash_map<std::pair<PortId, uint32_t>, Time> last_arrivals_;
  uint64_t jittered_requests_ = 0;
  // While there is a rule that needs it.
  std::optional<Placement> placement_;
  // When each host last got its power back, by rules that have been removed since.
  std::map<HostIndex, Time> restarts_;
  // Whether this process has yet to stop for a pause that has begun.
  bool must_pause_ = false;
};

MatchContext ContextOf(const QueuePair& qp, std::optional<Traffic> op = std::nullopt);
MatchContext ContextOf(const Header& packet);
Traffic TrafficOf(Opcode opcode);
// As: fault rule "drop"
std::string CauseOf(const Rule& rule);

}  // namespace fauxband::emu

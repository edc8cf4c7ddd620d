// The requester of RC: sends requests in order, and goes back to the first unanswered packet when
// one is lost or refused.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "emu/hca/adapter.h"
#include "emu/hca/node.h"
#include "emu/hca/outbound.h"
#include "emu/hca/queue_pair.h"
#include "emu/hca/send_window.h"
#include "emu/hca/transport.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

class ReliableRequester final : public Requester, private Prober, private Timer {
 public:
  explicit ReliableRequester(QueuePair& qp)
      : Timer(qp.node().timers()),
        qp_(qp),
        sends_(qp.sends()),
        link_(qp.adapter().link()),
        unanswered_(qp.attributes().sq_psn),
        next_(unanswered_),
        sent_(unanswered_),
        assigned_(unanswered_) {
    FollowPath();
  }

  void Transmit() override;
  void Receive(const Frame& response) override;
  bool is_busy() const override { return started_ > 0; }
  void FollowPath() override;
  void Abandon() override;
  uint32_t next_psn() const override { return PsnOf(assigned_); }

 private:
  static constexpr size_t kNowhere = SIZE_MAX;
  static constexpr const char* kNoAnswer = "there was no answer";

  enum class Waiting : uint8_t { kForAnswer, kForRoom, kForProbeEcho, kOutRnrDelay };

  bool MayStart(const SendWqe& request) const;
  bool Start(SendWqe& request);
  FrameOutcome SendFrame(const SendWqe& request);
  FrameOutcome SendWithinWindow(const SendWqe& request);
  uint32_t CountReadsOnWire();
  FrameOutcome RequestData(const SendWqe& request, Sequence end);
  uint32_t max_reads() const {
    // Adapters round a limit of 0 up to 1.
    return std::max<uint32_t>(qp_.attributes().max_rd_atomic, 1);
  }
  void NoteFailure(size_t position, Failure failure);

  bool AcknowledgeBefore(Sequence end);
  void Advance(Sequence to);
  void Retire();
  void TakeData(Frame response, Sequence first);
  static std::string ReasonIn(const Frame& response);

  // In reliable_requester_recovery.cc.
  void OnRnrNak(unsigned timer_code);
  void OnTimer() override;
  void AwaitRoom();
  Header MakeProbe() const;
  void Probe();
  void ProbeAgain() override;
  void ProbeOnWire();
  void OnEcho(const Frame& echo);
  void LookAgainLater();
  void RestartAckTimer();
  void OnTimeout(absl::string_view trouble);
  void OnGap();
  void Retry(const char* cause, absl::string_view trouble = {});
  void SendAgain();
  void ResetRetries() {
    if (std::exchange(retries_, 0) != 0) qp_.NoteRetries(0);
  }
  void Rewind();

  uint32_t mtu() const { return qp_.mtu(); }

  QueuePair& qp_;
  SendQueue& sends_;
  Link& link_;

  // unanswered_ <= next_ <= sent_ <= assigned_.
  Sequence unanswered_;  // The first packet that is not yet acknowledged.
  Sequence next_;        // The packet to send next. It falls back for a retry.
  Sequence sent_;        // The first packet that has never been sent.
  Sequence assigned_;    // The first packet of the next request to start.

  // Positions in the send queue: cursor_ <= started_.
  size_t cursor_ = 0;   // The request that holds next_.
  size_t started_ = 0;  // The first request that has not been started.
  uint32_t reads_in_flight_ = 0;

  // A request that has failed here. It completes after those before it, and none after it is sent.
  Failure failure_;
  size_t failed_position_ = kNowhere;

  // All since the last progress.
  uint8_t retries_ = 0;
  uint8_t rnr_retries_ = 0;
  bool retried_for_gap_ = false;

  Waiting waiting_ = Waiting::kForAnswer;
  uint32_t probe_number_ = 0;
  Time next_look_ = {};

  // Only for a peer on the wire.
  std::optional<SendWindow::Share> window_;
  int unanswered_probes_ = 0;
  // What has used up the retries, while a probe asks whether that counts.
  const char* last_cause_ = kNoAnswer;
};

}  // namespace fauxband::emu

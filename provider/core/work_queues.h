// An endpoint's posted work, from the post to the event.
//
// A QP exists only from a connect or accept to the end of that connection. Until then receives
// wait here, so that the endpoint's zone and sizes can still change. Every request is signalled and
// suppression is done here, so no send-queue slot is ever stuck behind a suppressed completion.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/ring.h"
#include "provider/core/counters.h"
#include "provider/core/dispatcher.h"
#include "provider/core/ep_config.h"
#include "provider/core/segments.h"
#include "provider/core/transfer.h"

namespace fauxband::provider {

class WorkQueues final : private Client {
 public:
  enum class Health : uint8_t {
    kGood,
    // The adapter has flushed work, and has not said why yet.
    kFlushing,
    kFailed,
  };

  // `on_change` is called when the health worsens, or once ExpectIdle is satisfied.
  WorkQueues(const Object& ep, const EpConfig& config, std::function<void()> on_change);
  // Of the work that is left, only buffers taken from an SRQ get an event.
  ~WorkQueues() override;

  bool CanAdopt(const EpSpec& spec) const;
  // The configuration has changed. There must be no QP.
  void Reconfigure();

  // Makes the QP. Then either Abandon, as if nothing had happened, or Commit. Events are held back
  // from here until Release, so that none precedes ESTABLISHED (EP-DISC-3).
  absl::Status Open() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Abandon() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Commit() { waiting_lists_.clear(); }
  void Release() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Flushes everything that is posted, and destroys the QP if there is one.
  void Close() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  transport::QueuePair* qp() const { return qp_.get(); }
  Health health() const { return health_; }
  DAT_COUNT requests() const { return static_cast<DAT_COUNT>(requests_.size()); }
  DAT_COUNT receives() const { return static_cast<DAT_COUNT>(receives_.size()); }
  EpCounters& counters() { return counters_; }
  void ExpectIdle();

  bool has_room_for_request() const { return !requests_.full(); }
  bool has_room_for_receive() const { return !receives_.full(); }
  // There must be room and, for a request, a QP. `work` lacks its id, its list and common flags.
  DAT_RETURN Post(Request&& request, ibv_send_wr& work, Segments& segments)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Fills in the binding's key.
  DAT_RETURN PostBind(Request request, Window::Binding& binding)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void PostWithoutAdapter(Request request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Post(const Receive& receive, Segments& segments)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // For work that is posted after the connection has ended.
  void Flush(const Request& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    Complete(request, IBV_WC_WR_FLUSH_ERR);
  }
  void Flush(const Receive& receive) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    Complete(receive, {.status = IBV_WC_WR_FLUSH_ERR}, nullptr);
  }

  void SetWatermarks(DAT_COUNT soft, DAT_COUNT hard) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnSharedReceive(const ibv_wc& completion, DAT_DTO_COOKIE cookie, std::shared_ptr<void> token)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

 private:
  struct HeldEvent {
    Evd* evd;
    DAT_EVENT event;
    bool notifies;
    std::shared_ptr<void> token;
  };

  absl::Status CreateQp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  absl::Status PostToQp(std::span<ibv_sge> list);
  [[gnu::noinline]] void PostToWaitingList(std::span<ibv_sge> list);
  void DestroyQp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  [[gnu::flatten]] void OnCompletion(const ibv_wc& completion, uint32_t direction) override
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnEvent(transport::Event& event) override;
  void OnFollowUp() override;
  void CompleteOldest(ibv_wc_status status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Complete(const Request& request, ibv_wc_status status)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Complete(const Receive& receive, const ibv_wc& completion, std::shared_ptr<void> token)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // The blank event to fill in, or null if there is no place for one.
  DAT_EVENT* Emit(Evd* evd, bool notifies, std::shared_ptr<void> token)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  [[gnu::noinline]] DAT_EVENT* Hold(Evd& evd, bool notifies, std::shared_ptr<void> token);
  void Worsen(Health health) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void CheckWatermarks(DAT_COUNT held) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const Object& ep_;
  Ia& ia_;
  const EpConfig& config_;
  const std::function<void()> on_change_;

  Ring<Request> requests_;
  Ring<Receive> receives_;
  // The scatter list of each receive, until a QP has taken it.
  std::vector<std::vector<ibv_sge>> waiting_lists_;

  // These are created and destroyed with the QP. Each QP gets a new tag, so that late completions
  // of an earlier one are dropped.
  std::optional<Dispatcher::Subscription> subscription_;
  std::unique_ptr<CompletionLanes::Reservation> request_room_;
  std::shared_ptr<CompletionLanes::Reservation> receive_room_;
  std::unique_ptr<transport::QueuePair> qp_;
  uint32_t inline_size_ = 0;
  Health health_ = Health::kGood;
  bool needs_recovery_ = false;
  bool holding_ = false;
  std::vector<HeldEvent> held_;
  Use<Usable> idle_watch_;

  bool dying_ = false;
  // The soft mark becomes infinite once it has been reported.
  DAT_COUNT soft_watermark_ = DAT_WATERMARK_INFINITE;
  DAT_COUNT hard_watermark_ = DAT_WATERMARK_INFINITE;
  Use<Usable> watermark_watch_;
  EpCounters counters_ = {};
};

}  // namespace fauxband::provider

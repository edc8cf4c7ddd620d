// A consumer notification object: one place to wait for several EVDs.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/os.h"
#include "provider/core/object.h"
#include "provider/core/waiter.h"

namespace fauxband::provider {

class Evd;

// In use while an EVD is attached.
class Cno final : public Object {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_CNO;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_CNO;

  static DAT_RETURN Create(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  static DAT_RETURN CreateWithDescriptor(Ia& ia, DAT_FD* descriptor, DAT_CNO_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Cno(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, std::optional<EventFlag> descriptor);

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* result) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN ModifyAgent(DAT_OS_WAIT_PROXY_AGENT agent)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // dat_cno_trigger. It also takes the triggers that make the descriptor readable.
  DAT_RETURN LastTrigger(DAT_EVD_HANDLE* evd) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  [[gnu::noinline]] void Trigger(const Evd& evd) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Called when an EVD is destroyed. If it was the CNO's last, the waiters get a null EVD.
  void Forget(const Evd& evd) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // The IA is closing. The waiters and the agent get a null EVD.
  void Dismiss() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

 private:
  struct Sleeper {
    Waiter waiter;
    DAT_EVD_HANDLE evd = nullptr;
  };

  void ReleaseWaiters() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void CallAgent(DAT_EVD_HANDLE evd) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void UpdateDescriptor() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  DAT_OS_WAIT_PROXY_AGENT agent_ ABSL_GUARDED_BY(kProviderLock);
  const std::optional<EventFlag> descriptor_;
  bool descriptor_raised_ ABSL_GUARDED_BY(kProviderLock) = false;
  const std::shared_ptr<transport::Notifier> notifier_;
  std::vector<Sleeper*> sleepers_ ABSL_GUARDED_BY(kProviderLock);
  // The EVDs that triggered with no waiter, each at most once, oldest first.
  std::vector<DAT_EVD_HANDLE> pending_ ABSL_GUARDED_BY(kProviderLock);
  DAT_EVD_HANDLE last_ ABSL_GUARDED_BY(kProviderLock) = nullptr;
};

}  // namespace fauxband::provider

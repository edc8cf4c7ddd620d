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

  static DAT_RETURN Create(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* result);
  static DAT_RETURN CreateWithDescriptor(Ia& ia, DAT_FD* descriptor, DAT_CNO_HANDLE* result);
  Cno(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, std::optional<EventFlag> descriptor);

  DAT_RETURN Free();
  DAT_RETURN Query(DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* result) const;
  DAT_RETURN ModifyAgent(DAT_OS_WAIT_PROXY_AGENT agent);
  DAT_RETURN Wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd);
  // dat_cno_trigger. It also takes the triggers that make the descriptor readable.
  DAT_RETURN LastTrigger(DAT_EVD_HANDLE* evd);

  [[gnu::noinline]] void Trigger(const Evd& evd);
  // Called when an EVD is destroyed. If it was the CNO's last, the waiters get a null EVD.
  void Forget(const Evd& evd);
  // The IA is closing. The waiters and the agent get a null EVD.
  void Dismiss();

 private:
  struct Sleeper {
    Waiter waiter;
    DAT_EVD_HANDLE evd = nullptr;
  };

  void ReleaseWaiters();
  void CallAgent(DAT_EVD_HANDLE evd);
  void UpdateDescriptor();

  DAT_OS_WAIT_PROXY_AGENT agent_;
  const std::optional<EventFlag> descriptor_;
  bool descriptor_raised_ = false;
  const std::shared_ptr<transport::Notifier> notifier_;
  std::vector<Sleeper*> sleepers_;
  // The EVDs that triggered with no waiter, each at most once, oldest first.
  std::vector<DAT_EVD_HANDLE> pending_;
  DAT_EVD_HANDLE last_ = nullptr;
};

}  // namespace fauxband::provider

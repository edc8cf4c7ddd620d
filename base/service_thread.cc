#include "base/service_thread.h"

#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>

#include "base/alarm.h"
#include "base/os.h"

namespace fauxband {
namespace {

// Shared with the thread, which outlives its Service when the function destroys that.
struct ServiceState {
  ServiceFunction function;
  std::unique_ptr<Alarm> requested;
  std::atomic<bool> stopping = false;
};

void Serve(ServiceState& state, const std::vector<int>& descriptors) {
  Time deadline = kNever;
  for (;;) {
    state.requested->Await(descriptors, deadline);
    if (state.stopping) return;
    deadline = state.function();
    if (state.stopping) return;
  }
}

class ServiceThread final : public Service {
 public:
  ServiceThread(std::shared_ptr<ServiceState> state, std::thread thread)
      : state_(std::move(state)), thread_(std::move(thread)) {}

  ~ServiceThread() override {
    if (getpid() != process_) {
      // The thread did not survive the fork, and its handle may name another by now.
      std::construct_at(&thread_);
      return;
    }
    state_->stopping = true;
    if (thread_.get_id() == std::this_thread::get_id()) {
      thread_.detach();
    } else {
      state_->requested->RingAndJoin(thread_);
    }
  }

  void Request() override { state_->requested->Ring(); }

 private:
  const pid_t process_ = getpid();
  std::shared_ptr<ServiceState> state_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> StartServiceThread(ServiceFunction function,
                                                            const std::vector<int>& descriptors) {
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<Alarm> requested, Alarm::Create());
  const auto state = std::make_shared<ServiceState>(std::move(function), std::move(requested));
  FAUX_ASSIGN_OR_RETURN(std::thread thread, StartQuietThread("fauxband-dat", [state, descriptors] {
                          Serve(*state, descriptors);
                        }));
  return std::make_unique<ServiceThread>(state, std::move(thread));
}

}  // namespace fauxband

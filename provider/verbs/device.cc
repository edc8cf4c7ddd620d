#include "provider/verbs/device.h"

#include "base/service_thread.h"
#include "provider/transport/real_time.h"
#include "provider/verbs/adapter.h"
#include "provider/verbs/async_events.h"
#include "provider/verbs/completion_queue.h"
#include "provider/verbs/connection.h"
#include "provider/verbs/errors.h"
#include "provider/verbs/listener.h"
#include "provider/verbs/protection_domain.h"

namespace fauxband::verbs {
namespace {

class Device final : public transport::Device {
 public:
  Device(std::unique_ptr<Adapter> adapter, CompletionChannel completions)
      : adapter_(std::move(adapter)), async_(*adapter_), completions_(std::move(completions)) {}

  const transport::DeviceInfo& info() const override { return adapter_->info; }

  absl::StatusOr<std::unique_ptr<transport::ProtectionDomain>> CreatePd() override {
    FAUX_ASSIGN_OR_RETURN(UniquePd pd, Create<UniquePd>("create a protection domain", [&] {
                            return ibv_alloc_pd(adapter_->context.get());
                          }));
    return std::make_unique<ProtectionDomain>(*adapter_, async_, std::move(pd));
  }

  absl::StatusOr<std::unique_ptr<transport::CompletionQueue>> CreateCq(uint32_t capacity) override {
    return completions_.CreateCq(capacity);
  }

  absl::StatusOr<std::unique_ptr<transport::Listener>> Listen(transport::Tag tag,
                                                              uint16_t port) override {
    return Listener::Listen(*adapter_, tag, port);
  }

  absl::StatusOr<std::unique_ptr<transport::Connection>> Connect(
      const SocketAddress& remote, const transport::ConnectionOffer& offer) override {
    return Connection::Connect(*adapter_, remote, offer);
  }

  std::optional<transport::Event> NextEvent() override {
    while (adapter_->events.empty()) {
      std::optional<CmEvent> event = adapter_->cm.Read();
      // After the read, so that a QP's error is queued before the disconnect that it caused.
      async_.Drain();
      if (!event) break;
      if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        adapter_->events.FailDevice(info().name, "the device was removed");
      }
      adapter_->cm.Dispatch(*std::move(event));
    }
    return adapter_->events.Pop();
  }

  Time Now() override { return MonotonicNow(); }

  std::shared_ptr<transport::Notifier> CreateNotifier() override {
    return transport::CreateRealTimeNotifier();
  }

  absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) override {
    // Notifications are taken here and not in NextEvent, where another thread could take the one
    // that was to wake the service.
    return StartServiceThread(
        [this, function = std::move(function)] {
          completions_.Drain();
          return function();
        },
        {adapter_->events.fd()});
  }

 private:
  std::unique_ptr<Adapter> adapter_;
  AsyncEvents async_;
  CompletionChannel completions_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<transport::Device>> OpenDevice(const std::string& instance_data) {
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<Adapter> adapter, Adapter::Open(instance_data));
  FAUX_ASSIGN_OR_RETURN(CompletionChannel completions, CompletionChannel::Open(*adapter));
  return std::make_unique<Device>(std::move(adapter), std::move(completions));
}

}  // namespace fauxband::verbs

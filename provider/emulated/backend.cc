// libdaplfaux.so.2: the provider on the emulator. The instance data is a device's name.

#include "provider/core/backend.h"

#include "absl/strings/ascii.h"
#include "emu/checks/checker.h"
#include "emu/simulation.h"
#include "provider/emulated/connections.h"
#include "provider/emulated/context.h"
#include "provider/emulated/resources.h"
#include "provider/emulated/virtual_time.h"
#include "provider/transport/real_time.h"

namespace fauxband::emulated {
namespace {

transport::DeviceInfo Describe(emu::Emulator& emulator, emu::Adapter& adapter) {
  const emu::Emulator::Call call(emulator);
  const emu::Features& features = adapter.profile().features;
  return {
      .name = adapter.name(),
      .vendor = "Fauxband emulator, profile " + adapter.profile().name,
      .address = emu::AddressOf(adapter.index()),
      .limits = adapter.attributes(),
      .port = adapter.port().attributes(),
      .max_private_data = emu::kReqData,
      // Copying at the post would hide a consumer that reuses a buffer too early.
      .max_inline_data = 0,
      .has_immediate_data = features.immediate_data,
      .has_datagrams = features.ud,
      .has_send_with_invalidate = features.send_with_invalidate,
      .read_needs_remote_write = false,
      // A sleeper is reached through three threads.
      .polls_before_sleep = emulator.simulator() != nullptr ? 0 : 2048,
      .idler = {[](void* argument) { return static_cast<emu::Emulator*>(argument)->Idle(); },
                &emulator},
  };
}

// A service that the emulator's callbacks wake for as long as it exists. Make it within a Call.
class AttachedService final : public transport::Service {
 public:
  AttachedService(Context& context, std::unique_ptr<transport::Service> service)
      : context_(context), service_(std::move(service)) {
    context_.set_service(service_.get());
  }

  ~AttachedService() override {
    const auto call = context_.Call();
    context_.set_service(nullptr);
  }

  void Request() override { service_->Request(); }

 private:
  Context& context_;
  const std::unique_ptr<transport::Service> service_;
};

class Device final : public transport::Device {
 public:
  Device(emu::Emulator& emulator, emu::Adapter& adapter)
      : simulation_(emu::Simulation::Hold(emulator)),
        context_(emulator, adapter),
        info_(Describe(emulator, adapter)) {
    CountAsOpen(1);
  }

  ~Device() override {
    CountAsOpen(-1);
    const auto call = context_.Call();
    context_.adapter().Unsubscribe(subscription_);
  }

  const transport::DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<transport::ProtectionDomain>> CreatePd() override {
    return emulated::CreatePd(context_);
  }

  absl::StatusOr<std::unique_ptr<transport::CompletionQueue>> CreateCq(uint32_t capacity) override {
    return emulated::CreateCq(context_, capacity);
  }

  absl::StatusOr<std::unique_ptr<transport::Listener>> Listen(transport::Tag tag,
                                                              uint16_t port) override {
    return emulated::Listen(context_, tag, port);
  }

  absl::StatusOr<std::unique_ptr<transport::Connection>> Connect(
      const SocketAddress& remote, const transport::ConnectionOffer& offer) override {
    return emulated::Connect(context_, remote, offer);
  }

  std::optional<transport::Event> NextEvent() override { return context_.NextEvent(); }

  Time Now() override { return context_.emulator().Now(); }

  std::shared_ptr<transport::Notifier> CreateNotifier() override {
    emu::Simulator* simulator = context_.emulator().simulator();
    if (simulator == nullptr) return transport::CreateRealTimeNotifier();
    return std::make_shared<VirtualNotifier>(*simulator);
  }

  absl::StatusOr<std::unique_ptr<transport::Service>> StartService(
      transport::ServiceFunction function) override {
    std::unique_ptr<transport::Service> service;
    if (emu::Simulator* simulator = context_.emulator().simulator()) {
      service = std::make_unique<VirtualService>(*simulator, std::move(function));
    } else {
      FAUX_ASSIGN_OR_RETURN(service, transport::StartServiceThread(std::move(function), {}));
    }
    const auto call = context_.Call();
    subscription_ = context_.adapter().Subscribe([this](ibv_event_type event) {
      if (event == IBV_EVENT_PORT_ERR) context_.Push(transport::Event::Kind::kPortDown, 0);
      if (event == IBV_EVENT_DEVICE_FATAL) context_.Push(transport::Event::Kind::kDeviceFailed, 0);
    });
    return std::make_unique<AttachedService>(context_, std::move(service));
  }

 private:
  void CountAsOpen(int change) const {
    emu::Checker* checker = context_.emulator().checker();
    if (checker != nullptr) checker->Count(emu::HeldResource::kInterfaceAdapter, change);
  }

  const std::shared_ptr<void> simulation_;
  Context context_;
  const transport::DeviceInfo info_;
  int subscription_ = -1;
};

absl::StatusOr<std::unique_ptr<transport::Device>> Open(const std::string& instance_data) {
  FAUX_ASSIGN_OR_RETURN(emu::Emulator * emulator, emu::Emulator::Current());
  FAUX_ASSIGN_OR_RETURN(emu::Adapter * adapter,
                        emulator->FindAdapter(absl::StripAsciiWhitespace(instance_data)));
  {
    const emu::Emulator::Call call(*emulator);
    FAUX_RETURN_IF_ERROR(adapter->Admit("ibv_open_device"));
  }
  return std::make_unique<Device>(*emulator, *adapter);
}

}  // namespace
}  // namespace fauxband::emulated

const fauxband::transport::Backend& fauxband::provider::LinkedBackend() {
  static constexpr transport::Backend kBackend = {"Fauxband on its emulator", emulated::Open};
  return kBackend;
}

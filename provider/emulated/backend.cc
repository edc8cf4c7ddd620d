// libdaplfaux.so.2: the provider on the emulator. The instance data is a device's name, and then
// perhaps a port's number.

#include "provider/core/backend.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "emu/checks/checker.h"
#include "emu/hca/capacity.h"
#include "provider/emulated/connections.h"
#include "provider/emulated/context.h"
#include "provider/emulated/resources.h"
#include "provider/transport/real_time.h"

namespace fauxband::emulated {
namespace {

constexpr transport::CallObserver kSwitchPoints = {emu::cooperation::EnterCall,
                                                   emu::cooperation::LeaveCall};

transport::DeviceInfo Describe(const Context& context) {
  emu::Emulator& emulator = context.emulator();
  const emu::Adapter& adapter = context.adapter();
  const emu::Emulator::Lock lock(emulator);
  const emu::Features& features = adapter.profile().features;
  ibv_device_attr limits = adapter.attributes();
  limits.max_qp_wr = emu::DeepestSendQueue(adapter.profile(), {.max_send_sge = 1});
  if (adapter.profile().quirks.cannot_allocate_windows) limits.max_mw = 0;
  return {
      .name = adapter.name(),
      .vendor = "Fauxband emulator, profile " + adapter.profile().name,
      .address = context.port().address(),
      .limits = limits,
      .port = context.port().attributes(),
      // On the wire a request has rdma_cm's header, so that other providers can take it.
      .max_private_data = static_cast<uint32_t>(emulator.topology().IsOnWire(context.port().id())
                                                    ? emu::kReqDataAfterIpHeader
                                                    : emu::kReqData),
      // Copying at the post would hide a consumer that reuses a buffer too early.
      .max_inline_data = 0,
      .has_immediate_data = features.immediate_data,
      .has_datagrams = features.ud,
      .has_send_with_invalidate = features.send_with_invalidate,
      .read_needs_remote_write = adapter.profile().is_iwarp(),
      .missing_receive_is_fatal = adapter.profile().is_iwarp(),
      .polls_before_sleep = emulator.polls_before_sleep(),
      .idler = {[](void* argument) { return static_cast<emu::Emulator*>(argument)->Idle(); },
                &emulator},
      .call_observer = emulator.is_supervised() ? &kSwitchPoints : nullptr,
  };
}

// Leaves it to the emulator whether a wait sleeps, or lets virtual time pass.
class EmulatorNotifier final : public transport::Notifier {
 public:
  explicit EmulatorNotifier(emu::Emulator& emulator) : emulator_(emulator) {}

  uint32_t epoch() const override { return futex_->epoch(); }
  void NotifyAll() override { futex_->NotifyAll(); }
  Wakeup Wait(uint32_t epoch, Time deadline) override {
    return emulator_.Wait([&] { return futex_->epoch() != epoch; }, deadline,
                          [&] { return futex_->Wait(epoch, deadline); });
  }

 private:
  emu::Emulator& emulator_;
  const std::shared_ptr<transport::Notifier> futex_ = transport::CreateRealTimeNotifier();
};

// A service that the emulator's callbacks wake for as long as it exists.
class AttachedService final : public Service {
 public:
  AttachedService(Context& context, std::unique_ptr<Service> service)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock)
      : context_(context), service_(std::move(service)) {
    context_.set_service(service_.get());
  }

  ~AttachedService() override {
    const emu::Emulator::Lock lock(context_.emulator());
    context_.set_service(nullptr);
  }

  void Request() override { service_->Request(); }

 private:
  Context& context_;
  const std::unique_ptr<Service> service_;
};

class Device final : public transport::Device {
 public:
  Device(emu::Emulator& emulator, emu::Adapter& adapter, const emu::DevicePort& port)
      : hold_(emulator.Hold()), context_(emulator, adapter, port), info_(Describe(context_)) {
    CountAsOpen(1);
  }

  ~Device() override {
    CountAsOpen(-1);
    const emu::Emulator::Lock lock(context_.emulator());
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
    return std::make_shared<EmulatorNotifier>(context_.emulator());
  }

  absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) override {
    FAUX_ASSIGN_OR_RETURN(auto service, context_.emulator().StartService(std::move(function)));
    const emu::Emulator::Lock lock(context_.emulator());
    subscription_ = context_.adapter().Subscribe(
        [this](ibv_event_type event, uint8_t port) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
          if (event == IBV_EVENT_PORT_ERR && port == context_.port().number())
            context_.Push(transport::Event::Kind::kPortDown, 0);
          if (event == IBV_EVENT_DEVICE_FATAL)
            context_.Push(transport::Event::Kind::kDeviceFailed, 0);
        });
    return std::make_unique<AttachedService>(context_, std::move(service));
  }

 private:
  void CountAsOpen(int change) const {
    emu::Checker* checker = context_.emulator().checker();
    if (checker != nullptr) checker->Count(emu::HeldResource::kInterfaceAdapter, change);
  }

  const std::shared_ptr<void> hold_;
  Context context_;
  const transport::DeviceInfo info_;
  int subscription_ = -1;
};

absl::StatusOr<std::unique_ptr<transport::Device>> Open(const std::string& instance_data) {
  FAUX_ASSIGN_OR_RETURN(emu::Emulator * emulator, emu::Emulator::Current());
  const std::pair<std::string, std::string> words = absl::StrSplit(
      absl::StripAsciiWhitespace(instance_data), absl::MaxSplits(absl::ByAnyChar(" \t"), 1));
  FAUX_ASSIGN_OR_RETURN(emu::Adapter * adapter, emulator->FindAdapter(words.first));
  uint32_t port = 1;
  if (!words.second.empty() && !absl::SimpleAtoi(words.second, &port)) {
    return ErrnoError(EINVAL, "expected a port's number after the device's name, not \"%s\"",
                      words.second);
  }
  FAUX_RETURN_IF_ERROR(adapter->CheckPort(port));
  {
    const emu::Emulator::Lock lock(*emulator);
    FAUX_RETURN_IF_ERROR(adapter->Admit("ibv_open_device"));
  }
  return std::make_unique<Device>(*emulator, *adapter, adapter->port(static_cast<int>(port)));
}

}  // namespace
}  // namespace fauxband::emulated

const fauxband::transport::Backend& fauxband::provider::LinkedBackend() {
  static constexpr transport::Backend kBackend = {"Fauxband on its emulator", emulated::Open};
  return kBackend;
}

#include "provider/emulated/resources.h"

#include <atomic>

#include "emu/hca/address_handle.h"
#include "emu/hca/qp_states.h"

namespace fauxband::emulated {
namespace {

using Kind = transport::Event::Kind;

// An object of the transport that holds one of the emulator's.
template <typename Interface, typename T>
class Wrapper : public Interface {
 public:
  using Emulated = T;

  Wrapper(Context& context, std::unique_ptr<T> object) : object_(context, std::move(object)) {}

  T& object() const { return *object_; }

 protected:
  Context& context() const { return object_.context(); }

 private:
  Owned<T> object_;
};

template <typename W, typename... Args>
absl::StatusOr<std::unique_ptr<W>> Make(Context& context, Args&&... args) {
  const emu::Emulator::Lock lock(context.emulator());
  FAUX_ASSIGN_OR_RETURN(auto object, W::Emulated::Create(std::forward<Args>(args)...));
  return std::make_unique<W>(context, std::move(object));
}

class MemoryRegion final : public Wrapper<transport::MemoryRegion, emu::MemoryRegion> {
 public:
  using Wrapper::Wrapper;

  uint32_t lkey() const override { return object().lkey(); }
  uint32_t rkey() const override { return object().rkey(); }
};

class MemoryWindow final : public Wrapper<transport::MemoryWindow, emu::MemoryWindow> {
 public:
  using Wrapper::Wrapper;

  // That of the last bind that was posted, which the adapter may not have reached yet.
  uint32_t key = object().rkey();
};

class AddressHandle final : public Wrapper<transport::AddressHandle, emu::AddressHandle> {
 public:
  using Wrapper::Wrapper;

  ibv_ah* get() override { return object().get(); }
};

class CompletionQueue final : public Wrapper<transport::CompletionQueue, emu::CompletionQueue> {
 public:
  using Wrapper::Wrapper;

  // An overrun has been reported as an event.
  int Poll(std::span<ibv_wc> completions) override {
    return context().emulator().Poll(object(), completions).value_or(0);
  }
  void Arm(bool solicited_only) override { context().emulator().Arm(object(), solicited_only); }
  bool TakeNotification() override { return *fired && fired->exchange(false); }

  std::shared_ptr<std::atomic<bool>> fired;
};

class SharedReceiveQueue final
    : public Wrapper<transport::SharedReceiveQueue, emu::SharedReceiveQueue> {
 public:
  using Wrapper::Wrapper;

  absl::Status Post(const ibv_recv_wr& request) override {
    return context().Run([&] { return object().Post(request); });
  }

  absl::Status Resize(uint32_t depth) override {
    return context().Run([&] { return object().Modify({.max_wr = depth}, IBV_SRQ_MAX_WR); });
  }
};

class QueuePair final : public Wrapper<transport::QueuePair, emu::QueuePair> {
 public:
  using Wrapper::Wrapper;

  absl::Status Start() {
    const uint8_t port = context().port().number();
    if (object().type() == IBV_QPT_RC) return Apply(emu::ReliableInit(emu::kAllRemoteAccess, port));
    for (const emu::QpChange& change : emu::DatagramStart(kDatagramQkey, port)) {
      FAUX_RETURN_IF_ERROR(Apply(change));
    }
    return absl::OkStatus();
  }

  uint32_t number() const override { return object().number(); }

  absl::Status PostSend(const ibv_send_wr& request) override {
    return context().Run([&] { return object().PostSend(request); });
  }

  absl::Status PostReceive(const ibv_recv_wr& request) override {
    return context().Run([&] { return object().PostReceive(request); });
  }

  absl::StatusOr<uint32_t> PostBind(transport::MemoryWindow& window,
                                    const transport::WindowBinding& binding) override {
    uint32_t& key = static_cast<MemoryWindow&>(window).key;
    const emu::Binding wanted = {
        .window_key = key,
        .new_key = ibv_inc_rkey(key),
        .region_lkey = binding.region != nullptr ? binding.region->lkey() : 0,
        .access = binding.access,
        .address = binding.address,
        .length = binding.length};
    FAUX_RETURN_IF_ERROR(context().Run(
        [&] { return object().PostBind(binding.wr_id, binding.send_flags, wanted); }));
    return key = ibv_inc_rkey(key);
  }

  void Stop() override { Apply({{.qp_state = IBV_QPS_ERR}, IBV_QP_STATE}).IgnoreError(); }
  absl::Status Recover() override { return Apply({{.qp_state = IBV_QPS_RTS}, IBV_QP_STATE}); }

 private:
  absl::Status Apply(const emu::QpChange& change) {
    return context().Run([&] { return object().Modify(change.attributes, change.mask); });
  }
};

bool IsError(ibv_event_type event) {
  return event == IBV_EVENT_QP_FATAL || event == IBV_EVENT_QP_REQ_ERR ||
         event == IBV_EVENT_QP_ACCESS_ERR || event == IBV_EVENT_SRQ_ERR ||
         event == IBV_EVENT_CQ_ERR;
}

emu::EventHandler ReportErrorsAs(Context& context, Kind kind, transport::Tag tag) {
  return [&context, kind, tag](ibv_event_type event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (IsError(event)) context.Push(kind, tag);
  };
}

class ProtectionDomain final : public Wrapper<transport::ProtectionDomain, emu::ProtectionDomain> {
 public:
  using Wrapper::Wrapper;

  absl::StatusOr<std::unique_ptr<transport::MemoryRegion>> Register(void* address, uint64_t length,
                                                                    unsigned access) override {
    return Make<MemoryRegion>(
        context(), object(),
        emu::RegionSpec{address, length, reinterpret_cast<uintptr_t>(address), access});
  }

  absl::StatusOr<std::unique_ptr<transport::MemoryWindow>> CreateWindow(ibv_mw_type type) override {
    return Make<MemoryWindow>(context(), object(), type);
  }

  absl::StatusOr<std::unique_ptr<transport::AddressHandle>> CreateAddressHandle(
      const ibv_ah_attr& path) override {
    return Make<AddressHandle>(context(), object(), path);
  }

  absl::StatusOr<std::unique_ptr<transport::SharedReceiveQueue>> CreateSrq(
      transport::Tag tag, uint32_t depth, uint32_t segments) override {
    return Make<SharedReceiveQueue>(
        context(), object(),
        emu::SharedReceiveQueue::Spec{depth, segments,
                                      ReportErrorsAs(context(), Kind::kSrqError, tag)});
  }

  absl::StatusOr<std::unique_ptr<transport::QueuePair>> CreateQp(
      const transport::QueuePairSpec& spec) override {
    auto* const srq = static_cast<SharedReceiveQueue*>(spec.srq);
    emu::QueuePair::Spec emulated = {
        .type = spec.type,
        .send_cq = &static_cast<CompletionQueue*>(spec.send_cq)->object(),
        .receive_cq = &static_cast<CompletionQueue*>(spec.receive_cq)->object(),
        .srq = srq != nullptr ? &srq->object() : nullptr,
        .capacity = spec.capacity};
    emulated.on_event = ReportErrorsAs(context(), Kind::kQpError, spec.tag);
    FAUX_ASSIGN_OR_RETURN(auto qp, Make<QueuePair>(context(), object(), std::move(emulated)));
    FAUX_RETURN_IF_ERROR(qp->Start());
    return qp;
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<transport::ProtectionDomain>> CreatePd(Context& context) {
  return Make<ProtectionDomain>(context, context.adapter());
}

absl::StatusOr<std::unique_ptr<transport::CompletionQueue>> CreateCq(Context& context,
                                                                     uint32_t capacity) {
  const auto fired = std::make_shared<std::atomic<bool>>(false);
  emu::CompletionQueue::Spec spec = {.capacity = static_cast<int>(capacity)};
  spec.on_completion = [&context, fired]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    *fired = true;
    context.WakeService();
  };
  spec.on_event = ReportErrorsAs(context, Kind::kCqOverrun, 0);
  FAUX_ASSIGN_OR_RETURN(auto cq,
                        Make<CompletionQueue>(context, context.adapter(), std::move(spec)));
  cq->fired = fired;
  return cq;
}

emu::QueuePair& Unwrap(transport::QueuePair& qp) { return static_cast<QueuePair&>(qp).object(); }

}  // namespace fauxband::emulated

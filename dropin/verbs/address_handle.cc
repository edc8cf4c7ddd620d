#include "emu/hca/address_handle.h"

#include "dropin/verbs/memory.h"

namespace fauxband::dropin {
namespace {

class Ah final : public Object, public ibv_ah {
 public:
  static constexpr Kind kKind = Kind::kAh;

  explicit Ah(Context& owner) : Object(kKind, owner), ibv_ah{.context = owner.abi()} {}

  absl::Status Init(Pd& domain, const ibv_ah_attr& path)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    FAUX_ASSIGN_OR_RETURN(ah_, emu::AddressHandle::Create(domain.emulated(), path));
    // The adapter finds it by this number when a request names it.
    IssueHandle(handle, ah_->get()->handle);
    pd = domain.abi();
    return absl::OkStatus();
  }

  ibv_ah* abi() { return this; }

 private:
  std::unique_ptr<emu::AddressHandle> ah_;
};

absl::StatusOr<ibv_ah_attr> ReplyPath(const Context& context, uint8_t port_number, const ibv_wc* wc,
                                      const ibv_grh* grh) {
  FAUX_ASSIGN_OR_RETURN(const emu::DevicePort* port, context.FindPort(port_number));
  FAUX_RETURN_IF_ERROR(CheckGiven(wc, "wc"));
  const EmulatorLock lock(context.emulator());
  return port->ReplyPath(*wc, grh);
}

}  // namespace

extern "C" {

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_ah*> {
    FAUX_ASSIGN_OR_RETURN(Pd * domain, Find<Pd>(pd));
    FAUX_RETURN_IF_ERROR(CheckGiven(attr, "attr"));
    return Create<Ah>(domain->owner(), *domain, *attr);
  });
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port_num) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_ah*> {
    FAUX_ASSIGN_OR_RETURN(Pd * domain, Find<Pd>(pd));
    FAUX_ASSIGN_OR_RETURN(const ibv_ah_attr path, ReplyPath(domain->owner(), port_num, wc, grh));
    return Create<Ah>(domain->owner(), *domain, path);
  });
}

int ibv_init_ah_from_wc(ibv_context* context, uint8_t port_num, ibv_wc* wc, ibv_grh* grh,
                        ibv_ah_attr* ah_attr) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Context* owner, Find<Context>(context));
    FAUX_RETURN_IF_ERROR(CheckGiven(ah_attr, "ah_attr"));
    FAUX_ASSIGN_OR_RETURN(*ah_attr, ReplyPath(*owner, port_num, wc, grh));
    return absl::OkStatus();
  });
}

int ibv_destroy_ah(ibv_ah* ah) {
  return ReturnErrno(__func__, [&] { return Destroy<Ah>(ah); });
}

// A device's MAC address is the one that its GUID extends (EUI-64).
int ibv_resolve_eth_l2_from_gid(ibv_context* context, ibv_ah_attr* attr,
                                uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t* vid) {
  return -ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Context* owner, Find<Context>(context));
    FAUX_RETURN_IF_ERROR(CheckGiven(attr, "attr"));
    FAUX_RETURN_IF_ERROR(CheckGiven(eth_mac, "eth_mac"));
    FAUX_ASSIGN_OR_RETURN(const emu::DevicePort* port, owner->FindPort(attr->port_num));
    if (!port->is_ethernet()) return ErrnoError(EINVAL, "the port's link layer is not Ethernet");
    const emu::PortId device = port->Route(*attr);
    if (device == emu::kNoPort) return ErrnoError(EHOSTUNREACH, "no device has that GID");
    const uint64_t guid = owner->emulator().topology().GuidOf(device);
    for (const int byte : {7, 6, 5, 2, 1, 0}) *eth_mac++ = static_cast<uint8_t>(guid >> 8 * byte);
    constexpr uint16_t kNoVlan = 0xffff;
    if (vid != nullptr) *vid = kNoVlan;
    return absl::OkStatus();
  });
}

}  // extern "C"

}  // namespace fauxband::dropin

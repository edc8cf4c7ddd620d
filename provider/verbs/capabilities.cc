#include "provider/verbs/capabilities.h"

#include <algorithm>
#include <thread>

#include "provider/verbs/errors.h"
#include "provider/verbs/handles.h"

namespace fauxband::verbs {
namespace {

// A REQ has 92 bytes of private data, of which rdma_cm takes 36. A REP and a REJ have more.
constexpr uint32_t kInfinibandPrivateData = 56;
// The kernel stores the length in one byte. MPA's read depths and our reject header take 4 each.
constexpr uint32_t kIwarpPrivateData = 255 - 4 - 4;

// Each slot of a send queue grows to hold inline data, so more than this costs more than it saves.
constexpr uint32_t kMostUsefulInlineData = 256;

// Software drivers report far more, and would take long to make such a queue.
constexpr int kDeepestProbedQueue = 32768;

// Finds out by trying what no query tells, or what drivers report wrongly.
class Prober {
 public:
  static absl::Status Correct(ibv_context& context, transport::DeviceInfo& info) {
    Prober prober;
    FAUX_ASSIGN_OR_RETURN(prober.pd_, Create<UniquePd>("create a protection domain",
                                                       [&] { return ibv_alloc_pd(&context); }));
    FAUX_ASSIGN_OR_RETURN(prober.cq_, Create<UniqueCq>("create a completion queue", [&] {
                            return ibv_create_cq(&context, 2, nullptr, nullptr, 0);
                          }));
    FAUX_ASSIGN_OR_RETURN(info.max_inline_data, prober.FindInlineData());
    // mlx5 counts max_qp_wr in blocks, of which even the smallest request may take several.
    int& depth = info.limits.max_qp_wr;
    while (depth > 1 && depth <= kDeepestProbedQueue &&
           ErrnoOf(prober.TryQp(depth, 0).status()) == EINVAL)
      depth /= 2;
    // bnxt_re reports the windows that only the kernel can have.
    if (info.limits.max_mw > 0 && prober.LacksWindows(info.limits.device_cap_flags))
      info.limits.max_mw = 0;
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<ibv_qp_cap> TryQp(uint32_t depth, uint32_t inline_size) const {
    ibv_qp_init_attr attributes = {.send_cq = cq_.get(),
                                   .recv_cq = cq_.get(),
                                   .cap = {.max_send_wr = depth,
                                           .max_recv_wr = 1,
                                           .max_send_sge = 1,
                                           .max_recv_sge = 1,
                                           .max_inline_data = inline_size},
                                   .qp_type = IBV_QPT_RC};
    FAUX_RETURN_IF_ERROR(Create<UniqueQp>("create a queue pair", [&] {
                           return ibv_create_qp(pd_.get(), &attributes);
                         }).status());
    return attributes.cap;
  }

  absl::StatusOr<uint32_t> FindInlineData() const {
    for (uint32_t size = kMostUsefulInlineData;; size = size > 16 ? size / 2 : 0) {
      const absl::StatusOr<ibv_qp_cap> granted = TryQp(1, size);
      if (granted.ok()) return std::min(size, granted->max_inline_data);
      if (size == 0) return granted.status();
    }
  }

  bool LacksWindows(unsigned flags) const {
    const ibv_mw_type type = (flags & IBV_DEVICE_MEM_WINDOW) != 0 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2;
    const auto window =
        Create<UniqueMw>("create a memory window", [&] { return ibv_alloc_mw(pd_.get(), type); });
    return !window.ok() && ErrnoOf(window.status()) != ENOMEM;
  }

  UniquePd pd_;
  UniqueCq cq_;
};

// A software driver or the peer process may need this core. A yield delays the next poll, so only
// some of the empty polls yield.
bool YieldNowAndThen(void* /*argument*/) {
  constexpr unsigned kPeriod = 32;
  thread_local unsigned calls = 0;
  if (++calls % kPeriod != 0) return false;
  std::this_thread::yield();
  return true;
}

}  // namespace

absl::StatusOr<transport::DeviceInfo> QueryCapabilities(ibv_context& context, uint8_t port) {
  transport::DeviceInfo info = {.name = context.device->name};
  int error = ErrnoFrom([&] { return ibv_query_device(&context, &info.limits); });
  if (error == 0) error = ErrnoFrom([&] { return ibv_query_port(&context, port, &info.port); });
  if (error != 0) return CallError(error, "query " + info.name);

  const bool iwarp = context.device->transport_type == IBV_TRANSPORT_IWARP;
  const bool ethernet = info.port.link_layer == IBV_LINK_LAYER_ETHERNET;
  const char* const transport = iwarp ? "iWARP" : (ethernet ? "RoCE" : "InfiniBand");
  info.vendor = absl::StrFormat("%s vendor 0x%06x part %d", transport, info.limits.vendor_id,
                                info.limits.vendor_part_id);
  info.max_private_data = iwarp ? kIwarpPrivateData : kInfinibandPrivateData;
  FAUX_RETURN_IF_ERROR(Prober::Correct(context, info));
  info.has_immediate_data = !iwarp;
  // Old drivers report a max_ah of 0 for no limit.
  info.has_datagrams = !iwarp && (info.limits.max_ah > 0 || info.limits.max_mcast_grp > 0);
  info.has_send_with_invalidate =
      (info.limits.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) != 0;
  info.read_needs_remote_write = iwarp;
  info.missing_receive_is_fatal = iwarp;
  // This many polls cost about as much as sleeping does: an interrupt and two wake-ups.
  info.polls_before_sleep = 1024;
  info.idler.function = YieldNowAndThen;
  return info;
}

}  // namespace fauxband::verbs

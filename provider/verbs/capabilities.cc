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

// No verbs query reports the limit on inline data, so this finds it by creating QPs.
absl::StatusOr<uint32_t> ProbeInlineData(ibv_context& context) {
  FAUX_ASSIGN_OR_RETURN(const UniquePd pd, Create<UniquePd>("create a protection domain", [&] {
                          return ibv_alloc_pd(&context);
                        }));
  FAUX_ASSIGN_OR_RETURN(const UniqueCq cq, Create<UniqueCq>("create a completion queue", [&] {
                          return ibv_create_cq(&context, 2, nullptr, nullptr, 0);
                        }));
  for (uint32_t size = kMostUsefulInlineData;; size = size > 16 ? size / 2 : 0) {
    ibv_qp_init_attr attributes = {.send_cq = cq.get(),
                                   .recv_cq = cq.get(),
                                   .cap = {.max_send_wr = 1,
                                           .max_recv_wr = 1,
                                           .max_send_sge = 1,
                                           .max_recv_sge = 1,
                                           .max_inline_data = size},
                                   .qp_type = IBV_QPT_RC};
    const auto qp = Create<UniqueQp>("create a queue pair",
                                     [&] { return ibv_create_qp(pd.get(), &attributes); });
    if (qp.ok()) return std::min(size, attributes.cap.max_inline_data);
    if (size == 0) return qp.status();
  }
}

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
  FAUX_ASSIGN_OR_RETURN(info.max_inline_data, ProbeInlineData(context));
  info.has_immediate_data = !iwarp;
  info.has_datagrams = !iwarp && info.limits.max_ah > 0;
  info.has_send_with_invalidate =
      (info.limits.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) != 0;
  info.read_needs_remote_write = iwarp;
  // This many polls cost about as much as sleeping does: an interrupt and two wake-ups.
  info.polls_before_sleep = 1024;
  info.idler.function = YieldNowAndThen;
  return info;
}

}  // namespace fauxband::verbs

// What a program can ask about a device and its port.

#include <arpa/inet.h>
#include <net/if.h>

#include <algorithm>
#include <cstring>

#include "base/newer_verbs.h"
#include "dropin/verbs/context.h"

#undef ibv_query_port

namespace fauxband::dropin {
namespace {

// The device's clock counts nanoseconds.
constexpr uint64_t kClockKilohertz = 1'000'000;

// The caller's struct may be older and shorter than ours, or newer and longer.
template <typename T>
absl::Status CopyOut(const T& value, void* to, size_t size) {
  FAUX_RETURN_IF_ERROR(CheckGiven(to, "the place for the answer"));
  std::memset(to, 0, size);
  std::memcpy(to, &value, std::min(size, sizeof value));
  return absl::OkStatus();
}

// A copy, as it is now.
absl::StatusOr<emu::DevicePort> PortOf(const Context& context, uint32_t port_number) {
  FAUX_ASSIGN_OR_RETURN(const emu::DevicePort* port, context.FindPort(port_number));
  const GuestScope guest;
  absl::StatusOr<emu::DevicePort> copy = context.emulator().AsOfNow([port] { return *port; });
  FAUX_RETURN_IF_ERROR(context.CheckPresent());
  return copy;
}

absl::StatusOr<emu::DevicePort> FindPort(ibv_context* context, uint32_t port_number) {
  FAUX_ASSIGN_OR_RETURN(const Context* found, Find<Context>(context));
  return PortOf(*found, port_number);
}

absl::Status QueryPort(ibv_context* context, uint32_t port_number, void* attributes, size_t size) {
  FAUX_ASSIGN_OR_RETURN(const Context* found, Find<Context>(context));
  FAUX_ASSIGN_OR_RETURN(const emu::DevicePort* port, found->FindPort(port_number));
  const GuestScope guest;
  const ibv_port_attr now = found->emulator().QueryPort(*port);
  FAUX_RETURN_IF_ERROR(found->CheckPresent());
  return CopyOut(now, attributes, size);
}

ibv_odp_caps OnDemandCapabilities(const emu::Features& has) {
  const uint32_t datagram = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV |
                            (has.srq ? unsigned{IBV_ODP_SUPPORT_SRQ_RECV} : 0);
  const uint32_t connected = datagram | IBV_ODP_SUPPORT_WRITE;
  return {
      .general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
      .per_transport_caps = {.rc_odp_caps = connected | IBV_ODP_SUPPORT_READ |
                                            (has.atomics ? unsigned{IBV_ODP_SUPPORT_ATOMIC} : 0),
                             .uc_odp_caps = has.uc ? connected : 0,
                             .ud_odp_caps = has.ud ? datagram : 0}};
}

absl::Status QueryDevice(ibv_context* context, void* attributes, size_t size) {
  FAUX_ASSIGN_OR_RETURN(const Context* found, Find<Context>(context));
  FAUX_RETURN_IF_ERROR(found->CheckPresent());
  const ibv_device_attr basic = found->adapter().attributes();
  const emu::Features& has = found->adapter().profile().features;
  return CopyOut(
      ibv_device_attr_ex{
          .orig_attr = basic,
          .odp_caps = has.on_demand_paging ? OnDemandCapabilities(has) : ibv_odp_caps{},
          .completion_timestamp_mask = INT64_MAX,
          .hca_core_clock = kClockKilohertz,
          .device_cap_flags_ex = basic.device_cap_flags | (has.flush ? kDeviceFlush : 0) |
                                 (has.atomic_write ? kDeviceAtomicWrite : 0),
          .phys_port_cnt_ex = basic.phys_port_cnt},
      attributes, size);
}

absl::Status QueryClock(ibv_context* context, ibv_values_ex* values) {
  FAUX_ASSIGN_OR_RETURN(const Context* found, Find<Context>(context));
  FAUX_RETURN_IF_ERROR(CheckGiven(values, "values"));
  if ((values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK) != 0) {
    return ErrnoError(EINVAL, "comp_mask %#x has unknown bits", values->comp_mask);
  }
  // As on hardware, all ticks are in tv_nsec, where they compare with a completion's timestamp.
  values->raw_clock = {.tv_nsec = found->emulator().Now().count()};
  return absl::OkStatus();
}

// ENODATA for an empty entry.
absl::StatusOr<ibv_gid_entry> GidEntry(const emu::DevicePort& port, int64_t index) {
  const uint32_t entries = port.limits().gid_tbl_len;
  if (index < 0 || index >= entries) {
    return ErrnoError(EINVAL, "there is no GID index %d; the table has %d entries", index, entries);
  }
  const std::optional<ibv_gid> gid = port.Gid(index);
  if (!gid.has_value()) return ErrnoError(ENODATA, "GID entry %d is empty", index);
  return ibv_gid_entry{.gid = *gid,
                       .gid_index = static_cast<uint32_t>(index),
                       .port_num = port.number(),
                       .gid_type = port.GidType(index),
                       .ndev_ifindex = port.is_ethernet() ? if_nametoindex(port.interface()) : 0};
}

// The older queries show an empty entry as zeros.
absl::StatusOr<ibv_gid_entry> GidEntryOrZeros(ibv_context* context, uint8_t port, int64_t index) {
  FAUX_ASSIGN_OR_RETURN(const emu::DevicePort found, FindPort(context, port));
  absl::StatusOr<ibv_gid_entry> entry = GidEntry(found, index);
  return ErrnoOf(entry.status()) == ENODATA ? ibv_gid_entry{} : entry;
}

absl::Status CheckGidQuery(uint32_t flags, size_t entry_size) {
  if (flags != 0) return ErrnoError(EINVAL, "flags is %#x, and must be 0", flags);
  if (entry_size >= sizeof(ibv_gid_entry)) return absl::OkStatus();
  return ErrnoError(EINVAL, "a GID entry does not fit in %d bytes", entry_size);
}

}  // namespace

void AddQueryCalls(verbs_context& verbs) {
  verbs.query_port = [](ibv_context* context, uint8_t port, ibv_port_attr* attr, size_t size) {
    return ReturnErrno("ibv_query_port", [&] { return QueryPort(context, port, attr, size); });
  };
  verbs.query_device_ex = [](ibv_context* context, const ibv_query_device_ex_input*,
                             ibv_device_attr_ex* attr, size_t size) {
    return ReturnErrno("ibv_query_device_ex", [&] { return QueryDevice(context, attr, size); });
  };
  verbs.query_rt_values = [](ibv_context* context, ibv_values_ex* values) {
    return ReturnErrno("ibv_query_rt_values_ex", [&] { return QueryClock(context, values); });
  };
  verbs.context.ops._compat_query_device = ibv_query_device;
  verbs.context.ops._compat_query_port = ibv_query_port;
}

extern "C" {

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  return ReturnErrno(__func__,
                     [&] { return QueryDevice(context, device_attr, sizeof *device_attr); });
}

int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  constexpr size_t kOriginalSize = offsetof(ibv_port_attr, port_cap_flags2);
  return ReturnErrno(__func__,
                     [&] { return QueryPort(context, port_num, port_attr, kOriginalSize); });
}

// In units of 100 Mb/s.
int ibv_query_port_speed(ibv_context* context, uint32_t port_num, uint64_t* port_speed) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const emu::DevicePort found, FindPort(context, port_num));
    const emu::Profile& profile = found.profile();
    return CopyOut(uint64_t{profile.active_width} * profile.active_speed_mbps / 100, port_speed,
                   sizeof *port_speed);
  });
}

int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const ibv_gid_entry entry, GidEntryOrZeros(context, port_num, index));
    return CopyOut(entry.gid, gid, sizeof *gid);
  });
}

// Private to rdma-core, whose own tools use it. `type` is 1 for RoCE v2, and otherwise 0.
int ibv_query_gid_type(ibv_context* context, uint8_t port_num, unsigned index, int* type) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const ibv_gid_entry entry, GidEntryOrZeros(context, port_num, index));
    return CopyOut(entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? 1 : 0, type, sizeof *type);
  });
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port_num, uint32_t gid_index,
                      ibv_gid_entry* entry, uint32_t flags, size_t entry_size) {
  return ReturnErrno("ibv_query_gid_ex", [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const emu::DevicePort found, FindPort(context, port_num));
    FAUX_RETURN_IF_ERROR(CheckGidQuery(flags, entry_size));
    FAUX_ASSIGN_OR_RETURN(const ibv_gid_entry value, GidEntry(found, gid_index));
    return CopyOut(value, entry, entry_size);
  });
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t max_entries,
                             uint32_t flags, size_t entry_size) {
  size_t count = 0;
  const int error = ReturnErrno("ibv_query_gid_table", [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Context* found, Find<Context>(context));
    FAUX_RETURN_IF_ERROR(CheckGidQuery(flags, entry_size));
    for (size_t number = 1; number <= found->adapter().ports().size(); ++number) {
      FAUX_ASSIGN_OR_RETURN(const emu::DevicePort port, PortOf(*found, number));
      for (uint32_t index = 0; index < port.limits().gid_tbl_len; ++index) {
        if (!port.Gid(index).has_value()) continue;
        if (count == max_entries) return ErrnoError(EINVAL, "there are more than %d GIDs", count);
        FAUX_ASSIGN_OR_RETURN(const ibv_gid_entry entry, GidEntry(port, index));
        std::byte* const place = reinterpret_cast<std::byte*>(entries) + count++ * entry_size;
        FAUX_RETURN_IF_ERROR(CopyOut(entry, place, entry_size));
      }
    }
    return absl::OkStatus();
  });
  return error != 0 ? -error : static_cast<ssize_t>(count);
}

int ibv_query_pkey(ibv_context* context, uint8_t port_num, int index, __be16* pkey) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const emu::DevicePort found, FindPort(context, port_num));
    const uint32_t entries = found.limits().pkey_tbl_len;
    if (index < 0 || std::cmp_greater_equal(index, entries)) {
      return ErrnoError(EINVAL, "there is no P_Key index %d; the table has %d entries", index,
                        entries);
    }
    return CopyOut<__be16>(htons(emu::DevicePort::Pkey(index)), pkey, sizeof *pkey);
  });
}

int ibv_get_pkey_index(ibv_context* context, uint8_t port_num, __be16 pkey) {
  return ReturnValue(__func__, -1, [&]() -> absl::StatusOr<int> {
    FAUX_ASSIGN_OR_RETURN(const emu::DevicePort found, FindPort(context, port_num));
    for (uint32_t index = 0; index < found.limits().pkey_tbl_len; ++index) {
      if (emu::DevicePort::Pkey(index) == ntohs(pkey)) return index;
    }
    return ErrnoError(ENOENT, "the port has no P_Key %#x", ntohs(pkey));
  });
}

}  // extern "C"

}  // namespace fauxband::dropin

// What differs between adapters. docs/profiles.md describes each field, and the file format.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fauxband::emu {

// On one device.
inline constexpr uint32_t kMaxQpsPerProcess = 1 << 20;
inline constexpr uint32_t kMaxSegments = 64;

enum class LinkLayer : uint8_t { kInfiniBand, kEthernet };
// As in ibv_devinfo, RoCE has InfiniBand's.
enum class TransportType : uint8_t { kInfiniBand, kIwarp };
// An entry of a RoCE port's GID table: one of the port's two addresses, and a version of RoCE.
enum class GidKind : uint8_t { kEmpty, kLinkLocalV1, kLinkLocalV2, kIpv4V1, kIpv4V2 };

// Counts are for one process on one device. The defaults are the profile named "default".
struct Limits {
  uint32_t max_qp = 16384;
  uint32_t max_qp_wr = 16384;
  uint32_t max_sge = 30;
  uint32_t max_sge_rd = 30;
  uint32_t max_inline_data = 512;
  uint32_t max_qp_rd_atom = 16;
  uint32_t max_qp_init_rd_atom = 16;
  uint32_t max_cq = 65536;
  uint32_t max_cqe = 1048575;
  uint32_t max_pd = 65536;
  uint32_t max_mr = 1048576;
  uint64_t max_mr_size = uint64_t{1} << 46;
  uint32_t max_mw = 1048576;
  uint32_t max_ah = 65536;
  uint32_t max_srq = 16384;
  uint32_t max_srq_wr = 16384;
  uint32_t max_srq_sge = 30;
  uint32_t max_mcast_grp = 1024;
  uint32_t max_mcast_qp_attach = 64;
  uint32_t max_total_mcast_qp_attach = 65536;
  uint32_t max_msg_sz = uint32_t{1} << 31;
  uint32_t pkey_tbl_len = 16;
  uint32_t gid_tbl_len = 8;
  // Bytes of whole pages, over all devices of a process. 0 is no limit.
  uint64_t locked_memory = 0;
  // 0 is no limit but those of each QP.
  uint32_t max_res_rd_atom = 0;
  // 0 stands for max_inline_data.
  uint32_t max_inline_data_ud = 0;
  uint32_t num_comp_vectors = 4;
};

struct Features {
  bool uc = true;
  bool ud = true;
  bool multicast = true;
  bool immediate_data = true;
  bool atomics = true;
  bool memory_windows = true;
  bool send_with_invalidate = true;
  bool srq = true;
  bool srq_resize = true;
  bool cq_resize = true;
  bool on_demand_paging = true;
  bool atomic_write = true;
  bool flush = true;
};

struct Quirks {
  // MR-1: a region's lkey and rkey are one number.
  bool equal_keys = false;
  // QP-2: a send posted before RTS is accepted and dropped, not refused.
  bool drops_early_sends = false;
  // CM-6: how long a connection request on a shared fabric waits for its listener.
  uint32_t listen_grace_ms = 250;
  bool rounds_up_capacities = false;
  // Bytes of a send WQE besides its segments or inline data. With 0 a WQE's size costs no depth.
  uint32_t wqe_overhead = 0;
  bool queues_lock_memory = false;
  bool obeys_ulimit = false;
  bool oversized_send_is_enomem = false;
  bool empty_segment_is_2_gib = false;
  bool cannot_allocate_windows = false;
};

struct Profile {
  bool is_iwarp() const { return transport == TransportType::kIwarp; }

  std::string name = "default";
  LinkLayer link_layer = LinkLayer::kInfiniBand;
  uint32_t mtu = 4096;
  uint32_t vendor_id = 0xfaba0d;
  uint32_t vendor_part_id = 1;
  Limits limits;
  Features features;
  Quirks quirks;
  TransportType transport = TransportType::kInfiniBand;
  std::string fw_ver = "1.0.0";
  // Lanes, and the speed of each.
  uint32_t active_width = 4;
  uint32_t active_speed_mbps = 25000;
  std::vector<GidKind> gid_table = {GidKind::kLinkLocalV2, GidKind::kIpv4V2};
};

}  // namespace fauxband::emu

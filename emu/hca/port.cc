#include "emu/hca/port.h"

#include <netinet/ip.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/mtu.h"
#include "emu/profile/link_rates.h"

namespace fauxband::emu {
namespace {

constexpr uint16_t kFullMember = 0x8000;
constexpr uint8_t kInfiniBandTransportHeader = 0x1b;

struct Ipv4Grh {
  std::array<uint8_t, sizeof(ibv_grh) - sizeof(iphdr)> undefined;
  iphdr ip;
};

bool IsIpv4Kind(GidKind kind) { return kind == GidKind::kIpv4V1 || kind == GidKind::kIpv4V2; }

bool IsRoceV2(GidKind kind) { return kind == GidKind::kLinkLocalV2 || kind == GidKind::kIpv4V2; }

uint32_t Ipv4Of(const ibv_gid& gid) { return std::bit_cast<in6_addr>(gid).s6_addr32[3]; }

ibv_gid GidOfIpv4(uint32_t address) { return GidOf(SocketAddress::Ipv4(ntohl(address))); }

uint16_t Checksum(const iphdr& header) {
  uint32_t sum = 0;
  for (const uint16_t word : std::bit_cast<std::array<uint16_t, sizeof header / 2>>(header)) {
    sum += word;
  }
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

// Undoes DevicePort::AsReceived.
ibv_grh AsSent(const ibv_grh& received) {
  if (ntohl(received.version_tclass_flow) >> 28 == 6) return received;
  const iphdr ip = std::bit_cast<Ipv4Grh>(received).ip;
  return {.version_tclass_flow = htonl(uint32_t{ip.tos} << 20),
          .next_hdr = IPPROTO_UDP,
          .hop_limit = ip.ttl,
          .sgid = GidOfIpv4(ip.saddr),
          .dgid = GidOfIpv4(ip.daddr)};
}

}  // namespace

ibv_mtu DevicePort::mtu() const { return static_cast<ibv_mtu>(MtuCode(profile_.mtu)); }

ibv_port_attr DevicePort::attributes() const {
  constexpr uint8_t kPolling = 2;
  constexpr uint8_t kLinkUp = 5;
  return {
      .state = up_ ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
      .max_mtu = IBV_MTU_4096,
      .active_mtu = mtu(),
      .gid_tbl_len = static_cast<int>(profile_.limits.gid_tbl_len),
      .port_cap_flags = IBV_PORT_CM_SUP | (is_ethernet() ? unsigned{IBV_PORT_IP_BASED_GIDS} : 0),
      .max_msg_sz = profile_.limits.max_msg_sz,
      .bad_pkey_cntr = static_cast<uint32_t>(counters_->bad_pkey),
      .qkey_viol_cntr = static_cast<uint32_t>(counters_->bad_qkey),
      .pkey_tbl_len = static_cast<uint16_t>(profile_.limits.pkey_tbl_len),
      .lid = is_ethernet() ? uint16_t{0} : LidOf(id_),
      .sm_lid = is_ethernet() ? uint16_t{0} : LidOf(0),
      .max_vl_num = 1,
      .subnet_timeout = static_cast<uint8_t>(is_ethernet() ? 0 : 18),
      .active_width = static_cast<uint8_t>(1 << BitNumberOf(profile_.active_width, kLinkWidths)),
      .active_speed =
          static_cast<uint8_t>(1 << BitNumberOf(profile_.active_speed_mbps, kLaneSpeedsMbps)),
      .phys_state = up_ ? kLinkUp : kPolling,
      .link_layer =
          static_cast<uint8_t>(is_ethernet() ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND),
      .flags = static_cast<uint8_t>(is_roce() ? IBV_QPF_GRH_REQUIRED : 0),
  };
}

GidKind DevicePort::KindAt(uint32_t index, bool moved) const {
  if (index >= limits().gid_tbl_len) return GidKind::kEmpty;
  if (!is_roce()) return index == 0 ? GidKind::kLinkLocalV1 : GidKind::kEmpty;
  const std::vector<GidKind>& table = profile_.gid_table;
  moved = moved && table.size() + std::ranges::count_if(table, IsIpv4Kind) <= limits().gid_tbl_len;
  if (index < table.size())
    return moved && IsIpv4Kind(table[index]) ? GidKind::kEmpty : table[index];
  size_t next = table.size();
  for (const GidKind kind : table) {
    if (moved && IsIpv4Kind(kind) && next++ == index) return kind;
  }
  return GidKind::kEmpty;
}

ibv_gid DevicePort::GidOfKind(GidKind kind) const {
  return IsIpv4Kind(kind) ? GidOf(address()) : LinkLocalGidOf(id_);
}

std::optional<ibv_gid> DevicePort::Gid(uint32_t index) const {
  const GidKind kind = KindAt(index, has_moved_gids_);
  return kind != GidKind::kEmpty ? std::optional(GidOfKind(kind)) : std::nullopt;
}

ibv_gid_type DevicePort::GidType(uint32_t index) const {
  if (!is_roce()) return IBV_GID_TYPE_IB;
  return IsRoceV2(KindAt(index, has_moved_gids_)) ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
}

std::optional<uint8_t> DevicePort::FindGid(GidKind kind) const {
  for (uint32_t index = 0; index < 2 * profile_.gid_table.size(); ++index) {
    if (KindAt(index, has_moved_gids_) == kind) return index;
  }
  return std::nullopt;
}

uint8_t DevicePort::ChooseGid(bool for_ipv4) const {
  std::array kinds = {GidKind::kLinkLocalV2, GidKind::kLinkLocalV1, GidKind::kIpv4V2,
                      GidKind::kIpv4V1};
  if (for_ipv4) std::ranges::rotate(kinds, kinds.begin() + 2);
  for (const GidKind kind : kinds) {
    if (const std::optional<uint8_t> index = FindGid(kind)) return *index;
  }
  return 0;
}

uint16_t DevicePort::Pkey(uint16_t index) {
  if (index == 0) return kDefaultPkey;
  return index == 1 ? 0x7fff : kFullMember | index;
}

bool DevicePort::PkeysMatch(uint16_t a, uint16_t b) {
  return ((a ^ b) & ~kFullMember) == 0 && ((a | b) & kFullMember) != 0;
}

absl::Status DevicePort::CheckPath(const ibv_ah_attr& path) const {
  if (path.sl > 15) return ErrnoError(EINVAL, "the path's sl is %d, above 15", path.sl);
  if (path.is_global == 0) {
    if (!is_ethernet()) return absl::OkStatus();
    return ErrnoError(EINVAL, "on RoCE a path needs is_global and a destination GID");
  }
  const std::optional<ibv_gid> source = Gid(path.grh.sgid_index);
  if (!source.has_value())
    return ErrnoError(path.grh.sgid_index < limits().gid_tbl_len ? ENODATA : EINVAL,
                      "there is no GID at sgid_index %d", path.grh.sgid_index);
  // QP-11
  if (is_ethernet() && !IsMulticastGid(path.grh.dgid) &&
      IsIpv4Gid(*source) != IsIpv4Gid(path.grh.dgid)) {
    return ErrnoError(EINVAL,
                      "the GID at sgid_index %d is %s and the destination's is not; do both ends "
                      "use the same GID index?",
                      path.grh.sgid_index, IsIpv4Gid(*source) ? "IPv4" : "IPv6");
  }
  return absl::OkStatus();
}

PortId DevicePort::Route(const ibv_ah_attr& path) const {
  const PortId far_end = is_ethernet() ? topology_.FindPort(path.grh.dgid) : PortOfLid(path.dlid);
  const bool has_wrong_gid =
      !is_ethernet() && path.is_global != 0 && !SameGid(path.grh.dgid, LinkLocalGidOf(far_end));
  return !has_wrong_gid && topology_.AreLinked(id_, far_end) ? far_end : kNoPort;
}

ibv_ah_attr DevicePort::PathTo(PortId destination) const {
  if (!is_ethernet()) return {.dlid = LidOf(destination), .port_num = number()};
  const uint8_t index = ChooseGid(/*for_ipv4=*/true);
  const bool over_ipv4 = IsIpv4Kind(KindAt(index, has_moved_gids_));
  return {.grh = {.dgid = over_ipv4 ? GidOf(topology_.AddressOf(destination))
                                    : LinkLocalGidOf(destination),
                  .sgid_index = index,
                  .hop_limit = IPDEFTTL},
          .is_global = 1,
          .port_num = number()};
}

ibv_grh DevicePort::RoutingHeader(const ibv_ah_attr& path, uint32_t payload_size) const {
  const ibv_global_route& route = path.grh;
  // An address handle keeps its GID, wherever that has gone.
  const GidKind source =
      std::max(KindAt(route.sgid_index, /*moved=*/false), KindAt(route.sgid_index, /*moved=*/true));
  return {.version_tclass_flow =
              htonl(6U << 28 | uint32_t{route.traffic_class} << 20 | (route.flow_label & 0xfffff)),
          .paylen = htons(payload_size),
          .next_hdr = IsRoceV2(source) ? uint8_t{IPPROTO_UDP} : kInfiniBandTransportHeader,
          .hop_limit = route.hop_limit,
          .sgid = GidOfKind(source),
          .dgid = route.dgid};
}

uint8_t DevicePort::PacketType(const ibv_grh& header) {
  if (header.next_hdr != IPPROTO_UDP) return 0;
  return IsIpv4Gid(header.sgid) ? 2 : 1;
}

ibv_grh DevicePort::AsReceived(const ibv_grh& header) const {
  if (!is_ethernet() || header.next_hdr != IPPROTO_UDP || !IsIpv4Gid(header.sgid)) return header;
  iphdr ip = {};
  ip.version = 4;
  ip.ihl = sizeof ip / 4;
  ip.tos = ntohl(header.version_tclass_flow) >> 20;
  ip.tot_len = htons(sizeof ip + ntohs(header.paylen));
  ip.ttl = header.hop_limit;
  ip.protocol = IPPROTO_UDP;
  ip.saddr = Ipv4Of(header.sgid);
  ip.daddr = Ipv4Of(header.dgid);
  ip.check = Checksum(ip);
  return std::bit_cast<ibv_grh>(Ipv4Grh{.ip = ip});
}

absl::StatusOr<ibv_ah_attr> DevicePort::ReplyPath(const ibv_wc& completion,
                                                  const ibv_grh* received) const {
  ibv_ah_attr path = {.dlid = completion.slid,
                      .sl = is_ethernet() ? uint8_t{0} : completion.sl,
                      .src_path_bits = completion.dlid_path_bits,
                      .port_num = number()};
  if ((completion.wc_flags & IBV_WC_GRH) == 0) return path;
  if (received == nullptr) return ErrnoError(EINVAL, "the datagram has a GRH, but none was given");
  ibv_grh aligned;
  std::memcpy(&aligned, static_cast<const void*>(received), sizeof aligned);
  const ibv_grh header = AsSent(aligned);
  const uint32_t class_and_flow = ntohl(header.version_tclass_flow);
  const bool over_ipv4 = IsIpv4Gid(header.sgid);
  const std::optional<uint8_t> in_v1 =
      header.next_hdr == IPPROTO_UDP
          ? std::nullopt
          : FindGid(over_ipv4 ? GidKind::kIpv4V1 : GidKind::kLinkLocalV1);
  path.is_global = 1;
  path.grh = {.dgid = header.sgid,
              .flow_label = class_and_flow & 0xfffff,
              .sgid_index = in_v1.value_or(ChooseGid(over_ipv4)),
              .hop_limit = header.hop_limit,
              .traffic_class = static_cast<uint8_t>(class_and_flow >> 20)};
  return path;
}

}  // namespace fauxband::emu

#include "emu/hca/port.h"

#include <netinet/ip.h>

#include <array>
#include <bit>
#include <cstring>

namespace fauxband::emu {
namespace {

constexpr uint16_t kFullMember = 0x8000;
constexpr uint8_t kInfiniBandTransportHeader = 0x1b;

struct Ipv4Grh {
  std::array<uint8_t, sizeof(ibv_grh) - sizeof(iphdr)> undefined;
  iphdr ip;
};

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
          .hop_limit = ip.ttl,
          .sgid = GidOfIpv4(ip.saddr),
          .dgid = GidOfIpv4(ip.daddr)};
}

}  // namespace

ibv_mtu DevicePort::mtu() const { return static_cast<ibv_mtu>(std::countr_zero(profile_.mtu) - 7); }

ibv_port_attr DevicePort::attributes() const {
  constexpr uint8_t kFourLanes = 2;
  constexpr uint8_t kEdr = 32;
  constexpr uint8_t kPolling = 2;
  constexpr uint8_t kLinkUp = 5;
  return {
      .state = up_ ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
      .max_mtu = IBV_MTU_4096,
      .active_mtu = mtu(),
      .gid_tbl_len = static_cast<int>(profile_.limits.gid_tbl_len),
      .port_cap_flags = IBV_PORT_CM_SUP | (is_ethernet() ? unsigned{IBV_PORT_IP_BASED_GIDS} : 0),
      .max_msg_sz = profile_.limits.max_msg_sz,
      .bad_pkey_cntr = counters_.bad_pkey,
      .qkey_viol_cntr = counters_.bad_qkey,
      .pkey_tbl_len = static_cast<uint16_t>(profile_.limits.pkey_tbl_len),
      .lid = is_ethernet() ? uint16_t{0} : LidOf(id_),
      .sm_lid = is_ethernet() ? uint16_t{0} : LidOf(0),
      .max_vl_num = 1,
      .subnet_timeout = static_cast<uint8_t>(is_ethernet() ? 0 : 18),
      .active_width = kFourLanes,
      .active_speed = kEdr,
      .phys_state = up_ ? kLinkUp : kPolling,
      .link_layer =
          static_cast<uint8_t>(is_ethernet() ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND),
      .flags = static_cast<uint8_t>(is_ethernet() ? IBV_QPF_GRH_REQUIRED : 0),
  };
}

std::optional<ibv_gid> DevicePort::Gid(uint32_t index) const {
  if (index >= profile_.limits.gid_tbl_len) return std::nullopt;
  if (index == 0) return LinkLocalGidOf(id_);
  if (index == 1 && is_ethernet()) return GidOf(address());
  return std::nullopt;
}

uint16_t DevicePort::Pkey(uint16_t index) {
  if (index == 0) return 0xffff;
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
  if (!Gid(path.grh.sgid_index).has_value()) {
    return ErrnoError(EINVAL, "there is no GID at sgid_index %d", path.grh.sgid_index);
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
  const bool over_ipv4 = Gid(1).has_value();
  return {.grh = {.dgid = over_ipv4 ? GidOf(topology_.AddressOf(destination))
                                    : LinkLocalGidOf(destination),
                  .sgid_index = static_cast<uint8_t>(over_ipv4 ? 1 : 0),
                  .hop_limit = IPDEFTTL},
          .is_global = 1,
          .port_num = number()};
}

ibv_grh DevicePort::RoutingHeader(const ibv_ah_attr& path, uint32_t payload_size) const {
  const ibv_global_route& route = path.grh;
  return {.version_tclass_flow =
              htonl(6U << 28 | uint32_t{route.traffic_class} << 20 | (route.flow_label & 0xfffff)),
          .paylen = htons(payload_size),
          .next_hdr = is_ethernet() ? uint8_t{IPPROTO_UDP} : kInfiniBandTransportHeader,
          .hop_limit = route.hop_limit,
          .sgid = Gid(route.sgid_index).value_or(ibv_gid{}),
          .dgid = route.dgid};
}

ibv_grh DevicePort::AsReceived(const ibv_grh& header) const {
  if (!is_ethernet() || !IsIpv4Gid(header.sgid)) return header;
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
  path.is_global = 1;
  path.grh = {.dgid = header.sgid,
              .flow_label = class_and_flow & 0xfffff,
              .sgid_index = static_cast<uint8_t>(IsIpv4Gid(header.sgid) ? 1 : 0),
              .hop_limit = header.hop_limit,
              .traffic_class = static_cast<uint8_t>(class_and_flow >> 20)};
  return path;
}

}  // namespace fauxband::emu

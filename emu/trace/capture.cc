#include "emu/trace/capture.h"

#include "emu/trace/capture_record.h"
#include "emu/wire/roce.h"

namespace fauxband::emu {
namespace {

// In IPv4, a group whose GID is no such address is shown as 239 and the GID's last three bytes.
SocketAddress AddressOfGroup(const ibv_gid& group, sa_family_t family) {
  if (family != AF_INET || IsIpv4Gid(group)) return AddressOfGid(group);
  return SocketAddress::Ipv4(239U << 24 | (be64toh(group.global.interface_id) & 0xffffff));
}

// Adapters vary it by QP, to spread flows over paths.
uint16_t SourcePortOf(const Header& header) {
  return 0xc000 | ((header.source_qp ^ header.source_qp >> 8) & 0x3fff);
}

}  // namespace

void Capture::OnFrameSent(const Frame& frame) {
  const Header& header = frame.header;
  if (TraitsOf(header.opcode).is_probe || IsRemote(header.destination_port)) return;
  const Topology& topology = node_.topology();
  PacketEnds ends = {topology.AddressOf(header.source_port),
                     topology.AddressOf(header.destination_port),
                     topology.GuidOf(DeviceOf(header.source_port))};
  if (header.destination_qp == kMulticastQp && header.has(Header::kGlobalRoute))
    ends.destination = AddressOfGroup(Load<ibv_grh>(frame.payload).dgid, ends.source.family());
  const UdpHeaders headers = {ends.source.WithPort(SourcePortOf(header)),
                              ends.destination.WithPort(kRocePort)};
  const Time now = clock_start_ + node_.Now();
  records_.clear();
  for (uint32_t index = 0; index < frame.packets(); ++index) {
    const std::span<std::byte> packet = EncodePacket(frame.Slice(index, 1), ends, packet_);
    if (packet.empty()) return;
    WriteIcrc(headers, packet);
    AppendCaptureRecord(now, headers, packet, records_);
  }
  file_.Append(records_);
}

void Capture::OnWirePacket(const UdpHeaders& headers, std::span<const std::byte> packet) {
  records_.clear();
  AppendCaptureRecord(clock_start_ + node_.Now(), headers, packet, records_);
  file_.Append(records_);
}

}  // namespace fauxband::emu

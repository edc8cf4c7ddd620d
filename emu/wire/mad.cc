#include "emu/wire/mad.h"

#include <netinet/ip.h>

#include <optional>

#include "emu/wire/cm_message.h"
#include "emu/wire/wire_writer.h"

namespace fauxband::emu {
namespace {

using Kind = Message::Kind;

constexpr size_t kMadSize = 256;
constexpr uint8_t kCmClass = 7;
constexpr uint8_t kCmVersion = 2;
constexpr uint8_t kSendMethod = 3;
// On RoCE there are no LIDs.
constexpr uint16_t kPermissiveLid = 0xffff;

enum class Attribute : uint16_t {
  kReq = 0x10,
  kMra,
  kRej,
  kRep,
  kRtu,
  kDreq,
  kDrep,
  kSidrReq,
  kSidrRep,
};

std::optional<Attribute> AttributeOf(const Message& message) {
  const bool is_sidr = message.space == PortSpace::kDatagram;
  switch (message.kind) {
    case Kind::kReq:
      return is_sidr ? Attribute::kSidrReq : Attribute::kReq;
    case Kind::kMra:
      return is_sidr ? std::nullopt : std::optional(Attribute::kMra);
    case Kind::kRep:
      return is_sidr ? Attribute::kSidrRep : Attribute::kRep;
    case Kind::kRej:
      return is_sidr ? Attribute::kSidrRep : Attribute::kRej;
    case Kind::kRtu:
      return Attribute::kRtu;
    case Kind::kDreq:
      return Attribute::kDreq;
    case Kind::kDrep:
      return Attribute::kDrep;
  }
  return std::nullopt;
}

// Each process counts its connections from 1, and a capture shows them all.
uint32_t CommunicationId(uint32_t management_qp, uint32_t id) {
  return id == 0 ? 0 : (management_qp / kQpBlockSize << 18) ^ id;
}

class MadWriter {
 public:
  MadWriter(const Header& header, const Message& message, const PortAddress& source,
            const PortAddress& destination, std::string& out)
      : header_(header),
        source_(source),
        destination_(destination),
        message_(message),
        params_(message.params),
        local_id_(CommunicationId(header.source_qp, message.source_id)),
        remote_id_(CommunicationId(header.destination_qp, message.destination_id)),
        out_(out) {}

  void Write(Attribute attribute) {
    out_.Number(1, 1).Number(1, kCmClass).Number(1, kCmVersion).Number(1, kSendMethod).Zeros(4);
    out_.Number(8, TransactionId(attribute)).Number(2, static_cast<uint16_t>(attribute)).Zeros(6);
    if (attribute == Attribute::kReq) return Request();
    if (attribute == Attribute::kSidrReq) return SidrReq();
    if (attribute == Attribute::kSidrRep) return SidrRep();
    out_.Number(4, local_id_).Number(4, remote_id_);
    if (attribute == Attribute::kRep) return Reply();
    if (attribute == Attribute::kRej) return Reject();
    if (attribute == Attribute::kMra) out_.Zeros(1).Number(1, kServiceTimeoutCode << 3);
    if (attribute == Attribute::kDreq) out_.Number(3, message_.peer_qp_number);
  }

 private:
  // The ID of the side that began the exchange.
  uint32_t TransactionId(Attribute attribute) const {
    const bool begins = attribute == Attribute::kReq || attribute == Attribute::kRtu ||
                        attribute == Attribute::kSidrReq || attribute == Attribute::kDreq;
    return begins ? local_id_ : remote_id_;
  }

  void Request() {
    const bool has_ip_header = message_.private_data_size == kReqDataAfterIpHeader;
    out_.Number(4, local_id_).Zeros(4);
    out_.Number(8, has_ip_header ? IpService(message_.destination) : message_.destination.port());
    out_.Number(8, source_.node_guid).Zeros(8);
    out_.Number(3, params_.qp_number).Number(1, params_.responder_resources);
    out_.Zeros(3).Number(1, params_.initiator_depth);
    out_.Zeros(3).Number(1, kResponseTimeoutCode << 3 | (params_.flow_control & 1));
    out_.Number(3, message_.psn).Number(1, kResponseTimeoutCode << 3 | (params_.retry_count & 7));
    out_.Number(2, header_.pkey).Number(1, message_.mtu << 4 | (params_.rnr_retry_count & 7));
    out_.Number(1, kMaxCmRetries << 4 | (params_.has_srq & 1) << 3);
    // The primary path, and no alternate one.
    out_.Number(2, kPermissiveLid).Number(2, kPermissiveLid);
    out_.Bytes(BytesOf(GidOf(SocketAddress::Ipv4(source_.ipv4))));
    out_.Bytes(BytesOf(GidOf(SocketAddress::Ipv4(destination_.ipv4))));
    out_.Zeros(5).Number(1, IPDEFTTL).Zeros(1).Number(1, params_.ack_timeout << 3).Zeros(44);
    if (has_ip_header) IpHeader();
    PrivateData(has_ip_header ? kReqDataAfterIpHeader : kReqData);
  }

  void Reply() {
    out_.Zeros(4).Number(3, params_.qp_number).Zeros(5).Number(3, message_.psn).Zeros(1);
    out_.Number(1, params_.responder_resources)
        .Number(1, params_.initiator_depth)
        .Number(1, params_.flow_control & 1);
    out_.Number(1, (params_.rnr_retry_count & 7) << 5 | (params_.has_srq & 1) << 4);
    out_.Number(8, source_.node_guid);
    PrivateData(kRepData);
  }

  void Reject() {
    out_.Zeros(2).Number(2, static_cast<uint8_t>(message_.reason)).Zeros(72);
    PrivateData(kRejData);
  }

  void SidrReq() {
    out_.Number(4, local_id_).Number(2, header_.pkey).Zeros(2);
    out_.Number(8, IpService(message_.destination));
    IpHeader();
    PrivateData(kSidrReqData);
  }

  void SidrRep() {
    enum Status : uint8_t { kFound, kSidrUnsupported, kRejected };
    Status status = message_.kind == Kind::kRep ? kFound : kRejected;
    if (message_.reason == RejectReason::kNoListener) status = kSidrUnsupported;
    out_.Number(4, remote_id_).Number(1, status).Zeros(3).Number(3, params_.qp_number).Zeros(1);
    out_.Number(8, IpService(message_.source)).Number(4, params_.qkey).Zeros(72);
    PrivateData(kSidrRepData);
  }

  // rdma_cm's service IDs, and its header in the private data.
  uint64_t IpService(const SocketAddress& address) const {
    const uint64_t protocol = message_.space == PortSpace::kDatagram ? IPPROTO_UDP : IPPROTO_TCP;
    return 1 << 24 | protocol << 16 | address.port();
  }

  void IpHeader() {
    const bool is_ipv4 = message_.destination.family() == AF_INET;
    out_.Zeros(1).Number(1, (is_ipv4 ? 4 : 6) << 4).Number(2, message_.source.port());
    for (const SocketAddress& address : {message_.source, message_.destination}) {
      if (is_ipv4) {
        out_.Zeros(12).Number(4, address.ipv4().value_or(0));
      } else {
        out_.Bytes(BytesOf(address.host()));
      }
    }
  }

  // That of iWARP is padded or cut to fit.
  void PrivateData(size_t field_size) {
    out_.Bytes(std::span(message_.private_data).first(field_size));
  }

  const Header& header_;
  const PortAddress& source_;
  const PortAddress& destination_;
  const Message& message_;
  const ConnParams& params_;
  const uint32_t local_id_;
  const uint32_t remote_id_;
  WireWriter out_;
};

}  // namespace

bool AppendMad(const Frame& frame, const PortAddress& source, const PortAddress& destination,
               std::string& out) {
  const auto message = Load<Message>(frame.payload);
  const std::optional<Attribute> attribute = AttributeOf(message);
  if (!attribute.has_value()) return false;
  const size_t start = out.size();
  MadWriter(frame.header, message, source, destination, out).Write(*attribute);
  out.resize(start + kMadSize);
  return true;
}

}  // namespace fauxband::emu

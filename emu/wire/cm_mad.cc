#include "emu/wire/cm_mad.h"

#include <netinet/ip.h>

#include <algorithm>

namespace fauxband::emu {
namespace {

using Kind = Message::Kind;

// On RoCE there are no LIDs.
constexpr uint16_t kPermissiveLid = 0xffff;
constexpr size_t kAdditionalInfoSize = 72;
constexpr size_t kAlternatePathSize = 44;

enum SidrStatus : uint8_t { kSidrFound, kSidrUnsupported, kSidrRejected };

// What the service IDs of an rdma_cm port space have above the port number.
uint64_t IpServicePrefix(PortSpace space) {
  return 1 << 8 | (space == PortSpace::kDatagram ? IPPROTO_UDP : IPPROTO_TCP);
}

// How an MRA or a REJ names the message that it answers.
uint8_t AnsweredCode(const Message& message) {
  return message.answers == Kind::kReq ? 0 : (message.answers == Kind::kRep ? 1 : 2);
}

class CmDataWriter {
 public:
  CmDataWriter(const Message& message, const PacketEnds& ends, uint16_t pkey, WireWriter& out)
      : message_(message), params_(message.params), ends_(ends), pkey_(pkey), out_(out) {}

  void Write(MadAttribute attribute) {
    using enum MadAttribute;
    if (attribute == kReq) return Request();
    if (attribute == kSidrReq) return SidrReq();
    if (attribute == kSidrRep) return SidrRep();
    out_.Number(4, message_.source_id).Number(4, message_.destination_id);
    if (attribute == kRep) return Reply();
    if (attribute == kRej) return Reject();
    if (attribute == kMra)
      out_.Number(1, AnsweredCode(message_) << 6).Number(1, kServiceTimeoutCode << 3);
    if (attribute == kDreq) out_.Number(3, message_.peer_qp_number);
  }

 private:
  void Request() {
    const bool has_ip_header = message_.private_data_size == kReqDataAfterIpHeader;
    out_.Number(4, message_.source_id).Zeros(4);
    out_.Number(8, has_ip_header ? IpService(message_.destination) : message_.destination.port());
    out_.Number(8, ends_.source_guid).Zeros(8);
    out_.Number(3, params_.qp_number).Number(1, params_.responder_resources);
    out_.Zeros(3).Number(1, params_.initiator_depth);
    out_.Zeros(3).Number(1, kResponseTimeoutCode << 3 | (params_.flow_control & 1));
    out_.Number(3, message_.psn).Number(1, kResponseTimeoutCode << 3 | (params_.retry_count & 7));
    out_.Number(2, pkey_).Number(1, message_.mtu << 4 | (params_.rnr_retry_count & 7));
    out_.Number(1, kMaxCmRetries << 4 | (params_.has_srq & 1) << 3);
    // The primary path, and no alternate one.
    out_.Number(2, kPermissiveLid).Number(2, kPermissiveLid);
    out_.Bytes(BytesOf(GidOf(ends_.source))).Bytes(BytesOf(GidOf(ends_.destination)));
    out_.Zeros(5).Number(1, IPDEFTTL).Zeros(1).Number(1, params_.ack_timeout << 3);
    out_.Zeros(kAlternatePathSize);
    if (has_ip_header) IpHeader();
    PrivateData(has_ip_header ? kReqDataAfterIpHeader : kReqData);
  }

  void Reply() {
    out_.Zeros(4).Number(3, params_.qp_number).Zeros(5).Number(3, message_.psn).Zeros(1);
    out_.Number(1, params_.responder_resources)
        .Number(1, params_.initiator_depth)
        .Number(1, params_.flow_control & 1);
    out_.Number(1, (params_.rnr_retry_count & 7) << 5 | (params_.has_srq & 1) << 4);
    out_.Number(8, ends_.source_guid);
    PrivateData(kRepData);
  }

  // A side that gives up may not know the other's id, and so names its own adapter.
  void Reject() {
    const size_t info_size = message_.reason == RejectReason::kWithdrawn ? sizeof(uint64_t) : 0;
    out_.Number(1, AnsweredCode(message_) << 6).Number(1, info_size << 1);
    out_.Number(2, static_cast<uint8_t>(message_.reason));
    out_.Number(static_cast<int>(info_size), ends_.source_guid)
        .Zeros(kAdditionalInfoSize - info_size);
    PrivateData(kRejData);
  }

  void SidrReq() {
    out_.Number(4, message_.source_id).Number(2, pkey_).Zeros(2);
    out_.Number(8, IpService(message_.destination));
    IpHeader();
    PrivateData(kSidrReqData);
  }

  void SidrRep() {
    SidrStatus status = message_.kind == Kind::kRep ? kSidrFound : kSidrRejected;
    if (message_.reason == RejectReason::kNoListener) status = kSidrUnsupported;
    out_.Number(4, message_.destination_id).Number(1, status).Zeros(3);
    out_.Number(3, params_.qp_number).Zeros(1);
    out_.Number(8, IpService(message_.source)).Number(4, params_.qkey).Zeros(kAdditionalInfoSize);
    PrivateData(kSidrRepData);
  }

  uint64_t IpService(const SocketAddress& address) const {
    return IpServicePrefix(message_.space) << 16 | address.port();
  }

  // rdma_cm's, at the start of the private data.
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

  const Message& message_;
  const ConnParams& params_;
  const PacketEnds& ends_;
  const uint16_t pkey_;
  WireWriter& out_;
};

// Takes the two addresses from the packet, whatever the message claims, so that no answer can be
// sent elsewhere.
class CmDataReader {
 public:
  CmDataReader(const UdpHeaders& headers, WireReader& in)
      : message_{.mtu = IBV_MTU_4096,
                 .source = headers.source.WithPort(0),
                 .destination = headers.destination.WithPort(0)},
        in_(in) {}

  std::optional<Message> Read(MadAttribute attribute) {
    return ReadFields(attribute) ? std::optional(message_) : std::nullopt;
  }

 private:
  bool ReadFields(MadAttribute attribute) {
    switch (attribute) {
      case MadAttribute::kReq:
        return Request();
      case MadAttribute::kMra:
        return Ids(Kind::kMra);
      case MadAttribute::kRej:
        return Reject();
      case MadAttribute::kRep:
        return Reply();
      case MadAttribute::kRtu:
        return Ids(Kind::kRtu);
      case MadAttribute::kDreq:
        return DisconnectRequest();
      case MadAttribute::kDrep:
        return Ids(Kind::kDrep);
      case MadAttribute::kSidrReq:
        return SidrReq();
      case MadAttribute::kSidrRep:
        return SidrRep();
      default:
        return false;
    }
  }

  // False if it names no connection of the receiver's.
  bool Ids(Kind kind) {
    message_.kind = kind;
    message_.source_id = in_.Number(4);
    message_.destination_id = in_.Number(4);
    return message_.destination_id != 0;
  }

  bool Request() {
    message_.kind = Kind::kReq;
    message_.source_id = in_.Number(4);
    const uint64_t service = in_.Skip(4).Number(8);
    params_.qp_number = in_.Skip(16).Number(3);
    params_.responder_resources = in_.Number(1);
    params_.initiator_depth = in_.Skip(3).Number(1);
    params_.flow_control = in_.Skip(3).Number(1) & 1;
    message_.psn = in_.Number(3);
    params_.retry_count = in_.Number(1) & 7;
    const uint8_t mtu_and_rnr = in_.Skip(2).Number(1);
    message_.mtu = mtu_and_rnr >> 4;
    params_.rnr_retry_count = mtu_and_rnr & 7;
    params_.has_srq = in_.Number(1) >> 3 & 1;
    params_.ack_timeout = in_.Skip(kAlternatePathSize - 1).Number(1) >> 3;
    in_.Skip(kAlternatePathSize);
    if (message_.source_id == 0 || message_.mtu < IBV_MTU_256 || message_.mtu > IBV_MTU_4096)
      return false;
    if (service > UINT16_MAX) return IpService(service) && PrivateData(kReqDataAfterIpHeader);
    message_.destination = message_.destination.WithPort(service);
    return PrivateData(kReqData);
  }

  bool Reply() {
    const bool is_named = Ids(Kind::kRep);
    params_.qp_number = in_.Skip(4).Number(3);
    message_.psn = in_.Skip(5).Number(3);
    params_.responder_resources = in_.Skip(1).Number(1);
    params_.initiator_depth = in_.Number(1);
    params_.flow_control = in_.Number(1) & 1;
    const uint8_t rnr_and_srq = in_.Number(1);
    params_.rnr_retry_count = rnr_and_srq >> 5;
    params_.has_srq = rnr_and_srq >> 4 & 1;
    in_.Skip(8);
    return is_named && PrivateData(kRepData);
  }

  bool Reject() {
    Ids(Kind::kRej);
    message_.reason =
        static_cast<RejectReason>(std::min<uint64_t>(in_.Skip(2).Number(2), UINT8_MAX));
    message_.abnormal = message_.reason != RejectReason::kConsumer ? 1 : 0;
    in_.Skip(kAdditionalInfoSize);
    return PrivateData(kRejData);
  }

  bool DisconnectRequest() {
    const bool is_named = Ids(Kind::kDreq);
    message_.peer_qp_number = in_.Number(3);
    return is_named;
  }

  bool SidrReq() {
    message_.kind = Kind::kReq;
    message_.space = PortSpace::kDatagram;
    message_.source_id = in_.Number(4);
    return message_.source_id != 0 && IpService(in_.Skip(4).Number(8)) && PrivateData(kSidrReqData);
  }

  bool SidrRep() {
    message_.space = PortSpace::kDatagram;
    message_.destination_id = in_.Number(4);
    const uint8_t status = in_.Number(1);
    message_.kind = status == kSidrFound ? Kind::kRep : Kind::kRej;
    if (status != kSidrFound) {
      message_.reason =
          status == kSidrRejected ? RejectReason::kConsumer : RejectReason::kNoListener;
      message_.abnormal = status != kSidrRejected ? 1 : 0;
    }
    params_.qp_number = in_.Skip(3).Number(3);
    params_.qkey = in_.Skip(9).Number(4);
    in_.Skip(kAdditionalInfoSize);
    return message_.destination_id != 0 && PrivateData(kSidrRepData);
  }

  // Reads rdma_cm's header too. A service of another port space gets port 0, where nothing listens.
  bool IpService(uint64_t service) {
    const uint8_t header_version = in_.Number(1);
    const uint8_t ip_version = in_.Number(1) >> 4;
    message_.source = message_.source.WithPort(in_.Number(2));
    in_.Skip(2 * sizeof(in6_addr));
    if (service >> 16 != IpServicePrefix(message_.space)) return true;
    message_.destination = message_.destination.WithPort(service & UINT16_MAX);
    return header_version == 0 && (ip_version == 4 || ip_version == 6);
  }

  bool PrivateData(size_t field_size) {
    std::ranges::copy(in_.Bytes(field_size), message_.private_data.begin());
    message_.private_data_size = field_size;
    return !in_.is_cut_short();
  }

  Message message_;
  ConnParams& params_ = message_.params;
  WireReader& in_;
};

}  // namespace

std::optional<MadAttribute> AttributeOf(const Message& message) {
  const bool is_sidr = message.space == PortSpace::kDatagram;
  switch (message.kind) {
    case Kind::kReq:
      return is_sidr ? MadAttribute::kSidrReq : MadAttribute::kReq;
    case Kind::kMra:
      return is_sidr ? std::nullopt : std::optional(MadAttribute::kMra);
    case Kind::kRep:
      return is_sidr ? MadAttribute::kSidrRep : MadAttribute::kRep;
    case Kind::kRej:
      if (!is_sidr) return MadAttribute::kRej;
      // A SIDR request cannot be taken back.
      return message.answers == Kind::kReq ? std::optional(MadAttribute::kSidrRep) : std::nullopt;
    case Kind::kRtu:
      return MadAttribute::kRtu;
    case Kind::kDreq:
      return MadAttribute::kDreq;
    case Kind::kDrep:
      return MadAttribute::kDrep;
  }
  return std::nullopt;
}

void WriteCmData(MadAttribute attribute, const Message& message, const PacketEnds& ends,
                 uint16_t pkey, WireWriter& out) {
  CmDataWriter(message, ends, pkey, out).Write(attribute);
}

std::optional<Message> ReadCmData(MadAttribute attribute, const UdpHeaders& headers,
                                  WireReader& in) {
  return CmDataReader(headers, in).Read(attribute);
}

}  // namespace fauxband::emu

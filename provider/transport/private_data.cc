#include "provider/transport/private_data.h"

#include <endian.h>

#include <array>
#include <cstring>
#include <type_traits>

namespace fauxband::transport {
namespace {

using Magic = std::array<uint8_t, 4>;

// The DAT version and the reference provider's version: 2.0 and 2.0.
constexpr Magic kRejectionMagic = {2, 0, 2, 0};
constexpr Magic kDatagramMagic = {'F', 'X', 'U', 1};

// Numbers are big-endian.
struct DatagramHeader {
  Magic magic;
  uint32_t qp_number;
  std::array<uint8_t, sizeof(ibv_gid)> gid;
  uint16_t lid;
  uint8_t service_level;
  uint8_t rate;
  uint8_t traffic_class;
  uint8_t hop_limit;
  uint16_t reserved;
};
static_assert(sizeof(DatagramHeader) == 32);

template <typename Header>
Bytes Join(const Header& header, std::span<const std::byte> rest) {
  static_assert(std::has_unique_object_representations_v<Header>);
  Bytes message(sizeof header + rest.size());
  std::memcpy(message.data(), &header, sizeof header);
  std::copy(rest.begin(), rest.end(), message.begin() + sizeof header);
  return message;
}

// What follows the header, which is stored in `header`. Nothing if `message` is too short for one.
template <typename Header>
std::optional<Bytes> Split(std::span<const std::byte> message, Header& header) {
  if (message.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, message.data(), sizeof header);
  return Bytes(message.begin() + sizeof header, message.end());
}

}  // namespace

Bytes EncodeRejection(std::span<const std::byte> private_data) {
  return Join(kRejectionMagic, private_data);
}

std::optional<Bytes> DecodeRejection(std::span<const std::byte> message) {
  Magic magic = {};
  std::optional<Bytes> private_data = Split(message, magic);
  if (magic != kRejectionMagic) return std::nullopt;
  return private_data;
}

Bytes EncodeDatagramRequest(uint32_t qp_number, const ibv_sa_path_rec& path,
                            std::span<const std::byte> private_data) {
  return Join(DatagramHeader{.magic = kDatagramMagic,
                             .qp_number = htobe32(qp_number),
                             .gid = std::to_array(path.sgid.raw),
                             .lid = path.slid,
                             .service_level = path.sl,
                             .rate = path.rate,
                             .traffic_class = path.traffic_class,
                             .hop_limit = path.hop_limit},
              private_data);
}

std::optional<DatagramRequest> DecodeDatagramRequest(std::span<const std::byte> message) {
  DatagramHeader header = {};
  std::optional<Bytes> private_data = Split(message, header);
  if (!private_data || header.magic != kDatagramMagic) return std::nullopt;
  ibv_ah_attr path = {
      .grh = {.hop_limit = header.hop_limit, .traffic_class = header.traffic_class},
      .dlid = be16toh(header.lid),
      .sl = header.service_level,
      .static_rate = header.rate,
  };
  std::memcpy(path.grh.dgid.raw, header.gid.data(), header.gid.size());
  return DatagramRequest{.sender = {.path = path, .qp_number = be32toh(header.qp_number)},
                         .private_data = *std::move(private_data)};
}

}  // namespace fauxband::transport

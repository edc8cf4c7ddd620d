#include "provider/transport/private_data.h"

#include <arpa/inet.h>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::transport {
namespace {

using ::testing::ElementsAreArray;
using ::testing::Optional;

Bytes BytesOf(const std::vector<uint8_t>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

TEST(PrivateDataTest, RejectionHasTheReferenceProvidersHeader) {
  EXPECT_EQ(EncodeRejection(BytesOf({7, 8})), BytesOf({2, 0, 2, 0, 7, 8}));
  EXPECT_THAT(DecodeRejection(BytesOf({2, 0, 2, 0, 7, 8})), Optional(BytesOf({7, 8})));
  EXPECT_THAT(DecodeRejection(EncodeRejection({})), Optional(Bytes()));
}

TEST(PrivateDataTest, RejectionWithoutTheHeaderIsNotAConsumers) {
  EXPECT_EQ(DecodeRejection({}), std::nullopt);
  EXPECT_EQ(DecodeRejection(BytesOf({2, 0, 2})), std::nullopt);
  EXPECT_EQ(DecodeRejection(Bytes(148)), std::nullopt);
}

TEST(PrivateDataTest, DatagramRequestGivesThePathBackToItsSender) {
  ibv_sa_path_rec path = {
      .dlid = htons(9), .slid = htons(0x1234), .hop_limit = 64, .traffic_class = 3, .sl = 5};
  path.sgid.raw[15] = 0xaa;
  path.dgid.raw[15] = 0xbb;

  const DatagramRequest request =
      DecodeDatagramRequest(EncodeDatagramRequest(0xabcdef, path, BytesOf({1, 2})))
          .value_or(DatagramRequest());
  EXPECT_EQ(request.sender.qp_number, 0xabcdef);
  EXPECT_EQ(request.sender.path.dlid, 0x1234);
  EXPECT_EQ(request.sender.path.sl, 5);
  EXPECT_EQ(request.sender.path.grh.hop_limit, 64);
  EXPECT_EQ(request.sender.path.grh.traffic_class, 3);
  EXPECT_THAT(request.sender.path.grh.dgid.raw, ElementsAreArray(path.sgid.raw));
  EXPECT_EQ(request.private_data, BytesOf({1, 2}));
}

TEST(PrivateDataTest, DatagramRequestOfAnotherProgramOrCutShortIsIgnored) {
  EXPECT_FALSE(DecodeDatagramRequest(Bytes(180)).has_value());
  Bytes message = EncodeDatagramRequest(1, {}, {});
  message.pop_back();
  EXPECT_FALSE(DecodeDatagramRequest(message).has_value());
}

}  // namespace
}  // namespace fauxband::transport

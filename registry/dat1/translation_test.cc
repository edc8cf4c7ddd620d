// libdat.so.1 in front of a 2.0 provider that records what it is asked. tests/e2e/ has a real one.

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "registry/dat1/codes.h"
#include "registry/dat1/structures.h"

namespace fauxband::dat1 {
namespace {

using registry::BadArgument;
using registry::Error;
using ::testing::ElementsAre;
using ::testing::Optional;

constexpr uint64_t kTooLong = uint64_t{1} << 32;

constexpr DAT_RETURN V1Error(uint32_t type, uint32_t subtype = 0) {
  return DAT_CLASS_ERROR | type | subtype;
}

TEST(CodesTest, SubtypesKeepTheirNames) {
#define EXPECT_KEEPS(name) \
  EXPECT_EQ(CodeToV1(Error(DAT_ABORT, name)), V1Error(v1::DAT_ABORT, v1::name))
  EXPECT_KEEPS(DAT_INVALID_HANDLE_SRQ);
  EXPECT_KEEPS(DAT_INVALID_HANDLE1);
  EXPECT_KEEPS(DAT_INVALID_ARG3);
  EXPECT_KEEPS(DAT_INVALID_STATE_EVD_WAITER);
  EXPECT_KEEPS(DAT_INVALID_STATE_SRQ_IN_USE);
  EXPECT_KEEPS(DAT_PRIVILEGES_READ);
  EXPECT_KEEPS(DAT_THREAD_SAFETY_NOT_FOUND);
#undef EXPECT_KEEPS
  for (uint32_t subtype = 0; subtype < v1::DAT_INVALID_RO_COOKIE; ++subtype) {
    const DAT_RETURN code = V1Error(v1::DAT_NOT_IMPLEMENTED, subtype);
    EXPECT_EQ(CodeToV1(CodeToV2(code).value()), code);
  }
}

TEST(CodesTest, NewerCodesBecomeTheNearestOlderOnes) {
  EXPECT_EQ(CodeToV1(Error(DAT_PORT_IN_USE)), V1Error(v1::DAT_CONN_QUAL_IN_USE));
  EXPECT_EQ(CodeToV1(Error(DAT_EXTENSION_BASE)), V1Error(v1::DAT_INTERNAL_ERROR));
  EXPECT_EQ(CodeToV1(Error(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_SHUTDOWN)),
            V1Error(v1::DAT_INVALID_STATE, v1::DAT_INVALID_STATE_SRQ_ERROR));
  EXPECT_EQ(CodeToV1(DAT_QUEUE_EMPTY), v1::DAT_QUEUE_EMPTY) << "the class must stay as it is";
}

TEST(CodesTest, StrerrorSpeaksOfOlderCodes) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  ASSERT_EQ(
      v1::dat_strerror(V1Error(v1::DAT_NOT_IMPLEMENTED, v1::DAT_PRIVILEGES_READ), &type, &subtype),
      0);
  EXPECT_STREQ(type, "DAT_NOT_IMPLEMENTED");
  EXPECT_STREQ(subtype, "DAT_PRIVILEGES_READ");
  ASSERT_EQ(v1::dat_strerror(V1Error(v1::DAT_INVALID_PARAMETER, v1::DAT_INVALID_RO_COOKIE), &type,
                             &subtype),
            0);
  EXPECT_STREQ(subtype, "DAT_INVALID_RO_COOKIE");
  EXPECT_EQ(v1::dat_strerror(Error(DAT_PORT_IN_USE), &type, &subtype), BadArgumentV1(1));
}

TEST(MasksTest, BitsMoveToTheirFields) {
  EXPECT_THAT(EpMaskToV2(0x2 | 0x4 | 0x400 | 0x2000),
              Optional(DAT_EP_FIELD_EP_STATE | DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR |
                       DAT_EP_FIELD_SRQ_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE));
  EXPECT_THAT(IaMaskToV2(0x80000001),
              Optional(DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR | DAT_IA_FIELD_IA_ADAPTER_NAME));
  EXPECT_THAT(IaMaskToV2(0x400000000), Optional(DAT_IA_FIELD_IA_VENDOR_ATTR));
  EXPECT_THAT(ProviderMaskToV2(0x2800000),
              Optional(DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR |
                       DAT_PROVIDER_FIELD_RDMA_WRITE_FOR_RDMA_READ_REQ));
  EXPECT_THAT(LmrMaskToV2(v1::DAT_LMR_FIELD_ALL),
              Optional(DAT_LMR_FIELD_ALL & ~DAT_LMR_FIELD_VA_TYPE));
}

TEST(MasksTest, BitsThatOnlyTheNewerVersionHasAreRefused) {
  EXPECT_FALSE(EpMaskToV2(0x800));
  EXPECT_FALSE(IaMaskToV2(0x800000000));
  EXPECT_FALSE(ProviderMaskToV2(0x4000000));
  EXPECT_FALSE(LmrMaskToV2(0x400));
  EXPECT_FALSE(RmrMaskToV2(DAT_RMR_FIELD_RMR_SCOPE));
  EXPECT_FALSE(CnoMaskToV2(DAT_CNO_FIELD_ALL));
}

TEST(StructuresTest, EndpointParametersSurviveBothWays) {
  v1::DAT_NAMED_ATTR named = {};
  v1::DAT_EP_PARAM param = {.local_port_qual = 1,
                            .srq_handle = &named,
                            .ep_attr = {.max_message_size = 2,
                                        .max_rdma_size = UINT32_MAX,
                                        .qos = v1::DAT_QOS_PREMIUM,
                                        .max_rdma_write_iov = 3,
                                        .ep_transport_specific_count = 4,
                                        .ep_provider_specific = &named}};
  DAT_EP_PARAM newer = ToV2(param, DAT_EP_FIELD_ALL).value();
  EXPECT_EQ(newer.srq_handle, &named);
  EXPECT_EQ(newer.ep_attr.max_rdma_size, UINT32_MAX);
  EXPECT_EQ(newer.ep_attr.qos, DAT_QOS_PREMIUM);
  EXPECT_EQ(newer.ep_attr.ep_transport_specific_count, 4);

  newer.ep_state = DAT_EP_STATE_CONNECTED_MULTI_PATH;
  const v1::DAT_EP_PARAM back = ToV1(newer);
  EXPECT_EQ(back.ep_state, v1::DAT_EP_STATE_CONNECTED);
  EXPECT_EQ(back.local_port_qual, 1);
  EXPECT_EQ(back.ep_attr.max_message_size, 2);
  EXPECT_EQ(back.ep_attr.max_rdma_write_iov, 3);
  EXPECT_EQ(back.ep_attr.ep_provider_specific, &named);

  param.ep_attr.max_rdma_size = kTooLong;
  EXPECT_FALSE(ToV2(param.ep_attr));
  EXPECT_FALSE(ToV2(param, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE));
  EXPECT_TRUE(ToV2(param, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE));
}

TEST(StructuresTest, AttributesLoseWhatIsNewer) {
  DAT_NAMED_ATTR named = {};
  const v1::DAT_IA_ATTR ia = ToV1(DAT_IA_ATTR{.max_lmrs = 1,
                                              .max_rdma_size = 2,
                                              .max_rmrs = 3,
                                              .max_rdma_read_out = 4,
                                              .zb_supported = DAT_TRUE,
                                              .num_transport_attr = 5,
                                              .num_vendor_attr = 6});
  EXPECT_EQ(ia.max_rdma_size, 2);
  EXPECT_THAT((std::array{ia.max_lmrs, ia.max_rmrs, ia.max_rdma_read_out, ia.num_transport_attr,
                          ia.num_vendor_attr}),
              ElementsAre(1, 3, 4, 5, 6));

  v1::DAT_PROVIDER_ATTR provider = {};
  ToV1({.dapl_version_major = 2,
        .completion_flags_supported = static_cast<DAT_COMPLETION_FLAGS>(0x3F),
        .pz_support = DAT_PZ_SHAREABLE,
        .evd_stream_merging_supported = {{}, {DAT_TRUE}},
        .num_provider_specific_attr = 1,
        .provider_specific_attr = &named},
       provider);
  EXPECT_EQ(provider.dapl_version_major * 10 + provider.dapl_version_minor, 12);
  EXPECT_EQ(provider.completion_flags_supported, 0x1F);
  EXPECT_EQ(provider.pz_support, v1::DAT_PZ_SHAREABLE);
  EXPECT_EQ(provider.evd_stream_merging_supported[1][0], v1::DAT_TRUE);
  EXPECT_EQ(provider.num_provider_specific_attr, 1);

  EXPECT_EQ(ToV1(DAT_SRQ_PARAM{.srq_state = DAT_SRQ_STATE_OPERATIONAL}).srq_state,
            v1::DAT_SRQ_STATE_OPERATIONAL);
  EXPECT_EQ(ToV1(DAT_SRQ_PARAM{.srq_state = DAT_SRQ_STATE_SHUTDOWN}).srq_state,
            v1::DAT_SRQ_STATE_ERROR);
}

TEST(StructuresTest, AnExtendedCompletionIsAnOrdinaryOne) {
  DAT_EVENT event = {.event_number = DAT_IB_EXTENSION_RANGE_BASE};
  event.event_data.dto_completion_event_data = {.user_cookie = {.as_64 = 7},
                                                .status = DAT_DTO_ERR_LOCAL_MM_ERROR,
                                                .transfered_length = 9,
                                                .operation = DAT_DTO_RECEIVE};
  const v1::DAT_EVENT older = ToV1(event);
  EXPECT_EQ(older.event_number, v1::DAT_DTO_COMPLETION_EVENT);
  const auto& data = older.event_data.dto_completion_event_data;
  EXPECT_EQ(data.user_cookie.as_64, 7);
  EXPECT_EQ(data.status, v1::DAT_DTO_ERR_LOCAL_PROTECTION);
  EXPECT_EQ(data.transfered_length, 9);
}

// What the provider below was last given, and what it answers.
struct Recorded {
  DAT_RETURN answer = DAT_SUCCESS;
  DAT_IA_HANDLE ia = nullptr;
  DAT_MEM_TYPE type = DAT_MEM_TYPE_LMR;
  DAT_MEM_PRIV_FLAGS rights = {};
  DAT_LMR_HANDLE bound = nullptr;
  std::vector<DAT_LMR_TRIPLET> segments;
  DAT_RMR_TRIPLET remote = {};
} recorded;

extern const DAT_PROVIDER kTable;
// Each serves as any kind of object.
std::array<const DAT_PROVIDER*, 4> objects = {&kTable, &kTable, &kTable, &kTable};
DAT_HANDLE kObject = &objects[0];
constexpr DAT_LMR_CONTEXT kContext = 77;

constexpr DAT_PROVIDER MakeTable() {
  DAT_PROVIDER table = {};
  table.ia_open_func = [](char*, DAT_COUNT which, DAT_EVD_HANDLE*,
                          DAT_IA_HANDLE* ia) -> DAT_RETURN {
    *ia = &objects.at(which);
    return DAT_SUCCESS;
  };
  table.ia_close_func = [](auto...) -> DAT_RETURN { return DAT_SUCCESS; };
  table.lmr_free_func = [](auto...) { return recorded.answer; };
  table.lmr_create_func = [](DAT_IA_HANDLE, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                             DAT_VLEN, DAT_PZ_HANDLE, DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE,
                             DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* context, auto...) {
    recorded.type = type;
    recorded.rights = rights;
    *lmr = region.for_va;
    *context = kContext;
    return recorded.answer;
  };
  table.lmr_query_func = [](auto...) { return recorded.answer; };
  table.lmr_sync_rdma_read_func = [](DAT_IA_HANDLE, const DAT_LMR_TRIPLET* segments,
                                     DAT_VLEN count) {
    recorded.segments.insert(recorded.segments.end(), segments, segments + count);
    return recorded.answer;
  };
  table.rmr_query_func = [](DAT_RMR_HANDLE, DAT_RMR_PARAM_MASK,
                            DAT_RMR_PARAM* param) -> DAT_RETURN {
    param->ia_handle = recorded.ia;
    return DAT_SUCCESS;
  };
  table.rmr_bind_func = [](DAT_RMR_HANDLE, DAT_LMR_HANDLE lmr, auto...) {
    recorded.bound = lmr;
    return recorded.answer;
  };
  table.ep_post_rdma_write_func = [](DAT_EP_HANDLE, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                     DAT_DTO_COOKIE, const DAT_RMR_TRIPLET* remote,
                                     DAT_COMPLETION_FLAGS) {
    recorded.segments.assign(segments, segments + count);
    recorded.remote = *remote;
    return recorded.answer;
  };
  return table;
}
const DAT_PROVIDER kTable = MakeTable();

// The registry reads it once, at the first call.
class DatConf : public testing::Environment {
  void SetUp() override {
    const std::string path = testing::TempDir() + "dat.conf";
    std::ofstream(path) << "old u1.2 threadsafe default libold.so x.1.2 \"\" \"\"\n"
                           "new u2.0 threadsafe default libnew.so x.2.0 \"\" \"\"\n"
                           "new u2.1 threadsafe default libnew.so x.2.0 \"\" \"\"\n";
    setenv("DAT_OVERRIDE", path.c_str(), 1);
  }
};
const testing::Environment* const kDatConf = testing::AddGlobalTestEnvironment(new DatConf);

class LayerTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(dat_registry_add_provider(&kTable, &info_), DAT_SUCCESS);
    recorded = {};
    ASSERT_EQ(Open("recorder", 0, &recorded.ia), DAT_SUCCESS);
  }

  void TearDown() override {
    EXPECT_EQ(v1::dat_ia_close(recorded.ia, v1::DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
    EXPECT_EQ(dat_registry_remove_provider(&kTable, &info_), DAT_SUCCESS);
  }

  // The IA is objects[which].
  static DAT_RETURN Open(std::string name, DAT_COUNT which, DAT_IA_HANDLE* ia,
                         DAT_UINT32 major_version = 1) {
    DAT_EVD_HANDLE async_evd = nullptr;
    return v1::dat_ia_openv(name.data(), which, &async_evd, ia, major_version, 2, v1::DAT_TRUE);
  }

  // The LMR is `handle`.
  static DAT_RETURN Register(DAT_IA_HANDLE ia, DAT_LMR_HANDLE handle) {
    return v1::dat_lmr_create(ia, v1::DAT_MEM_TYPE_SO_VIRTUAL, {.for_va = handle}, 1, nullptr,
                              kRights, &handle, nullptr, nullptr, nullptr, nullptr);
  }

  static DAT_RETURN Bind(DAT_LMR_CONTEXT context, uint64_t length) {
    const v1::DAT_LMR_TRIPLET range = {.lmr_context = context, .segment_length = length};
    return v1::dat_rmr_bind(kObject, &range, kRights, kObject, {}, {}, nullptr);
  }

  static constexpr auto kRights = static_cast<v1::DAT_MEM_PRIV_FLAGS>(
      v1::DAT_MEM_PRIV_ALL_FLAG | v1::DAT_MEM_PRIV_RO_DISABLE_FLAG);
  const DAT_PROVIDER_INFO info_ = {"recorder", 2, 0, DAT_TRUE};
};

TEST_F(LayerTest, DefinesEveryCall) {
#define EXPECT_LINKED(name)                                                              \
  EXPECT_NE(reinterpret_cast<void*>(&v1::name), dlvsym(RTLD_DEFAULT, #name, "DAT_2.0")); \
  EXPECT_NE(dlvsym(RTLD_DEFAULT, #name, "SUNW_1.1"), nullptr);
  FAUX_DAT1_CALLS(EXPECT_LINKED)
#undef EXPECT_LINKED
}

TEST_F(LayerTest, OpensByTheSolarisPrefixButNoOtherVersion) {
  DAT_IA_HANDLE ia = nullptr;
  EXPECT_EQ(Open("recorder", 1, &ia, 2),
            V1Error(v1::DAT_PROVIDER_NOT_FOUND, v1::DAT_NAME_NOT_REGISTERED));
  ASSERT_EQ(Open("RO_AWARE_recorder", 1, &ia), DAT_SUCCESS);
  EXPECT_EQ(v1::dat_ia_close(ia, v1::DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
}

TEST_F(LayerTest, ListsEachUsableNameOnce) {
  v1::DAT_PROVIDER_INFO info = {};
  v1::DAT_PROVIDER_INFO* list = &info;
  DAT_COUNT count = 0;
  EXPECT_EQ(v1::dat_registry_list_providers(0, &count, nullptr), BadArgumentV1(1));
  EXPECT_EQ(count, 1);
  ASSERT_EQ(v1::dat_registry_list_providers(1, &count, &list), DAT_SUCCESS);
  EXPECT_STREQ(info.ia_name, "new");
  EXPECT_EQ(info.dapl_version_major * 10 + info.dapl_version_minor, 12);
}

TEST_F(LayerTest, KeepsSolarisMemoryOptionsFromTheProvider) {
  ASSERT_EQ(Register(recorded.ia, &objects[2]), DAT_SUCCESS);
  EXPECT_EQ(recorded.type, DAT_MEM_TYPE_VIRTUAL);
  EXPECT_EQ(recorded.rights, DAT_MEM_PRIV_ALL_FLAG);
  v1::DAT_LMR_PARAM param = {};
  ASSERT_EQ(v1::dat_lmr_query(&objects[2], v1::DAT_LMR_FIELD_ALL, &param), DAT_SUCCESS);
  EXPECT_EQ(param.mem_type, v1::DAT_MEM_TYPE_SO_VIRTUAL);
  EXPECT_EQ(param.mem_priv, kRights);
}

TEST_F(LayerTest, BindFindsTheLmrOfItsOwnAdapter) {
  DAT_IA_HANDLE other = nullptr;
  ASSERT_EQ(Open("recorder", 1, &other), DAT_SUCCESS);
  ASSERT_EQ(Register(recorded.ia, &objects[2]), DAT_SUCCESS);
  ASSERT_EQ(Register(other, &objects[3]), DAT_SUCCESS);
  EXPECT_EQ(Bind(kContext, 1), DAT_SUCCESS);
  EXPECT_EQ(recorded.bound, &objects[2]);
  EXPECT_EQ(Bind(kContext + 1, 1), BadArgumentV1(2));
  EXPECT_EQ(Bind(kContext + 1, 0), DAT_SUCCESS);
  ASSERT_EQ(v1::dat_ia_close(other, v1::DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
  EXPECT_EQ(Bind(kContext, 1), DAT_SUCCESS);
}

TEST_F(LayerTest, AnLmrIsForgottenOnlyOnceItIsFreed) {
  ASSERT_EQ(Register(recorded.ia, &objects[2]), DAT_SUCCESS);
  recorded.answer = Error(DAT_INVALID_STATE);
  ASSERT_NE(v1::dat_lmr_free(&objects[2]), DAT_SUCCESS);
  recorded.answer = DAT_SUCCESS;
  EXPECT_EQ(Bind(kContext, 1), DAT_SUCCESS);
  ASSERT_EQ(v1::dat_lmr_free(&objects[2]), DAT_SUCCESS);
  EXPECT_EQ(Bind(kContext, 1), BadArgumentV1(2));
}

TEST_F(LayerTest, BlamesArgumentsByTheirOlderPositions) {
  const auto blamed = [](DAT_RETURN_SUBTYPE position, const auto& call) {
    recorded.answer = BadArgument(position);
    return call();
  };
  const auto bind = [] { return Bind(0, 0); };
  const auto create = [] { return Register(recorded.ia, kObject); };
  EXPECT_EQ(blamed(DAT_INVALID_ARG2, bind), BadArgumentV1(2));
  EXPECT_EQ(blamed(DAT_INVALID_ARG3, bind), BadArgumentV1(2));
  EXPECT_EQ(blamed(DAT_INVALID_ARG4, bind), BadArgumentV1(3));
  EXPECT_EQ(blamed(DAT_INVALID_ARG9, bind), BadArgumentV1(7));
  EXPECT_EQ(blamed(DAT_INVALID_ARG6, create), BadArgumentV1(6));
  EXPECT_EQ(blamed(DAT_INVALID_ARG8, create), BadArgumentV1(7));
}

TEST_F(LayerTest, ConvertsTripletsAndRefusesLongOnes) {
  std::array<v1::DAT_LMR_TRIPLET, 2> local = {{{1, 0, 2, 3}, {4, 0, 5, 6}}};
  v1::DAT_RMR_TRIPLET remote = {7, 0, 8, 9};
  const auto write = [&](DAT_COUNT count) {
    return v1::dat_ep_post_rdma_write(kObject, count, local.data(), {}, &remote, {});
  };
  ASSERT_EQ(write(2), DAT_SUCCESS);
  EXPECT_THAT(recorded.segments,
              ElementsAre(testing::FieldsAre(2, 3, 1), testing::FieldsAre(5, 6, 4)));
  EXPECT_THAT(recorded.remote, testing::FieldsAre(8, 9, 7));

  EXPECT_EQ(write(257), BadArgumentV1(2));
  local[1].segment_length = kTooLong;
  EXPECT_EQ(write(2), BadArgumentV1(3));
  remote.segment_length = kTooLong;
  EXPECT_EQ(write(1), BadArgumentV1(5));
}

TEST_F(LayerTest, SyncsAnyNumberOfSegments) {
  std::vector<v1::DAT_LMR_TRIPLET> segments(600);
  segments.back().lmr_context = kContext;
  ASSERT_EQ(v1::dat_lmr_sync_rdma_read(recorded.ia, segments.data(), segments.size()), DAT_SUCCESS);
  ASSERT_EQ(recorded.segments.size(), segments.size());
  EXPECT_EQ(recorded.segments.back().lmr_context, kContext);
}

}  // namespace
}  // namespace fauxband::dat1

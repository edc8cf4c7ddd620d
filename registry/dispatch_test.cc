// Dynamic registration, and how calls and bad handles reach a provider or are kept from it.

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "registry/dat_api.h"
#include "registry/testing/fake_provider.h"

namespace fauxband::registry {
namespace {

constexpr DAT_RETURN kReached = Error(DAT_QUEUE_FULL);

FakeProvider* fake = nullptr;

DAT_RETURN Open(std::string name, DAT_IA_HANDLE* ia) {
  DAT_EVD_HANDLE async_evd = nullptr;
  return dat_ia_open(name.data(), 8, &async_evd, ia);
}

DAT_RETURN Query(DAT_IA_HANDLE ia) { return dat_ia_query(ia, nullptr, 0, nullptr, 0, nullptr); }

class DispatchTest : public testing::Test {
 protected:
  void SetUp() override {
    setenv("DAT_OVERRIDE", "/dev/null", 1);
    fake = &provider_;
    provider_.table.ia_open_func = [](char*, DAT_COUNT length, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
      return fake->Open(length, ia);
    };
    ASSERT_EQ(dat_registry_add_provider(&provider_.table, &info_), DAT_SUCCESS);
    ASSERT_EQ(Open("fake", &ia_), DAT_SUCCESS);
    ASSERT_EQ(dats_get_ia_handle(ia_, &object_), DAT_SUCCESS);
  }

  void TearDown() override {
    dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG);
    dat_registry_remove_provider(&provider_.table, &info_);
  }

  // `call` reaches `entry` and no other, with the provider's pointer; a bad handle reaches none.
  template <typename... Args>
  void CheckCall(const char* name, DAT_RETURN (*call)(DAT_HANDLE, Args...),
                 DAT_RETURN (*&entry)(DAT_HANDLE, Args...)) {
    SCOPED_TRACE(name);
    static DAT_HANDLE seen;
    entry = [](DAT_HANDLE handle, Args...) {
      seen = handle;
      return kReached;
    };
    seen = nullptr;
    EXPECT_EQ(call(object_, Args{}...), kReached);
    EXPECT_EQ(seen, object_);
    std::array<void*, 2> not_an_object = {};
    for (DAT_HANDLE bad : std::initializer_list<DAT_HANDLE>{
             nullptr, reinterpret_cast<DAT_HANDLE>(5000), reinterpret_cast<DAT_HANDLE>(-8),
             not_an_object.data(), static_cast<char*>(object_) + 1}) {
      EXPECT_EQ(DAT_GET_TYPE(call(bad, Args{}...)), DAT_INVALID_HANDLE) << bad;
    }
    entry = nullptr;
    EXPECT_EQ(call(object_, Args{}...), Error(DAT_NOT_IMPLEMENTED));
    EXPECT_EQ(dlvsym(RTLD_DEFAULT, name, "DAT_2.0"), reinterpret_cast<void*>(call));
  }

  FakeProvider provider_;
  DAT_PROVIDER_INFO info_ = {"fake", 2, 0, DAT_FALSE};
  DAT_IA_HANDLE ia_ = nullptr;
  // The provider's own pointer to the IA. The registry cannot tell it from any other object.
  DAT_HANDLE object_ = nullptr;
};

TEST_F(DispatchTest, EveryCallReachesItsOwnEntry) {
#define CHECK_CALL(name) CheckCall("dat_" #name, dat_##name, provider_.table.name##_func)
  CHECK_CALL(set_consumer_context);
  CHECK_CALL(get_consumer_context);
  CHECK_CALL(get_handle_type);
  CHECK_CALL(ia_query);
  CHECK_CALL(pz_create);
  CHECK_CALL(pz_query);
  CHECK_CALL(pz_free);
  CHECK_CALL(lmr_create);
  CHECK_CALL(lmr_query);
  CHECK_CALL(lmr_sync_rdma_read);
  CHECK_CALL(lmr_sync_rdma_write);
  CHECK_CALL(lmr_free);
  CHECK_CALL(rmr_create);
  CHECK_CALL(rmr_create_for_ep);
  CHECK_CALL(rmr_query);
  CHECK_CALL(rmr_bind);
  CHECK_CALL(rmr_free);
  CHECK_CALL(cno_create);
  CHECK_CALL(cno_fd_create);
  CHECK_CALL(cno_modify_agent);
  CHECK_CALL(cno_query);
  CHECK_CALL(cno_wait);
  CHECK_CALL(cno_trigger);
  CHECK_CALL(cno_free);
  CHECK_CALL(evd_create);
  CHECK_CALL(evd_query);
  CHECK_CALL(evd_modify_cno);
  CHECK_CALL(evd_enable);
  CHECK_CALL(evd_disable);
  CHECK_CALL(evd_set_unwaitable);
  CHECK_CALL(evd_clear_unwaitable);
  CHECK_CALL(evd_resize);
  CHECK_CALL(evd_post_se);
  CHECK_CALL(evd_dequeue);
  CHECK_CALL(evd_wait);
  CHECK_CALL(evd_free);
  CHECK_CALL(psp_create);
  CHECK_CALL(psp_create_any);
  CHECK_CALL(psp_query);
  CHECK_CALL(psp_free);
  CHECK_CALL(rsp_create);
  CHECK_CALL(rsp_query);
  CHECK_CALL(rsp_free);
  CHECK_CALL(csp_create);
  CHECK_CALL(csp_query);
  CHECK_CALL(csp_free);
  CHECK_CALL(cr_query);
  CHECK_CALL(cr_accept);
  CHECK_CALL(cr_reject);
  CHECK_CALL(cr_handoff);
  CHECK_CALL(ep_create);
  CHECK_CALL(ep_create_with_srq);
  CHECK_CALL(ep_query);
  CHECK_CALL(ep_modify);
  CHECK_CALL(ep_connect);
  CHECK_CALL(ep_dup_connect);
  CHECK_CALL(ep_common_connect);
  CHECK_CALL(ep_disconnect);
  CHECK_CALL(ep_reset);
  CHECK_CALL(ep_get_status);
  CHECK_CALL(ep_recv_query);
  CHECK_CALL(ep_set_watermark);
  CHECK_CALL(ep_free);
  CHECK_CALL(ep_post_send);
  CHECK_CALL(ep_post_send_with_invalidate);
  CHECK_CALL(ep_post_recv);
  CHECK_CALL(ep_post_rdma_read);
  CHECK_CALL(ep_post_rdma_read_to_rmr);
  CHECK_CALL(ep_post_rdma_write);
  CHECK_CALL(srq_create);
  CHECK_CALL(srq_query);
  CHECK_CALL(srq_post_recv);
  CHECK_CALL(srq_resize);
  CHECK_CALL(srq_set_lw);
  CHECK_CALL(srq_free);
#undef CHECK_CALL
}

TEST_F(DispatchTest, IaHandlesAreSmallIntegersThatMapBothWays) {
  EXPECT_LE(reinterpret_cast<uintptr_t>(ia_), 4096);
  DAT_IA_HANDLE back = nullptr;
  EXPECT_EQ(dats_get_ia_handle(object_, &back), DAT_SUCCESS);
  EXPECT_EQ(back, ia_);
  EXPECT_EQ(dats_get_ia_handle(&back, &back), BadHandle(DAT_INVALID_HANDLE_IA));
}

// GEN-2
TEST_F(DispatchTest, IaHandleIsRefusedWhereAnotherKindIsWanted) {
  EXPECT_EQ(dat_cno_query(ia_, DAT_CNO_FIELD_ALL, nullptr), BadHandle(DAT_INVALID_HANDLE_CNO));
  EXPECT_EQ(dat_evd_query(ia_, DAT_EVD_FIELD_ALL, nullptr), BadHandle(DAT_INVALID_HANDLE1));
  EXPECT_EQ(dat_ep_create(ia_, nullptr, nullptr, ia_, nullptr, nullptr, nullptr),
            BadHandle(DAT_INVALID_HANDLE_EVD_REQUEST));
  EXPECT_EQ(dat_lmr_create(ia_, DAT_MEM_TYPE_LMR, {.for_lmr_handle = ia_}, 0, nullptr, {}, {},
                           nullptr, nullptr, nullptr, nullptr, nullptr),
            BadHandle(DAT_INVALID_HANDLE_LMR));
  const DAT_EP_PARAM param = {.pz_handle = ia_};
  EXPECT_EQ(dat_ep_modify(object_, DAT_EP_FIELD_PZ_HANDLE, &param),
            BadHandle(DAT_INVALID_HANDLE_PZ));
  EXPECT_EQ(dat_ep_modify(object_, DAT_EP_FIELD_EP_ATTR_QOS, &param), Error(DAT_NOT_IMPLEMENTED));
}

// GEN-2
TEST_F(DispatchTest, ClosedIaStaysInvalidWhenAnotherOpens) {
  DAT_IA_HANDLE closed = ia_;
  EXPECT_EQ(dat_ia_close(ia_, DAT_CLOSE_GRACEFUL_FLAG), Error(DAT_INVALID_STATE));
  EXPECT_EQ(Query(ia_), DAT_SUCCESS);
  ASSERT_EQ(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
  ASSERT_EQ(Open("fake", &ia_), DAT_SUCCESS);
  EXPECT_EQ(Query(closed), BadHandle(DAT_INVALID_HANDLE_IA));
  EXPECT_EQ(dat_ia_close(closed, DAT_CLOSE_ABRUPT_FLAG), BadHandle(DAT_INVALID_HANDLE_IA));
}

TEST_F(DispatchTest, ObjectOfAProviderThatHasGoneIsRefused) {
  FakeProvider::Ia stale = {&provider_.table};
  EXPECT_EQ(dat_pz_free(&stale), Error(DAT_NOT_IMPLEMENTED));
  TearDown();
  EXPECT_EQ(dat_pz_free(&stale), BadHandle(DAT_INVALID_HANDLE_PZ));
}

// IA-OPEN-1
TEST_F(DispatchTest, OpenChecksItsArguments) {
  DAT_IA_HANDLE ia = nullptr;
  DAT_EVD_HANDLE evd = nullptr;
  EXPECT_EQ(dat_ia_open(nullptr, 8, &evd, &ia), BadArgument(DAT_INVALID_ARG1));
  EXPECT_EQ(Open(std::string(256, 'a'), &ia), BadArgument(DAT_INVALID_ARG1));
  EXPECT_EQ(dat_ia_open(info_.ia_name, 8, nullptr, &ia), BadArgument(DAT_INVALID_ARG3));
  EXPECT_EQ(Open("fake", nullptr), BadArgument(DAT_INVALID_ARG4));
  provider_.table.ia_open_func = nullptr;
  EXPECT_EQ(Open("fake", &ia), Error(DAT_NOT_IMPLEMENTED));
}

TEST_F(DispatchTest, OpenIasAreLimited) {
  std::vector<DAT_IA_HANDLE> more(4095);
  for (DAT_IA_HANDLE& ia : more) ASSERT_EQ(Open("fake", &ia), DAT_SUCCESS);
  DAT_IA_HANDLE ia = nullptr;
  EXPECT_EQ(DAT_GET_TYPE(Open("fake", &ia)), DAT_INSUFFICIENT_RESOURCES);
  for (DAT_IA_HANDLE each : more) ASSERT_EQ(dat_ia_close(each, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
}

// REG-1
TEST_F(DispatchTest, RegistrationsAreKeyedAndCannotGoWhileInUse) {
  const DAT_PROVIDER* table = &provider_.table;
  EXPECT_EQ(dat_registry_add_provider(table, &info_), Error(DAT_PROVIDER_ALREADY_REGISTERED));
  EXPECT_EQ(dat_registry_remove_provider(table, &info_), Error(DAT_PROVIDER_IN_USE));
  const DAT_PROVIDER_INFO other = {"fake", 2, 0, DAT_TRUE};
  EXPECT_EQ(DAT_GET_TYPE(dat_registry_remove_provider(table, &other)), DAT_INVALID_PARAMETER);
  EXPECT_EQ(dat_registry_add_provider(table, &other), DAT_SUCCESS);
  EXPECT_EQ(dat_registry_remove_provider(table, &other), DAT_SUCCESS);
  EXPECT_EQ(Query(ia_), DAT_SUCCESS);
  EXPECT_EQ(dat_registry_add_provider(nullptr, &other), BadArgument(DAT_INVALID_ARG1));
  EXPECT_EQ(dat_registry_add_provider(table, nullptr), BadArgument(DAT_INVALID_ARG2));
}

// EXT-1
TEST_F(DispatchTest, ExtensionsWorkOnceAnIaReportsThem) {
  DAT_HANDLE seen = nullptr;
  EXPECT_EQ(dat_extension_op(ia_, 1, &seen), Error(DAT_NOT_IMPLEMENTED));
  provider_.extension = DAT_EXTENSION_IB;
  dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG);
  ASSERT_EQ(Open("fake", &ia_), DAT_SUCCESS);
  ASSERT_EQ(dats_get_ia_handle(ia_, &object_), DAT_SUCCESS);
  EXPECT_EQ(dat_extension_op(ia_, 1, &seen), FakeProvider::kExtensionAnswer);
  EXPECT_EQ(seen, object_);
  EXPECT_EQ(DAT_GET_TYPE(dat_extension_op(nullptr, 1, &seen)), DAT_INVALID_HANDLE);
}

TEST_F(DispatchTest, RelationshipIsWhatBothProvidersSay) {
  DAT_PROVIDER_INFO twin = {"twin", 2, 0, DAT_FALSE};
  DAT_HA_RELATIONSHIP answer = DAT_HA_FALSE;
  EXPECT_EQ(DAT_GET_TYPE(dat_registry_providers_related(info_.ia_name, twin.ia_name, &answer)),
            DAT_PROVIDER_NOT_FOUND);
  ASSERT_EQ(dat_registry_add_provider(&provider_.table, &twin), DAT_SUCCESS);
  const auto related = [&](char* first, char* second) {
    EXPECT_EQ(dat_registry_providers_related(first, second, &answer), DAT_SUCCESS);
    return answer;
  };
  EXPECT_EQ(related(info_.ia_name, twin.ia_name), DAT_HA_UNKNOWN);
  provider_.table.ia_ha_related_func = [](DAT_IA_HANDLE, char* name,
                                          DAT_BOOLEAN* yes) -> DAT_RETURN {
    *yes = std::strcmp(name, "twin") == 0 ? DAT_TRUE : DAT_FALSE;
    return DAT_SUCCESS;
  };
  EXPECT_EQ(related(twin.ia_name, twin.ia_name), DAT_HA_TRUE);
  EXPECT_EQ(related(info_.ia_name, info_.ia_name), DAT_HA_FALSE);
  EXPECT_EQ(related(info_.ia_name, twin.ia_name), DAT_HA_CONFLICTING);
  EXPECT_EQ(dat_registry_remove_provider(&provider_.table, &twin), DAT_SUCCESS);
}

// A provider may wait, inside open or close, for a thread of its own that is calling the registry.
TEST_F(DispatchTest, ProviderIsCalledWithNoLockHeld) {
  provider_.table.ia_close_func = [](DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    std::thread([ia] {
      DAT_IA_HANDLE other = nullptr;
      EXPECT_EQ(dats_get_ia_handle(ia, &other), DAT_SUCCESS);
      EXPECT_EQ(DAT_GET_TYPE(dat_ia_close(other, DAT_CLOSE_ABRUPT_FLAG)), DAT_INVALID_HANDLE);
      EXPECT_EQ(DAT_GET_TYPE(Open("other", &other)), DAT_PROVIDER_NOT_FOUND);
    }).join();
    return FakeProvider::Close(ia, flags);
  };
  EXPECT_EQ(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
}

TEST_F(DispatchTest, CallsGoOnWhileOtherIasComeAndGo) {
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      for (int i = 0; i < 500; ++i) {
        DAT_IA_HANDLE ia = nullptr;
        DAT_IA_HANDLE other = nullptr;
        ASSERT_EQ(Open("fake", &ia), DAT_SUCCESS);
        ASSERT_EQ(Query(ia_), DAT_SUCCESS);
        ASSERT_EQ(dats_get_ia_handle(ia, &other), DAT_SUCCESS);
        ASSERT_EQ(dats_get_ia_handle(other, &other), DAT_SUCCESS);
        ASSERT_EQ(other, ia);
        ASSERT_EQ(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
      }
    });
  }
}

}  // namespace
}  // namespace fauxband::registry

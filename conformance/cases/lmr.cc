// Local memory regions.

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

class Lmr : public Fixture {
 protected:
  using Cookie = char[DAT_LMR_COOKIE_SIZE];

  static DAT_REGION_DESCRIPTION Shared(const Buffer& buffer, Cookie& cookie) {
    return {.for_shared_memory = {buffer.data, &cookie}};
  }
  Buffer Unregistered(int sharing = MAP_PRIVATE) {
    return {.data = NewMemory(kBufferSize, sharing), .size = kBufferSize};
  }
  static DAT_LMR_PARAM QueryLmr(DAT_LMR_HANDLE lmr) {
    DAT_LMR_PARAM param = {};
    MUST(dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, &param));
    return param;
  }
};

constexpr uint32_t kLocalRights = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;

REQUIRED(Lmr, AllThreeTypesAreSupported, "LMR-CREATE-1") {
  EXPECT_TRUE(provider().lmr_mem_types_supported & DAT_MEM_TYPE_LMR);
  EXPECT_TRUE(provider().lmr_mem_types_supported & DAT_MEM_TYPE_SHARED_VIRTUAL);
}

REQUIRED(Lmr, ATypeIsRefusedOnlyIfNotAdvertised, "LMR-CREATE-1") {
  const auto expected = [&](DAT_MEM_TYPE type) {
    return (provider().lmr_mem_types_supported & type) != 0 ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED;
  };
  Buffer buffer = Unregistered(MAP_SHARED);
  Cookie cookie = "conformance";
  EXPECT_RETURNS(Register(buffer, DAT_MEM_TYPE_LMR, {.for_lmr_handle = NewBuffer().lmr}),
                 expected(DAT_MEM_TYPE_LMR));
  EXPECT_RETURNS(Register(buffer, DAT_MEM_TYPE_SHARED_VIRTUAL, Shared(buffer, cookie)),
                 expected(DAT_MEM_TYPE_SHARED_VIRTUAL));
}

ADVISORY(Lmr, UnknownTypeIsRefused, "LMR-CREATE-1") {
  Buffer buffer = Unregistered();
  EXPECT_RETURNS(Register(buffer, As<DAT_MEM_TYPE>(64), {.for_va = buffer.data}), BadArgument(2));
}

REQUIRED(Lmr, QueryRepeatsTheRegistration, "LMR-CREATE-1 GEN-3") {
  const Buffer buffer = NewBuffer();
  const DAT_LMR_PARAM lmr = QueryLmr(buffer.lmr);
  EXPECT_EQ(lmr.mem_type, DAT_MEM_TYPE_VIRTUAL);
  EXPECT_EQ(lmr.region_desc.for_va, static_cast<void*>(buffer.data));
  EXPECT_EQ(lmr.length, buffer.size);
  EXPECT_EQ(lmr.pz_handle, pz());
  EXPECT_EQ(lmr.mem_priv, DAT_MEM_PRIV_ALL_FLAG);
  EXPECT_EQ(lmr.lmr_context, buffer.lmr_context);
  EXPECT_EQ(lmr.rmr_context, buffer.rmr_context);
}

REQUIRED(Lmr, AnotherLmrsRangeGetsANewPzAndRights, "LMR-CREATE-1") {
  NeedMemoryType(DAT_MEM_TYPE_LMR);
  const Pair pair = NewPair();
  const Buffer original = NewBuffer(kLocalRights, NewPz());
  Buffer copy = {.data = original.data, .size = 1};
  MUST(Register(copy, DAT_MEM_TYPE_LMR, {.for_lmr_handle = original.lmr}));
  EXPECT_EQ(QueryLmr(copy.lmr).pz_handle, pz());
  original.Put(kBufferSize - 4, "last");
  EXPECT_EQ(ReadRemote(pair, copy.Remote(kBufferSize - 4, 4)), "last");
}

REQUIRED(Lmr, AnotherLmrMustBeOne, "LMR-CREATE-1 GEN-2") {
  NeedMemoryType(DAT_MEM_TYPE_LMR);
  Buffer copy = {.size = 1};
  EXPECT_RETURNS(Register(copy, DAT_MEM_TYPE_LMR, {.for_lmr_handle = pz()}), DAT_INVALID_HANDLE,
                 DAT_INVALID_PARAMETER);
}

REQUIRED(Lmr, SharedMemoryIsNamedByItsWholeCookie, "LMR-CREATE-1") {
  NeedMemoryType(DAT_MEM_TYPE_SHARED_VIRTUAL);
  const Pair pair = NewPair();
  Buffer first = Unregistered(MAP_SHARED);
  Buffer second = Unregistered(MAP_SHARED);
  Cookie first_cookie = "the same string";
  Cookie second_cookie = "the same string";
  second_cookie[DAT_LMR_COOKIE_SIZE - 1] = 1;
  MUST(Register(first, DAT_MEM_TYPE_SHARED_VIRTUAL, Shared(first, first_cookie)));
  MUST(Register(second, DAT_MEM_TYPE_SHARED_VIRTUAL, Shared(second, second_cookie)));
  first.Put(0, "one");
  second.Put(0, "two");
  EXPECT_EQ(ReadRemote(pair, first.Remote(0, 3)), "one");
  EXPECT_EQ(ReadRemote(pair, second.Remote(0, 3)), "two");
  const DAT_SHARED_MEMORY region = QueryLmr(second.lmr).region_desc.for_shared_memory;
  ASSERT_NE(region.shared_memory_id, nullptr);
  EXPECT_EQ(std::memcmp(region.shared_memory_id, second_cookie, sizeof(Cookie)), 0);
}

REQUIRED(Lmr, SharedMemoryMustBeShared, "LMR-CREATE-1") {
  NeedMemoryType(DAT_MEM_TYPE_SHARED_VIRTUAL);
  Buffer buffer = Unregistered(MAP_PRIVATE);
  Cookie cookie = "conformance";
  EXPECT_RETURNS(Register(buffer, DAT_MEM_TYPE_SHARED_VIRTUAL, Shared(buffer, cookie)),
                 DAT_INVALID_STATE);
}

REQUIRED(Lmr, RegisteredRangeCoversTheRequest, "LMR-CREATE-2") {
  Buffer b = {.data = NewMemory(3 * kBufferSize) + 1001, .size = kBufferSize + 13};
  DAT_VLEN size = 0;
  DAT_VADDR start = 0;
  MUST(dat_lmr_create(ia(), DAT_MEM_TYPE_VIRTUAL, {.for_va = b.data}, b.size, pz(),
                      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &b.lmr, &b.lmr_context, &b.rmr_context,
                      &size, &start));
  EXPECT_LE(start, b.Address());
  EXPECT_GE(start + size, b.Address(b.size));
  EXPECT_EQ(QueryLmr(b.lmr).registered_address, start);
  EXPECT_EQ(QueryLmr(b.lmr).registered_size, size);
}

ADVISORY(Lmr, OnlyTheHandleMustBeReturned, "LMR-CREATE-2") {
  Buffer b = Unregistered();
  MUST(dat_lmr_create(ia(), DAT_MEM_TYPE_VIRTUAL, {.for_va = b.data}, b.size, pz(),
                      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &b.lmr, nullptr, nullptr, nullptr,
                      nullptr));
  EXPECT_EQ(QueryLmr(b.lmr).length, b.size);
}

ADVISORY(Lmr, NothingAtAddressZeroIsALengthError, "LMR-CREATE-2") {
  Buffer nothing;
  EXPECT_RETURNS(Register(nothing, DAT_MEM_TYPE_VIRTUAL, {.for_va = nullptr}), DAT_LENGTH_ERROR);
}

REQUIRED(Lmr, NoRemoteRightsMeansNoRmrContext, "LMR-CREATE-3") {
  EXPECT_EQ(NewBuffer(kLocalRights).rmr_context, 0U);
}

REQUIRED(Lmr, LocalContextGivesAPeerNothing, "LMR-CREATE-3") {
  const Pair pair = NewPair();
  const Buffer local = NewBuffer(kLocalRights);
  MUST(Read(pair.active, {pair.active.buffer.Local(0, 8)}, local.Through(local.lmr_context, 0, 8)));
  ExpectFailedCompletion(pair.active.request_evd, 0);
}

REQUIRED(Lmr, FreeWaitsForABoundRmr, "LMR-FREE-1") {
  DAT_RMR_HANDLE rmr = NewRmr();
  const Pair pair = NewPair();
  const Buffer buffer = NewBuffer();
  Bind(rmr, pair.active, buffer);
  EXPECT_RETURNS(dat_lmr_free(buffer.lmr), BadState(DAT_INVALID_STATE_LMR_IN_USE));
  MUST(dat_rmr_free(rmr));
  MUST(dat_lmr_free(buffer.lmr));
}

REQUIRED(Lmr, FreeLeavesTheMemoryAlone, "LMR-FREE-1") {
  const Buffer buffer = NewBuffer();
  buffer.Put(0, Pattern(buffer.size));
  MUST(dat_lmr_free(buffer.lmr));
  EXPECT_TRUE(buffer.Get(0, buffer.size) == Pattern(buffer.size));
}

ADVISORY(Lmr, FreeDoesNotWaitForAReceiveWhichThenFails, "LMR-FREE-1 LMR-FREE-2") {
  const Pair pair = NewPair();
  const Buffer buffer = NewBuffer();
  MUST(Receive(pair.passive, {buffer.Put(0, "....")}, 1));
  MUST(dat_lmr_free(buffer.lmr));
  MUST(Send(pair.active, {pair.active.buffer.Put(0, "late")}));
  ExpectFailedCompletion(pair.passive.recv_evd, 1);
  EXPECT_EQ(buffer.Get(0, 4), "....");
}

REQUIRED(Lmr, FreedContextFailsLocally, "LMR-FREE-2") {
  const Pair pair = NewPair();
  const Buffer buffer = NewBuffer();
  MUST(Receive(pair.passive, {pair.passive.buffer.Local(0, kBufferSize)}));
  MUST(dat_lmr_free(buffer.lmr));
  const DAT_RETURN posted = Send(pair.active, {buffer.Local(0, kBufferSize)}, 1);
  EXPECT_RETURNS(posted, DAT_PRIVILEGES_VIOLATION, DAT_PROTECTION_VIOLATION, DAT_SUCCESS);
  if (posted == DAT_SUCCESS) {
    ExpectCompletion(pair.active.request_evd, 1, DAT_DTO_ERR_LOCAL_PROTECTION);
  }
}

REQUIRED(Lmr, FreedContextFailsRemotely, "LMR-FREE-2") {
  const Pair pair = NewPair();
  const Buffer buffer = NewBuffer();
  buffer.Put(0, "live");
  EXPECT_EQ(ReadRemote(pair, buffer.Remote(0, 4)), "live");
  MUST(dat_lmr_free(buffer.lmr));
  ExpectReadIsDenied(pair, buffer.Remote(0, 4));
  ExpectConnectionLost(pair.active);
}

using Sync = decltype(&dat_lmr_sync_rdma_read);

std::vector<Variant<Sync>> BothSyncs() {
  return {{"Read", dat_lmr_sync_rdma_read}, {"Write", dat_lmr_sync_rdma_write}};
}

REQUIRED_FOR_EACH(Lmr, SyncSpansLmrsAndPzs, "LMR-SYNC-1", BothSyncs()) {
  const std::array segments = {NewBuffer().Local(0, kBufferSize),
                               NewBuffer(DAT_MEM_PRIV_ALL_FLAG, NewPz()).Local(8, 8)};
  const Sync dat_lmr_sync = param;
  EXPECT_RETURNS(dat_lmr_sync(ia(), segments.data(), segments.size()), DAT_SUCCESS);
}

REQUIRED_FOR_EACH(Lmr, SyncChecksEverySegment, "LMR-SYNC-1", BothSyncs()) {
  const Buffer live = NewBuffer();
  const Buffer freed = NewBuffer();
  MUST(dat_lmr_free(freed.lmr));
  const std::array past_the_end = {live.Local(0, 8), live.Local(1, kBufferSize)};
  const std::array in_no_lmr = {live.Local(0, 8), freed.Local(0, 8)};
  const Sync dat_lmr_sync = param;
  EXPECT_RETURNS(dat_lmr_sync(ia(), past_the_end.data(), 2), BadArgument(2));
  EXPECT_RETURNS(dat_lmr_sync(ia(), in_no_lmr.data(), 2), BadArgument(2));
}

}  // namespace
}  // namespace fauxband::conformance

// Interface adapters and protection zones.

#include <string>

#include "conformance/fixture/fixture.h"
#include "conformance/fixture/waiter.h"

namespace fauxband::conformance {
namespace {

using Ia = Fixture;
using Pz = Fixture;

REQUIRED(Ia, EachOpenIsSeparate, "IA-OPEN-1") {
  const OpenedIa second = OpenIa();
  EXPECT_NE(second.handle, ia());
  EXPECT_NE(second.async_evd, async_evd());
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  MUST(CloseIa(second.handle, DAT_CLOSE_GRACEFUL_FLAG));
  MUST(PostSoftwareEvent(evd, 1));
  ExpectSoftwareEvent(evd, 1);
}

REQUIRED(Ia, TwoOpensConnectToEachOther, "IA-OPEN-1") {
  const Endpoint active = NewEp();
  SwitchTo(OpenIa());
  ExpectMessagePasses(Join(active, NewEp()));
}

ADVISORY(Ia, OpenChecksTheName, "IA-OPEN-1") {
  OpenedIa opened;
  std::string too_long(DAT_NAME_MAX_LENGTH, 'x');
  EXPECT_RETURNS(dat_ia_open(nullptr, 8, &opened.async_evd, &opened.handle), BadArgument(1));
  EXPECT_RETURNS(dat_ia_open(too_long.data(), 8, &opened.async_evd, &opened.handle),
                 BadArgument(1));
}

REQUIRED(Ia, OpenMakesAnAsyncEvd, "IA-OPEN-2") {
  OpenedIa opened;
  MUST(TryOpenIa(opened, 21));
  const DAT_EVD_PARAM evd = QueryEvd(opened.async_evd);
  EXPECT_GE(evd.evd_qlen, 21);
  EXPECT_EQ(evd.cno_handle, nullptr);
  EXPECT_TRUE(evd.evd_flags & DAT_EVD_ASYNC_FLAG);
  ExpectEmpty(opened.async_evd);
}

ADVISORY(Ia, OpenNeedsAPositiveLength, "IA-OPEN-2") {
  OpenedIa opened;
  EXPECT_RETURNS(TryOpenIa(opened, 0), BadArgument(2));
  opened = {};
  EXPECT_RETURNS(TryOpenIa(opened, -1), BadArgument(2));
}

REQUIRED(Ia, OpenUsesTheAsyncEvdThatItIsGiven, "IA-OPEN-2 IA-QUERY-1") {
  OpenedIa second = {.async_evd = async_evd()};
  MUST(TryOpenIa(second, 0));
  EXPECT_EQ(second.async_evd, async_evd());
  DAT_EVD_HANDLE reported = nullptr;
  MUST(dat_ia_query(second.handle, &reported, 0, nullptr, 0, nullptr));
  EXPECT_EQ(reported, async_evd());
}

REQUIRED(Ia, OpenRefusesAnEvdThatIsNotAsync, "IA-OPEN-2") {
  OpenedIa second = {.async_evd = NewSoftwareEvd()};
  EXPECT_RETURNS(TryOpenIa(second), BadHandle(DAT_INVALID_HANDLE_EVD_ASYNC));
}

REQUIRED(Ia, OpenTakesTheWordThatAnAsyncEvdExists, "IA-OPEN-3") {
  OpenedIa second = {.async_evd = DAT_EVD_ASYNC_EXISTS};
  MUST(TryOpenIa(second));
  EXPECT_ONE_OF(second.async_evd, DAT_EVD_ASYNC_EXISTS, DAT_EVD_OUT_OF_SCOPE, async_evd());
  MUST(CloseIa(second.handle, DAT_CLOSE_GRACEFUL_FLAG));
  ExpectEmpty(async_evd());
}

ADVISORY_FOR_EACH(Ia, AsyncEventsReachABorrowedEvd, "IA-OPEN-2 IA-OPEN-3",
                  std::vector<Variant<bool>>{{"Given", true}, {"Exists", false}}) {
  DAT_EVD_HANDLE borrowed = async_evd();
  OpenedIa second = {.async_evd = param ? borrowed : DAT_EVD_ASYNC_EXISTS};
  MUST(TryOpenIa(second));
  SwitchTo(second);
  OverflowAnEvd();
  Await(borrowed, DAT_ASYNC_ERROR_EVD_OVERFLOW);
}

REQUIRED(Ia, QueryDescribesAUsableAdapter, "IA-QUERY-1") {
  DAT_EVD_HANDLE reported = nullptr;
  MUST(dat_ia_query(ia(), &reported, 0, nullptr, 0, nullptr));
  EXPECT_EQ(reported, async_evd());
  EXPECT_NE(limits().ia_address_ptr, nullptr);
  EXPECT_GT(limits().max_eps, 0);
  EXPECT_GT(limits().max_dto_per_ep, 0);
  EXPECT_GT(limits().max_evds, 0);
  EXPECT_GT(limits().max_evd_qlen, 0);
  EXPECT_GT(limits().max_iov_segments_per_dto, 0);
  EXPECT_GT(limits().max_lmrs, 0);
  EXPECT_GT(limits().max_pzs, 0);
  EXPECT_GT(limits().max_message_size, 0U);
  EXPECT_GT(limits().max_rdma_size, 0U);
  EXPECT_EQ(provider().dapl_version_major, entry().dapl_version_major);
}

ADVISORY(Ia, QueryChecksItsArguments, "IA-QUERY-1") {
  DAT_EVD_HANDLE evd = nullptr;
  DAT_IA_ATTR attributes = {};
  EXPECT_RETURNS(dat_ia_query(ia(), &evd, DAT_IA_FIELD_ALL, nullptr, 0, nullptr), BadArgument(4));
  EXPECT_RETURNS(dat_ia_query(ia(), &evd, 0, nullptr, DAT_PROVIDER_FIELD_ALL, nullptr),
                 BadArgument(6));
  EXPECT_RETURNS(dat_ia_query(ia(), &evd, DAT_IA_FIELD_ALL + 1, &attributes, 0, nullptr),
                 BadArgument(3));
}

REQUIRED(Ia, Carries64BytesOfPrivateData, "IA-QUERY-2") {
  EXPECT_GE(provider().max_private_data_size, 64);
}

REQUIRED(Ia, OptimalAlignmentDivides256, "IA-QUERY-2") {
  ASSERT_GT(provider().optimal_buffer_alignment, 0U);
  EXPECT_EQ(DAT_OPTIMAL_ALIGNMENT % provider().optimal_buffer_alignment, 0U);
}

ADVISORY(Ia, CapabilitiesHaveOnlyKnownBits, "IA-QUERY-3") {
  EXPECT_EQ(
      provider().srq_watermarks_supported & ~(kLowWatermark | kSoftWatermark | kHardWatermark), 0);
  EXPECT_EQ(provider().srq_info_supported & ~(kAvailableCount | kOutstandingCount), 0);
  EXPECT_EQ(provider().ep_recv_info_supported & ~(kHeldCount | kHeldSpan), 0);
}

REQUIRED_FOR_EACH(Ia, GracefulCloseWaitsForEveryObject, "IA-CLOSE-1",
                  Kinds({DAT_HANDLE_TYPE_PZ, DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CNO})) {
  DAT_HANDLE object = NewObject(param);
  EXPECT_RETURNS(CloseIa(ia(), DAT_CLOSE_GRACEFUL_FLAG), BadState(DAT_INVALID_STATE_IA_IN_USE));
  MUST(FreeObject(param, object));
  MUST(CloseIa(ia(), DAT_CLOSE_GRACEFUL_FLAG));
}

REQUIRED(Ia, RefusedCloseChangesNothing, "IA-CLOSE-1") {
  const Pair pair = NewPair();
  EXPECT_RETURNS(CloseIa(ia(), DAT_CLOSE_GRACEFUL_FLAG), BadState(DAT_INVALID_STATE_IA_IN_USE));
  ExpectMessagePasses(pair);
  ExpectEmpty(async_evd());
}

REQUIRED_FOR_EACH(Ia, AbruptCloseDestroysTheObject, "IA-CLOSE-2",
                  KindsExcept({DAT_HANDLE_TYPE_IA})) {
  OpenIa();  // Keeps the provider loaded.
  DAT_HANDLE object = NewObject(param);
  MUST(CloseIa(ia(), DAT_CLOSE_ABRUPT_FLAG));
  DAT_HANDLE_TYPE kind = {};
  EXPECT_RETURNS(dat_get_handle_type(object, &kind), DAT_INVALID_HANDLE);
}

REQUIRED_FOR_EACH(Ia, AbruptCloseSucceedsInAnyEpState, "IA-CLOSE-2", AllStates()) {
  const Scene scene = Reach(param);
  MUST(Receive(scene.ep, {scene.ep.buffer.Local(64, 8)}));
  EXPECT_RETURNS(CloseIa(ia(), DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
}

REQUIRED(Ia, AbruptCloseEndsItsConnections, "IA-CLOSE-2") {
  DAT_IA_HANDLE first = ia();
  const Endpoint active = NewEp();
  SwitchTo(OpenIa());
  const Pair pair = Join(active, NewEp());
  MUST(CloseIa(first, DAT_CLOSE_ABRUPT_FLAG));
  ExpectConnectionLost(pair.passive);
}

REQUIRED(Ia, AbruptCloseAbortsEvdWaiters, "IA-CLOSE-2 EVD-WAIT-2") {
  OpenIa();
  Waiter on_transfers = Waiter::OnEvd(NewEvd(DAT_EVD_DTO_FLAG));
  Waiter on_async = Waiter::OnEvd(async_evd());
  MUST(CloseIa(ia(), DAT_CLOSE_ABRUPT_FLAG));
  EXPECT_RETURNS(on_transfers.Finish(), DAT_ABORT);
  EXPECT_RETURNS(on_async.Finish(), DAT_ABORT);
}

REQUIRED(Ia, AbruptCloseGivesCnoWaitersNoEvd, "IA-CLOSE-2 CNO-WAIT-2") {
  OpenIa();
  DAT_CNO_HANDLE cno = NewCno();
  NewSoftwareEvd(cno);
  Waiter waiter = Waiter::OnCno(cno);
  MUST(CloseIa(ia(), DAT_CLOSE_ABRUPT_FLAG));
  waiter.Finish();
  EXPECT_EQ(waiter.evd(), nullptr);
}

REQUIRED_FOR_EACH(Ia, CloseFreesTheAsyncEvdThatOpenMade, "IA-CLOSE-3", BothCloseFlags()) {
  const OpenedIa second = OpenIa();
  MUST(CloseIa(second.handle, param));
  DAT_EVD_PARAM evd = {};
  EXPECT_RETURNS(dat_evd_query(second.async_evd, DAT_EVD_FIELD_ALL, &evd), DAT_INVALID_HANDLE);
}

REQUIRED_FOR_EACH(Ia, CloseSparesAnAsyncEvdThatItWasGiven, "IA-CLOSE-3", BothCloseFlags()) {
  OpenedIa second = {.async_evd = async_evd()};
  MUST(TryOpenIa(second));
  MUST(CloseIa(second.handle, param));
  ExpectEmpty(async_evd());
}

REQUIRED(Ia, CloseRefusesAnUnknownFlag, "IA-CLOSE-3") {
  EXPECT_RETURNS(CloseIa(ia(), As<DAT_CLOSE_FLAGS>(2)), BadArgument(2));
  NewPz();
}

std::vector<Variant<DAT_HANDLE_TYPE>> UsersOfAPz() {
  auto users = Kinds({DAT_HANDLE_TYPE_EP, DAT_HANDLE_TYPE_LMR, DAT_HANDLE_TYPE_RMR});
  users.push_back({.name = "Srq", .value = DAT_HANDLE_TYPE_SRQ, .advisory = true});
  return users;
}

REQUIRED_FOR_EACH(Pz, FreeWaitsForItsUser, "PZ-1", UsersOfAPz()) {
  DAT_HANDLE user = NewObject(param);
  EXPECT_RETURNS(dat_pz_free(pz()), BadState(DAT_INVALID_STATE_PZ_IN_USE));
  MUST(FreeObject(param, user));
  MUST(dat_pz_free(pz()));
}

}  // namespace
}  // namespace fauxband::conformance

// What all objects have in common: return values, queries, creation and consumer contexts.

#include <set>
#include <string>
#include <vector>

#include "conformance/fixture/fixture.h"

namespace fauxband::conformance {
namespace {

using General = Fixture;

// Has room for the result of any query.
union AnyParam {
  DAT_IA_HANDLE ia_handle;  // Where all but a CR's have it.
  DAT_PZ_PARAM pz;
  DAT_LMR_PARAM lmr;
  DAT_RMR_PARAM rmr;
  DAT_EVD_PARAM evd;
  DAT_CNO_PARAM cno;
  DAT_EP_PARAM ep;
  DAT_PSP_PARAM psp;
  DAT_RSP_PARAM rsp;
  DAT_CSP_PARAM csp;
  DAT_CR_PARAM cr;
  DAT_SRQ_PARAM srq;
};

constexpr uint32_t kIaHandleField = 0x1;
constexpr uint32_t kUnknownField = 0x8000'0000;

template <typename Mask, typename Param>
DAT_RETURN QueryWith(DAT_RETURN (*query)(DAT_HANDLE, Mask, Param*), DAT_HANDLE object,
                     uint32_t mask, AnyParam* result) {
  return query(object, As<Mask>(mask), reinterpret_cast<Param*>(result));
}

DAT_RETURN Query(DAT_HANDLE_TYPE kind, DAT_HANDLE object, uint32_t mask, AnyParam* result) {
  switch (kind) {
    case DAT_HANDLE_TYPE_PZ:
      return QueryWith(dat_pz_query, object, mask, result);
    case DAT_HANDLE_TYPE_LMR:
      return QueryWith(dat_lmr_query, object, mask, result);
    case DAT_HANDLE_TYPE_RMR:
      return QueryWith(dat_rmr_query, object, mask, result);
    case DAT_HANDLE_TYPE_EVD:
      return QueryWith(dat_evd_query, object, mask, result);
    case DAT_HANDLE_TYPE_CNO:
      return QueryWith(dat_cno_query, object, mask, result);
    case DAT_HANDLE_TYPE_EP:
      return QueryWith(dat_ep_query, object, mask, result);
    case DAT_HANDLE_TYPE_PSP:
      return QueryWith(dat_psp_query, object, mask, result);
    case DAT_HANDLE_TYPE_RSP:
      return QueryWith(dat_rsp_query, object, mask, result);
    case DAT_HANDLE_TYPE_CSP:
      return QueryWith(dat_csp_query, object, mask, result);
    case DAT_HANDLE_TYPE_CR:
      return QueryWith(dat_cr_query, object, mask, result);
    default:
      return QueryWith(dat_srq_query, object, mask, result);
  }
}

// The position of the new handle among the arguments of the call that makes this kind.
DAT_RETURN OutputPosition(DAT_HANDLE_TYPE kind) {
  switch (kind) {
    case DAT_HANDLE_TYPE_PZ:
    case DAT_HANDLE_TYPE_RMR:
      return 2;
    case DAT_HANDLE_TYPE_CNO:
      return 3;
    case DAT_HANDLE_TYPE_SRQ:
      return 4;
    case DAT_HANDLE_TYPE_EP:
      return 7;
    case DAT_HANDLE_TYPE_LMR:
      return 8;
    default:
      return 5;
  }
}

REQUIRED(General, ErrorsHaveTheErrorClass, "GEN-1") {
  DAT_EVD_HANDLE evd = NewSoftwareEvd();
  DAT_EVENT event = {};
  DAT_COUNT more = 0;
  NewBuffer();
  EXPECT_TRUE(dat_pz_free(evd) & DAT_CLASS_ERROR);
  EXPECT_TRUE(dat_pz_free(pz()) & DAT_CLASS_ERROR);
  EXPECT_TRUE(dat_evd_wait(evd, 0, 0, &event, &more) & DAT_CLASS_ERROR);
  EXPECT_TRUE(dat_evd_wait(evd, 0, 1, &event, &more) & DAT_CLASS_ERROR);
}

REQUIRED_FOR_EACH(General, QueryNamesTheIa, "GEN-3",
                  KindsExcept({DAT_HANDLE_TYPE_IA, DAT_HANDLE_TYPE_CR})) {
  DAT_HANDLE object = NewObject(param);
  AnyParam result = {};
  MUST(Query(param, object, kIaHandleField, &result));
  EXPECT_EQ(result.ia_handle, ia());
}

REQUIRED_FOR_EACH(General, QueryChecksItsArguments, "GEN-3", KindsExcept({DAT_HANDLE_TYPE_IA})) {
  DAT_HANDLE object = NewObject(param);
  AnyParam result = {};
  EXPECT_RETURNS(Query(param, object, kUnknownField, &result), BadArgument(2));
  EXPECT_RETURNS(Query(param, object, kIaHandleField, nullptr), BadArgument(3));
}

ADVISORY(General, QueryFillsFieldsOutsideItsMask, "GEN-3") {
  DAT_EVD_PARAM evd = {};
  MUST(dat_evd_query(NewSoftwareEvd(), DAT_EVD_FIELD_IA_HANDLE, &evd));
  EXPECT_EQ(evd.evd_flags, DAT_EVD_SOFTWARE_FLAG);
  DAT_EVD_HANDLE async = nullptr;
  DAT_PROVIDER_ATTR attributes = {};
  MUST(dat_ia_query(ia(), &async, 0, nullptr, DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR,
                    &attributes));
  EXPECT_EQ(attributes.num_provider_specific_attr, provider().num_provider_specific_attr);
  EXPECT_EQ(attributes.max_private_data_size, provider().max_private_data_size);
}

ADVISORY_FOR_EACH(General, CreateNeedsAPlaceForTheHandle, "GEN-4",
                  KindsExcept({DAT_HANDLE_TYPE_IA, DAT_HANDLE_TYPE_CR})) {
  EXPECT_RETURNS(TryNewObject(param, nullptr), BadArgument(OutputPosition(param)));
}

// Only an adapter with low limits runs out here. Exhausting a real one would hurt its other users.
REQUIRED_FOR_EACH(General, CreateFailsOnlyForLackOfResources, "GEN-4",
                  Kinds({DAT_HANDLE_TYPE_PZ, DAT_HANDLE_TYPE_LMR, DAT_HANDLE_TYPE_RMR,
                         DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_EP, DAT_HANDLE_TYPE_SRQ})) {
  DAT_HANDLE last = NewObject(param);
  for (int made = 1; made < 40; ++made) {
    DAT_HANDLE next = nullptr;
    const DAT_RETURN returned = TryNewObject(param, &next);
    EXPECT_RETURNS(returned, DAT_SUCCESS, DAT_INSUFFICIENT_RESOURCES);
    if (returned != DAT_SUCCESS) break;
    last = next;
  }
  MUST(FreeObject(param, last));
  EXPECT_RETURNS(TryNewObject(param, &last), DAT_SUCCESS);
}

REQUIRED(General, StrerrorNamesEveryType, "GEN-5") {
  constexpr DAT_RETURN kStep = DAT_ABORT;
  std::vector<DAT_RETURN> values = {DAT_SUCCESS, DAT_CLASS_ERROR | DAT_NOT_IMPLEMENTED};
  for (DAT_RETURN type = DAT_ABORT; type <= DAT_COMM_NOT_SUPPORTED; type += kStep) {
    values.push_back(DAT_CLASS_ERROR | type);
  }
  std::set<std::string> names;
  for (const DAT_RETURN value : values) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    MUST(dat_strerror(value, &type, &subtype));
    names.insert(type);
  }
  EXPECT_EQ(names.size(), values.size());
}

REQUIRED(General, StrerrorNamesEverySubtype, "GEN-5") {
  std::set<std::string> names;
  for (DAT_RETURN why = DAT_SUB_INTERRUPTED; why <= DAT_THREAD_SAFETY_NOT_FOUND; ++why) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    MUST(dat_strerror(DAT_CLASS_ERROR | BadState(why), &type, &subtype));
    names.insert(subtype);
  }
  EXPECT_EQ(names.size(), size_t{DAT_THREAD_SAFETY_NOT_FOUND});
}

REQUIRED(General, StrerrorRefusesUnknownValues, "GEN-5") {
  const char* type = nullptr;
  const char* subtype = nullptr;
  EXPECT_RETURNS(dat_strerror(DAT_CLASS_ERROR | 0x0777'0000, &type, &subtype),
                 DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(dat_strerror(DAT_CLASS_ERROR | BadState(0x7777), &type, &subtype),
                 DAT_INVALID_PARAMETER);
}

REQUIRED_FOR_EACH(General, ObjectHasAKindAndAContext, "CTX-1", AllKinds()) {
  DAT_HANDLE object = NewObject(param);
  DAT_HANDLE_TYPE kind = DAT_HANDLE_TYPE_EXTENSION_BASE;
  MUST(dat_get_handle_type(object, &kind));
  EXPECT_EQ(kind, param);

  DAT_CONTEXT context = {.as_64 = 1};
  MUST(dat_get_consumer_context(object, &context));
  EXPECT_EQ(context.as_64, 0U);
  for (const uint64_t value : {uint64_t{7}, uint64_t{0xFEDC'BA98'7654'3210}}) {
    MUST(dat_set_consumer_context(object, {.as_64 = value}));
    MUST(dat_set_consumer_context(async_evd(), {.as_64 = ~value}));
    MUST(dat_get_consumer_context(object, &context));
    EXPECT_EQ(context.as_64, value);
  }
}

ADVISORY(General, KindAndContextNeedAPlace, "CTX-1") {
  EXPECT_RETURNS(dat_get_consumer_context(pz(), nullptr), DAT_INVALID_PARAMETER);
  EXPECT_RETURNS(dat_get_handle_type(pz(), nullptr), DAT_INVALID_PARAMETER);
}

}  // namespace
}  // namespace fauxband::conformance

#include "provider/core/pz.h"

#include "provider/core/ia.h"

namespace fauxband::provider {

DAT_RETURN Pz::Create(Ia& ia, DAT_PZ_HANDLE* result) {
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG2);
  auto domain = ia.device().CreatePd();
  if (!domain.ok()) return Refuse(domain.status(), DAT_RESOURCE_PROTECTION_DOMAIN);
  *result = ia.Make<Pz>(*std::move(domain)).handle();
  ia.counters().Count(DCNT_IA_PZ_CREATE);
  return kOk;
}

DAT_RETURN Pz::Free() {
  if (in_use()) return BadState(DAT_INVALID_STATE_PZ_IN_USE);
  ia().counters().Count(DCNT_IA_PZ_FREE);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN Pz::Query(DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* result) const {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_PZ_FIELD_ALL, result));
  result->ia_handle = ia().consumer_handle();
  return kOk;
}

}  // namespace fauxband::provider

#include "provider/core/rmr.h"

#include "provider/core/endpoint.h"
#include "provider/core/ia.h"

namespace fauxband::provider {

DAT_RETURN Rmr::Create(Pz& pz, DAT_RMR_HANDLE* result) {
  const bool has_pz_scope = pz.ia().attributes().has_pz_scope();
  return has_pz_scope ? CreateWithScope(pz, DAT_RMR_SCOPE_PZ, result) : CreateForEp(pz, result);
}

DAT_RETURN Rmr::CreateForEp(Pz& pz, DAT_RMR_HANDLE* result) {
  if (!pz.ia().attributes().has_ep_scope()) return kNotSupported;
  return CreateWithScope(pz, DAT_RMR_SCOPE_EP, result);
}

DAT_RETURN Rmr::CreateWithScope(Pz& pz, DAT_RMR_SCOPE scope, DAT_RMR_HANDLE* result) {
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG2);
  Ia& ia = pz.ia();
  if (ia.CountOf(kType) >= ia.limits().max_rmrs) return OutOf(DAT_RESOURCE_MEMORY_REGION);
  Rmr& rmr = ia.Make<Rmr>(pz, scope);
  if (const DAT_RETURN code = rmr.ReplaceWindow(); code != kOk) {
    ia.Destroy(rmr);
    return code;
  }
  ia.counters().Count(DCNT_IA_RMR_CREATE);
  *result = rmr.handle();
  return kOk;
}

DAT_RETURN Rmr::ReplaceWindow() {
  // The old window is freed first. Otherwise a rebind would fail on an adapter at its limit.
  window_.reset();
  auto window =
      pz_->domain().CreateWindow(scope_ == DAT_RMR_SCOPE_PZ ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
  if (!window.ok()) return Refuse(window.status(), DAT_RESOURCE_MEMORY_REGION);
  window_ = std::make_shared<Window>(ia(), *std::move(window));
  return kOk;
}

DAT_RETURN Rmr::Free() {
  // A bind holds the window until its completion is delivered, which would keep the key valid.
  ia().dispatcher().Progress();
  ia().counters().Count(DCNT_IA_RMR_FREE);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN Rmr::Query(DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* result) const {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_RMR_FIELD_ALL, result));
  *result = {.ia_handle = ia().consumer_handle(),
             .pz_handle = pz_->handle(),
             .rmr_scope = scope_,
             .va_type = DAT_VA_TYPE_VA};
  if (window_ != nullptr && window_->binding().lmr) {
    result->lmr_triplet = window_->binding().range;
    result->mem_priv = window_->binding().privileges;
    result->rmr_context = window_->binding().key;
  }
  return kOk;
}

DAT_RETURN Rmr::Bind(DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range,
                     DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep_handle,
                     DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* key) {
  auto* ep = ia().Find<Endpoint>(ep_handle);
  if (ep == nullptr || ep->is_datagram()) return BadHandle(DAT_INVALID_HANDLE_EP);
  if (range == nullptr) return BadArgument(DAT_INVALID_ARG3);
  if ((privileges & ~kAllPrivileges) != 0) return BadArgument(DAT_INVALID_ARG4);
  if (va_type == DAT_VA_TYPE_ZB) return kNotSupported;
  if (va_type != DAT_VA_TYPE_VA) return BadArgument(DAT_INVALID_ARG5);
  if (key == nullptr && range->segment_length > 0) return BadArgument(DAT_INVALID_ARG9);
  FAUX_RETURN_IF_REFUSED(ep->AdmitRequest(flags, DAT_INVALID_ARG8));
  if (ep->config().pz() != pz_.get()) return Error(DAT_PROTECTION_VIOLATION);
  Window::Binding binding = {.range = *range, .privileges = privileges};
  if (range->segment_length > 0) FAUX_RETURN_IF_REFUSED(FindTarget(lmr, binding));

  Request request = {
      .kind = Request::Kind::kBind, .cookie = cookie, .flags = flags, .rmr = handle()};
  if (ep->state() == DAT_EP_STATE_DISCONNECTED) {
    ep->queues().Flush(request);
  } else {
    FAUX_RETURN_IF_REFUSED(Post(*ep, std::move(request), binding));
  }
  SetIfWanted(key, binding.key);
  return kOk;
}

// RMR-BIND-5. The range names the LMR; the handle, which DAT 1.2 lacks, may be null.
DAT_RETURN Rmr::FindTarget(DAT_LMR_HANDLE handle, Window::Binding& binding) const {
  const Lmr* named = ia().Find<Lmr>(handle);
  if (named == nullptr && handle != nullptr) return BadHandle(DAT_INVALID_HANDLE_LMR);
  Lmr* lmr = ia().index().lmrs.Find(binding.range.lmr_context);
  if (lmr == nullptr || (named != nullptr && named != lmr) ||
      !lmr->Covers(binding.range.virtual_address, binding.range.segment_length)) {
    return BadArgument(DAT_INVALID_ARG3);
  }
  if (lmr->pz() != pz_.get()) return Error(DAT_PROTECTION_VIOLATION);
  const unsigned access = RemoteAccessFor(ia(), binding.privileges);
  if ((access & IBV_ACCESS_REMOTE_READ) != 0 && !lmr->allows(DAT_MEM_PRIV_LOCAL_READ_FLAG)) {
    return Error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ);
  }
  if ((access & ~IBV_ACCESS_REMOTE_READ) != 0 && !lmr->allows(DAT_MEM_PRIV_LOCAL_WRITE_FLAG)) {
    return Error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
  }
  binding.lmr = Use(lmr);
  return kOk;
}

DAT_RETURN Rmr::Post(Endpoint& ep, Request request, Window::Binding& binding) {
  // Only the QP that a window of type 2 is bound through can unbind it, and that may be gone. So
  // such a window is bound once, and destroyed to unbind it.
  const bool reusable = window_ != nullptr && window_->get() != nullptr &&
                        (scope_ == DAT_RMR_SCOPE_PZ || !window_->binding().lmr);
  if (!binding.lmr && !(reusable && window_->binding().lmr)) {
    if (!reusable) window_.reset();
    ep.queues().PostWithoutAdapter(std::move(request));
    return kOk;
  }
  if (!reusable) FAUX_RETURN_IF_REFUSED(ReplaceWindow());
  request.window = window_;
  return ep.queues().PostBind(std::move(request), binding);
}

}  // namespace fauxband::provider

// A remote memory region. One with the scope of a zone is a window of type 1, and one with the
// scope of an endpoint a window of type 2.

#pragma once

#include <memory>

#include "provider/core/object.h"
#include "provider/core/pz.h"
#include "provider/core/window.h"

namespace fauxband::provider {

class Endpoint;
struct Request;

class Rmr final : public Object {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_RMR;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_RMR;

  static DAT_RETURN Create(Pz& pz, DAT_RMR_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  static DAT_RETURN CreateForEp(Pz& pz, DAT_RMR_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Rmr(Ia& ia, Pz& pz, DAT_RMR_SCOPE scope) : Object(ia, kType), pz_(&pz), scope_(scope) {}

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* result) const;
  DAT_RETURN Bind(DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range, DAT_MEM_PRIV_FLAGS privileges,
                  DAT_VA_TYPE va_type, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                  DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* key)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

 private:
  static DAT_RETURN CreateWithScope(Pz& pz, DAT_RMR_SCOPE scope, DAT_RMR_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  DAT_RETURN ReplaceWindow();
  DAT_RETURN FindTarget(DAT_LMR_HANDLE handle, Window::Binding& binding) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Post(Endpoint& ep, Request request, Window::Binding& binding)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const Use<Pz> pz_;
  const DAT_RMR_SCOPE scope_;
  // Null when there is none; the next bind makes one.
  std::shared_ptr<Window> window_;
};

}  // namespace fauxband::provider

#pragma once

#include <cstdint>

#include "base/use.h"
#include "provider/core/dat.h"
#include "provider/core/provider.h"

namespace fauxband::provider {

// Anything that a consumer has a handle to. It is in use while another object depends on it.
//
// A subclass has the constants kType, and kHandleSubtype for the error about a bad handle.
class Object : public Usable {
 public:
  virtual ~Object() { provider_.handles().Revoke(handle_); }

  DAT_HANDLE handle() const { return handle_; }
  DAT_HANDLE_TYPE type() const { return type_; }
  Provider& provider() const { return provider_; }
  Ia& ia() const { return ia_; }

  // CTX-1
  DAT_RETURN SetContext(DAT_CONTEXT context) {
    context_ = context;
    return kOk;
  }
  DAT_RETURN GetContext(DAT_CONTEXT* context) const { return Give(context_, context); }
  DAT_RETURN GetType(DAT_HANDLE_TYPE* type) const { return Give(type_, type); }

 protected:
  Object(Provider& provider, Ia& ia, DAT_HANDLE_TYPE type)
      : provider_(provider), ia_(ia), type_(type), handle_(provider.handles().Issue(*this)) {}
  Object(Ia& ia, DAT_HANDLE_TYPE type);

 private:
  friend class Ia;

  template <typename T>
  static DAT_RETURN Give(const T& value, T* output) {
    if (output == nullptr) return BadArgument(DAT_INVALID_ARG2);
    *output = value;
    return kOk;
  }

  Provider& provider_;
  Ia& ia_;
  const DAT_HANDLE_TYPE type_;
  DAT_HANDLE handle_;
  DAT_CONTEXT context_ = {};
  // Its key among its IA's objects.
  uint64_t serial_ = 0;
};

// Null unless `handle` is a live one of this provider, and of T's kind.
template <typename T>
T* FindObject(Provider& provider, DAT_HANDLE handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  Object* object = provider.handles().Find(handle);
  return object != nullptr && object->type() == T::kType ? static_cast<T*>(object) : nullptr;
}

inline DAT_HANDLE HandleOf(const Object* object) {
  return object != nullptr ? object->handle() : nullptr;
}

}  // namespace fauxband::provider

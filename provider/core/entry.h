// Turns a DAT call on a handle into a C++ call on its object, under the provider's lock.

#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <new>
#include <string>
#include <type_traits>

#include "provider/core/object.h"

namespace fauxband::provider {

class ObservedCall {
 public:
  explicit ObservedCall(Provider& provider)
      : observer_(provider.call_observer().load(std::memory_order_relaxed)) {
    if (observer_ != nullptr) [[unlikely]]
      observer_->on_entry();
  }
  ObservedCall(const ObservedCall&) = delete;
  ObservedCall& operator=(const ObservedCall&) = delete;
  ~ObservedCall() {
    if (observer_ != nullptr) [[unlikely]]
      observer_->on_return();
  }

 private:
  const transport::CallObserver* const observer_;
};

template <typename Call>
DAT_RETURN WithLock(Provider& provider, Call call) ABSL_LOCKS_EXCLUDED(kProviderLock) {
  try {
    const ObservedCall observed(provider);
    const MutexLock lock(provider.lock());
    return call();
  } catch (const std::bad_alloc&) {
    return OutOf(DAT_RESOURCE_MEMORY);
  }
}

// Calls `function` with the T that `handle` names, and `args`. With T as Object, any kind will do.
template <typename T, auto function, typename... Args>
DAT_RETURN Invoke(DAT_HANDLE handle, Args... args) {
  DAT_RETURN bad_handle = BadHandle(DAT_INVALID_HANDLE1);
  if constexpr (!std::is_same_v<T, Object>) bad_handle = BadHandle(T::kHandleSubtype);
  Provider* provider = Provider::Of(handle);
  if (provider == nullptr) return bad_handle;
  return WithLock(*provider, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    T* object = nullptr;
    if constexpr (std::is_same_v<T, Object>) {
      object = provider->handles().Find(handle);
    } else {
      object = FindObject<T>(*provider, handle);
    }
    return object != nullptr ? std::invoke(function, *object, args...) : bad_handle;
  });
}

inline DAT_RETURN Explained(const char* call, DAT_RETURN code) {
  if (code != kOk && !IsAnswer(code)) ExplainFailure(call, code);
  return code;
}

// A string as a template's argument.
struct CallName {
  // NOLINTNEXTLINE(google-explicit-constructor): a literal must convert.
  consteval CallName(const char* name) {
    std::copy_n(name, std::char_traits<char>::length(name), text.begin());
  }

  std::array<char, 40> text = {};
};

// Calls Invoke. If that fails, explains the failure on stderr under the DAT call's `name`.
template <CallName name, typename T, auto function, typename... Args>
DAT_RETURN Entry(DAT_HANDLE handle, Args... args) {
  return Explained(name.text.data(), Invoke<T, function, Args...>(handle, args...));
}

// Entry for the data path. Everything that it calls is inlined, since the calls and copies would
// otherwise double its cost. Rare or long functions opt out with `noinline`.
template <CallName name, typename T, auto function, typename... Args>
[[gnu::flatten]] DAT_RETURN HotEntry(DAT_HANDLE handle, Args... args) {
  return Entry<name, T, function, Args...>(handle, args...);
}

}  // namespace fauxband::provider

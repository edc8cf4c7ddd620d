// An interface adapter: one open of a device, and the owner of every object made in it.

#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "provider/core/attributes.h"
#include "provider/core/counters.h"
#include "provider/core/directory.h"
#include "provider/core/dispatcher.h"
#include "provider/core/object.h"

namespace fauxband::provider {

class Evd;
class Lmr;
class ServicePoint;
class Window;
class WorkQueues;

class Ia final : public Object, private Client {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_IA;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_IA;

  // Objects by the numbers that posts, completions and requests name them with. Each object keeps
  // its own entry.
  struct Index {
    Directory<Lmr> lmrs;
    absl::flat_hash_map<DAT_RMR_CONTEXT, Lmr*> remote_lmrs;
    absl::flat_hash_map<DAT_RMR_CONTEXT, Window*> windows;
    absl::flat_hash_map<uint32_t, WorkQueues*> srq_users;  // By QP number.
    absl::flat_hash_map<uint16_t, ServicePoint*> service_points;
  };

  static DAT_RETURN Open(Provider& provider, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                         DAT_IA_HANDLE* result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  ~Ia() override;

  DAT_RETURN Close(DAT_CLOSE_FLAGS flags) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia,
                   DAT_PROVIDER_ATTR_MASK provider_mask, DAT_PROVIDER_ATTR* provider) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  // The handle by which the consumer knows this IA.
  DAT_IA_HANDLE consumer_handle() const;
  Dispatcher& dispatcher() { return dispatcher_; }
  transport::Device& device() const { return dispatcher_.device(); }
  const transport::DeviceInfo& info() const { return info_; }
  const Attributes& attributes() const { return attributes_; }
  const DAT_IA_ATTR& limits() const { return attributes_.ia(); }
  uint8_t rnr_retries() const { return rnr_retries_; }
  Index& index() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { return index_; }
  IaCounters& counters() { return counters_; }

  // Call this when a poll found nothing. The thread idles once it releases the provider's lock.
  void LetOthersRun() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    provider().lock().IdleAfterUnlock(info_.idler);
  }

  template <typename T, typename... Args>
  T& Make(Args&&... args) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return static_cast<T&>(Adopt(std::make_unique<T>(*this, std::forward<Args>(args)...)));
  }
  void Destroy(Object& object) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_COUNT CountOf(DAT_HANDLE_TYPE type) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return counts_[type];
  }

  // Null unless `handle` is a live T of this IA.
  template <typename T>
  T* Find(DAT_HANDLE handle) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    T* object = FindObject<T>(provider(), handle);
    return object != nullptr && &object->ia() == this ? object : nullptr;
  }

  // In the order of their creation. `visit` may destroy any of them.
  void ForEach(DAT_HANDLE_TYPE type, absl::FunctionRef<void(Object&)> visit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  // Null if the consumer opened the IA with DAT_EVD_ASYNC_EXISTS, or if the IA that owned the EVD
  // has closed.
  Evd* async_evd() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { return async_evd_.get(); }
  // IA-OPEN-3: to the async EVD of every open of this adapter.
  [[gnu::noinline]] void RaiseAsync(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  // Checks a consumer's private data, whose size is argument number `position`, and the data next.
  DAT_RETURN CheckPrivateData(DAT_COUNT size, const void* data, int position) const;

 private:
  Ia(Provider& provider, std::unique_ptr<transport::Device> device, uint8_t rnr_retries);

  DAT_RETURN BindAsyncEvd(DAT_COUNT length, DAT_EVD_HANDLE* handle)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Object& Adopt(std::unique_ptr<Object> object) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnEvent(transport::Event& event) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  Dispatcher dispatcher_;
  const transport::DeviceInfo& info_;
  const Attributes attributes_;
  const uint8_t rnr_retries_;
  IaCounters counters_;
  Index index_ ABSL_GUARDED_BY(kProviderLock);

  uint64_t next_serial_ ABSL_GUARDED_BY(kProviderLock) = 0;
  std::map<uint64_t, std::unique_ptr<Object>> objects_ ABSL_GUARDED_BY(kProviderLock);
  std::array<DAT_COUNT, DAT_HANDLE_TYPE_EXTENSION_BASE> counts_ ABSL_GUARDED_BY(kProviderLock) = {};
  Use<Evd> async_evd_ ABSL_GUARDED_BY(kProviderLock);
  bool made_async_evd_ = false;
};

inline std::span<const std::byte> PrivateData(DAT_COUNT size, const void* data) {
  return {static_cast<const std::byte*>(data), static_cast<size_t>(size)};
}

}  // namespace fauxband::provider

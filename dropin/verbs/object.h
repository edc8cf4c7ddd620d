// What all verbs objects share: OBJ-1's check of handles, and the steps of destruction.
//
// Each object derives from Object and from the struct that the program sees.

#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/status.h"
#include "dropin/common/entry.h"
#include "dropin/common/events.h"
#include "dropin/common/locks.h"

namespace fauxband::dropin {

class Context;

// An object depends only on those of later kinds.
enum class Kind : uint8_t { kQp, kWindow, kAh, kRegion, kSrq, kCq, kPd, kChannel, kContext };

const char* NameOf(Kind kind);

// Whether a search finds an object whose destruction waits for acknowledgements.
enum class Dying : bool { kRefused, kFound };

class Object {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  // Runs under the emulator's lock.
  virtual ~Object() = default;

  Kind kind() const { return kind_; }
  Context& owner() const { return owner_; }
  emu::Emulator& emulator() const;
  absl::Status CheckOwnerIsPresent() const;
  Unacknowledged& unacknowledged() { return unacknowledged_; }
  absl::Status Acknowledge(unsigned count, emu::HeldResource kind);

  // Hands `object` to the table of live objects, where `key` finds it.
  static void Publish(const void* key, std::unique_ptr<Object> object)
      ABSL_LOCKS_EXCLUDED(objects_mutex, kEmulatorLock);
  // ENOENT unless `key` is a live object of this kind, with the handle that it was given.
  static absl::StatusOr<Object*> Find(const void* key, Kind kind, Dying dying)
      ABSL_LOCKS_EXCLUDED(objects_mutex, kEmulatorLock);
  static bool AnyLiveIn(const Context& context) ABSL_LOCKS_EXCLUDED(objects_mutex, kEmulatorLock);

  // Waits for acknowledgements. A failure changes nothing.
  absl::Status Destroy() ABSL_LOCKS_EXCLUDED(objects_mutex, kEmulatorLock);
  // As the kernel does when a device is closed: without checks or waits. EBUSY while another thread
  // is destroying one of them.
  static absl::Status DestroyAllIn(const Context& context)
      ABSL_LOCKS_EXCLUDED(objects_mutex, kEmulatorLock);

 protected:
  Object(Kind kind, Context& owner) : kind_(kind), owner_(owner) {}

  // Fills in the `handle` field of the program's struct, and remembers it.
  void IssueHandle(uint32_t& field, uint32_t handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void IssueHandle(uint32_t& field) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  virtual absl::Status CheckUnused() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return absl::OkStatus();
  }
  virtual void DropQueuedEvents() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {}
  // Whether destruction has begun, so that no more events may be queued.
  bool dying() const { return dying_; }

 private:
  // Destroys it, and keeps its memory for a while if the program is being checked for using it.
  static void Retire(std::unique_ptr<Object> object, const void* key)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  const Kind kind_;
  Context& owner_;
  const void* key_ ABSL_GUARDED_BY(objects_mutex) = nullptr;
  const uint32_t* handle_field_ = nullptr;
  uint32_t issued_handle_ = 0;
  // Changed under the emulator's lock.
  std::atomic<bool> dying_ = false;
  Unacknowledged unacknowledged_;
};

// T has a constant kKind, and abi(), which gives the program's struct.
template <typename T>
absl::StatusOr<T*> Find(const decltype(std::declval<T>().abi()) abi, Dying dying = Dying::kRefused)
    ABSL_LOCKS_EXCLUDED(objects_mutex, kEmulatorLock) {
  FAUX_ASSIGN_OR_RETURN(Object * object, Object::Find(abi, T::kKind, dying));
  return static_cast<T*>(object);
}

// Makes a T from `owner`, and has its Init(args...) make its part of the emulator under the lock.
template <typename T, typename... Args>
absl::StatusOr<T*> Create(Context& owner, Args&&... args) ABSL_LOCKS_EXCLUDED(kEmulatorLock) {
  auto object = std::make_unique<T>(owner);
  T* const result = object.get();
  {
    const EmulatorLock lock(result->emulator());
    FAUX_RETURN_IF_ERROR(result->CheckOwnerIsPresent());
    FAUX_RETURN_IF_ERROR(result->Init(std::forward<Args>(args)...));
  }
  Object::Publish(result->abi(), std::move(object));
  return result;
}

template <typename T>
absl::Status Destroy(const decltype(std::declval<T>().abi()) abi) {
  FAUX_ASSIGN_OR_RETURN(T * object, Find<T>(abi));
  return object->Destroy();
}

// EINVAL unless both were made from one ibv_context.
absl::Status CheckSameContext(const Object& a, const Object& b);

}  // namespace fauxband::dropin

#include "dropin/verbs/object.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "dropin/verbs/context.h"
#include "dropin/verbs/quarantine.h"

namespace fauxband::dropin {
namespace {

// Never destroyed, since other threads may use it while the process exits.
absl::flat_hash_map<const void*, std::unique_ptr<Object>>& LiveObjects()
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(objects_mutex) {
  static auto* const objects = new absl::flat_hash_map<const void*, std::unique_ptr<Object>>;
  return *objects;
}

// On Linux the kernel's object has gone by then.
absl::Status BeingDestroyed(Kind kind) {
  return ErrnoError(ENOENT,
                    "the %s is being destroyed, and only waits for its events to be acknowledged",
                    NameOf(kind));
}

// The kernel frees them, but the program's memory for them is lost.
void CheckNoneLeft(const Context& context, std::span<const std::unique_ptr<Object>> objects) {
  emu::Checker* checker = context.emulator().checker();
  if (checker == nullptr) return;
  std::map<Kind, int> counts;
  for (const std::unique_ptr<Object>& object : objects) ++counts[object->kind()];
  counts.erase(Kind::kContext);
  std::string left;
  for (const auto& [kind, count] : counts) {
    absl::StrAppend(&left, left.empty() ? "" : ", ", emu::Counted(count, NameOf(kind)));
  }
  if (left.empty()) return;
  checker->Add(emu::Check::kLeak, absl::StrCat(context.adapter().label(),
                                               ": ibv_close_device was called with ", left));
}

}  // namespace

const char* NameOf(Kind kind) {
  static constexpr std::array kNames = {
      "QP", "memory window",      "address handle", "memory region", "SRQ", "CQ",
      "PD", "completion channel", "device context"};
  return kNames[static_cast<size_t>(kind)];
}

absl::Status Object::CheckOwnerIsPresent() const { return owner_.CheckPresent(); }

emu::Emulator& Object::emulator() const { return owner_.current_emulator(); }

void Object::Publish(const void* key, std::unique_ptr<Object> object) {
  const MutexLock lock(objects_mutex);
  object->key_ = key;
  assert(!LiveObjects().contains(key));
  LiveObjects().emplace(key, std::move(object));
}

absl::StatusOr<Object*> Object::Find(const void* key, Kind kind, Dying dying) {
  if (key == nullptr) return ErrnoError(EINVAL, "the %s is null", NameOf(kind));
  const MutexLock lock(objects_mutex);
  const auto found = LiveObjects().find(key);
  if (found == LiveObjects().end() || found->second->kind_ != kind) {
    ReportIfQuarantined(key);
    return ErrnoError(ENOENT, "there is no %s at %p; has it been destroyed, or its device closed?",
                      NameOf(kind), key);
  }
  Object& object = *found->second;
  if (object.dying() && dying == Dying::kRefused) return BeingDestroyed(kind);
  if (object.handle_field_ != nullptr && *object.handle_field_ != object.issued_handle_) {
    return ErrnoError(ENOENT, "the %s's handle is %#x, but the device gave it %#x", NameOf(kind),
                      *object.handle_field_, object.issued_handle_);
  }
  return &object;
}

bool Object::AnyLiveIn(const Context& context) {
  const MutexLock lock(objects_mutex);
  return std::ranges::any_of(LiveObjects(), [&](const auto& entry) {
    return &entry.second->owner_ == &context && entry.second->kind_ != Kind::kContext;
  });
}

absl::Status Object::Destroy() {
  {
    const EmulatorLock lock(emulator());
    if (dying()) return BeingDestroyed(kind_);
    FAUX_RETURN_IF_ERROR(CheckUnused());
    FAUX_RETURN_IF_ERROR(unacknowledged_.CheckCanWait(emulator()));
    dying_ = true;
    DropQueuedEvents();
  }
  // The object still works meanwhile: a thread that has an event may poll before it acknowledges.
  unacknowledged_.AwaitNone(NameOf(kind_));
  {
    // Another thread may have found it just before it began to die, and used it since.
    const EmulatorLock lock(emulator());
    if (absl::Status unused = CheckUnused(); !unused.ok()) {
      dying_ = false;
      return unused;
    }
  }
  std::unique_ptr<Object> self;
  const void* key = nullptr;
  {
    const MutexLock lock(objects_mutex);
    key = key_;
    self = std::move(LiveObjects().extract(key).mapped());
  }
  Run(emulator(),
      [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) { Retire(std::move(self), key); });
  return absl::OkStatus();
}

void Object::Retire(std::unique_ptr<Object> object, const void* key) {
  emu::Emulator& emulator = object->emulator();
  emu::Checker* const checker = emulator.checker();
  if (checker == nullptr || !checker->findings().wants(emu::Check::kUseAfterDestroy)) return;
  const Kind kind = object->kind_;
  void* const memory = dynamic_cast<void*>(object.get());
  std::destroy_at(object.release());
  Quarantine(memory, key, kind);
}

absl::Status Object::Acknowledge(unsigned count, emu::HeldResource kind) {
  // First, since the acknowledgement may let another thread finish destroying this.
  emu::Checker* const checker = emulator().checker();
  absl::Status status = unacknowledged_.Acknowledge(count, kind);
  if (checker != nullptr && !status.ok()) {
    checker->Add(emu::Check::kSurplusAck,
                 absl::StrCat(status.message(), "; destroying the ", NameOf(kind_),
                              " waits until the numbers are equal"));
  }
  return status;
}

absl::Status Object::DestroyAllIn(const Context& context) {
  std::vector<std::unique_ptr<Object>> doomed;
  {
    const MutexLock lock(objects_mutex);
    for (const auto& [key, object] : LiveObjects()) {
      if (&object->owner_ != &context || !object->dying()) continue;
      return ErrnoError(
          EBUSY, "another thread is destroying a %s, and waits for its events to be acknowledged",
          NameOf(object->kind_));
    }
    for (auto& [key, object] : LiveObjects()) {
      if (&object->owner_ == &context) doomed.push_back(std::move(object));
    }
    absl::erase_if(LiveObjects(), [](const auto& entry) { return entry.second == nullptr; });
  }
  // By handle too, so that a simulation does the same every time.
  std::ranges::sort(doomed, {}, [](const auto& object) {
    return std::tuple(object->kind_, object->issued_handle_);
  });
  Run(context.current_emulator(), [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    CheckNoneLeft(context, doomed);
    for (const std::unique_ptr<Object>& object : doomed) object->dying_ = true;
    for (std::unique_ptr<Object>& object : doomed) object.reset();
  });
  return absl::OkStatus();
}

void Object::IssueHandle(uint32_t& field, uint32_t handle) {
  assert(handle_field_ == nullptr);
  handle_field_ = &field;
  field = issued_handle_ = handle;
}

void Object::IssueHandle(uint32_t& field) { IssueHandle(field, owner_.NextHandle()); }

absl::Status CheckSameContext(const Object& a, const Object& b) {
  if (&a.owner() == &b.owner()) return absl::OkStatus();
  return ErrnoError(EINVAL, "the %s and the %s come from different calls of ibv_open_device",
                    NameOf(a.kind()), NameOf(b.kind()));
}

}  // namespace fauxband::dropin

// Protection domains, memory regions and memory windows.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>

#include "base/status.h"
#include "base/use.h"
#include "emu/hca/key_table.h"
#include "emu/hca/locked_memory.h"
#include "emu/hca/quota.h"

namespace fauxband::emu {

class Adapter;

class ProtectionDomain : public Usable {
 public:
  static absl::StatusOr<std::unique_ptr<ProtectionDomain>> Create(Adapter& adapter);

  Adapter& adapter() const { return adapter_; }
  // Checks a range as ibv_advise_mr does. With `now`, its pages must be there.
  absl::Status Prefetch(const ibv_sge& range, bool for_write, bool now) const;

 private:
  ProtectionDomain(Adapter& adapter, Quota::Share quota)
      : adapter_(adapter), quota_(std::move(quota)) {}

  Adapter& adapter_;
  Quota::Share quota_;
};

struct RegionSpec {
  void* memory;
  uint64_t length;
  // The address by which work requests name the first byte. Usually that of `memory`.
  uint64_t io_address;
  unsigned access;
};

// In use while a window is bound to it.
class MemoryRegion : public Usable {
 public:
  static absl::StatusOr<std::unique_ptr<MemoryRegion>> Create(ProtectionDomain& pd,
                                                              const RegionSpec& spec);
  // Unbinds the windows that are still bound to it.
  ~MemoryRegion();

  // Keeps the keys. A failure changes nothing.
  absl::Status Reregister(ProtectionDomain& pd, const RegionSpec& spec);

  uint32_t lkey() const { return key_entry_.lkey; }
  uint32_t rkey() const { return key_entry_.rkey; }
  RegionSpec spec() const {
    return {key_entry_.memory, key_entry_.length, key_entry_.address, key_entry_.access};
  }

 private:
  MemoryRegion(ProtectionDomain& pd, Quota::Share quota);

  Use<ProtectionDomain> pd_;
  Quota::Share quota_;
  KeyEntry key_entry_;
  LockedMemory locked_{pd_->adapter()};
};

// Objects are named by key, since they may be destroyed while the request waits in a send queue.
struct Binding {
  uint32_t window_key;
  uint32_t new_key;
  uint32_t region_lkey;
  unsigned access;
  uint64_t address;
  uint64_t length;
};

class MemoryWindow {
 public:
  static absl::StatusOr<std::unique_ptr<MemoryWindow>> Create(ProtectionDomain& pd,
                                                              ibv_mw_type type);
  MemoryWindow(const MemoryWindow&) = delete;
  MemoryWindow& operator=(const MemoryWindow&) = delete;
  ~MemoryWindow();

  // What a QP does for a bind request, and for a local or remote invalidation.
  static absl::Status Bind(const Accessor& accessor, const Binding& binding);
  static absl::Status Invalidate(const Accessor& accessor, uint32_t rkey);

  // The key of the last bind that was executed.
  uint32_t rkey() const { return key_entry_.rkey; }
  ibv_mw_type type() const { return type_; }
  // Null unless it is bound.
  const MemoryRegion* region() const { return region_.get(); }

 private:
  friend class MemoryRegion;

  MemoryWindow(ProtectionDomain& pd, ibv_mw_type type, Quota::Share quota);

  void Unbind();

  Use<ProtectionDomain> pd_;
  ibv_mw_type type_;
  Quota::Share quota_;
  Use<MemoryRegion> region_;
  KeyEntry key_entry_;
};

}  // namespace fauxband::emu

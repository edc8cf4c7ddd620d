#pragma once

#include <infiniband/verbs.h>

#include <memory>

#include "base/status.h"
#include "base/use.h"
#include "emu/hca/memory.h"

namespace fauxband::emu {

class AddressHandle {
 public:
  static absl::StatusOr<std::unique_ptr<AddressHandle>> Create(ProtectionDomain& pd,
                                                               const ibv_ah_attr& path);
  AddressHandle(const AddressHandle&) = delete;
  AddressHandle& operator=(const AddressHandle&) = delete;
  ~AddressHandle();

  // For ibv_send_wr::wr.ud.ah. The adapter reads only its `handle`.
  ibv_ah* get() { return &verbs_; }
  const ProtectionDomain& pd() const { return *pd_; }
  const ibv_ah_attr& path() const { return path_; }

  absl::Status Modify(const ibv_ah_attr& path);

 private:
  AddressHandle(ProtectionDomain& pd, const ibv_ah_attr& path, Quota::Share quota);

  Use<ProtectionDomain> pd_;
  Quota::Share quota_;
  ibv_ah_attr path_;
  ibv_ah verbs_ = {};
};

}  // namespace fauxband::emu

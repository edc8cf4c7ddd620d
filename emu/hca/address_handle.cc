#include "emu/hca/address_handle.h"

#include "emu/hca/adapter.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<AddressHandle>> AddressHandle::Create(ProtectionDomain& pd,
                                                                     const ibv_ah_attr& path) {
  FAUX_RETURN_IF_ERROR(pd.adapter().Require(&Features::ud, "address handles"));
  FAUX_RETURN_IF_ERROR(pd.adapter().CheckPath(path));
  FAUX_RETURN_IF_ERROR(pd.adapter().Admit("ibv_create_ah"));
  FAUX_ASSIGN_OR_RETURN(Quota::Share quota, pd.adapter().quotas().ah.Take());
  return std::unique_ptr<AddressHandle>(new AddressHandle(pd, path, std::move(quota)));
}

AddressHandle::AddressHandle(ProtectionDomain& pd, const ibv_ah_attr& path, Quota::Share quota)
    : pd_(&pd), quota_(std::move(quota)), path_(path) {
  verbs_.handle = pd.adapter().AddAddressHandle(*this);
}

AddressHandle::~AddressHandle() { pd_->adapter().address_handles().Remove(verbs_.handle); }

absl::Status AddressHandle::Modify(const ibv_ah_attr& path) {
  FAUX_RETURN_IF_ERROR(pd_->adapter().CheckPath(path));
  path_ = path;
  return absl::OkStatus();
}

}  // namespace fauxband::emu

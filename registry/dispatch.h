// Screens a call's handles and passes it to its provider. Takes no lock.

#pragma once

#include "registry/dat_api.h"
#include "registry/handles.h"

namespace fauxband::registry {

// Calls an entry of a provider's table, which may be null.
template <typename Function, typename... Args>
DAT_RETURN CallEntry(Function* entry, Args... args) {
  return entry != nullptr ? entry(args...) : Error(DAT_NOT_IMPLEMENTED);
}

// The object that a call is made on: its first handle.
class Target {
 public:
  // `kind` is the subtype of the error if `handle` is no provider's object.
  Target(DAT_HANDLE handle, DAT_RETURN_SUBTYPE kind)
      : object_(handle),
        table_(provider_tables.TableOf(handle)),
        error_(table_ == nullptr ? BadHandle(kind) : DAT_RETURN{DAT_SUCCESS}) {}

  // Screens a further handle of the call, which a provider would follow as a pointer. Whether it
  // may be null, and what kind of object it is, are for the provider to judge.
  Target& With(DAT_HANDLE handle, DAT_RETURN_SUBTYPE kind) {
    if (error_ == DAT_SUCCESS && handle != nullptr && !IsAddress(handle)) error_ = BadHandle(kind);
    return *this;
  }

  template <typename Entry, typename... Args>
  DAT_RETURN Call(Entry DAT_PROVIDER::*entry, Args... args) const {
    return error_ != DAT_SUCCESS ? error_ : CallEntry(table_->*entry, object_, args...);
  }

  // Null if the handle is bad.
  const DAT_PROVIDER* table() const { return table_; }

 private:
  DAT_HANDLE object_;
  const DAT_PROVIDER* table_;
  DAT_RETURN error_;
};

// Some providers put their own pointer to an IA in events, so that is accepted too.
inline Target Ia(DAT_IA_HANDLE ia) {
  const bool is_own_pointer = IsAddress(ia) && ia_handles.NumberOf(ia) != nullptr;
  return {is_own_pointer ? ia : ia_handles.PointerOf(ia), DAT_INVALID_HANDLE_IA};
}

inline Target AnyObject(DAT_HANDLE handle) {
  return {IsAddress(handle) ? handle : ia_handles.PointerOf(handle), DAT_INVALID_HANDLE1};
}

inline Target Cno(DAT_CNO_HANDLE cno) { return {cno, DAT_INVALID_HANDLE_CNO}; }
inline Target Cr(DAT_CR_HANDLE cr) { return {cr, DAT_INVALID_HANDLE_CR}; }
inline Target Csp(DAT_CSP_HANDLE csp) { return {csp, DAT_INVALID_HANDLE_CSP}; }
inline Target Ep(DAT_EP_HANDLE ep) { return {ep, DAT_INVALID_HANDLE_EP}; }
// DAT has a subtype for each use of an EVD, but none for an EVD as such.
inline Target Evd(DAT_EVD_HANDLE evd) { return {evd, DAT_INVALID_HANDLE1}; }
inline Target Lmr(DAT_LMR_HANDLE lmr) { return {lmr, DAT_INVALID_HANDLE_LMR}; }
inline Target Psp(DAT_PSP_HANDLE psp) { return {psp, DAT_INVALID_HANDLE_PSP}; }
inline Target Pz(DAT_PZ_HANDLE pz) { return {pz, DAT_INVALID_HANDLE_PZ}; }
inline Target Rmr(DAT_RMR_HANDLE rmr) { return {rmr, DAT_INVALID_HANDLE_RMR}; }
inline Target Rsp(DAT_RSP_HANDLE rsp) { return {rsp, DAT_INVALID_HANDLE_RSP}; }
inline Target Srq(DAT_SRQ_HANDLE srq) { return {srq, DAT_INVALID_HANDLE_SRQ}; }

}  // namespace fauxband::registry

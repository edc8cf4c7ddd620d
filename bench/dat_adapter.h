// An open IA with one protection zone. Any failure ends the process.

#pragma once

#include <dat2/udat.h>

namespace fauxband::bench {

void Check(DAT_RETURN result, const char* call);
DAT_EVENT Await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number);

class DatAdapter {
 public:
  // Its EVDs have room for the events of so many connections.
  DatAdapter(char* name, DAT_COUNT connections);
  DatAdapter(const DatAdapter&) = delete;
  DatAdapter& operator=(const DatAdapter&) = delete;
  ~DatAdapter();

  DAT_EVD_HANDLE transfers() const { return transfers_; }

  // For 8-byte messages.
  DAT_EP_HANDLE CreateEp(DAT_COUNT depth) const;
  DAT_LMR_CONTEXT Register(void* memory, DAT_VLEN size) const;

  DAT_CONN_QUAL Listen() const;
  void AcceptNext(DAT_EP_HANDLE ep) const;
  // To a service point of this host.
  void Connect(DAT_EP_HANDLE ep, DAT_CONN_QUAL qualifier) const;
  void AwaitConnection(DAT_EVENT_NUMBER number) const { Await(connections_, number); }

 private:
  DAT_IA_HANDLE ia_ = DAT_HANDLE_NULL;
  DAT_IA_ADDRESS_PTR address_ = nullptr;
  DAT_PZ_HANDLE pz_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE requests_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE connections_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE transfers_ = DAT_HANDLE_NULL;
};

}  // namespace fauxband::bench

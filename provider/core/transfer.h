// What is remembered of a posted transfer, and the event that reports its end.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>

#include "base/use.h"
#include "provider/core/counters.h"
#include "provider/core/dat.h"
#include "provider/core/window.h"

namespace fauxband::provider {

struct Request {
  enum class Kind : uint8_t {
    kSend,
    kWrite,
    kRead,
    kBind,
    kWriteWithImmediate,
    kFetchAndAdd,
    kCompareAndSwap,
    kDatagram,
  };

  Kind kind;
  // The request is not posted to the adapter. It completes when the requests before it have.
  bool is_local;
  DAT_DTO_COOKIE cookie;
  DAT_COMPLETION_FLAGS flags;
  uint32_t length;

  // For a bind.
  DAT_RMR_HANDLE rmr;
  std::shared_ptr<Window> window;
  Use<Lmr> previous_lmr;

  // For a datagram.
  std::shared_ptr<transport::AddressHandle> destination;
};

struct Receive {
  DAT_DTO_COOKIE cookie;
  DAT_COMPLETION_FLAGS flags;
};

// These fill in a blank `event`.
void DescribeRequest(DAT_EVENT& event, DAT_EP_HANDLE ep, const Request& request,
                     ibv_wc_status status);
void DescribeReceive(DAT_EVENT& event, DAT_EP_HANDLE ep, bool is_datagram, DAT_DTO_COOKIE cookie,
                     const ibv_wc& completion);

void CountPost(const Request& request, EpCounters& counters);
// For a receive that succeeded.
void CountArrival(bool is_datagram, const ibv_wc& completion, EpCounters& counters);
void CountFailure(ibv_wc_status status, IaCounters& counters);

}  // namespace fauxband::provider

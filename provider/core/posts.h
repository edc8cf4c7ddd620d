// The calls that post work to an endpoint: each checks its arguments and describes a work request.

#pragma once

#include "provider/core/dat.h"
#include "provider/core/endpoint.h"

namespace fauxband::provider {

DAT_RETURN PostReceive(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                       DAT_COMPLETION_FLAGS flags) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostSend(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                    DAT_COMPLETION_FLAGS flags) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostSendWithInvalidate(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                                  DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                  DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT key)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostWrite(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                     const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostRead(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                    const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostReadToRmr(Endpoint& ep, const DAT_RMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                         const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

// The InfiniBand extensions.
DAT_RETURN PostWriteWithImmediate(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_UINT32 immediate, DAT_COMPLETION_FLAGS flags)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostFetchAndAdd(Endpoint& ep, DAT_UINT64 addend, DAT_LMR_TRIPLET* local,
                           DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                           DAT_COMPLETION_FLAGS flags) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostCompareAndSwap(Endpoint& ep, DAT_UINT64 compare, DAT_UINT64 swap,
                              DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                              const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
DAT_RETURN PostDatagram(Endpoint& ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                        const DAT_IB_ADDR_HANDLE* destination, DAT_DTO_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

}  // namespace fauxband::provider

#include "provider/core/extensions.h"

#include <tuple>

#include "provider/core/entry.h"
#include "provider/core/ia.h"
#include "provider/core/posts.h"

namespace fauxband::provider {
namespace {

template <typename T>
T Next(va_list& args) {
  if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(va_arg(args, int));
  } else {
    return va_arg(args, T);
  }
}

// Takes from `args` the parameters that `function` has after its object.
template <auto function, typename T, typename... Args>
DAT_RETURN Unpack(DAT_RETURN (* /*signature*/)(T&, Args...), DAT_HANDLE handle, va_list& args) {
  // Braces make the reads happen in order.
  const std::tuple<DAT_HANDLE, Args...> values{handle, Next<Args>(args)...};
  return std::apply(Invoke<T, function, Args...>, values);
}

template <auto function>
DAT_RETURN Call(DAT_HANDLE handle, va_list& args) {
  return Unpack<function>(function, handle, args);
}

// Empty for a kind of object that has none.
std::span<uint64_t> CountersOf(Object& object) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  object.ia().dispatcher().Progress();
  switch (object.type()) {
    case Ia::kType:
      return object.ia().counters().values();
    case Endpoint::kType:
      return static_cast<Endpoint&>(object).queues().counters();
    case Evd::kType:
      return static_cast<Evd&>(object).counters();
    default:
      return {};
  }
}

DAT_RETURN Query(Object& object, int which, DAT_UINT64* values, int reset)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  const std::span<uint64_t> counters = CountersOf(object);
  if (counters.empty()) return BadHandle(DAT_INVALID_HANDLE1);
  return QueryCounters(counters, which, values, reset != 0);
}

DAT_RETURN Print(Object& object, int which, int reset)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  const std::span<uint64_t> counters = CountersOf(object);
  if (counters.empty()) return BadHandle(DAT_INVALID_HANDLE1);
  return PrintCounters(counters, object.type(), which, reset != 0);
}

DAT_RETURN Start(Ia& ia, int group) { return ia.counters().SetRunning(group, true); }
DAT_RETURN Stop(Ia& ia, int group) { return ia.counters().SetRunning(group, false); }

DAT_RETURN FreeSidrExchange(Endpoint& ep, DAT_CONTEXT context)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  return ep.FreeSidrExchange(context);
}

DAT_RETURN FreeDestination(Endpoint& ep, const DAT_IB_ADDR_HANDLE* destination) {
  if (!ep.is_datagram() || ep.config().pz() == nullptr) return BadHandle(DAT_INVALID_HANDLE_EP);
  const bool freed =
      destination != nullptr && ep.config().pz()->destinations().erase(destination->ah) > 0;
  return freed ? kOk : BadArgument(DAT_INVALID_ARG2);
}

DAT_RETURN CloseQuery(Ia& ia) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  return ia.Close(DAT_CLOSE_ABRUPT_FLAG);
}

// EXT-2
DAT_RETURN OpenQuery(const char* name, va_list& args) {
  auto* const result = Next<DAT_IA_HANDLE*>(args);
  const auto ia_mask = Next<DAT_IA_ATTR_MASK>(args);
  auto* const ia_attributes = Next<DAT_IA_ATTR*>(args);
  const auto provider_mask = Next<DAT_PROVIDER_ATTR_MASK>(args);
  auto* const provider_attributes = Next<DAT_PROVIDER_ATTR*>(args);
  Provider* provider = name != nullptr ? Provider::Named(name) : nullptr;
  if (provider == nullptr) return Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG2);
  return WithLock(*provider, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) -> DAT_RETURN {
    DAT_EVD_HANDLE no_evd = DAT_EVD_OUT_OF_SCOPE;
    DAT_IA_HANDLE handle = nullptr;
    FAUX_RETURN_IF_REFUSED(Ia::Open(*provider, 0, &no_evd, &handle));
    Ia& ia = *provider->ias().back();
    const DAT_RETURN code =
        ia.Query(nullptr, ia_mask, ia_attributes, provider_mask, provider_attributes);
    if (code == kOk) {
      *result = handle;
    } else {
      CloseQuery(ia);
    }
    return code;
  });
}

DAT_RETURN Dispatch(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list& args) {
  switch (operation) {
    case DAT_IB_FETCH_AND_ADD_OP:
      return Call<PostFetchAndAdd>(handle, args);
    case DAT_IB_CMP_AND_SWAP_OP:
      return Call<PostCompareAndSwap>(handle, args);
    case DAT_IB_RDMA_WRITE_IMMED_OP:
      return Call<PostWriteWithImmediate>(handle, args);
    case DAT_IB_UD_SEND_OP:
      return Call<PostDatagram>(handle, args);
    case DAT_IB_UD_CM_FREE_OP:
      return Call<FreeSidrExchange>(handle, args);
    case DAT_IB_UD_AH_FREE_OP:
      return Call<FreeDestination>(handle, args);
    case DAT_IB_QUERY_COUNTERS_OP:
      return Call<Query>(handle, args);
    case DAT_IB_PRINT_COUNTERS_OP:
      return Call<Print>(handle, args);
    case DAT_IB_START_COUNTERS_OP:
      return Call<Start>(handle, args);
    case DAT_IB_STOP_COUNTERS_OP:
      return Call<Stop>(handle, args);
    case DAT_IB_OPEN_QUERY_OP:
      return OpenQuery(static_cast<const char*>(handle), args);
    case DAT_IB_CLOSE_QUERY_OP:
      return Call<CloseQuery>(handle, args);
    default:
      const bool collective = operation >= DAT_IB_COLLECTIVE_CREATE_MEMBER_OP &&
                              operation <= DAT_IB_COLLECTIVE_BARRIER_OP;
      return collective ? kNotSupported : BadArgument(DAT_INVALID_ARG2);
  }
}

const char* NameOf(DAT_EXTENDED_OP operation) {
  switch (operation) {
    case DAT_IB_FETCH_AND_ADD_OP:
      return "dat_ib_post_fetch_and_add";
    case DAT_IB_CMP_AND_SWAP_OP:
      return "dat_ib_post_cmp_and_swap";
    case DAT_IB_RDMA_WRITE_IMMED_OP:
      return "dat_ib_post_rdma_write_immed";
    case DAT_IB_UD_SEND_OP:
      return "dat_ib_post_send_ud";
    default:
      return "dat_extension_op";
  }
}

}  // namespace

DAT_RETURN ExtendedOperation(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list args) {
  // A parameter of this type may really be a pointer, to which no reference binds.
  va_list own;
  va_copy(own, args);
  const DAT_RETURN code = Dispatch(handle, operation, own);
  va_end(own);
  return Explained(NameOf(operation), code);
}

}  // namespace fauxband::provider

// rdma_getaddrinfo.

#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/interfaces.h"
#include "dropin/cm/addresses.h"
#include "dropin/common/entry.h"
#include "emu/emulator.h"

namespace fauxband::dropin {
namespace {

// Programs take addresses out of the result and put their own in, so each part is from malloc.
struct FreeInfo {
  void operator()(rdma_addrinfo* info) const { rdma_freeaddrinfo(info); }
};

template <typename T>
T* Duplicate(const T* original, size_t size) {
  void* copy = std::malloc(size);
  if (copy == nullptr) throw std::bad_alloc();
  return static_cast<T*>(std::memcpy(copy, original, size));
}

void SetIfEmpty(sockaddr*& place, socklen_t& length, const sockaddr* address, socklen_t size) {
  if (place != nullptr || address == nullptr || size == 0) return;
  place = Duplicate(address, size);
  length = size;
}

void ChooseService(const rdma_addrinfo& hints, rdma_addrinfo& info) {
  const int space = hints.ai_port_space;
  info.ai_qp_type = hints.ai_qp_type;
  if (info.ai_qp_type == 0) {
    info.ai_qp_type = space == RDMA_PS_UDP || space == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
  }
  info.ai_port_space = space != 0                      ? space
                       : info.ai_qp_type == IBV_QPT_UD ? RDMA_PS_UDP
                                                       : RDMA_PS_TCP;
}

bool HasAddressBesidesLoopback() {
  const auto all = ListInterfaceAddresses();
  return all.ok() && std::ranges::any_of(*all, [](const InterfaceAddress& own) {
           return own.is_up && !own.is_on_loopback;
         });
}

// This is how libfabric asks for an address of its own.
bool AsksForOwnAddress(const char* node, const char* service, const rdma_addrinfo& hints) {
  return (hints.ai_flags & RAI_PASSIVE) != 0 && service == nullptr &&
         absl::string_view(node) == "localhost" &&
         (hints.ai_family == AF_UNSPEC || hints.ai_family == AF_INET);
}

// Given no device, the program goes on to find each one's address among those of the interfaces.
// That does not work where there is only loopback, or where several hosts share the interfaces.
sockaddr_in OwnAddress() {
  SocketAddress first = SocketAddress::Ipv4(INADDR_LOOPBACK);
  const absl::StatusOr<emu::Emulator*> emulator = emu::Emulator::Current();
  if (emulator.ok() && (*emulator)->topology().has_many_hosts()) {
    first = (*emulator)->topology().hosts()[(*emulator)->host()].devices[0].addresses[0];
  } else if (HasAddressBesidesLoopback()) {
    return LocalhostOfNoDevice();
  }
  return {.sin_family = AF_INET, .sin_addr = {htonl(first.ipv4().value_or(INADDR_LOOPBACK))}};
}

// Gives getaddrinfo's result.
int LookUp(const char* node, const char* service, const rdma_addrinfo& hints, rdma_addrinfo& info) {
  const bool passive = (hints.ai_flags & RAI_PASSIVE) != 0;
  if (AsksForOwnAddress(node, service, hints)) {
    const sockaddr_in own = OwnAddress();
    info.ai_family = AF_INET;
    SetIfEmpty(info.ai_src_addr, info.ai_src_len, reinterpret_cast<const sockaddr*>(&own),
               sizeof own);
    return 0;
  }
  constexpr int kMeansGid = RAI_FAMILY | RAI_NUMERICHOST;
  const bool is_ib_hint = hints.ai_family == AF_IB;
  const bool as_ib = is_ib_hint && (hints.ai_flags & kMeansGid) == kMeansGid;
  const int ib_family = (hints.ai_flags & RAI_FAMILY) != 0 ? AF_INET6 : AF_UNSPEC;
  const addrinfo wanted = {
      .ai_flags = (passive ? AI_PASSIVE : 0) |
                  ((hints.ai_flags & RAI_NUMERICHOST) != 0 ? AI_NUMERICHOST : 0),
      .ai_family = is_ib_hint ? ib_family : hints.ai_family,
      .ai_socktype = info.ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(node, service, &wanted, &found); error != 0) return error;
  const SocketAddress first = SocketAddress::From(found->ai_addr).value_or(SocketAddress());
  freeaddrinfo(found);
  const sockaddr_storage storage = ForProgram(first, as_ib, info.ai_port_space);
  const auto* address = reinterpret_cast<const sockaddr*>(&storage);
  info.ai_family = address->sa_family;
  SetIfEmpty(passive ? info.ai_src_addr : info.ai_dst_addr,
             passive ? info.ai_src_len : info.ai_dst_len, address, SizeOf(*address));
  return 0;
}

}  // namespace

extern "C" {

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints,
                     rdma_addrinfo** res) {
  return ReturnValue(__func__, -1, [&]() -> absl::StatusOr<int> {
    FAUX_RETURN_IF_ERROR(CheckGiven(res, "res"));
    if (node == nullptr && service == nullptr && hints == nullptr) {
      return ErrnoError(EINVAL, "node, service and hints are all null");
    }
    const rdma_addrinfo wish = hints != nullptr ? *hints : rdma_addrinfo{};
    const rdma_addrinfo blank = {.ai_flags = wish.ai_flags, .ai_family = wish.ai_family};
    std::unique_ptr<rdma_addrinfo, FreeInfo> info(Duplicate(&blank, sizeof blank));
    ChooseService(wish, *info);
    if (node != nullptr || service != nullptr) {
      if (const int error = LookUp(node, service, wish, *info); error != 0) return error;
    }
    SetIfEmpty(info->ai_src_addr, info->ai_src_len, wish.ai_src_addr, wish.ai_src_len);
    SetIfEmpty(info->ai_dst_addr, info->ai_dst_len, wish.ai_dst_addr, wish.ai_dst_len);
    *res = info.release();
    return 0;
  });
}

void rdma_freeaddrinfo(rdma_addrinfo* res) {
  while (res != nullptr) {
    for (void* part :
         std::initializer_list<void*>{res->ai_src_addr, res->ai_dst_addr, res->ai_src_canonname,
                                      res->ai_dst_canonname, res->ai_route, res->ai_connect}) {
      std::free(part);
    }
    std::free(std::exchange(res, res->ai_next));
  }
}

}  // extern "C"

}  // namespace fauxband::dropin

// Owners for the objects of verbs and rdma_cm. A call that fails throws std::system_error.

#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <memory>
#include <span>
#include <system_error>

namespace fauxband::stress {

inline constexpr int kEveryRight =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

inline void Require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

struct Release {
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* pd) const { ibv_dealloc_pd(pd); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_mw* window) const { ibv_dealloc_mw(window); }
  void operator()(ibv_ah* address) const { ibv_destroy_ah(address); }
  void operator()(ibv_comp_channel* channel) const { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* cq) const { ibv_destroy_cq(cq); }
  void operator()(ibv_srq* srq) const { ibv_destroy_srq(srq); }
  void operator()(ibv_qp* qp) const { ibv_destroy_qp(qp); }
  void operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
  void operator()(rdma_cm_id* id) const { rdma_destroy_id(id); }
};

template <typename T>
using Handle = std::unique_ptr<T, Release>;

template <typename T>
Handle<T> Own(T* made, const char* call) {
  Require(made != nullptr, call);
  return Handle<T>(made);
}

// The first device.
inline Handle<ibv_context> OpenDevice() {
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(nullptr),
                                                                  ibv_free_device_list);
  Require(list != nullptr, "ibv_get_device_list");
  return Own(ibv_open_device(*list), "ibv_open_device");
}

struct UnmapBytes {
  void operator()(std::byte* start) const { munmap(start, size); }

  size_t size;
};

using Mapping = std::unique_ptr<std::byte, UnmapBytes>;

inline Mapping MapBytes(size_t size, int sharing = MAP_PRIVATE) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  Require(start != MAP_FAILED, "mmap");
  return {static_cast<std::byte*>(start), {size}};
}

inline std::span<std::byte> BytesIn(const Mapping& mapping) {
  return {mapping.get(), mapping.get_deleter().size};
}

}  // namespace fauxband::stress

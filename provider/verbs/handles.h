// Owning pointers to the objects of libibverbs and librdmacm.

#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>

namespace fauxband::verbs {

// The core destroys objects in order, so a failure means that the device is gone, and the
// kernel has then freed the object itself.
template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    Destroy(object);
  }
};

using UniqueAh = std::unique_ptr<ibv_ah, Destroyer<ibv_destroy_ah>>;
using UniqueCompChannel = std::unique_ptr<ibv_comp_channel, Destroyer<ibv_destroy_comp_channel>>;
using UniqueContext = std::unique_ptr<ibv_context, Destroyer<ibv_close_device>>;
using UniqueCq = std::unique_ptr<ibv_cq, Destroyer<ibv_destroy_cq>>;
using UniqueDeviceList = std::unique_ptr<ibv_device*, Destroyer<ibv_free_device_list>>;
using UniqueMr = std::unique_ptr<ibv_mr, Destroyer<ibv_dereg_mr>>;
using UniquePd = std::unique_ptr<ibv_pd, Destroyer<ibv_dealloc_pd>>;
using UniqueQp = std::unique_ptr<ibv_qp, Destroyer<ibv_destroy_qp>>;
using UniqueSrq = std::unique_ptr<ibv_srq, Destroyer<ibv_destroy_srq>>;

// ibv_dealloc_mw is static, which would give each file a type of its own.
struct WindowDestroyer {
  void operator()(ibv_mw* window) const { ibv_dealloc_mw(window); }
};
using UniqueMw = std::unique_ptr<ibv_mw, WindowDestroyer>;

using UniqueCmChannel = std::unique_ptr<rdma_event_channel, Destroyer<rdma_destroy_event_channel>>;
using UniqueCmId = std::unique_ptr<rdma_cm_id, Destroyer<rdma_destroy_id>>;

}  // namespace fauxband::verbs

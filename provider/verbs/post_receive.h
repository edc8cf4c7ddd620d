#pragma once

#include <infiniband/verbs.h>

#include "provider/verbs/errors.h"

namespace fauxband::verbs {

// Posts one receive to a QP or an SRQ. Returns 0 or an errno.
template <typename Queue>
int PostReceiveTo(int (*post)(Queue*, ibv_recv_wr*, ibv_recv_wr**), Queue* queue,
                  ibv_recv_wr request) {
  ibv_recv_wr* refused = nullptr;
  const auto attempt = [&] { return post(queue, &request, &refused); };
  const int error = ErrnoFrom(attempt);
  if (error != EINVAL || request.num_sge != 0) return error;
  // siw refuses an empty list. An empty segment is only the second choice, since to some devices a
  // length of 0 means 2 GiB.
  ibv_sge empty = {};
  request.sg_list = &empty;
  request.num_sge = 1;
  return ErrnoFrom(attempt);
}

}  // namespace fauxband::verbs

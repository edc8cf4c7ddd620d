// One end of an RC connection, with everything that it needs.

#pragma once

#include <infiniband/verbs.h>
#include <stdint.h>

struct end {
  struct ibv_context* context;
  struct ibv_pd* pd;
  struct ibv_cq* cq;
  struct ibv_srq* srq;
  struct ibv_qp* qp;
  // A page of its own.
  struct ibv_mr* mr;
};

struct ibv_context* open_device(int index);
struct end open_end(int device_index);
void close_end(const struct end* end);
// Over InfiniBand. `timeout` is the code of the ACK timeout.
void connect_ends(const struct end* a, const struct end* b, uint8_t timeout);
// Posts one request of 8 bytes, with a receive if it needs one, and waits for its status.
enum ibv_wc_status transfer(const struct end* from, const struct end* to,
                            enum ibv_wr_opcode opcode);

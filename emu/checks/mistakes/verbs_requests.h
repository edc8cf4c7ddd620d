// Requests of one segment each, and a second connection, for the ends of verbs_sides.h.

#pragma once

#include "emu/checks/mistakes/verbs_sides.h"

enum { kCqSize = 2 * kDepth, kWord = 8 };

// A second connection between the same two devices, for steady traffic.
static struct side c, d;

static inline struct ibv_sge word(const struct side* side, int index) {
  return (struct ibv_sge){(uintptr_t)&side->buffer[index * kWord], kWord, side->mr->lkey};
}

static inline struct ibv_sge start_of(const struct ibv_mr* region) {
  return (struct ibv_sge){(uintptr_t)region->addr, kWord, region->lkey};
}

static inline void receive_into(struct side* side, struct ibv_sge segment) {
  struct ibv_recv_wr request = {.sg_list = &segment, .num_sge = 1}, *bad = NULL;
  NEED(ibv_post_recv(side->qp, &request, &bad) == 0);
}

// `target` is null for a send.
static inline void post(struct side* side, enum ibv_wr_opcode opcode, struct ibv_sge segment,
                        const struct ibv_mr* target, unsigned flags) {
  struct ibv_send_wr request = {
      .sg_list = &segment, .num_sge = 1, .opcode = opcode, .send_flags = flags};
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic.remote_addr = (uintptr_t)target->addr;
    request.wr.atomic.rkey = target->rkey;
    request.wr.atomic.compare_add = 1;
  } else if (target != NULL) {
    request.wr.rdma.remote_addr = (uintptr_t)target->addr;
    request.wr.rdma.rkey = target->rkey;
  }
  struct ibv_send_wr* bad = NULL;
  NEED(ibv_post_send(side->qp, &request, &bad) == 0);
}

static inline void send_from(struct side* side, struct ibv_sge segment) {
  post(side, IBV_WR_SEND, segment, NULL, IBV_SEND_SIGNALED);
}

static inline void start_traffic(void) {
  open_side(&c, 0, kCqSize);
  open_side(&d, 1, kCqSize);
  connect_side(&c, address_of(&d));
  connect_side(&d, address_of(&c));
}

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "tests/stress/actor.h"
#include "tests/stress/handles.h"

namespace fauxband::stress {

// The first device, with one of each object that others are made from, for a test that needs less
// than a Conversation.
struct Workshop {
  // Where to write.
  struct Card {
    uint32_t qp_number;
    uint32_t rkey;
    uint64_t address;
  };

  explicit Workshop(int cq_depth = 1);

  ibv_qp* MakeQp(ibv_qp_type type = IBV_QPT_RC) const;
  // With a timeout of a millisecond.
  static void Connect(ibv_qp* qp, uint32_t peer);
  static Card CardOf(const ibv_qp* qp, const ibv_mr* region) {
    return {qp->qp_num, region->rkey, reinterpret_cast<uintptr_t>(region->addr)};
  }
  // Gives 0 or the error of the post.
  static int PostWrite(ibv_qp* qp, const ibv_mr* from, const Card& to);
  ibv_wc_status NextStatus() const;

  Handle<ibv_context> context = OpenDevice();
  Handle<ibv_pd> pd = Own(ibv_alloc_pd(context.get()), "ibv_alloc_pd");
  Handle<ibv_cq> cq;
  Mapping page = MapBytes(4096);
  ibv_device_attr limits = {};
};

// A workshop whose page is registered, with a QP that can write it to another's or to its own.
struct Writer : Workshop {
  // Connects to itself.
  Writer();
  // Connects to the writer at the other end of `line`.
  explicit Writer(const Line& line);

  ibv_wc_status Write() const;

  Handle<ibv_mr> region = Own(ibv_reg_mr(pd.get(), page.get(), 4096, kEveryRight), "ibv_reg_mr");
  Handle<ibv_qp> qp = Own(MakeQp(), "ibv_create_qp");
  Card peer = CardOf(qp.get(), region.get());
};

// Two actors, each of which is given a line to the other. Fails the test unless both succeed.
void InTwoActors(const std::function<void(const Line& other)>& first,
                 const std::function<void(const Line& other)>& second);
// For one of those: a Writer that makes no call until the other has ended or signals.
void BeWrittenTo(const Line& other);

}  // namespace fauxband::stress

#include "provider/core/segments.h"

#include "provider/core/ia.h"
#include "provider/core/lmr.h"

namespace fauxband::provider {
namespace {

struct Demand {
  // The privileges that the LMR must have. Local read is never required.
  unsigned privileges;
  DAT_RETURN_SUBTYPE no_right;
  DAT_RETURN_SUBTYPE wrong_zone;
};

// By Purpose.
constexpr std::array<Demand, 4> kDemands = {{
    {0, DAT_PRIVILEGES_READ, DAT_PROTECTION_READ},
    {DAT_MEM_PRIV_LOCAL_WRITE_FLAG, DAT_PRIVILEGES_WRITE, DAT_PROTECTION_WRITE},
    {0, DAT_PRIVILEGES_RDMA_WRITE, DAT_PROTECTION_RDMA_WRITE},
    {DAT_MEM_PRIV_LOCAL_WRITE_FLAG, DAT_PRIVILEGES_RDMA_READ, DAT_PROTECTION_RDMA_READ},
}};

[[gnu::cold, gnu::noinline]] DAT_RETURN RefuseSegment(DAT_RETURN code,
                                                      const DAT_LMR_TRIPLET& triplet,
                                                      const char* problem) {
  return Because(code, absl::StrFormat("a segment has %d bytes at %#x; its lmr_context, 0x%06x, %s",
                                       triplet.segment_length, triplet.virtual_address,
                                       triplet.lmr_context, problem));
}

}  // namespace

DAT_RETURN Segments::Translate(Ia& ia, const Pz* pz, Purpose purpose, DAT_COUNT count,
                               const DAT_LMR_TRIPLET* triplets, DAT_COUNT max_count) {
  if (count < 0 || count > max_count) return BadArgument(DAT_INVALID_ARG2);
  if (count > 0 && triplets == nullptr) return BadArgument(DAT_INVALID_ARG3);
  Demand demand = kDemands[static_cast<int>(purpose)];
  if (purpose == Purpose::kReadTarget && ia.info().read_needs_remote_write) {
    demand.privileges |= DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
  }
  for (const DAT_LMR_TRIPLET& triplet : std::span(triplets, count)) {
    if (triplet.segment_length == 0) continue;
    const Lmr* lmr = ia.index().lmrs.Find(triplet.lmr_context);
    if (lmr == nullptr) {
      return RefuseSegment(Error(DAT_PRIVILEGES_VIOLATION, demand.no_right), triplet,
                           "names no LMR of this IA");
    }
    if (lmr->pz() != pz) {
      return RefuseSegment(Error(DAT_PROTECTION_VIOLATION, demand.wrong_zone), triplet,
                           "belongs to another protection zone");
    }
    if (!lmr->Covers(triplet.virtual_address, triplet.segment_length)) {
      return RefuseSegment(BadArgument(DAT_INVALID_ARG3), triplet, "does not cover all of them");
    }
    if (!lmr->allows(demand.privileges)) {
      return RefuseSegment(Error(DAT_PRIVILEGES_VIOLATION, demand.no_right), triplet,
                           "lacks the privilege to write them");
    }
    Append({triplet.virtual_address, triplet.segment_length, triplet.lmr_context});
  }
  return kOk;
}

void Segments::Append(const ibv_sge& segment) {
  // Some adapters read a length of 0 as 2 GiB.
  if (segment.length == 0) return;
  list_[count_++] = segment;
  length_ += segment.length;
}

void Segments::Truncate(uint64_t length) {
  while (count_ > 0 && length_ - list_[count_ - 1].length >= length) {
    length_ -= list_[--count_].length;
  }
  if (count_ > 0) list_[count_ - 1].length -= length_ - length;
  length_ = length;
}

}  // namespace fauxband::provider

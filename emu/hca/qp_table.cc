#include "emu/hca/qp_table.h"

#include <algorithm>

#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

// A number that is freed stays unused until at least this many others have been passed.
constexpr uint64_t kShortestRotation = 8 * kQpBlockSize;
constexpr uint32_t kEndOfNumbers = (kLastQpBlock + 1) * kQpBlockSize;

constexpr uint32_t RoundUp(uint32_t number, uint32_t multiple) {
  return (number + multiple - 1) / multiple * multiple;
}

}  // namespace

std::optional<uint32_t> QpTable::FindFree(uint32_t count) {
  // Long enough to hold free runs, wherever the live QPs lie.
  const uint64_t rotation = std::max(kShortestRotation, 2 * (qps_.size() + 1) * count);
  for (uint64_t searched = 0; searched < 2 * uint64_t{kEndOfNumbers};) {
    if (passed_ >= rotation) {
      next_ = first_;
      passed_ = 0;
    }
    const uint32_t start = next_;
    const uint32_t base = RoundUp(start, count);
    if (uint64_t{base} + count > kEndOfNumbers) {
      next_ = kFirstQpBlock * kQpBlockSize;
      searched += count;
      continue;
    }
    const bool is_leased = Lease(base, count);
    next_ = is_leased ? base + count : RoundUp(base + count, kQpBlockSize);
    searched += next_ - start;
    if (!is_leased) continue;
    passed_ += count;
    if (AreFree(base, count)) return base;
  }
  return std::nullopt;
}

bool QpTable::Lease(uint32_t base, uint32_t count) {
  for (uint32_t block = base / kQpBlockSize; block <= (base + count - 1) / kQpBlockSize; ++block) {
    if (!link_.LeaseQpNumbers(host_, block)) return false;
  }
  return true;
}

bool QpTable::AreFree(uint32_t base, uint32_t count) const {
  for (uint32_t number = base; number < base + count; ++number) {
    if (number == link_.ManagementQp(host_) || Find(number) != nullptr) return false;
  }
  return true;
}

std::vector<QueuePair*> QpTable::InOrder() const {
  std::vector<QueuePair*> qps;
  qps.reserve(qps_.size());
  for (const auto& [number, qp] : qps_) qps.push_back(qp);
  std::ranges::sort(qps, {}, &QueuePair::number);
  return qps;
}

}  // namespace fauxband::emu

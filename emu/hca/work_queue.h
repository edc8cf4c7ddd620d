#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

#include "base/ring.h"

namespace fauxband::emu {

// A ring of work requests, each with room beside it for a scatter list or inline data.
template <typename Request>
class WorkQueue {
 public:
  WorkQueue(size_t depth, size_t segments)
      : requests_(depth),
        stride_(segments),
        lists_(std::make_unique_for_overwrite<ibv_sge[]>(depth * segments)) {}

  size_t size() const { return requests_.size(); }
  size_t depth() const { return requests_.capacity(); }
  bool empty() const { return requests_.empty(); }

  Request& operator[](size_t position) { return requests_[position]; }
  const Request& front() const { return requests_.front(); }
  std::span<ibv_sge> RoomAt(size_t position) {
    return {lists_.get() + requests_.SlotOf(position) * stride_, stride_};
  }

  std::span<ibv_sge> RoomOf(const Request& request) {
    return {lists_.get() + requests_.SlotHolding(request) * stride_, stride_};
  }

  // Copies field by field. The program has just stored each field, and a load that spans several
  // stores stalls until they have all reached the cache.
  void StoreList(size_t position, std::span<const ibv_sge> list) {
    ibv_sge* to = RoomAt(position).data();
    for (const volatile ibv_sge& from : list) *to++ = {from.addr, from.length, from.lkey};
  }

  // As some cards read a list that has been stored.
  void TakeEmptySegmentsFor2Gib(size_t position, size_t segments) {
    for (ibv_sge& segment : RoomAt(position).first(segments)) {
      if (segment.length == 0) segment.length = uint32_t{1} << 31;
    }
  }

  // Fill RoomAt(size()) first.
  void Push(const Request& request) { requests_.Push(request); }
  // Likewise. The caller fills in the request.
  Request& PushBlank() {
    Request* request = new (requests_.Next()) Request;
    requests_.Grow();
    return *request;
  }
  void DropFront() { requests_.DropFront(); }
  void Clear() { requests_.Clear(); }

  // `depth` must be at least size().
  void Resize(size_t depth) {
    WorkQueue resized(depth, stride_);
    for (size_t position = 0; position < size(); ++position) {
      std::ranges::copy(RoomAt(position), resized.RoomAt(position).begin());
      resized.Push(requests_[position]);
    }
    *this = std::move(resized);
  }

 private:
  Ring<Request> requests_;
  size_t stride_;
  std::unique_ptr<ibv_sge[]> lists_;
};

}  // namespace fauxband::emu

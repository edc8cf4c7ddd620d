#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "emu/checks/findings.h"
#include "emu/checks/memory_watch.h"
#include "emu/checks/range_index.h"
#include "emu/hca/key_table.h"

namespace fauxband::emu {

class SharedReceiveQueue;

// A work request, from its post until the program can know that it is over.
struct InFlight {
  struct Segment {
    Range range;
    const KeyEntry* region;
  };
  enum class Role : uint8_t { kSource, kResponseTarget, kReceiveTarget };

  // Called during its post.
  void Identify(QueuePair* owner, uint64_t id, const char* operation, Role use, uint64_t number);
  // As "send (wr_id 7)".
  Description Describe() const;
  bool is_target() const { return role != Role::kSource; }

  // Null for a receive that is still in an SRQ.
  QueuePair* qp;
  const SharedReceiveQueue* srq = nullptr;
  uint64_t wr_id;
  const char* name;
  Role role;
  const CallStack* posted_at;
  // It grows with each post.
  uint64_t serial;
  // Without those that are empty or have a bad key, and none for inline data.
  absl::InlinedVector<Segment, 1> segments;

  // For BufferChecks.
  bool is_watched = false;
  bool is_forbidden = false;
  // Of the first `digested` bytes, while they must stay as they are.
  std::optional<uint64_t> digest;
  size_t digested = 0;
};

// ORD-1: what a program must not do to the buffers that the adapter owns. buffer-changed,
// target-changed, overlap, early-deregister and early-free.
class BufferChecks {
 public:
  using Requests = RangeIndex<InFlight>::Owners;

  explicit BufferChecks(Findings& findings) : findings_(findings) {}

  // `may_change`: a fence lets a request send what an earlier read has yet to bring.
  void Lend(InFlight& request, bool may_change = false);
  // The adapter is about to write to the request's own target, and has then written `size` bytes.
  void BeforePlacement(InFlight& target);
  void AfterPlacement(InFlight& target, size_t size);
  // The adapter is about to use this memory for some other request.
  void BeforeOtherAccess(const Range& range, bool writes);
  // The same for a fault rule, whose writes are no request's fault.
  void BeforeLateWrite(const Range& range);
  // The program can know that the request is over. Its buffers must be as they were left.
  void Return(InFlight& request);
  // The same with no check, as for a request that has failed.
  void Forget(InFlight& request);

  Requests SourcesIn(const Range& range) const { return sources_.Overlapping(range); }

  void BeforeDeregistration(const KeyEntry& region);
  void OnGivenUp(const MemoryEvent& event);

 private:
  RangeIndex<InFlight>& IndexFor(const InFlight& request) {
    return request.is_target() ? targets_ : sources_;
  }
  Requests AllIn(const Range& range) const;
  bool ReportOverlap(const InFlight& target);
  void Seal(InFlight& request, size_t size);
  void Verify(InFlight& request);
  static void Allow(InFlight& request);

  Findings& findings_;
  RangeIndex<InFlight> sources_;
  // No two requests here overlap.
  RangeIndex<InFlight> targets_;
};

}  // namespace fauxband::emu

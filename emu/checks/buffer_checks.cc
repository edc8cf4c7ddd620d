#include "emu/checks/buffer_checks.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
// Turns the calls into ones that use the widest vectors of this CPU.
#include <xxh_x86dispatch.h>
#endif

#include <algorithm>
#include <utility>

#include "emu/checks/memory_tools.h"
#include "emu/checks/stacks.h"
#include "emu/dma/memory_guard.h"
#include "emu/hca/receive_queue.h"

namespace fauxband::emu {
namespace {

// Until its message comes. A receive may be far larger than that, and must not cost more for it.
constexpr size_t kDigestedOfReceive = 64 << 10;

// Nothing if the bytes cannot be read.
std::optional<uint64_t> DigestOf(const InFlight& request, size_t size) {
  uint64_t digest = 0;
  const bool is_readable = Guarded([&] {
    for (const auto& [range, region] : request.segments) {
      const size_t part = std::min(range.size, size);
      digest = XXH3_64bits_withSeed(reinterpret_cast<const void*>(range.start), part, digest);
      size -= part;
    }
  });
  TakeForDefined(digest);
  return is_readable ? std::optional(digest) : std::nullopt;
}

size_t SizeOf(const InFlight& request) {
  size_t size = 0;
  for (const InFlight::Segment& segment : request.segments) size += segment.range.size;
  return size;
}

// `format` takes the request's name, and then `arguments`.
template <typename... Arguments>
Description Saying(const InFlight& request,
                   const absl::FormatSpec<std::string, Arguments...>& format,
                   const Arguments&... arguments) {
  Description description = request.Describe();
  description.message = absl::StrFormat(format, description.message, arguments...);
  return description;
}

}  // namespace

void InFlight::Identify(QueuePair* owner, uint64_t id, const char* operation, Role use,
                        uint64_t number) {
  qp = owner;
  wr_id = id;
  name = operation;
  role = use;
  serial = number;
  posted_at = CurrentCallStack();
}

Description InFlight::Describe() const {
  return {absl::StrFormat("%s (wr_id %d)", name, wr_id), qp, wr_id};
}

void BufferChecks::Lend(InFlight& request, bool may_change) {
  if (request.segments.empty()) return;
  if (request.is_target() && ReportOverlap(request)) return;
  for (const InFlight::Segment& segment : request.segments) {
    if (!request.is_target()) BeforeOtherAccess(segment.range, /*writes=*/false);
    IndexFor(request).Add(segment.range, request.serial, request);
  }
  request.is_watched = true;
  const bool is_receive = request.role == InFlight::Role::kReceiveTarget;
  if (!may_change)
    Seal(request, std::min(SizeOf(request), is_receive ? kDigestedOfReceive : SIZE_MAX));
}

// The older request stays, to be met by further ones, but its bytes may now change.
bool BufferChecks::ReportOverlap(const InFlight& target) {
  bool has_overlap = false;
  for (const InFlight::Segment& segment : target.segments) {
    for (InFlight* other : targets_.Overlapping(segment.range)) {
      has_overlap = true;
      Verify(*other);
      findings_.Add(
          Check::kOverlap,
          {{"posted at", target.posted_at}, {"the other was posted at", other->posted_at}}, [&] {
            return Saying(target, "%s and an earlier %s are in flight into the same bytes at %#x",
                          other->Describe().message, segment.range.start);
          });
    }
  }
  return has_overlap;
}

void BufferChecks::Seal(InFlight& request, size_t size) {
  if (!findings_.wants(request.is_target() ? Check::kTargetChanged : Check::kBufferChanged)) return;
  request.digested = size;
  request.digest = DigestOf(request, request.digested);
  // A program may read a source, and the tools cannot forbid writes alone.
  const auto is_source = [this](const InFlight::Segment& segment) {
    return !SourcesIn(segment.range).empty();
  };
  if (!request.is_target() || std::ranges::any_of(request.segments, is_source)) return;
  request.is_forbidden = true;
  for (const InFlight::Segment& segment : request.segments) ForbidAccess(segment.range);
}

void BufferChecks::Allow(InFlight& request) {
  if (!std::exchange(request.is_forbidden, false)) return;
  for (const InFlight::Segment& segment : request.segments) AllowAccess(segment.range);
}

// Afterwards the bytes may change.
void BufferChecks::Verify(InFlight& request) {
  Allow(request);
  const std::optional<uint64_t> before = std::exchange(request.digest, std::nullopt);
  if (!before.has_value() || DigestOf(request, request.digested).value_or(*before) == *before)
    return;
  const Check check = request.is_target() ? Check::kTargetChanged : Check::kBufferChanged;
  findings_.Add(check, {{"posted at", request.posted_at}}, [&] {
    return Saying(request,
                  "%s: its %d bytes at %#x changed between the post and the poll of its "
                  "completion; an adapter may %s them at any time",
                  SizeOf(request), request.segments.front().range.start,
                  std::string(request.is_target() ? "write" : "read"));
  });
}

void BufferChecks::BeforePlacement(InFlight& target) {
  if (target.is_watched) return Verify(target);
  for (const InFlight::Segment& segment : target.segments)
    BeforeOtherAccess(segment.range, /*writes=*/true);
}

void BufferChecks::AfterPlacement(InFlight& target, size_t size) {
  if (target.is_watched) Seal(target, std::min(size, SizeOf(target)));
}

void BufferChecks::BeforeOtherAccess(const Range& range, bool writes) {
  for (InFlight* target : targets_.Overlapping(range)) writes ? Verify(*target) : Allow(*target);
}

void BufferChecks::BeforeLateWrite(const Range& range) {
  for (InFlight* request : AllIn(range)) Verify(*request);
}

void BufferChecks::Return(InFlight& request) {
  Verify(request);
  Forget(request);
}

void BufferChecks::Forget(InFlight& request) {
  Allow(request);
  request.digest.reset();
  if (!std::exchange(request.is_watched, false)) return;
  for (const InFlight::Segment& segment : request.segments)
    IndexFor(request).Remove(segment.range, request.serial);
}

BufferChecks::Requests BufferChecks::AllIn(const Range& range) const {
  Requests requests = sources_.Overlapping(range);
  for (InFlight* target : targets_.Overlapping(range)) requests.push_back(target);
  return requests;
}

// Programs commonly take a region from under receives that no message will ever come for.
void BufferChecks::BeforeDeregistration(const KeyEntry& region) {
  for (InFlight* request : AllIn(Range::Of(region.memory, region.length))) {
    if (!request->is_watched ||
        std::ranges::count(request->segments, &region, &InFlight::Segment::region) == 0)
      continue;
    Forget(*request);
    if (request->role == InFlight::Role::kReceiveTarget) continue;
    findings_.Add(Check::kEarlyDeregister,
                  {{"deregistered at", CurrentCallStack()}, {"posted at", request->posted_at}},
                  [&] {
                    return Saying(*request,
                                  "%s uses the region with lkey 0x%06x, which was deregistered "
                                  "before the request's completion was polled",
                                  region.lkey);
                  });
  }
}

void BufferChecks::OnGivenUp(const MemoryEvent& event) {
  for (InFlight* request : AllIn(event.range)) {
    if (!request->is_watched) continue;
    // What is freed is the tools' own to guard.
    request->is_forbidden = false;
    Forget(*request);
    // No message can come for it.
    if (request->qp == nullptr && !request->srq->in_use()) continue;
    findings_.Add(Check::kEarlyFree, {{"freed at", event.stack}, {"posted at", request->posted_at}},
                  [&] {
                    return Saying(*request,
                                  "%s: its buffer at %#x was freed or unmapped before the "
                                  "request's completion was polled",
                                  request->segments.front().range.start);
                  });
  }
}

}  // namespace fauxband::emu

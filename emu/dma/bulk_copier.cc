#include "emu/dma/bulk_copier.h"

#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

// Null unless the program runs under a sanitizer, which sees only our calls of memcpy.
extern "C" [[gnu::weak]] void __sanitizer_print_stack_trace();  // NOLINT(*-reserved-identifier)

namespace fauxband::emu {
namespace {

// Non-temporal stores must win by this much, since they also make the reader slower.
constexpr double kBypassHandicap = 1.7;

}  // namespace

void StoreChooser::Note(size_t bytes, Time taken) {
  if (wants_time()) {
    double& best = bypasses_cache() ? bypass_cost_ : cached_cost_;
    const double cost = static_cast<double>(taken.count()) / static_cast<double>(bytes);
    best = copies_ % kTrial == kTrial - kTimed ? cost : std::min(best, cost);
  }
  copies_ = (copies_ + 1) % kRound;
  if (copies_ == 2 * kTrial) prefers_bypass_ = bypass_cost_ * kBypassHandicap < cached_cost_;
}

void BulkCopier::Copy(const std::byte* from, std::span<std::byte> to) {
  const bool is_timed = chooser_.wants_time();
  const Time start = is_timed ? MonotonicNow() : Time();
  if (chooser_.bypasses_cache() && __sanitizer_print_stack_trace == nullptr) {
    CopyBypassingCache(from, to);
  } else {
    std::memcpy(to.data(), from, to.size());
  }
  chooser_.Note(to.size(), is_timed ? MonotonicNow() - start : Time());
}

void CopyBypassingCache(const std::byte* from, std::span<std::byte> to) {
  size_t done = 0;
#ifdef __x86_64__
  constexpr size_t kLine = 64;
  done = std::min(-reinterpret_cast<uintptr_t>(to.data()) % kLine, to.size());
  std::memcpy(to.data(), from, done);
  for (; to.size() - done >= kLine; done += kLine) {
    const auto* source = reinterpret_cast<const __m128i*>(from + done);
    auto* target = reinterpret_cast<__m128i*>(&to[done]);
#pragma GCC unroll 4
    for (size_t part = 0; part < kLine / sizeof(__m128i); ++part) {
      _mm_stream_si128(target + part, _mm_loadu_si128(source + part));
    }
  }
  // Or the frame's stamp could overtake them.
  _mm_sfence();
#endif
  std::memcpy(to.data() + done, from + done, to.size() - done);
}

}  // namespace fauxband::emu

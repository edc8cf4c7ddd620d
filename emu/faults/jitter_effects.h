// The things that `jitter` does, each of which one of the adapter's rules allows.

#pragma once

#include <array>
#include <bitset>
#include <cstdint>

namespace fauxband::emu {

enum class JitterEffect : uint8_t {
  kLateData,
  kOvertakingQps,
  kLateReads,
  kRelaxedWrites,
  kSlowAtomics,
  kLateResponses,
  kLandingBeforeArm,
  kNoGraceForListeners,
};

struct JitterTraits {
  // As `only=` and `except=` name it.
  const char* rule;
  const char* words;
};

// By JitterEffect.
inline constexpr auto kJitterTraits = std::to_array<JitterTraits>({
    {"ORD-1", "the adapter uses a buffer at any time between the post and the poll"},
    {"ORD-2", "requests arrive late, and those of two QPs in any order"},
    {"ORD-3", "a request without a fence passes a read"},
    {"ORD-4", "writes to a relaxed region land out of order"},
    {"ORD-6", "an atomic is not atomic against the CPU"},
    {"QP-7", "a send completes after its reply has been received"},
    {"CQ-2", "completions land just before a CQ is armed"},
    {"CM-6", "a connection request does not wait for its listener"},
});
static_assert(kJitterTraits.size() == static_cast<size_t>(JitterEffect::kNoGraceForListeners) + 1);

using JitterEffects = std::bitset<kJitterTraits.size()>;

}  // namespace fauxband::emu

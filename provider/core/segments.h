#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <span>

#include "provider/core/attributes.h"
#include "provider/core/dat.h"
#include "provider/core/provider.h"

namespace fauxband::provider {

class Ia;
class Pz;

// A consumer's list of local segments, checked (DTO-4) and turned into a scatter list.
class Segments {
 public:
  // What the adapter will do with the memory.
  enum class Purpose : uint8_t { kSend, kReceive, kWriteSource, kReadTarget };

  // The count and the list are arguments 2 and 3 of every call that has them.
  DAT_RETURN Translate(Ia& ia, const Pz* pz, Purpose purpose, DAT_COUNT count,
                       const DAT_LMR_TRIPLET* triplets, DAT_COUNT max_count)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // For memory that has been checked already.
  void Append(const ibv_sge& segment);
  // `length` is at most length().
  void Truncate(uint64_t length);

  std::span<ibv_sge> list() { return std::span(list_).first(count_); }
  uint64_t length() const { return length_; }

 private:
  std::array<ibv_sge, kMaxSegments> list_;
  size_t count_ = 0;
  uint64_t length_ = 0;
};

}  // namespace fauxband::provider

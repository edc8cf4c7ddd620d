#pragma once

#include <array>
#include <cstdint>

#include "absl/container/flat_hash_map.h"

namespace fauxband::provider {

// Maps numbers to objects. Every post and completion does a look-up, usually of the same few
// objects, so a small direct-mapped cache stands in front of the hash map.
template <typename T>
class Directory {
 public:
  // Null if there is none.
  T* Find(uint64_t number) {
    const Recent& recent = RecentFor(number);
    return recent.number == number ? recent.object : Fetch(number);
  }

  void Add(uint64_t number, T& object) {
    all_[number] = &object;
    RecentFor(number) = {number, &object};
  }

  void Remove(uint64_t number) {
    all_.erase(number);
    RecentFor(number) = {number, nullptr};
  }

  const absl::flat_hash_map<uint64_t, T*>& all() const { return all_; }

 private:
  struct Recent {
    uint64_t number;
    T* object;
  };

  static constexpr int kRecentBits = 6;

  // Fibonacci hashing: numbers that differ in any bits are spread over the cache.
  Recent& RecentFor(uint64_t number) {
    return recent_[number * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
  }

  [[gnu::noinline]] T* Fetch(uint64_t number) {
    const auto found = all_.find(number);
    return (RecentFor(number) = {number, found != all_.end() ? found->second : nullptr}).object;
  }

  absl::flat_hash_map<uint64_t, T*> all_;
  std::array<Recent, 1 << kRecentBits> recent_ = {};
};

}  // namespace fauxband::provider

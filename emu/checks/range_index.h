#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"

namespace fauxband::emu {

// Some of the program's memory, which need not be mapped.
struct Range {
  static Range Of(const void* start, size_t size) {
    return {reinterpret_cast<uintptr_t>(start), size};
  }

  uintptr_t end() const { return start + size; }
  bool Overlaps(const Range& other) const {
    return std::max(start, other.start) < std::min(end(), other.end());
  }

  uintptr_t start;
  size_t size;
};

// Finds the owners of the ranges that overlap a given one. The ranges may overlap each other.
template <typename Owner>
class RangeIndex {
 public:
  using Owners = absl::InlinedVector<Owner*, 2>;

  // `serial` tells ranges with one start apart, and orders them the same way in every run.
  void Add(const Range& range, uint64_t serial, Owner& owner) {
    entries_.emplace(Key(range.start, serial), Entry{range.size, &owner});
    longest_ = std::max(longest_, range.size);
  }
  void Remove(const Range& range, uint64_t serial) {
    entries_.erase(Key(range.start, serial));
    if (entries_.empty()) longest_ = 0;
  }

  // An owner comes once for each of its ranges.
  Owners Overlapping(const Range& range) const {
    Owners owners;
    for (auto entry = entries_.lower_bound(Key(range.start - std::min(range.start, longest_), 0));
         entry != entries_.end() && entry->first.first < range.end(); ++entry) {
      if (range.Overlaps({entry->first.first, entry->second.size}))
        owners.push_back(entry->second.owner);
    }
    return owners;
  }

 private:
  using Key = std::pair<uintptr_t, uint64_t>;
  struct Entry {
    size_t size;
    Owner* owner;
  };

  absl::btree_map<Key, Entry> entries_;
  size_t longest_ = 0;
};

}  // namespace fauxband::emu

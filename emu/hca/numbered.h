#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "emu/hca/number_map.h"

namespace fauxband::emu {

// Objects by number. Numbers from [first, end) are handed out in rotation, so that one which was
// freed is not reused soon.
template <typename T>
class Numbered {
 public:
  Numbered(uint32_t first, uint32_t end) : first_(first), end_(end), next_(first) {}

  // The first of `count` free numbers in a row, a multiple of `count`.
  std::optional<uint32_t> FindFree(uint32_t count) {
    for (uint64_t tried = 0; tried <= end_ - first_; tried += count) {
      uint64_t base = (uint64_t{next_} + count - 1) / count * count;
      if (base + count > end_) base = (uint64_t{first_} + count - 1) / count * count;
      if (base + count > end_) break;
      next_ = base + count;
      uint32_t number = base;
      while (number < next_ && Find(number) == nullptr) ++number;
      if (number == next_) return base;
    }
    return std::nullopt;
  }

  void Add(uint32_t number, T& object) { objects_.Add(number, object); }

  // For a table whose quota is far below its range of numbers.
  uint32_t Add(T& object) {
    const uint32_t number = FindFree(1).value_or(0);
    Add(number, object);
    return number;
  }

  void Remove(uint32_t number) { objects_.Remove(number); }

  T* Find(uint32_t number) const { return objects_.Find(number); }

  std::vector<T*> InOrder() const {
    std::vector<T*> objects;
    objects.reserve(objects_.size());
    for (const auto& [number, object] : objects_) objects.push_back(object);
    std::ranges::sort(objects, {}, &T::number);
    return objects;
  }

  // In no order.
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  uint32_t first_;
  uint32_t end_;
  uint32_t next_;
  NumberMap<T> objects_;
};

}  // namespace fauxband::emu

#pragma once

#include <array>
#include <cstdint>

#include "absl/container/flat_hash_map.h"

namespace fauxband::emu {

// Objects by number. Every packet looks up a QP and a key, mostly those of the packet before, so
// the last few are remembered.
template <typename T>
class NumberMap {
 public:
  // False if the number is taken.
  bool Add(uint32_t number, T& object) { return objects_.try_emplace(number, &object).second; }

  // Gives `object` the next free number after `last`, in rotation from 1 to `highest`. There must
  // be one.
  uint32_t AddAfter(uint32_t last, uint32_t highest, T& object) {
    do {
      last = last % highest + 1;
    } while (!Add(last, object));
    return last;
  }

  void Remove(uint32_t number) {
    recent_[number % recent_.size()] = {};
    objects_.erase(number);
  }

  T* Find(uint32_t number) const {
    const Entry& entry = recent_[number % recent_.size()];
    return entry.number == number && entry.object != nullptr ? entry.object : Search(number);
  }

  size_t size() const { return objects_.size(); }
  // In no order.
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  struct Entry {
    uint32_t number = 0;
    T* object = nullptr;
  };

  [[gnu::noinline]] T* Search(uint32_t number) const {
    const auto found = objects_.find(number);
    if (found == objects_.end()) return nullptr;
    recent_[number % recent_.size()] = {number, found->second};
    return found->second;
  }

  absl::flat_hash_map<uint32_t, T*> objects_;
  mutable std::array<Entry, 16> recent_;
};

}  // namespace fauxband::emu

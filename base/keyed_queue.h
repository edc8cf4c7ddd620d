#pragma once

#include <cassert>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace fauxband {

// A first-in, first-out queue from which all that was pushed under one key can be taken out early,
// at a cost that does not grow with the rest. It allocates only to grow. Not thread-safe.
template <typename T>
class KeyedQueue {
 public:
  using Key = const void*;

  bool empty() const { return entries_.empty(); }

  T& Push(Key key, T value) {
    if (spare_.empty()) spare_.emplace_back();
    const Position added = spare_.begin();
    const auto [chain, is_first] = chains_.try_emplace(key, Chain{added, added});
    if (!is_first) std::exchange(chain->second.last, added)->next_of_key = added;
    entries_.splice(entries_.end(), spare_, added);
    added->key = key;
    return added->value.emplace(std::move(value));
  }

  T Pop() {
    assert(!empty());
    return PopOf(entries_.front().key);
  }

  // In order.
  std::vector<T> Extract(Key key) {
    std::vector<T> values;
    while (chains_.contains(key)) values.push_back(PopOf(key));
    return values;
  }

 private:
  struct Entry;
  using Position = typename std::list<Entry>::iterator;

  struct Entry {
    Key key = nullptr;
    std::optional<T> value;
    Position next_of_key;
  };
  struct Chain {
    Position first;
    Position last;
  };

  T PopOf(Key key) {
    const auto chain = chains_.find(key);
    const Position first = std::exchange(chain->second.first, chain->second.first->next_of_key);
    if (first == chain->second.last) chains_.erase(chain);
    spare_.splice(spare_.begin(), entries_, first);
    return *std::exchange(first->value, std::nullopt);
  }

  std::list<Entry> entries_;
  std::list<Entry> spare_;
  absl::flat_hash_map<Key, Chain> chains_;
};

}  // namespace fauxband

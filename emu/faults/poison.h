#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "emu/hca/node.h"
#include "emu/wire/dma.h"

namespace fauxband::emu {

bool Overlap(std::span<const std::byte> a, std::span<const std::byte> b);

// ORD-1: fills the start of each posted target with a pattern, so that a program which reads it too
// early cannot get the right data by luck. A card leaves the bytes beyond a short message alone, so
// the old ones come back when the adapter next touches the target.
class Poison {
 public:
  Poison(Node& node, Dma& direct) : node_(node), direct_(direct) {}

  void Add(const Accessor& accessor, std::span<const ibv_sge> list);
  void Remove(std::span<const std::byte> memory);
  void Remove(const Accessor& accessor, std::span<const ibv_sge> list);
  // This leaves the pattern, since the memory may have been freed.
  void Forget(const KeyEntry& region);

 private:
  using Saved = std::map<std::byte*, std::vector<std::byte>, std::less<>>;

  // Its first segment, up to a limit. Empty if that cannot be written.
  static std::span<std::byte> StartOf(const Accessor& accessor, std::span<const ibv_sge> list);
  Saved::iterator FirstIn(std::span<const std::byte> memory);

  Node& node_;
  Dma& direct_;
  // The old bytes. No two overlap.
  Saved saved_;
};

}  // namespace fauxband::emu

#include "emu/faults/poison.h"

#include <algorithm>

#include "emu/hca/memory.h"

namespace fauxband::emu {
namespace {

constexpr std::byte kPattern{0xa5};
// Some libraries post more than they own, and count on their messages being short.
constexpr size_t kMostPoisoned = 1024;
constexpr DmaTag kPoisonTag = {DmaTag::Cause::kReceiveQueue};

uintptr_t AddressOf(const std::byte* memory) { return reinterpret_cast<uintptr_t>(memory); }

}  // namespace

bool Overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return std::max(AddressOf(a.data()), AddressOf(b.data())) <
         std::min(AddressOf(a.data()) + a.size(), AddressOf(b.data()) + b.size());
}

std::span<std::byte> Poison::StartOf(const Accessor& accessor, std::span<const ibv_sge> list) {
  if (list.empty()) return {};
  const ibv_sge& first = list.front();
  const auto memory = accessor.pd->adapter().keys().ResolveLocal(
      accessor, first.lkey, first.addr, first.length, IBV_ACCESS_LOCAL_WRITE);
  if (!memory.ok()) return {};
  return {*memory, std::min<size_t>(first.length, kMostPoisoned)};
}

Poison::Saved::iterator Poison::FirstIn(std::span<const std::byte> memory) {
  auto first = saved_.lower_bound(memory.data());
  if (first != saved_.begin() &&
      Overlap({std::prev(first)->first, std::prev(first)->second.size()}, memory))
    --first;
  return first != saved_.end() && Overlap({first->first, first->second.size()}, memory)
             ? first
             : saved_.end();
}

void Poison::Add(const Accessor& accessor, std::span<const ibv_sge> list) {
  const std::span<std::byte> target = StartOf(accessor, list);
  // A program that has been promised order may spin on its target.
  if (target.empty() || direct_.has_promised_order()) return;
  Remove(target);
  node_.observers().Tell(&Observer::BeforeLateWrite, target);
  std::vector<std::byte> old(target.size());
  if (direct_.Read(kPoisonTag, target.data(), old) &&
      direct_.Write(kPoisonTag, std::vector(target.size(), kPattern), target.data()))
    saved_.emplace(target.data(), std::move(old));
}

void Poison::Remove(std::span<const std::byte> memory) {
  for (auto entry = FirstIn(memory); entry != saved_.end(); entry = FirstIn(memory)) {
    const auto removed = saved_.extract(entry);
    std::vector<std::byte> present(removed.mapped().size());
    node_.observers().Tell(&Observer::BeforeLateWrite, std::span(removed.key(), present.size()));
    // Otherwise the program has written there, and that stays.
    if (direct_.Read(kPoisonTag, removed.key(), present) &&
        std::ranges::count(present, kPattern) == std::ssize(present))
      (void)direct_.Write(kPoisonTag, removed.mapped(), removed.key());
  }
}

void Poison::Remove(const Accessor& accessor, std::span<const ibv_sge> list) {
  Remove(StartOf(accessor, list));
}

void Poison::Forget(const KeyEntry& region) {
  const std::span memory(region.memory, std::min<size_t>(region.length, PTRDIFF_MAX));
  for (auto entry = FirstIn(memory); entry != saved_.end(); entry = FirstIn(memory))
    saved_.erase(entry);
}

}  // namespace fauxband::emu

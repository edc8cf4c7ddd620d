#include "emu/hca/payload.h"

#include <algorithm>
#include <array>

#include "emu/hca/guarded_memory.h"

namespace fauxband::emu {
namespace {

// The last word is held back until the rest has landed and the reference is known to have held.
[[gnu::noinline]] bool WriteReferred(const Frame& frame, size_t offset, std::span<std::byte> to) {
  std::array<std::byte, sizeof(uint64_t)> word;
  const std::span tail = std::span(word).first(std::min(word.size(), to.size()));
  const std::span body = to.first(to.size() - tail.size());
  Reference reference = frame.reference;
  reference.address += offset;
  return frame.sender->Read(reference, body, tail) && WriteMemory(tail, to.data() + body.size());
}

}  // namespace

bool Payload::WriteTo(size_t offset, std::span<std::byte> to) const {
  if (referring_ != nullptr) return WriteReferred(*referring_, offset, to);
  return WriteMemory({bytes_ + offset, to.size()}, to.data());
}

}  // namespace fauxband::emu

// The adapter's own reads and writes of registered memory.
//
// Hardware pins registered pages and we cannot, so a program may unmap one while it is in use.
// These functions then return false, in place of a crash in the adapter.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fauxband::emu {

// Installs the handler for SIGSEGV and SIGBUS, once. It passes other faults to the handler that
// was there before. Without it the functions below work, but crash on unmapped memory.
void InstallMemoryGuard();

[[nodiscard]] bool ReadMemory(const std::byte* from, std::span<std::byte> to);

// The last byte lands last, since programs spin on it. If it ends an aligned word, the word lands
// whole.
[[nodiscard]] bool WriteMemory(std::span<const std::byte> from, std::byte* to);

// Atomic against the CPU too, and so against every process that maps the word.
[[nodiscard]] bool FetchAdd(std::byte* word, uint64_t addend, uint64_t& old_value);
[[nodiscard]] bool CompareSwap(std::byte* word, uint64_t compare, uint64_t swap,
                               uint64_t& old_value);

}  // namespace fauxband::emu

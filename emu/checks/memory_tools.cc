#include "emu/checks/memory_tools.h"

#include <valgrind/memcheck.h>

namespace fauxband::emu {

// Null unless the program has AddressSanitizer.
[[gnu::weak]] void SanitizerPoison(uintptr_t start, size_t size) asm("__asan_poison_memory_region");
[[gnu::weak]] void SanitizerUnpoison(uintptr_t start,
                                     size_t size) asm("__asan_unpoison_memory_region");

namespace {

// Our own sanitized build is there to find our mistakes, and its tests make those of programs.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kPoisons = false;
#else
constexpr bool kPoisons = true;
#endif

}  // namespace

void ForbidAccess(const Range& range) {
  if (kPoisons && SanitizerPoison != nullptr) SanitizerPoison(range.start, range.size);
  VALGRIND_MAKE_MEM_NOACCESS(range.start, range.size);
}

void AllowAccess(const Range& range) {
  if (kPoisons && SanitizerUnpoison != nullptr) SanitizerUnpoison(range.start, range.size);
  VALGRIND_MAKE_MEM_DEFINED(range.start, range.size);
}

void TakeForDefined(uint64_t& value) { VALGRIND_MAKE_MEM_DEFINED(&value, sizeof value); }

}  // namespace fauxband::emu

// The program's part of a thread's stack, in a form that another process can symbolise.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace fauxband {

struct CodeAddress {
  friend bool operator==(const CodeAddress&, const CodeAddress&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const CodeAddress& address) {
    return Hash::combine(std::move(hash), address.file, address.offset);
  }

  std::string file;
  // In hexadecimal. Empty if the file has none.
  std::string build_id;
  // Within the call instruction, as addr2line takes it.
  uint64_t offset;
};

// From the program's call into our libraries outwards. Empty on a thread of our own.
using CallStack = std::vector<CodeAddress>;

struct RawFrame {
  uintptr_t return_address;
  // Of the function that is returned to.
  uintptr_t stack_pointer;
};

// Of the calling thread, from the innermost.
std::vector<RawFrame> Unwind();
CallStack ProgramPartOf(std::span<const RawFrame> frames);

// The path of the loaded file that holds `address`. Empty if there is none.
std::string FileOfCode(uintptr_t address);
bool IsOwnLibrary(const std::string& path);

}  // namespace fauxband

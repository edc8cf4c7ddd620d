#include "base/call_stack.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/strings/escaping.h"

namespace fauxband {
namespace {

constexpr size_t kMostRawFrames = 96;
constexpr size_t kMostProgramFrames = 24;

struct LoadedFile {
  std::string name;
  uintptr_t base;
  std::string build_id;
};

std::string BuildIdIn(const dl_phdr_info& file, const ElfW(Phdr) & notes) {
  const auto padded = [&notes](size_t size) {
    const size_t unit = notes.p_align == 8 ? 8 : 4;
    return (size + unit - 1) / unit * unit;
  };
  const auto* const start = reinterpret_cast<const char*>(file.dlpi_addr + notes.p_vaddr);
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.p_memsz;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, start + at, sizeof note);
    const size_t content = padded(at + sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU)
      return absl::BytesToHexString({start + content, note.n_descsz});
    at = padded(content + note.n_descsz);
  }
  return "";
}

// Not with dladdr, whose lock a thread holds while a library's constructor may call us.
std::optional<LoadedFile> FindLoadedFile(uintptr_t address) {
  struct Search {
    uintptr_t address;
    std::optional<LoadedFile> found;
  } search = {address};
  const auto visit = [](dl_phdr_info* file, size_t /*size*/, void* context) {
    Search& wanted = *static_cast<Search*>(context);
    const std::span segments(file->dlpi_phdr, file->dlpi_phnum);
    const auto holds_it = [&](const ElfW(Phdr) & segment) {
      return segment.p_type == PT_LOAD &&
             wanted.address - file->dlpi_addr - segment.p_vaddr < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_it)) return 0;
    LoadedFile& found = wanted.found.emplace(LoadedFile{file->dlpi_name, file->dlpi_addr});
    for (const auto& segment : segments) {
      if (segment.p_type == PT_NOTE && found.build_id.empty())
        found.build_id = BuildIdIn(*file, segment);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

bool NameStartsWith(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  path.remove_prefix(path.rfind('/') + 1);
  return std::ranges::any_of(prefixes, [path](auto prefix) { return path.starts_with(prefix); });
}

// What starts threads, and stands between a program and the calls that we watch.
bool IsRunTimeLibrary(const std::string& path) {
  return NameStartsWith(path, {"libc.so", "libpthread.so", "libstdc++.so", "libgcc_s.so",
                               "ld-linux", "libasan.so", "libtsan.so", "vgpreload_"});
}

// The program may change its folder before the command reads the file.
std::string FullPathOf(const std::string& name) {
  std::error_code ignored;
  return name.empty() ? std::filesystem::read_symlink("/proc/thread-self/exe", ignored)
                      : std::filesystem::absolute(name, ignored);
}

}  // namespace

std::vector<RawFrame> Unwind() {
  std::vector<RawFrame> frames;
  frames.reserve(kMostRawFrames);
  const auto visit = [](_Unwind_Context* frame, void* context) {
    auto& found = *static_cast<std::vector<RawFrame>*>(context);
    if (_Unwind_GetIP(frame) != 0) found.push_back({_Unwind_GetIP(frame), _Unwind_GetCFA(frame)});
    return found.size() < kMostRawFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &frames);
  return frames;
}

CallStack ProgramPartOf(std::span<const RawFrame> frames) {
  CallStack stack;
  size_t without_run_time = 0;
  for (const RawFrame& frame : frames) {
    const uintptr_t call = frame.return_address - 1;
    const std::optional<LoadedFile> file = FindLoadedFile(call);
    if (!file.has_value()) continue;
    const bool is_of_program = !IsOwnLibrary(file->name) && !IsRunTimeLibrary(file->name);
    if (stack.empty() && !is_of_program) continue;
    stack.push_back({FullPathOf(file->name), file->build_id, call - file->base});
    if (is_of_program) without_run_time = stack.size();
    if (stack.size() == kMostProgramFrames) break;
  }
  stack.resize(without_run_time);
  return stack;
}

std::string FileOfCode(uintptr_t address) {
  const std::optional<LoadedFile> file = FindLoadedFile(address);
  return file.has_value() ? file->name : "";
}

bool IsOwnLibrary(const std::string& path) {
  return NameStartsWith(path, {"libfauxband", "libdaplfaux.so", "libdaplverbs.so", "libdat.so",
                               "libdat2.so", "libibverbs.so", "librdmacm.so"});
}

}  // namespace fauxband

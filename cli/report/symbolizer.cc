#include "cli/report/symbolizer.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/report/escape.h"

namespace fauxband::cli {
namespace {

template <typename T>
using Allocated = std::unique_ptr<T, decltype([](T* memory) { std::free(memory); })>;

// As it is written in the source: without parameters, or the marks of a compiler's copies.
std::string FunctionName(const char* symbol) {
  if (symbol == nullptr) return "";
  std::string name = symbol;
  name.resize(std::min(name.find_first_of(".@"), name.size()));
  if (!name.starts_with("_Z")) return name;
  const Allocated<char> demangled(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
  if (demangled != nullptr) name = demangled.get();
  int depth = 0;
  for (size_t at = name.rfind(')') + 1; at-- > 0;) {
    depth += (name[at] == ')' ? 1 : 0) - (name[at] == '(' ? 1 : 0);
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

const char* TextOf(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word NumberOf(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

std::string SourcePath(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  // Bazel compiles in a folder of this name, which means the workspace.
  const char* folder = TextOf(unit, DW_AT_comp_dir);
  if (folder == nullptr || absl::StartsWith(folder, "/proc/self/")) folder = "";
  return (std::filesystem::path(folder) / file).lexically_normal();
}

// Such as ibv_post_send, which is inline in its header.
bool IsOfRdmaHeader(const SourceFrame& frame) {
  const std::string folder = std::filesystem::path(frame.file).parent_path().filename();
  return frame.file.ends_with(".h") &&
         (folder == "infiniband" || folder == "rdma" || folder == "dat2") &&
         absl::StrContains(frame.file, "/include/");
}

}  // namespace

class Symbolizer::Binary {
 public:
  Binary(const std::string& path, const std::string& build_id) {
    static constexpr Dwfl_Callbacks kCallbacks = {.find_elf = dwfl_build_id_find_elf,
                                                  .find_debuginfo = dwfl_standard_find_debuginfo,
                                                  .section_address = dwfl_offline_section_address};
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return;
    session_.reset(dwfl_begin(&kCallbacks));
    Dwfl_Module* module =
        dwfl_report_elf(session_.get(), "", path.c_str(), -1, 0, /*add_p_vaddr=*/true);
    if (module == nullptr || dwfl_report_end(session_.get(), nullptr, nullptr) != 0) return;
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const size_t size = std::max(dwfl_module_build_id(module, &bytes, &address), 0);
    // Otherwise it has been built again since, and its lines would be wrong.
    if (absl::BytesToHexString({reinterpret_cast<const char*>(bytes), size}) == build_id)
      module_ = module;
  }

  // From the innermost call that was inlined.
  std::vector<SourceFrame> FramesAt(Dwarf_Addr address) const {
    std::vector<SourceFrame> frames(1);
    if (module_ == nullptr) return frames;
    Dwarf_Addr bias = 0;
    // One by one, since clang writes no table of their addresses.
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
      if (dwarf_haspc(unit, address - bias) != 1) continue;
      frames = FramesIn(*unit, address - bias);
      break;
    }
    GElf_Off offset = 0;
    GElf_Sym symbol = {};
    const char* name =
        dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
    if (offset < symbol.st_size) frames.back().function = FunctionName(name);
    return frames;
  }

 private:
  static std::vector<SourceFrame> FramesIn(Dwarf_Die& unit, Dwarf_Addr address) {
    std::vector<SourceFrame> frames(1);
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
      frames[0].file = SourcePath(unit, dwarf_linesrc(line, nullptr, nullptr));
      dwarf_lineno(line, &frames[0].line);
    }
    Dwarf_Die* found = nullptr;
    const int depth = dwarf_getscopes(&unit, address, &found);
    const Allocated<Dwarf_Die> lexical(found);
    Dwarf_Files* files = nullptr;
    if (depth <= 0 || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return frames;
    // Those lead to where an inline function was written, and these to where it was called.
    found = nullptr;
    const int count = dwarf_getscopes_die(lexical.get(), &found);
    const Allocated<Dwarf_Die> scopes(found);
    for (Dwarf_Die& scope : std::span(found, std::max(count, 0))) {
      if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
      const char* mangled = TextOf(scope, DW_AT_linkage_name);
      frames.back().function = FunctionName(mangled != nullptr ? mangled : dwarf_diename(&scope));
      frames.push_back(
          {.file = SourcePath(
               unit, dwarf_filesrc(files, NumberOf(scope, DW_AT_call_file), nullptr, nullptr)),
           .line = static_cast<int>(NumberOf(scope, DW_AT_call_line))});
    }
    return frames;
  }

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_ = {nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
};

// With this variable, elfutils would fetch what is missing from the network.
Symbolizer::Symbolizer() { unsetenv("DEBUGINFOD_URLS"); }

Symbolizer::~Symbolizer() = default;

std::vector<SourceFrame> Symbolizer::Describe(const CallStack& stack) {
  std::vector<SourceFrame> frames;
  for (const CodeAddress& call : stack) {
    std::unique_ptr<Binary>& binary = binaries_[{call.file, call.build_id}];
    if (binary == nullptr) binary = std::make_unique<Binary>(call.file, call.build_id);
    for (const SourceFrame& frame : binary->FramesAt(call.offset)) {
      if (frames.empty() && IsOfRdmaHeader(frame)) continue;
      frames.push_back({Printable(frame.function), Printable(frame.file), frame.line,
                        Printable(call.file), call.offset});
      if (frame.function == "main") return frames;
    }
  }
  return frames;
}

}  // namespace fauxband::cli

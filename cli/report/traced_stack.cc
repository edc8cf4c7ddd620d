#include "cli/report/traced_stack.h"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "absl/strings/escaping.h"

namespace fauxband::cli {
namespace {

constexpr size_t kMostTracedFrames = 64;

// Unwinding needs only what is loaded.
int FindNoDebugInformation(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                           GElf_Word, char**) {
  return -1;
}

int AddFrame(Dwfl_Frame* frame, void* context) {
  CallStack& stack = *static_cast<CallStack*>(context);
  Dwarf_Addr address = 0;
  bool is_innermost = false;
  if (!dwfl_frame_pc(frame, &address, &is_innermost)) return DWARF_CB_ABORT;
  if (!is_innermost) --address;
  Dwfl_Module* module = dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(frame)), address);
  GElf_Addr bias = 0;
  if (module == nullptr || dwfl_module_getelf(module, &bias) == nullptr) return DWARF_CB_OK;
  const unsigned char* id = nullptr;
  GElf_Addr place = 0;
  const size_t size = std::max(dwfl_module_build_id(module, &id, &place), 0);
  stack.push_back(
      {dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr),
       absl::BytesToHexString({reinterpret_cast<const char*>(id), size}), address - bias});
  return stack.size() < kMostTracedFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

bool IsOfProgram(const CodeAddress& frame) {
  const std::string name = std::filesystem::path(frame.file).filename();
  return !IsOwnLibrary(name) && !name.starts_with("libc.so") && !name.starts_with("libstdc++.so");
}

}  // namespace

CallStack TracedStacks::Of(pid_t pid, pid_t tid) {
  static constexpr Dwfl_Callbacks kCallbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                                .find_debuginfo = FindNoDebugInformation};
  std::shared_ptr<Dwfl>& session = sessions_[pid];
  if (session == nullptr) {
    session.reset(dwfl_begin(&kCallbacks), dwfl_end);
    // By the thread, since a leader that has exited has no mappings.
    dwfl_linux_proc_report(session.get(), tid);
    dwfl_report_end(session.get(), nullptr, nullptr);
    dwfl_linux_proc_attach(session.get(), tid, /*assume_ptrace_stopped=*/true);
  }
  CallStack stack;
  dwfl_getthread_frames(session.get(), tid, AddFrame, &stack);
  // A program's entry point only calls libc, which calls `main`.
  if (stack.size() > 1 && !IsOfProgram(stack[stack.size() - 2])) stack.pop_back();
  while (!stack.empty() && !IsOfProgram(stack.back())) stack.pop_back();
  stack.erase(stack.begin(), std::ranges::find_if(stack, IsOfProgram));
  return stack;
}

}  // namespace fauxband::cli

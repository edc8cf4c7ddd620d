#include "lockstep/filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "lockstep/call_numbers.h"

namespace fauxband::lockstep {
namespace {

// None of these waits, gives chance, is polled with, or minds an interrupt.
constexpr auto kPassingCalls = std::to_array<uint32_t>({
    SYS_mmap,
    SYS_mprotect,
    SYS_munmap,
    SYS_brk,
    SYS_mremap,
    SYS_madvise,
    SYS_mincore,
    SYS_msync,
    SYS_close,
    SYS_dup,
    SYS_dup2,
    SYS_dup3,
    SYS_pipe2,
    SYS_socketpair,
    SYS_lseek,
    SYS_rt_sigaction,
    SYS_rt_sigreturn,
    SYS_rt_sigprocmask,
    SYS_sigaltstack,
    SYS_getpid,
    SYS_gettid,
    SYS_getuid,
    SYS_geteuid,
    SYS_getgid,
    SYS_getegid,
    SYS_set_tid_address,
    SYS_set_robust_list,
    SYS_prlimit64,
    SYS_arch_prctl,
    SYS_uname,
    SYS_getcwd,
    SYS_seccomp,
    SYS_fstat,
});

// The same, for a call with this value in one of its arguments.
struct PassingForm {
  uint32_t call;
  uint32_t argument;
  uint32_t value;
};
constexpr auto kPassingForms = std::to_array<PassingForm>({
    {SYS_newfstatat, 3, AT_EMPTY_PATH},
    {SYS_fcntl, 1, F_GETSIG},
    {SYS_fcntl, 1, F_GETFL},
});

sock_filter LoadWord(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}
sock_filter SkipUnless(uint32_t value, uint8_t instructions) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, instructions);
}
sock_filter Verdict(uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }

}  // namespace

bool PassesFilter(const Call& call) {
  return std::ranges::count(kPassingCalls, call.number) > 0 ||
         std::ranges::any_of(kPassingForms, [&call](const PassingForm& form) {
           return form.call == call.number &&
                  form.value == static_cast<uint32_t>(call[form.argument]);
         });
}

bool CanFilter() {
  const uint32_t action = SECCOMP_RET_TRACE;
  return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

bool InstallFilter() {
  const sock_filter load_call = LoadWord(offsetof(seccomp_data, nr));
  const sock_filter pass = Verdict(SECCOMP_RET_ALLOW);
  std::vector<sock_filter> program = {load_call};
  for (const uint32_t call : kPassingCalls)
    program.insert(program.end(), {SkipUnless(call, 1), pass});
  for (const auto [call, argument, value] : kPassingForms) {
    program.insert(
        program.end(),
        {SkipUnless(call, 4), LoadWord(offsetof(seccomp_data, args) + argument * sizeof(uint64_t)),
         SkipUnless(value, 1), pass, load_call});
  }
  program.push_back(Verdict(SECCOMP_RET_TRACE));
  const sock_fprog filter = {static_cast<uint16_t>(program.size()), program.data()};
  // It is no sandbox, and so needs none of the slow defences that one gets.
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) ==
             0;
}

}  // namespace fauxband::lockstep

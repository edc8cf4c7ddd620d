#include "lockstep/matched_traps.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <x86intrin.h>

#include <cerrno>
#include <cstdint>

#include "lockstep/call_numbers.h"

namespace fauxband::lockstep {
namespace {

void TrapCycleCounter(bool traps) { prctl(PR_SET_TSC, traps ? PR_TSC_SIGSEGV : PR_TSC_ENABLE); }
void TrapCpuid(bool traps) { syscall(SYS_arch_prctl, ARCH_SET_CPUID, traps ? 0 : 1); }

void ExecuteTrapped(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* const code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  const bool is_trap = info->si_code == SI_KERNEL && code[0] == 0x0f;
  const bool is_rdtscp = is_trap && code[1] == 0x01 && code[2] == 0xf9;
  if (is_rdtscp || (is_trap && code[1] == 0x31)) {
    TrapCycleCounter(false);
    const uint64_t cycles = __rdtsc();
    TrapCycleCounter(true);
    registers[REG_RAX] = static_cast<uint32_t>(cycles);
    registers[REG_RDX] = static_cast<uint32_t>(cycles >> 32);
    if (is_rdtscp) registers[REG_RCX] = 0;
    registers[REG_RIP] += is_rdtscp ? 3 : 2;
  } else if (is_trap && code[1] == 0xa2) {
    uint32_t a = 0;
    uint32_t b = 0;
    uint32_t c = 0;
    uint32_t d = 0;
    TrapCpuid(false);
    __cpuid_count(static_cast<uint32_t>(registers[REG_RAX]),
                  static_cast<uint32_t>(registers[REG_RCX]), a, b, c, d);
    TrapCpuid(true);
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
  } else {
    (void)std::signal(signal, SIG_DFL);
    (void)std::raise(signal);
  }
  errno = saved_errno;
}

}  // namespace

MatchedTraps::MatchedTraps() {
  struct sigaction action = {};
  action.sa_sigaction = ExecuteTrapped;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &replaced_);
  sigaddset(&action.sa_mask, SIGSEGV);
  sigprocmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
  TrapCycleCounter(true);
  TrapCpuid(true);
}

MatchedTraps::~MatchedTraps() {
  TrapCycleCounter(false);
  TrapCpuid(false);
  sigaction(SIGSEGV, &replaced_, nullptr);
}

}  // namespace fauxband::lockstep

#include "lockstep/machine.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>

#include "lockstep/call_numbers.h"

namespace fauxband::lockstep {
namespace {

constexpr uint64_t kCyclesPerNanosecond = 2;
constexpr uint64_t kCodeSegmentOf64Bits = 0x33;
constexpr size_t kSizeOfAuxiliaryRandom = 16;
constexpr size_t kMostRandomBytes = 32 << 20;

int FirstCoreOf(const cpu_set_t& cores) {
  int core = 0;
  while (core < CPU_SETSIZE && !CPU_ISSET(core, &cores)) ++core;
  return core;
}

}  // namespace

void FillWithEntropy(Thread& thread, uint64_t address, size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const uint64_t word = thread.entropy.Next();
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  thread.memory().Write(address, {bytes.data(), size});
}

// Allowing it, as it is already, fails where the CPU or the hypervisor cannot forbid it.
bool Machine::CanTrapCpuid() { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1) == 0; }

Machine::Machine(Timeline& timeline, Family& family, Outside& outside)
    : timeline_(timeline), family_(family), outside_(outside) {
  sched_getaffinity(0, sizeof cores_, &cores_);
  cpu_set_t one = {};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
}

absl::Status Machine::AfterExec(Thread& thread) const {
  if (thread.tracee.is_dying()) return absl::OkStatus();
  const AddressSpace& memory = thread.memory();
  if (thread.tracee.registers().cs != kCodeSegmentOf64Bits)
    return ErrnoError(ENOEXEC, "%s is a 32-bit program", thread.process->ProgramName());
  if (!memory.is_open())
    return ErrnoError(EACCES, "the memory of %s cannot be read", thread.process->ProgramName());

  // The stack holds the number of arguments, two lists of pointers, and the auxiliary vector.
  uint64_t address = thread.tracee.registers().rsp + sizeof address;
  for (int lists = 0; lists < 2; address += sizeof address)
    lists += memory.Get<uint64_t>(address).value_or(0) == 0 ? 1 : 0;
  for (;; address += sizeof(Elf64_auxv_t)) {
    const Elf64_auxv_t entry = memory.Get<Elf64_auxv_t>(address).value_or(Elf64_auxv_t{});
    if (entry.a_type == AT_NULL) break;
    // Without the vDSO, reading a clock is a system call.
    if (entry.a_type == AT_SYSINFO_EHDR) memory.Put(address, Elf64_auxv_t{AT_IGNORE});
    if (entry.a_type == AT_RANDOM)
      FillWithEntropy(thread, entry.a_un.a_val, kSizeOfAuxiliaryRandom);
  }
  thread.Inject(Call::Of(SYS_arch_prctl, ARCH_SET_CPUID, 0));
  return absl::OkStatus();
}

void Machine::Release(Thread& thread) {
  thread.Inject(Call::Of(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE));
  thread.Inject(Call::Of(SYS_arch_prctl, ARCH_SET_CPUID, 1));
  thread.Inject(Call::Of(SYS_prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY));
}

int64_t Machine::HandleAffinity(Thread& thread, const Call& call) const {
  Thread* const target = call.Int(0) == 0 ? &thread : family_.FindThread(call.Int(0));
  if (target == nullptr) return thread.Inject(call);
  const size_t size = std::min<size_t>(static_cast<unsigned>(call[1]), sizeof(cpu_set_t));
  if (call.number == SYS_sched_getaffinity) {
    const int64_t result = thread.Inject(call);
    const size_t filled = std::clamp<int64_t>(result, 0, sizeof(cpu_set_t));
    thread.memory().Write(call[2], {reinterpret_cast<const char*>(&target->affinity), filled});
    return result;
  }
  cpu_set_t wanted = {};
  const std::string bytes = thread.memory().Read(call[2], size);
  std::memcpy(&wanted, bytes.data(), bytes.size());
  CPU_AND(&wanted, &wanted, &cores_);
  if (CPU_COUNT(&wanted) == 0) return bytes.size() < size ? -EFAULT : -EINVAL;
  target->affinity = wanted;
  return 0;
}

std::optional<Effect> Machine::Handle(Thread& thread, const Call& call) {
  int64_t result = 0;
  switch (call.number) {
    case SYS_getrandom:
      result = static_cast<int64_t>(std::min(call[1], kMostRandomBytes));
      FillWithEntropy(thread, call[0], result);
      break;
    case SYS_getcpu:
      if (call[0] != 0) thread.memory().Put(call[0], FirstCoreOf(thread.affinity));
      if (call[1] != 0) thread.memory().Put(call[1], 0);
      break;
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
      result = HandleAffinity(thread, call);
      break;
    // The kernel would act beside the program through these. Programs do without them, as they
    // must on older kernels and in containers.
    case SYS_rseq:
    case SYS_io_uring_setup:
    case SYS_userfaultfd:
    case SYS_perf_event_open:
    case SYS_futex_waitv:
      result = -ENOSYS;
      break;
    case SYS_io_submit:
      outside_.NoteChance(thread, "used the kernel's asynchronous I/O");
      return std::nullopt;
    default:
      return std::nullopt;
  }
  thread.tracee.Answer(result);
  return Effect::kNone;
}

std::optional<std::string> Machine::SteadyContentOf(Thread& thread, const std::string& path) const {
  using std::chrono::seconds;
  const int64_t ticks = timeline_.now() / std::chrono::milliseconds(10);
  if (path == "/proc/uptime")
    return absl::StrFormat("%.2f 0.00\n", static_cast<double>(ticks) / 100);
  if (path == "/proc/loadavg") return "0.00 0.00 0.00 1/1 1\n";
  if (path == "/proc/sys/kernel/random/uuid") {
    const uint64_t high = thread.entropy.Next();
    const uint64_t low = thread.entropy.Next();
    return absl::StrFormat("%08x-%04x-4%03x-a%03x-%012x\n", high >> 32, high >> 16 & 0xffff,
                           high & 0xfff, low >> 52, low & 0xffffffffffff);
  }
  if (path != "/proc/stat") return std::nullopt;
  // Every core has always been busy.
  std::string text = absl::StrCat("cpu  ", ticks * CPU_COUNT(&cores_), " 0 0 0 0 0 0 0 0 0\n");
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores_))
      absl::StrAppend(&text, "cpu", core, " ", ticks, " 0 0 0 0 0 0 0 0 0\n");
  }
  return absl::StrCat(text, "intr 0\nctxt 0\nbtime ", timeline_.date_of_boot() / seconds(1),
                      "\nprocesses 1\nprocs_running 1\nprocs_blocked 0\n");
}

bool Machine::OpenSteadyCopy(Thread& thread, const std::string& path, int flags) const {
  const std::optional<std::string> content = SteadyContentOf(thread, path);
  if (!content.has_value()) return false;
  const uint64_t name = thread.tracee.scratch();
  thread.memory().Write(name, {path.c_str(), path.size() + 1});
  const int64_t fd =
      thread.Inject(Call::Of(SYS_memfd_create, name, (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
  if (fd >= 0) WriteAll(thread.Reopen(static_cast<int>(fd), O_WRONLY).get(), *content);
  thread.tracee.Answer(fd);
  return true;
}

const Machine::CpuidResult& Machine::Cpuid(uint32_t leaf, uint32_t subleaf) {
  const auto [entry, is_new] = cpuid_.try_emplace({leaf, subleaf});
  if (!is_new) return entry->second;
  auto& [a, b, c, d] = entry->second;
  __cpuid_count(leaf, subleaf, a, b, c, d);
  // Hides the instructions that give chance, and which core this is.
  switch (leaf) {
    case 1:
      b &= 0x00ffffff;
      c &= ~bit_RDRND;
      break;
    case 7:
      if (subleaf != 0) break;
      b &= ~(bit_RDSEED | bit_RTM | bit_HLE);
      c &= ~(bit_RDPID | bit_WAITPKG);
      break;
    case 0xb:
    case 0x1f:
    case 0x80000026:
      d = 0;
      break;
    case 0x8000001e:
      a = 0;
      b &= ~0xff;
      c &= ~0xff;
      break;
    default:
      break;
  }
  return entry->second;
}

std::optional<Effect> Machine::Emulate(Thread& thread) {
  if (thread.tracee.signal_info().si_code != SI_KERNEL) return std::nullopt;
  Registers registers = thread.tracee.registers();
  const std::string code = thread.memory().Read(registers.rip, 3);
  const bool is_rdtscp = code == "\x0f\x01\xf9";
  Effect effect = Effect::kNone;
  if (is_rdtscp || code.starts_with("\x0f\x31")) {
    const uint64_t cycles = timeline_.now().count() * kCyclesPerNanosecond;
    registers.rax = static_cast<uint32_t>(cycles);
    registers.rdx = cycles >> 32;
    if (is_rdtscp) registers.rcx = FirstCoreOf(thread.affinity);
    effect = Effect::kCycleCounterRead;
  } else if (code.starts_with("\x0f\xa2")) {
    const auto [a, b, c, d] = Cpuid(registers.rax, registers.rcx);
    registers.rax = a;
    registers.rbx = b;
    registers.rcx = c;
    registers.rdx = d;
  } else {
    return std::nullopt;
  }
  registers.rip += is_rdtscp ? 3 : 2;
  thread.tracee.SetRegisters(registers);
  thread.tracee.SuppressSignal();
  return effect;
}

}  // namespace fauxband::lockstep

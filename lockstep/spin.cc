#include "lockstep/spin.h"

#include <sys/ptrace.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace fauxband::lockstep {
namespace {

// A counter in memory shows in the parity flag within three turns.
constexpr size_t kTurnsToBeSure = 4;
constexpr size_t kTurnsOfCountingLoop = 8;
// A register that grows faster is a pointer into something, which has an end.
constexpr int64_t kLargestCount = 255;

using RegisterWords = std::array<int64_t, sizeof(Registers) / sizeof(int64_t)>;

RegisterWords WordsOf(const Registers& registers) {
  return std::bit_cast<RegisterWords>(registers);
}

Registers StateOf(Thread& thread) {
  constexpr uint64_t kTrapAndResumeFlags = 0x10100;
  Registers state = thread.tracee.registers();
  state.eflags &= ~kTrapAndResumeFlags;
  return state;
}

std::string VectorsOf(const Thread& thread) {
  user_fpregs_struct vectors = {};
  ptrace(PTRACE_GETFPREGS, thread.tracee.tid(), 0, &vectors);
  return {reinterpret_cast<const char*>(vectors.xmm_space), sizeof vectors.xmm_space};
}

using Opcode = std::array<uint8_t, 2>;

Opcode OpcodeAt(const Thread& thread, uint64_t address) {
  return thread.memory().Get<Opcode>(address).value_or(Opcode{});
}

// A system call would escape us, and pushf would keep the flag that single steps set.
bool CanBeStepped(Opcode code) {
  return code != Opcode{0x0f, 0x05} && code != Opcode{0xcd, 0x80} && code[0] != 0x9c;
}

bool IsConditionalJump(Opcode code) {
  return code[0] >> 4 == 0x7 || (code[0] == 0x0f && code[1] >> 4 == 0x8);
}

// The kernel would unblock SIGTRAP for good, and reset its handler.
class TrapsUnblocked {
 public:
  explicit TrapsUnblocked(const Tracee& tracee) : tracee_(tracee), mask_(tracee.SwapSignalMask(0)) {
    tracee_.SwapSignalMask(mask_ & ~(uint64_t{1} << (SIGTRAP - 1)));
  }
  TrapsUnblocked(const TrapsUnblocked&) = delete;
  TrapsUnblocked& operator=(const TrapsUnblocked&) = delete;
  ~TrapsUnblocked() { tracee_.SwapSignalMask(mask_); }

 private:
  const Tracee& tracee_;
  const uint64_t mask_;
};

// Steps from the start of the turn for as long as the thread keeps to it.
bool Follows(Thread& thread, const Spin& spin, size_t steps) {
  for (size_t step = 1; step <= steps; ++step) {
    if (!thread.tracee.Step()) return false;
    const Registers now = StateOf(thread);
    const Registers& expected = spin.turn[step % spin.turn.size()];
    if (spin.counts ? now.rip != expected.rip : WordsOf(now) != WordsOf(expected)) return false;
  }
  return true;
}

// The thread is at the start of `turn` again.
std::optional<Spin> Confirm(Thread& thread, std::span<const Registers> turn) {
  Spin spin = {{turn.begin(), turn.end()}, /*counts=*/false};
  const std::string vectors = VectorsOf(thread);
  if (!Follows(thread, spin, (kTurnsToBeSure - 1) * turn.size()) || VectorsOf(thread) != vectors)
    return std::nullopt;
  const auto least = std::ranges::min_element(spin.turn, {}, WordsOf);
  if (!Follows(thread, spin, least - spin.turn.begin())) return std::nullopt;
  std::ranges::rotate(spin.turn, least);
  return spin;
}

// Whether two turns differ only by counting, and in nothing that a jump depends on.
bool OnlyCounts(const Thread& thread, const Registers& before, Registers after) {
  if (before.rip != after.rip) return false;
  if (!IsConditionalJump(OpcodeAt(thread, after.rip))) after.eflags = before.eflags;
  return before.eflags == after.eflags &&
         std::ranges::equal(WordsOf(before), WordsOf(after), [](uint64_t first, uint64_t second) {
           return second - first + kLargestCount <= 2 * kLargestCount;
         });
}

// The last of `trace` is the thread's present state.
std::optional<Spin> FindCountingLoop(const Thread& thread, std::span<const Registers> trace) {
  for (size_t length = 1; length * kTurnsOfCountingLoop < trace.size(); ++length) {
    size_t step = length;
    while (step < trace.size() && OnlyCounts(thread, trace[step - length], trace[step])) ++step;
    if (step == trace.size()) return Spin{{trace.end() - 1 - length, trace.end() - 1}, true};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Spin> FindSpin(Thread& thread, size_t most_steps) {
  // It has yet to return from a call, which the kernel may restart.
  if (thread.tracee.call().number >= 0) return std::nullopt;
  const TrapsUnblocked unblocked(thread.tracee);
  std::vector<Registers> trace;
  std::map<RegisterWords, size_t> seen;
  bool may_be_pure = true;
  while (trace.size() < most_steps) {
    const Registers now = StateOf(thread);
    const auto [earlier, is_new] = seen.try_emplace(WordsOf(now), trace.size());
    if (!is_new && std::exchange(may_be_pure, false)) {
      if (auto spin = Confirm(thread, std::span(trace).subspan(earlier->second))) return spin;
      trace.clear();
      continue;
    }
    trace.push_back(now);
    if (!CanBeStepped(OpcodeAt(thread, now.rip)) || !thread.tracee.Step()) return std::nullopt;
  }
  trace.push_back(StateOf(thread));
  return FindCountingLoop(thread, trace);
}

size_t StepsToFind(const Spin& spin) {
  return spin.turn.size() * (spin.counts ? 2 * kTurnsOfCountingLoop : 2);
}

bool StillSpins(Thread& thread, const Spin& spin) {
  const TrapsUnblocked unblocked(thread.tracee);
  // It may have been parked between a load and the jump that depends on it.
  return Follows(thread, spin, (spin.counts ? 2 : 1) * spin.turn.size());
}

}  // namespace fauxband::lockstep

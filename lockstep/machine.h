// The chance that a machine offers a program: random bytes, the cycle counter and the core that it
// runs on.

#pragma once

#include <sched.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "lockstep/family.h"
#include "lockstep/outside.h"
#include "lockstep/thread.h"
#include "lockstep/timeline.h"

namespace fauxband::lockstep {

void FillWithEntropy(Thread& thread, uint64_t address, size_t size);

class Machine {
 public:
  // Keeps the calling process, and so the run, to the core that it is on. Handing a core over is
  // many times cheaper than waking another.
  Machine(Timeline& timeline, Family& family, Outside& outside);

  // If not, rdrand cannot be hidden.
  static bool CanTrapCpuid();
  // The cores that the process could use before.
  const cpu_set_t& cores() const { return cores_; }

  // For a thread at the exit from an exec that has succeeded.
  absl::Status AfterExec(Thread& thread) const;
  // Nothing if the call is none of ours.
  std::optional<Effect> Handle(Thread& thread, const Call& call);
  // Answers a call that opens a file of /proc which tells the time or gives chance, with a file
  // that is as that would be now. False for any other.
  bool OpenSteadyCopy(Thread& thread, const std::string& path, int flags) const;
  // For a thread that has stopped for SIGSEGV. Nothing if that is the program's own.
  std::optional<Effect> Emulate(Thread& thread);
  // Has its instructions trap no more, and lets any debugger attach.
  static void Release(Thread& thread);

 private:
  using CpuidResult = std::array<uint32_t, 4>;

  std::optional<std::string> SteadyContentOf(Thread& thread, const std::string& path) const;
  int64_t HandleAffinity(Thread& thread, const Call& call) const;
  const CpuidResult& Cpuid(uint32_t leaf, uint32_t subleaf);

  Timeline& timeline_;
  Family& family_;
  Outside& outside_;
  cpu_set_t cores_ = {};
  // In a virtual machine the real instruction is slow.
  std::map<std::pair<uint32_t, uint32_t>, CpuidResult> cpuid_;
};

}  // namespace fauxband::lockstep

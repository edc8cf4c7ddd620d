#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/environment.h"
#include "base/mutex.h"
#include "base/record.h"
#include "emu/checks/check.h"
#include "emu/checks/exit_status.h"

namespace fauxband::emu {

class QueuePair;

// A place in the program that a finding points at.
struct Evidence {
  // Such as "posted at".
  const char* label;
  const CallStack* stack;
};

struct Description {
  std::string message;
  const QueuePair* qp = nullptr;
  std::optional<uint64_t> wr_id;
};

// Where the checks of one emulator report. Findings of one check with the same stacks are one, and
// are counted. Thread-safe.
class Findings {
 public:
  explicit Findings(bool fail_the_run) : fail_the_run_(fail_the_run) {}

  void Enable(Checks checks) { enabled_ |= checks.to_ullong(); }
  bool wants(Check check) const {
    return (enabled_.load(std::memory_order_relaxed) >> IndexOf(check) & 1) != 0;
  }
  Checks found() const { return found_.load(); }

  // These are false, with nothing done, if the check is off.
  // The call that the program is making is at fault.
  bool Add(Check check, absl::string_view message, const QueuePair* qp = nullptr);
  // A mistake may be made with every message, so `describe` is called only for the first.
  bool Add(Check check, const std::vector<Evidence>& evidence,
           absl::FunctionRef<Description()> describe) {
    return AddVariant(check, 0, evidence, describe);
  }

  // Tells the run of the repeats that it has not heard of.
  void Flush();

 private:
  struct Entry {
    Record record;
    uint64_t times = 0;
    uint64_t times_told = 0;
  };

  bool AddVariant(Check check, uint64_t variant, std::span<const Evidence> evidence,
                  absl::FunctionRef<Description()> describe);
  void Tell(Check check, Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const bool fail_the_run_;
  // Read now, since our own thread must not read the environment while the program changes it.
  const std::string run_folder_ = Variable(kRunFolderVariable);
  std::atomic<uint64_t> enabled_ = 0;
  std::atomic<uint64_t> found_ = 0;
  Mutex mutex_;
  absl::flat_hash_map<uint64_t, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

// "1 PD", "2 PDs"
std::string Counted(int64_t count, const char* noun);

}  // namespace fauxband::emu

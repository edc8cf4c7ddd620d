#include "emu/checks/findings.h"

#include <bit>
#include <tuple>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/explain.h"
#include "base/hints.h"
#include "base/os.h"
#include "emu/checks/finding_list.h"
#include "emu/checks/stacks.h"
#include "emu/hca/node.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

// Further ones are counted by their check alone.
constexpr size_t kMostFindings = 1000;

Record RecordOf(Check check, std::span<const Evidence> evidence, Description description) {
  Record record = {.kind = Record::Kind::kFinding,
                   .check = NameOf(check),
                   .message = std::move(description.message),
                   .wr_id = description.wr_id};
  if (const QueuePair* qp = description.qp) {
    // The record has the process's host already.
    record.qp = qp->node().hosts().count > 1
                    ? qp->name()
                    : absl::StrFormat("%s qp 0x%06x", qp->adapter().name(), qp->number());
  }
  for (const auto& [label, stack] : evidence) {
    if (stack != nullptr && !stack->empty()) record.stacks.push_back({label, *stack});
  }
  return record;
}

}  // namespace

std::string Counted(int64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

bool Findings::Add(Check check, absl::string_view message, const QueuePair* qp) {
  if (!wants(check)) return false;
  const Evidence call = {"called at", CurrentCallStack()};
  return AddVariant(check, ShapeOf(message), {&call, 1}, [&] {
    return Description{std::string(message), qp};
  });
}

bool Findings::AddVariant(Check check, uint64_t variant, std::span<const Evidence> evidence,
                          absl::FunctionRef<Description()> describe) {
  if (!wants(check)) return false;
  using Key = std::tuple<uint64_t, const void*, const void*>;
  uint64_t key = variant + IndexOf(check);
  for (const auto& [label, stack] : evidence) key = absl::Hash<Key>()({key, label, stack});
  found_ |= uint64_t{1} << IndexOf(check);

  const MutexLock lock(mutex_);
  const bool is_too_many = entries_.size() >= kMostFindings && !entries_.contains(key);
  if (is_too_many) key = IndexOf(check);
  Entry& entry = entries_[key];
  if (entry.record.check.empty()) {
    entry.record = is_too_many ? RecordOf(check, {},
                                          {absl::StrCat("the process has more than ", kMostFindings,
                                                        " different findings")})
                               : RecordOf(check, evidence, describe());
  }
  const bool is_expected = ListFinding(key, check, entry.record);
  // At each power of two, since the process may be killed.
  if (!is_expected && std::has_single_bit(++entry.times)) Tell(check, entry);
  return true;
}

void Findings::Tell(Check check, Entry& entry) {
  const bool is_first = entry.times_told == 0;
  entry.record.count = entry.times - std::exchange(entry.times_told, entry.times);
  const bool is_recorded = fail_the_run_ && AppendRecord(run_folder_, entry.record);
  if (is_recorded && is_first && !Variable(kVirtualTimeVariable).empty()) GiveHint(Hint::kFinding);
  if (is_recorded || !is_first) return;
  if (fail_the_run_) FailTheRun(run_folder_, check);
  Report(DescribeRecord(entry.record));
}

void Findings::Flush() {
  const MutexLock lock(mutex_);
  for (auto& [key, entry] : entries_) {
    if (entry.times > entry.times_told) Tell(*FindCheck(entry.record.check), entry);
  }
}

}  // namespace fauxband::emu

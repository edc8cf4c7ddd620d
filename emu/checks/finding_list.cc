#include "emu/checks/finding_list.h"

#include <pthread.h>

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"

namespace fauxband::emu {
namespace {

constexpr size_t kMostListed = 10000;

struct FindingList {
  Mutex mutex;
  std::vector<ListedFinding> findings ABSL_GUARDED_BY(mutex);
  absl::flat_hash_set<uint64_t> keys ABSL_GUARDED_BY(mutex);
  Checks expected ABSL_GUARDED_BY(mutex);
  // The parent's, whose findings are not those of a forked child.
  FindingList* inherited = nullptr;
};

// Never destroyed, since findings are made while the process exits.
FindingList*& ListOfProcess() {
  static FindingList* list = [] {
    pthread_atfork(nullptr, nullptr,
                   [] { ListOfProcess() = new FindingList{.inherited = ListOfProcess()}; });
    return new FindingList;
  }();
  return list;
}

}  // namespace

bool ListFinding(uint64_t key, Check check, const Record& finding) {
  FindingList& list = *ListOfProcess();
  const MutexLock lock(list.mutex);
  if (list.keys.size() < kMostListed && list.keys.insert(key).second)
    list.findings.push_back({check, DescribeRecord(finding)});
  return list.expected[IndexOf(check)];
}

size_t CountListedFindings() {
  FindingList& list = *ListOfProcess();
  const MutexLock lock(list.mutex);
  return list.findings.size();
}

std::optional<ListedFinding> GetListedFinding(size_t index) {
  FindingList& list = *ListOfProcess();
  const MutexLock lock(list.mutex);
  if (index >= list.findings.size()) return std::nullopt;
  return list.findings[index];
}

void ExpectFindings(Check check) {
  FindingList& list = *ListOfProcess();
  const MutexLock lock(list.mutex);
  list.expected.set(IndexOf(check));
}

void ClearListedFindings() {
  FindingList& list = *ListOfProcess();
  const MutexLock lock(list.mutex);
  list.findings.clear();
  list.keys.clear();
  list.expected.reset();
}

}  // namespace fauxband::emu

#include "emu/faults/tally.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/unique_fd.h"

namespace fauxband::emu {
namespace {

std::string TallyPath(const std::string& folder) { return folder + "/tally"; }

Tally::Mapping Map(int file) {
  void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return Tally::Mapping(memory != MAP_FAILED ? static_cast<Tally*>(memory) : nullptr);
}

}  // namespace

void Tally::Unmap::operator()(Tally* tally) const { munmap(tally, sizeof *tally); }

absl::StatusOr<Tally::Mapping> Tally::Create(const std::string& folder,
                                             const std::vector<Rule>& rules) {
  const std::string path = TallyPath(folder);
  const UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file.valid()) return LastSystemError(path);
  // Allocated now, so that a full disk is an error here and not a signal later.
  errno = posix_fallocate(file.get(), 0, sizeof(Tally));
  Mapping tally = errno == 0 ? Map(file.get()) : nullptr;
  if (tally == nullptr) return LastSystemError(path);
  tally->start = MonotonicNow();
  for (size_t i = 0; i < rules.size(); ++i) tally->fingerprints.at(i) = Fingerprint(rules[i].text);
  return tally;
}

Tally::Mapping Tally::Open(const std::string& folder) {
  const UniqueFd file(open(TallyPath(folder).c_str(), O_RDWR | O_CLOEXEC));
  struct stat status = {};
  if (!file.valid() || fstat(file.get(), &status) != 0 || status.st_size != sizeof(Tally)) {
    return nullptr;
  }
  return Map(file.get());
}

std::atomic<uint64_t>* Tally::CounterOf(size_t index, const Rule& rule) {
  const bool matches = index < kMaxRules && fingerprints[index] == Fingerprint(rule.text);
  return matches ? &fired[index] : nullptr;
}

}  // namespace fauxband::emu

#include "conformance/runner/step.h"

#include <sys/mman.h>

#include <cstring>
#include <mutex>

#include "conformance/runner/case.h"

namespace fauxband::conformance {
namespace {

Step* current_step = nullptr;

}  // namespace

void Step::Unmap::operator()(Step* step) const { munmap(step, sizeof(Step)); }

absl::StatusOr<Step::Mapping> Step::Create() {
  void* shared =
      mmap(nullptr, sizeof(Step), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return LastSystemError("cannot map memory");
  return Mapping(static_cast<Step*>(shared));
}

void Step::StartRecording() { current_step = this; }

std::string Step::What() const { return {what.data(), strnlen(what.data(), what.size())}; }

std::string Step::Where() const { return {where.data(), strnlen(where.data(), where.size())}; }

void NoteStep(const char* what, const char* file, int line) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (current_step == nullptr) return;
  absl::SNPrintF(current_step->what.data(), current_step->what.size(), "%s", what);
  absl::SNPrintF(current_step->where.data(), current_step->where.size(), "%s:%d", file, line);
}

}  // namespace fauxband::conformance

#include "emu/last_thread.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/os.h"

namespace fauxband::emu {
namespace {

// Linux tells of no thread's end but to its joiner, so this has to be looked for.
constexpr std::chrono::milliseconds kLookInterval(250);

// By its number, since a forked child has no such thread.
constinit std::atomic<pid_t> watched_process = 0;

bool AreOnlyOurThreadsLeft() {
  constexpr size_t kStateField = 0;
  constexpr size_t kThreadsField = 17;
  const int ours = QuietThreadCount();
  const std::string stat = ReadSmallFile("/proc/self/stat", 4096).value_or("");
  const std::vector<std::string> fields =
      absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
  int threads = 0;
  // The main thread is counted until the process ends.
  return fields.size() > kThreadsField && fields[kStateField] == "Z" &&
         absl::SimpleAtoi(fields[kThreadsField], &threads) && threads == ours + 1 &&
         ours == QuietThreadCount();
}

void OnThreadEnd(void* /*unused*/) {
  if (watched_process.exchange(getpid()) == getpid()) return;
  absl::StatusOr<std::thread> watcher = StartQuietThread("fauxband-exit", [] {
    while (!AreOnlyOurThreadsLeft()) std::this_thread::sleep_for(kLookInterval);
    std::exit(0);
  });
  if (watcher.ok()) return watcher->detach();
  Report(watcher.status().message());
}

}  // namespace

void ExitAfterLastThreadOfProgram() {
  static pthread_key_t key;
  static const bool kHasKey = pthread_key_create(&key, OnThreadEnd) == 0;
  if (kHasKey) pthread_setspecific(key, &key);
}

}  // namespace fauxband::emu

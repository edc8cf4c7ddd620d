#include "dropin/common/locks.h"

namespace fauxband::dropin {
namespace {

std::mutex cm_mutex;
std::mutex objects_mutex;

void LockTables() {
  cm_mutex.lock();
  objects_mutex.lock();
}

void UnlockTables() {
  objects_mutex.unlock();
  cm_mutex.unlock();
}

__attribute__((constructor)) void WatchForks() {
  pthread_atfork(LockTables, UnlockTables, UnlockTables);
}

}  // namespace

std::mutex& CmMutex() { return cm_mutex; }
std::mutex& ObjectsMutex() { return objects_mutex; }

}  // namespace fauxband::dropin

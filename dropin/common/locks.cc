#include "dropin/common/locks.h"

namespace fauxband::dropin {

constinit Mutex cm_mutex;
constinit Mutex objects_mutex;

namespace {

void LockTables() ABSL_EXCLUSIVE_LOCK_FUNCTION(cm_mutex, objects_mutex) {
  cm_mutex.lock();
  objects_mutex.lock();
}

void UnlockTables() ABSL_UNLOCK_FUNCTION(cm_mutex, objects_mutex) {
  objects_mutex.unlock();
  cm_mutex.unlock();
}

__attribute__((constructor)) void WatchForks() {
  pthread_atfork(LockTables, UnlockTables, UnlockTables);
}

}  // namespace

}  // namespace fauxband::dropin

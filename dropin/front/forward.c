#include "dropin/front/forward.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char kFromHere[] = "/../libfauxband-verbs.so.0";

// By its full path: a sanitizer's dlopen would not look in this library's search path.
static void* LoadImplementation(void) {
  Dl_info info;
  void* self = NULL;
  char path[PATH_MAX + sizeof kFromHere];
  if (!dladdr1(kFromHere, &info, &self, RTLD_DL_LINKMAP) || dlinfo(self, RTLD_DI_ORIGIN, path)) {
    return NULL;
  }
  memcpy(path + strlen(path), kFromHere, sizeof kFromHere);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

// The calls that a program can start with, and how each of them fails.
static const struct {
  const char* name;
  Word failure;
} kFirstCalls[] = {
    {"ibv_get_device_list", 0},   {"rdma_get_devices", 0},      {"rdma_create_event_channel", 0},
    {"rdma_create_id", (Word)-1}, {"rdma_create_ep", (Word)-1}, {"rdma_getaddrinfo", (Word)-1},
    {"ibv_fork_init", EMFILE},
};

// The linker defines these.
__attribute__((visibility("hidden"))) extern Forward __start_forwards[];
__attribute__((visibility("hidden"))) extern Forward __stop_forwards[];

void FauxbandLoad(void) {
  const int saved_errno = errno;
  void* const library = LoadImplementation();
  for (Forward* forward = __start_forwards; library && forward < __stop_forwards; ++forward) {
    forward->target = (Call)dlsym(library, forward->name);
  }
  errno = saved_errno;
}

Word FauxbandFail(const char* name) {
  const char* const reason = dlerror();
  const int probe = open("/", O_PATH | O_CLOEXEC);
  const int error = probe < 0 ? errno : 0;
  const int lacks_descriptors = error == EMFILE || error == ENFILE;
  fprintf(stderr, "fauxband: %s: %s: %s\n", name,
          lacks_descriptors ? "cannot load the emulator" : "the installation is incomplete",
          reason ? reason : "the emulator lacks this call");
  for (size_t i = 0; lacks_descriptors && i < sizeof kFirstCalls / sizeof *kFirstCalls; ++i) {
    if (strcmp(name, kFirstCalls[i].name) != 0) continue;
    errno = error;
    return kFirstCalls[i].failure;
  }
  _exit(127);
}

// AddressSanitizer refuses to start behind a preloaded library, lest that replace malloc. This one
// does not. A program that has its own such function needs the option in ASAN_OPTIONS.
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }

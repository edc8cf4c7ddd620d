#include "dropin/front/forward.h"

#include <dlfcn.h>
#include <errno.h>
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

Call FauxbandFind(const char* name) {
  const int saved_errno = errno;
  void* const library = LoadImplementation();
  void* const call = library ? dlsym(library, name) : NULL;
  if (!call) {
    fprintf(stderr, "fauxband: %s: the installation is incomplete: %s\n", name, dlerror());
    _exit(127);
  }
  errno = saved_errno;
  return (Call)call;
}

// AddressSanitizer refuses to start behind a preloaded library, lest that replace malloc. This one
// does not. A program that has its own such function needs the option in ASAN_OPTIONS.
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }

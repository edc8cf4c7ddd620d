// Opens the first device through the library that its argument names, without linking to it.

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#define LOOK_UP(library, call) ((__typeof__(&(call)))dlvsym(library, #call, "IBVERBS_1.1"))

int main(int argc, char** argv) {
  void* const library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  struct ibv_device** devices = library ? LOOK_UP(library, ibv_get_device_list)(NULL) : NULL;
  struct ibv_context* context = devices ? LOOK_UP(library, ibv_open_device)(devices[0]) : NULL;
  if (!context) return 1;
  printf("opened %s\n", context->device->name);
  // The emulator's thread must survive this.
  return dlclose(library);
}

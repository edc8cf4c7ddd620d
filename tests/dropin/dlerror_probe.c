// Says which calls wipe a pending dlerror, and what it sees after it has cleared its environment.

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRY(call)                         \
  do {                                    \
    dlopen("/no/such/library", RTLD_NOW); \
    (void)(call);                         \
    if (!dlerror()) puts(#call);          \
  } while (0)

int main(void) {
  struct stat status;
  if (dlerror()) puts("the start");
  TRY(access("/", F_OK));
  TRY(stat("/sys/class/infiniband", &status));
  TRY(signal(SIGUSR1, SIG_IGN));

  clearenv();
  // The real one loads libraries here too.
  struct ibv_device** const devices = ibv_get_device_list(NULL);
  int count = 0;
  TRY(ibv_close_device(ibv_open_device(*devices)));
  TRY(ibv_free_device_list(ibv_get_device_list(&count)));
  printf("%d devices, %s /sys\n", count,
         access("/sys/class/infiniband/faux2", F_OK) == 0 ? "in" : "not in");
  ibv_free_device_list(devices);
  return 0;
}

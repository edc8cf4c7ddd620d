// It looks like a hang, and is none: it waits a while for a completion that must not come. It
// also crashes if a call fails.

#include <infiniband/verbs.h>

int main(void) {
  struct ibv_cq* cq =
      ibv_create_cq(ibv_open_device(ibv_get_device_list(NULL)[0]), 1, NULL, NULL, 0);
  struct ibv_wc completion;
  for (int polls = 0; polls < 3000000; ++polls) {
    if (ibv_poll_cq(cq, 1, &completion) != 0) return 1;
  }
  return 0;
}

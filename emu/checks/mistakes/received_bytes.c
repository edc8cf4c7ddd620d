// Stands in for MemorySanitizer, which GCC lacks, and prints what it is told of one receive.

#include "emu/checks/mistakes/verbs_requests.h"

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): the sanitizer's name.
__attribute__((visibility("default"))) void __msan_unpoison(const void* start, size_t size) {
  printf("%zu bytes at offset %td\n", size, (const char*)start - b.buffer);
}

int main(void) {
  set_up(kCqSize);
  NEED(a.mr != NULL);
  post_receive(&b);
  send_from(&a, word(&a, 0));
  complete(&a);
  complete(&b);
  tear_down();
  return 0;
}

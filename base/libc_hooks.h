// How libfauxband-check.so tells the checks of the program's calls of libc. It is preloaded only
// while checks are on. Each hook is null until a library sets it, and must leave errno alone.

#pragma once

// NOLINTBEGIN(modernize-*): this is C too.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <atomic>
#define FAUXBAND_ATOMIC(type) std::atomic<type>
#else
#define FAUXBAND_ATOMIC(type) _Atomic(type)
#endif

// A completion channel with a higher descriptor is not watched.
#define FAUXBAND_WATCHED_DESCRIPTORS 65536

typedef bool (*fauxband_free_hook)(const void* start, size_t size);
typedef void (*fauxband_unmap_hook)(const void* start, size_t size, uint64_t registrations);
typedef void (*fauxband_input_hook)(int fd);
typedef void (*fauxband_output_hook)(void);
typedef void (*fauxband_sleep_hook)(void* channel);

struct fauxband_libc_hooks {
  // The program is giving this memory up. True if some of it is registered.
  FAUXBAND_ATOMIC(fauxband_free_hook) on_free;
  // These pages are gone. `registrations` is the count below as it was before they went, since
  // another thread may have mapped and registered the addresses again by now.
  FAUXBAND_ATOMIC(fauxband_unmap_hook) on_unmapped;
  FAUXBAND_ATOMIC(uint64_t) registrations;

  // The program has read from `fd`, or with -1 has waited for another process.
  FAUXBAND_ATOMIC(fauxband_input_hook) on_input;
  // It is about to write, or to wake another process.
  FAUXBAND_ATOMIC(fauxband_output_hook) before_output;

  // A thread is about to sleep in poll, select or epoll on one of `channels`.
  FAUXBAND_ATOMIC(fauxband_sleep_hook) before_sleep;
  // Above every descriptor that has been a channel's.
  FAUXBAND_ATOMIC(int) end_of_channels;
  struct {
    FAUXBAND_ATOMIC(void*) channel;
    // One more than the descriptor of the epoll instance that waits for it, or 0.
    FAUXBAND_ATOMIC(int) epoll;
  } channels[FAUXBAND_WATCHED_DESCRIPTORS];
};

#ifdef __cplusplus
// Its address is null unless the library is loaded.
extern "C" [[gnu::weak]] fauxband_libc_hooks fauxband_hooks;
#endif

// NOLINTEND(modernize-*)

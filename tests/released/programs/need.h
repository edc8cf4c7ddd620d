// Ends the program with status 1 if a step fails, and prints "CALL=ERRNO".

#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// For a call that returns an object, or null.
#define MADE(call, ...) made(call(__VA_ARGS__), #call)
// For a call that returns 0, an errno, or -1 with errno set.
#define DONE(call, ...) done(call(__VA_ARGS__), #call)

static inline void done(int result, const char* call) {
  if (result == 0) return;
  printf("%s=%s\n", call, strerrorname_np(result > 0 ? result : errno));
  exit(1);
}

static inline void* made(void* object, const char* call) {
  done(object == NULL ? -1 : 0, call);
  return object;
}

// Small programs that each make one mistake, or with "fixed" do not. All of them work either way.
//
//   PROGRAM CASE buggy|fixed

#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEED(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

_Noreturn static inline void give_up(const char* condition, int line) {
  (void)fprintf(stderr, "line %d: failed: %s\n", line, condition);
  exit(1);
}

struct mistake {
  const char* name;
  void (*run)(bool buggy);
};

// `mistakes` ends with one that has no name.
static inline int run_mistake(const struct mistake* mistakes, int argc, char** argv) {
  NEED(argc == 3);
  while (mistakes->name != NULL && strcmp(mistakes->name, argv[1]) != 0) ++mistakes;
  NEED(mistakes->name != NULL);
  mistakes->run(strcmp(argv[2], "buggy") == 0);
  puts("done");
  return 0;
}

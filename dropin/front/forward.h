// libibverbs.so.1 and librdmacm.so.1 are only fronts. They have rdma-core's names and versions,
// need nothing but libc, and load libfauxband-verbs.so.0 at the first call. So they can be
// preloaded into every process of a run, and those that use no RDMA get neither the emulator nor
// libstdc++.

#pragma once

#include <stdatomic.h>
#include <stdint.h>

// Every call of the two libraries takes at most six integers or pointers, and gives at most one.
// On a 64-bit machine each has a register of its own, so one signature passes them all on.
typedef uint64_t Word;
typedef Word (*Call)(Word, Word, Word, Word, Word, Word);
_Static_assert(sizeof(void*) == sizeof(Word), "the fronts need a 64-bit machine");

typedef struct {
  const char* name;
  _Atomic Call target;
} Forward;

// Loads the implementation, and finds the target of every Forward. A later dlsym would wipe a
// dlerror that the program has yet to read. If the loading fails, they stay null.
void FauxbandLoad(void);
// Follows that, and says why. For lack of a descriptor the call fails, and may be made again. A
// broken installation ends the process, as it would in the loader.
Word FauxbandFail(const char* name);

#define FORWARD(name)                                                                 \
  __attribute__((section("forwards"), used)) static Forward forward_##name = {#name}; \
  Word name(Word a, Word b, Word c, Word d, Word e, Word f) {                         \
    if (!forward_##name.target) FauxbandLoad();                                       \
    const Call target = forward_##name.target;                                        \
    return target ? target(a, b, c, d, e, f) : FauxbandFail(#name);                   \
  }

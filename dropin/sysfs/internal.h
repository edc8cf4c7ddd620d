// What the parts of libfauxband-sysfs.so share. emu/sysfs/ writes the files that they read.

#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

// The folder that stands for / in this process. False if there is none.
bool FindTree(char* tree, size_t size);

// The next definition of `name` after ours. `version` may be null.
void* FindNext(const char* name, const char* version);

// Brings the counters up to date if `path` leads to or through those of a port. Its first
// `tree_length` characters name the tree.
void RefreshCounters(char* path, size_t tree_length);

#pragma GCC visibility pop

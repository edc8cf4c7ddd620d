// Writes the counters of a port when a program is about to look at them. See emu/sysfs/counters.h.

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dropin/sysfs/internal.h"

// The first is the port's id.
enum { kWordsInRecord = 16 };

// Of the first `length` characters of `path`.
static int OpenFolder(char* path, size_t length) {
  const char next = path[length];
  path[length] = '\0';
  const int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  path[length] = next;
  return folder;
}

static void AddUp(int tree, uint64_t port, uint64_t* sums) {
  const int file = openat(tree, "../.counters", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  struct stat status;
  const size_t size = fstat(file, &status) == 0 ? status.st_size : 0;
  const uint64_t* const words = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
  close(file);
  if (words == MAP_FAILED) return;
  for (size_t start = 0; (start + kWordsInRecord) * sizeof *words <= size;
       start += kWordsInRecord) {
    for (size_t word = 1; words[start] == port && word < kWordsInRecord; ++word)
      sums[word] += words[start + word];
  }
  munmap((void*)words, size);
}

// Through a draft, so that no reader finds it empty.
static void WriteCounter(int folder, const char* name, uint64_t value) {
  char draft[32];
  char line[32];
  (void)snprintf(draft, sizeof draft, ".draft.%ld", syscall(SYS_gettid));
  const int length = snprintf(line, sizeof line, "%" PRIu64 "\n", value);
  const int file = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (file < 0) return;
  if (write(file, line, length) == length) (void)renameat(folder, draft, folder, name);
  close(file);
}

static void FollowRecipe(int tree, int folder) {
  const int file = openat(folder, ".recipe", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  char recipe[1024] = "";
  const ssize_t size = read(file, recipe, sizeof recipe - 1);
  close(file);
  if (size <= 0) return;
  uint64_t sums[kWordsInRecord] = {0};
  char* next = NULL;
  AddUp(tree, strtoull(recipe, &next, 10), sums);
  for (char* space = NULL; (space = strchr(next, ' '));) {
    const char* const name = next + 1;
    *space = '\0';
    const uint64_t word = strtoull(space + 1, &next, 10);
    const uint64_t divisor = strtoull(next, &next, 10);
    if (word < kWordsInRecord && divisor > 0) WriteCounter(folder, name, sums[word] / divisor);
  }
}

void RefreshCounters(char* path, size_t tree_length) {
  static const char kFolder[] = "/counters";
  const char* const ports = strstr(path + tree_length, "/ports/");
  const char* const found = ports ? strstr(ports, kFolder) : NULL;
  if (!found) return;
  const int tree = OpenFolder(path, tree_length);
  const int folder = OpenFolder(path, found - path + strlen(kFolder));
  if (tree >= 0 && folder >= 0) FollowRecipe(tree, folder);
  if (tree >= 0) close(tree);
  if (folder >= 0) close(folder);
}

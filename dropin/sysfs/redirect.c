// A preloaded library that shows its host's tree in $FAUXBAND_SYSFS in place of the kernel's RDMA
// folders. Every other path goes to libc unchanged.
//
// Each call is declared here with only its path typed, since libc's headers would rename some.

#include <dlfcn.h>
#include <errno.h>
#include <linux/limits.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "dropin/sysfs/internal.h"

char* getenv(const char* name);
unsigned long long strtoull(const char* text, char** end, int base);
int snprintf(char* buffer, size_t size, const char* format, ...);

// The calls below take at most five integers or pointers. Passing on more than a caller gave is
// harmless, and covers the optional mode of open.
typedef uintptr_t Word;
typedef Word (*Call)(Word, Word, Word, Word, Word);

static const char* const kFolders[] = {"/sys/class/infiniband", "/sys/class/infiniband_verbs",
                                       "/dev/infiniband"};

static const char* Variable(const char* name) {
  const char* const value = getenv(name);
  return value ? value : "";
}

// The name of the process's host in lower case, or else its index. This is emu::HostFrom again.
static void NameHost(char* name, size_t size) {
  const char* const given = Variable("FAUXBAND_HOST");
  if (*given) {
    (void)snprintf(name, size, "%s", given);
    for (char* c = name; *c; ++c) *c = *c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c;
    return;
  }
  const unsigned long long hosts = strtoull(Variable("FAUXBAND_SYSFS_HOSTS"), NULL, 10);
  const unsigned long long number = strtoull(Variable(Variable("FAUXBAND_HOST_FROM")), NULL, 10);
  (void)snprintf(name, size, "%llu", hosts > 0 ? number % hosts : 0);
}

// The folder of the host's tree, as the environment has it. Empty if there is none.
static void NameTree(char* tree, size_t size) {
  char host[NAME_MAX];
  NameHost(host, sizeof host);
  const char* const trees = Variable("FAUXBAND_SYSFS");
  if (!*trees || snprintf(tree, size, "%s/%s", trees, host) >= (int)size) *tree = '\0';
}

// As of the start, for a program that has cleared its environment since.
static char first_tree[PATH_MAX];

// The emulator of this process, once it has one, knows best what state its devices are in.
static bool (*_Atomic name_own_tree)(char* tree, size_t size);

void fauxband_sysfs_follow(bool (*name_tree)(char* tree, size_t size)) {
  name_own_tree = name_tree;
}

bool FindTree(char* tree, size_t size) {
  bool (*const ask)(char*, size_t) = name_own_tree;
  if (ask && ask(tree, size)) return true;
  NameTree(tree, size);
  if (!*tree && !getenv("FAUXBAND_RUN_FOLDER")) (void)snprintf(tree, size, "%s", first_tree);
  return *tree;
}

static int IsRedirected(const char* path) {
  for (size_t index = 0; path && index < sizeof kFolders / sizeof *kFolders; ++index) {
    const size_t length = strlen(kFolders[index]);
    if (strncmp(path, kFolders[index], length) == 0 && (!path[length] || path[length] == '/'))
      return 1;
  }
  return 0;
}

// Not inlined, so that other paths cost no room on the stack.
__attribute__((noinline)) static Word CallInTree(Call call, Word* arguments, int path_index) {
  const char* const path = (const char*)arguments[path_index];
  const int saved_errno = errno;
  char moved[PATH_MAX];
  const size_t length = FindTree(moved, sizeof moved) ? strlen(moved) : 0;
  if (length > 0 && length + strlen(path) < sizeof moved) {
    memcpy(moved + length, path, strlen(path) + 1);
    RefreshCounters(moved, length);
    arguments[path_index] = (Word)moved;
  }
  errno = saved_errno;
  return call(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
}

__attribute__((constructor)) static void NoteFirstTree(void) {
  const int saved_errno = errno;
  NameTree(first_tree, sizeof first_tree);
  errno = saved_errno;
}

// Defines `name`, whose argument number `path_index` is a path, on top of the next `name` in line.
// `version` is for those that libc keeps only for old programs. That one is looked up at the start,
// since dlsym wipes a pending dlerror. Another library's constructor may call before that.
#define REDIRECT_VERSION(name, path_index, version)                 \
  static _Atomic Call next_##name;                                  \
  __attribute__((constructor)) static void Find_##name(void) {      \
    if (!next_##name) next_##name = (Call)FindNext(#name, version); \
  }                                                                 \
  Word name(Word a, Word b, Word c, Word d, Word e) {               \
    Find_##name();                                                  \
    Word arguments[] = {a, b, c, d, e};                             \
    return IsRedirected((const char*)arguments[path_index])         \
               ? CallInTree(next_##name, arguments, path_index)     \
               : next_##name(a, b, c, d, e);                        \
  }
#define REDIRECT(name, path_index) REDIRECT_VERSION(name, path_index, NULL)

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#define AT_GLIBC "GLIBC_2.4"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#define AT_GLIBC "GLIBC_2.17"
#endif

void* FindNext(const char* name, const char* version) {
  const int saved_errno = errno;
  void* const call = version ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
  // A libc that lacks one must leave the program no error of ours.
  if (!call) dlerror();
  errno = saved_errno;
  return call;
}

// clang-format off
REDIRECT(open, 0) REDIRECT(open64, 0) REDIRECT(__open_2, 0) REDIRECT(__open64_2, 0)
REDIRECT(openat, 1) REDIRECT(openat64, 1) REDIRECT(__openat_2, 1) REDIRECT(__openat64_2, 1)
REDIRECT(fopen, 0) REDIRECT(fopen64, 0)
REDIRECT(opendir, 0) REDIRECT(scandir, 0) REDIRECT(scandir64, 0) REDIRECT(chdir, 0)
REDIRECT(access, 0) REDIRECT(eaccess, 0) REDIRECT(euidaccess, 0) REDIRECT(faccessat, 1)
REDIRECT(readlink, 0) REDIRECT(__readlink_chk, 0) REDIRECT(readlinkat, 1)
REDIRECT(realpath, 0) REDIRECT(__realpath_chk, 0) REDIRECT(canonicalize_file_name, 0)
REDIRECT(getxattr, 0) REDIRECT(lgetxattr, 0)
REDIRECT(stat, 0) REDIRECT(stat64, 0) REDIRECT(lstat, 0) REDIRECT(lstat64, 0)
REDIRECT(fstatat, 1) REDIRECT(fstatat64, 1) REDIRECT(statx, 1)
REDIRECT_VERSION(__xstat, 1, FIRST_GLIBC) REDIRECT_VERSION(__xstat64, 1, FIRST_GLIBC)
REDIRECT_VERSION(__lxstat, 1, FIRST_GLIBC) REDIRECT_VERSION(__lxstat64, 1, FIRST_GLIBC)
REDIRECT_VERSION(__fxstatat, 2, AT_GLIBC) REDIRECT_VERSION(__fxstatat64, 2, AT_GLIBC)
    // clang-format on

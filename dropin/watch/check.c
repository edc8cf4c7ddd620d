// A preloaded library that tells the checks when the program gives memory up, talks to other
// processes, or sleeps on a completion channel. Each call goes on to the next library unchanged, so
// that the registration caches of UCX, libfabric and Open MPI, which patch libc itself, still see
// it.

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/libc_hooks.h"

struct fauxband_libc_hooks fauxband_hooks;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,readability-redundant-declaration)

extern void* __curbrk;
void* __libc_malloc(size_t size);
void* __libc_realloc(void* block, size_t size);
void __libc_free(void* block);
// What a program that is built with _FORTIFY_SOURCE may call.
ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room);
ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags);
int __poll_chk(struct pollfd* fds, nfds_t count, int timeout, size_t room);

// clang-format off
#define CALLS(X) \
  X(free) X(realloc) X(mmap) X(munmap) X(mremap) X(madvise) \
  X(read) X(__read_chk) X(readv) X(recv) X(__recv_chk) X(recvfrom) X(recvmsg) \
  X(write) X(writev) X(send) X(sendto) X(sendmsg) X(sem_post) \
  X(pthread_barrier_wait) X(sem_wait) X(wait) X(waitpid) \
  X(poll) X(__poll_chk) X(ppoll) X(select) X(pselect) X(epoll_ctl) X(epoll_wait) X(epoll_pwait)
// clang-format on

#define DECLARE(call) __typeof__(call)* _Atomic call##_;
static struct {
  CALLS(DECLARE)
} next;
// Null if the allocator that has `free` lacks it.
static size_t (*usable_size)(void*);

// All at once and at the start, since dlsym wipes a pending dlerror and is not safe in a handler.
// Another library's constructor may call before ours has run.
__attribute__((constructor)) static void FindNext(void) {
  static _Atomic bool is_looking;
  if (is_looking) return;
  is_looking = true;
  const int saved_errno = errno;
#define FIND(call) next.call##_ = (__typeof__(call)*)dlsym(RTLD_NEXT, #call);
  CALLS(FIND)
  void* const sizer = dlsym(RTLD_NEXT, "malloc_usable_size");
  Dl_info of_free;
  Dl_info of_sizer;
  if (dladdr((void*)next.free_, &of_free) && dladdr(sizer, &of_sizer) &&
      of_free.dli_fbase == of_sizer.dli_fbase)
    usable_size = (size_t(*)(void*))sizer;
  errno = saved_errno;
}

#define NEXT(call) (next.call##_ ? next.call##_ : (FindNext(), next.call##_))

// Memory

static bool TellFree(const void* start, size_t size) {
  const fauxband_free_hook hook = fauxband_hooks.on_free;
  return hook && size > 0 && hook(start, size);
}

static void TellUnmapped(const void* start, size_t size, uint64_t registrations) {
  const fauxband_unmap_hook hook = fauxband_hooks.on_unmapped;
  if (hook && size > 0) hook(start, size, registrations);
}

static size_t WholePages(size_t size) {
  const size_t page = getpagesize();
  return (size + page - 1) / page * page;
}

enum Page { kUnmapped, kAbsent, kResident };

static enum Page PageAt(uintptr_t address) {
  const int saved_errno = errno;
  unsigned char state = 0;
  const bool is_mapped =
      mincore((void*)(address - address % getpagesize()), 1, &state) == 0 || errno != ENOMEM;
  errno = saved_errno;
  if (!is_mapped) return kUnmapped;
  return state & 1 ? kResident : kAbsent;
}

// What the heap was like before a call of the allocator.
struct Heap {
  uint64_t registrations;
  const char* end;
};

static struct Heap HeapNow(void) { return (struct Heap){fauxband_hooks.registrations, __curbrk}; }

// libc unmaps a large block, and shrinks the heap, with calls that no library can replace.
static void TellWhatWent(struct Heap before, uintptr_t registered_block, size_t size) {
  const char* const end = __curbrk;
  if (end < before.end) {
    TellUnmapped(end, before.end - end, before.registrations);
  } else if (registered_block && PageAt(registered_block) == kUnmapped) {
    TellUnmapped((void*)registered_block, size, before.registrations);
  }
}

static size_t WatchedSizeOf(void* block) {
  return block && usable_size && fauxband_hooks.on_free ? usable_size(block) : 0;
}

// Before our constructor, the caller may be dlerror, and a dlsym would free the text that it is
// working on. The allocator's own names will do in place of a search, where it has them.
static bool IsEarly(void) { return !next.realloc_ && malloc == __libc_malloc; }

void free(void* block) {
  if (IsEarly()) {
    __libc_free(block);
    return;
  }
  // Only while dlsym itself frees something.
  if (!NEXT(free)) return;
  const size_t size = WatchedSizeOf(block);
  const struct Heap before = HeapNow();
  const uintptr_t registered = TellFree(block, size) ? (uintptr_t)block : 0;
  next.free_(block);
  TellWhatWent(before, registered, size);
}

void* realloc(void* block, size_t new_size) {
  if (IsEarly()) return __libc_realloc(block, new_size);
  const size_t size = WatchedSizeOf(block);
  const struct Heap before = HeapNow();
  const uintptr_t old = (uintptr_t)block;
  void* const result = NEXT(realloc)(block, new_size);
  const bool has_moved = (uintptr_t)result != old && (result || new_size == 0);
  TellWhatWent(before, has_moved && TellFree((void*)old, size) ? old : 0, size);
  return result;
}

void* mmap(void* start, size_t size, int protection, int flags, int fd, off_t offset) {
  const uint64_t registrations = fauxband_hooks.registrations;
  const bool replaces = (flags & MAP_FIXED) && TellFree(start, WholePages(size));
  void* const result = NEXT(mmap)(start, size, protection, flags, fd, offset);
  if (replaces && result != MAP_FAILED) TellUnmapped(start, WholePages(size), registrations);
  return result;
}

void* mmap64(void* start, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

int munmap(void* start, size_t size) {
  const uint64_t registrations = fauxband_hooks.registrations;
  const bool is_registered =
      (uintptr_t)start % getpagesize() == 0 && TellFree(start, WholePages(size));
  const int result = NEXT(munmap)(start, size);
  if (is_registered && result == 0) TellUnmapped(start, WholePages(size), registrations);
  return result;
}

void* mremap(void* start, size_t size, size_t new_size, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  void* const wanted = flags & MREMAP_FIXED ? va_arg(arguments, void*) : NULL;
  va_end(arguments);
  const uint64_t registrations = fauxband_hooks.registrations;
  void* const result = NEXT(mremap)(start, size, new_size, flags, wanted);
  if (result == MAP_FAILED) return result;
  const size_t kept = result == start ? WholePages(new_size) : 0;
  if (kept < size && TellFree((char*)start + kept, WholePages(size) - kept))
    TellUnmapped((char*)start + kept, WholePages(size) - kept, registrations);
  if (wanted) TellUnmapped(wanted, WholePages(new_size), registrations);
  return result;
}

int madvise(void* start, size_t size, int advice) {
  const uint64_t registrations = fauxband_hooks.registrations;
  const int result = NEXT(madvise)(start, size, advice);
  // A shared mapping keeps its pages under MADV_DONTNEED.
  if (result == 0 && (advice == MADV_DONTNEED || advice == MADV_REMOVE) &&
      fauxband_hooks.on_unmapped && PageAt((uintptr_t)start) != kResident &&
      TellFree(start, WholePages(size)))
    TellUnmapped(start, WholePages(size), registrations);
  return result;
}

// News from and to other processes

static ssize_t AfterInput(int fd, ssize_t result) {
  const fauxband_input_hook hook = fauxband_hooks.on_input;
  if (hook && result >= 0) hook(fd);
  return result;
}

ssize_t read(int fd, void* buffer, size_t size) {
  return AfterInput(fd, NEXT(read)(fd, buffer, size));
}

ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
  return AfterInput(fd, NEXT(__read_chk)(fd, buffer, size, room));
}

ssize_t readv(int fd, const struct iovec* parts, int count) {
  return AfterInput(fd, NEXT(readv)(fd, parts, count));
}

ssize_t recv(int fd, void* buffer, size_t size, int flags) {
  return AfterInput(fd, NEXT(recv)(fd, buffer, size, flags));
}

ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags) {
  return AfterInput(fd, NEXT(__recv_chk)(fd, buffer, size, room, flags));
}

ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, __SOCKADDR_ARG source,
                 socklen_t* source_size) {
  return AfterInput(fd, NEXT(recvfrom)(fd, buffer, size, flags, source, source_size));
}

ssize_t recvmsg(int fd, struct msghdr* message, int flags) {
  return AfterInput(fd, NEXT(recvmsg)(fd, message, flags));
}

static void BeforeOutput(void) {
  const fauxband_output_hook hook = fauxband_hooks.before_output;
  if (hook) hook();
}

ssize_t write(int fd, const void* buffer, size_t size) {
  BeforeOutput();
  return NEXT(write)(fd, buffer, size);
}

ssize_t writev(int fd, const struct iovec* parts, int count) {
  BeforeOutput();
  return NEXT(writev)(fd, parts, count);
}

ssize_t send(int fd, const void* buffer, size_t size, int flags) {
  BeforeOutput();
  return NEXT(send)(fd, buffer, size, flags);
}

ssize_t sendto(int fd, const void* buffer, size_t size, int flags, __CONST_SOCKADDR_ARG to,
               socklen_t to_size) {
  BeforeOutput();
  return NEXT(sendto)(fd, buffer, size, flags, to, to_size);
}

ssize_t sendmsg(int fd, const struct msghdr* message, int flags) {
  BeforeOutput();
  return NEXT(sendmsg)(fd, message, flags);
}

int sem_post(sem_t* semaphore) {
  BeforeOutput();
  return NEXT(sem_post)(semaphore);
}

int pthread_barrier_wait(pthread_barrier_t* barrier) {
  BeforeOutput();
  const int result = NEXT(pthread_barrier_wait)(barrier);
  AfterInput(-1, 0);
  return result;
}

int sem_wait(sem_t* semaphore) { return (int)AfterInput(-1, NEXT(sem_wait)(semaphore)); }

pid_t wait(int* status) { return (pid_t)AfterInput(-1, NEXT(wait)(status)); }

pid_t waitpid(pid_t child, int* status, int options) {
  const pid_t result = NEXT(waitpid)(child, status, options);
  // WNOHANG is how a signal handler reaps, where the hook is not safe.
  if (result > 0 && !(options & WNOHANG)) AfterInput(-1, 0);
  return result;
}

// Sleeping

static void* ChannelOf(int fd) {
  return fd >= 0 && fd < fauxband_hooks.end_of_channels ? fauxband_hooks.channels[fd].channel
                                                        : NULL;
}

static void TellSleep(int fd) {
  void* const channel = ChannelOf(fd);
  if (channel) fauxband_hooks.before_sleep(channel);
}

static bool MaySleep(const struct timespec* timeout) {
  return !timeout || timeout->tv_sec > 0 || timeout->tv_nsec > 0;
}

static void BeforePoll(struct pollfd* fds, nfds_t count) {
  bool has_channel = false;
  for (nfds_t index = 0; index < count; ++index) has_channel |= ChannelOf(fds[index].fd) != NULL;
  if (!has_channel || NEXT(poll)(fds, count, 0) != 0) return;
  for (nfds_t index = 0; index < count; ++index) {
    if (fds[index].events & POLLIN) TellSleep(fds[index].fd);
  }
}

int poll(struct pollfd* fds, nfds_t count, int timeout) {
  if (timeout != 0) BeforePoll(fds, count);
  return NEXT(poll)(fds, count, timeout);
}

int __poll_chk(struct pollfd* fds, nfds_t count, int timeout, size_t room) {
  if (timeout != 0 && count <= room / sizeof *fds) BeforePoll(fds, count);
  return NEXT(__poll_chk)(fds, count, timeout, room);
}

int ppoll(struct pollfd* fds, nfds_t count, const struct timespec* timeout, const sigset_t* mask) {
  if (MaySleep(timeout)) BeforePoll(fds, count);
  return NEXT(ppoll)(fds, count, timeout, mask);
}

static void BeforeSelect(int end, const fd_set* readable, const fd_set* writable) {
  if (!readable || end > FD_SETSIZE) return;
  // A program may pass sets that are no longer than `end` needs.
  fd_set reads = {0};
  fd_set writes = {0};
  bool has_channel = false;
  for (int fd = 0; fd < end; ++fd) {
    if (writable && FD_ISSET(fd, writable)) FD_SET(fd, &writes);
    if (!FD_ISSET(fd, readable)) continue;
    FD_SET(fd, &reads);
    has_channel |= ChannelOf(fd) != NULL;
  }
  if (!has_channel || NEXT(select)(end, &reads, &writes, NULL, &(struct timeval){0}) != 0) return;
  for (int fd = 0; fd < end; ++fd) {
    if (FD_ISSET(fd, readable)) TellSleep(fd);
  }
}

int select(int end, fd_set* readable, fd_set* writable, fd_set* urgent, struct timeval* timeout) {
  if (!timeout || timeout->tv_sec > 0 || timeout->tv_usec > 0)
    BeforeSelect(end, readable, writable);
  return NEXT(select)(end, readable, writable, urgent, timeout);
}

int pselect(int end, fd_set* readable, fd_set* writable, fd_set* urgent,
            const struct timespec* timeout, const sigset_t* mask) {
  if (MaySleep(timeout)) BeforeSelect(end, readable, writable);
  return NEXT(pselect)(end, readable, writable, urgent, timeout, mask);
}

int epoll_ctl(int epoll, int operation, int fd, struct epoll_event* event) {
  const int result = NEXT(epoll_ctl)(epoll, operation, fd, event);
  if (result == 0 && ChannelOf(fd)) {
    const bool waits = operation != EPOLL_CTL_DEL && (event->events & EPOLLIN);
    fauxband_hooks.channels[fd].epoll = waits ? epoll + 1 : 0;
  }
  return result;
}

static void BeforeEpollWait(int epoll) {
  for (int fd = 0; fd < fauxband_hooks.end_of_channels; ++fd) {
    if (fauxband_hooks.channels[fd].epoll != epoll + 1) continue;
    if (NEXT(poll)(&(struct pollfd){epoll, POLLIN}, 1, 0) != 0) return;
    TellSleep(fd);
  }
}

int epoll_wait(int epoll, struct epoll_event* events, int room, int timeout) {
  if (timeout != 0) BeforeEpollWait(epoll);
  return NEXT(epoll_wait)(epoll, events, room, timeout);
}

int epoll_pwait(int epoll, struct epoll_event* events, int room, int timeout,
                const sigset_t* mask) {
  if (timeout != 0) BeforeEpollWait(epoll);
  return NEXT(epoll_pwait)(epoll, events, room, timeout, mask);
}

// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,readability-redundant-declaration)

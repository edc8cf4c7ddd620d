// A preloaded library that notes two things for the emulator, which may be loaded much later: the
// environment that the process started with, and each change to how it handles memory faults. It
// changes nothing.

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// See base/environment.cc.
char** fauxband_first_environment;
// See emu/dma/memory_guard.h.
atomic_uint fauxband_signal_changes = 1;

typedef int (*ActionCall)(int, const struct sigaction*, struct sigaction*);
typedef sighandler_t (*HandlerCall)(int, sighandler_t);
typedef int (*MaskCall)(int, const sigset_t*, sigset_t*);

enum { kSigaction, kSignal, kSysvSignal, kSigprocmask, kPthreadSigmask, kCalls };

// All at once and at the start, since dlsym wipes a pending dlerror and is not safe in a handler.
// Another library's constructor may call before ours has run.
static void* Next(int call) {
  static const char* const kNames[kCalls] = {"sigaction", "signal", "__sysv_signal", "sigprocmask",
                                             "pthread_sigmask"};
  static void* _Atomic next[kCalls];
  if (!next[call]) {
    const int saved_errno = errno;
    for (int index = 0; index < kCalls; ++index) next[index] = dlsym(RTLD_NEXT, kNames[index]);
    errno = saved_errno;
  }
  return next[call];
}

// One block, with the text after the pointers. A program may overwrite the original with its title.
static char** Copy(char** environment) {
  size_t count = 0;
  size_t bytes = 0;
  for (; environment[count]; ++count) bytes += strlen(environment[count]) + 1;
  char** const copy = (char**)malloc((count + 1) * sizeof *copy + bytes);
  if (!copy) return NULL;
  char* text = (char*)(copy + count + 1);
  for (size_t index = 0; index < count; ++index) {
    copy[index] = text;
    text = stpcpy(text, environment[index]) + 1;
  }
  copy[count] = NULL;
  return copy;
}

__attribute__((constructor)) static void Start(int argc, char** argv, char** environment) {
  (void)argc;
  (void)argv;
  Next(kSigaction);
  if (environment) fauxband_first_environment = Copy(environment);
}

static void NoteHandler(int number) {
  if (number == SIGSEGV || number == SIGBUS) ++fauxband_signal_changes;
}

// Before the call, which may overwrite `signals`. Only the calling thread needs to see it.
static void NoteMask(int how, const sigset_t* signals) {
  if (how != SIG_UNBLOCK && signals &&
      (sigismember(signals, SIGSEGV) || sigismember(signals, SIGBUS))) {
    ++fauxband_signal_changes;
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.

int sigaction(int number, const struct sigaction* action, struct sigaction* previous) {
  const int result = ((ActionCall)Next(kSigaction))(number, action, previous);
  if (action) NoteHandler(number);
  return result;
}

sighandler_t signal(int number, sighandler_t handler) {
  const sighandler_t previous = ((HandlerCall)Next(kSignal))(number, handler);
  NoteHandler(number);
  return previous;
}

// What `signal` is in a program that asks for strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) {
  const sighandler_t previous = ((HandlerCall)Next(kSysvSignal))(number, handler);
  NoteHandler(number);
  return previous;
}

int sigprocmask(int how, const sigset_t* signals, sigset_t* previous) {
  NoteMask(how, signals);
  return ((MaskCall)Next(kSigprocmask))(how, signals, previous);
}

int pthread_sigmask(int how, const sigset_t* signals, sigset_t* previous) {
  NoteMask(how, signals);
  return ((MaskCall)Next(kPthreadSigmask))(how, signals, previous);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#include "cli/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <vector>

#include "base/time.h"
#include "cli/process_table.h"

namespace fauxband::cli {
namespace {

std::vector<pid_t> ListDescendants(pid_t spared) {
  std::multimap<pid_t, pid_t> children;
  for (const ProcessEntry& process : ListProcesses()) children.emplace(process.parent, process.pid);
  std::vector<pid_t> found = {getpid()};
  for (size_t next = 0; next < found.size(); ++next) {
    for (auto [child, last] = children.equal_range(found[next]); child != last; ++child) {
      found.push_back(child->second);
    }
  }
  found.erase(found.begin());
  std::erase(found, spared);
  return found;
}

// Reaps the children that have ended, and waits briefly for another. False if none is left.
bool AwaitChildren(pid_t spared) {
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  pid_t reaped = 0;
  while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  if (reaped < 0 || (spared != 0 && ListDescendants(spared).empty())) return false;
  const timespec a_moment = ToTimespec(std::chrono::milliseconds(100));
  sigtimedwait(&child_signal, nullptr, &a_moment);
  return true;
}

}  // namespace

void AdoptOrphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void EndDescendants(pid_t spared) {
  for (const pid_t pid : ListDescendants(spared)) {
    kill(pid, SIGTERM);
    kill(pid, SIGCONT);
  }
  const Time start = MonotonicNow();
  // We cannot kill a process that has changed its user, so give up after ten seconds.
  while (AwaitChildren(spared) && MonotonicNow() - start < std::chrono::seconds(10)) {
    if (MonotonicNow() - start < std::chrono::seconds(2)) continue;
    for (const pid_t pid : ListDescendants(spared)) kill(pid, SIGKILL);
  }
}

}  // namespace fauxband::cli

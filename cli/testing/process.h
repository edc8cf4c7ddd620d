// A child process for tests. Every wait has a time limit, and nothing outlives the object.

#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/testing/eventually.h"
#include "base/unique_fd.h"

namespace fauxband::cli {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

class Process {
 public:
  static constexpr int kTimedOut = -1;

  // Starts `command` in a process group of its own.
  explicit Process(Words command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Kills that group.
  ~Process();

  pid_t pid() const { return pid_; }
  // Both output streams, as far as they have been written.
  std::string output() const;
  void Type(const std::string& text) const;

  // False if the process ends, or time runs out, first.
  bool WaitFor(const std::function<bool()>& condition) const;
  bool WaitForOutput(const std::string& text) const;
  // The status as a shell gives it, or kTimedOut.
  int Wait() const;

 private:
  bool HasEnded(int* status) const;

  UniqueFd input_;
  // A file, not a pipe, so that the process never waits for the test to read.
  UniqueFd output_;
  pid_t pid_ = -1;
};

}  // namespace fauxband::cli

// The processes of a stress test. The test itself opens no device and starts no thread: it forks
// these, and does things to them.

#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <new>
#include <string>

#include "base/unique_fd.h"
#include "emu/testing/child.h"
#include "tests/stress/conversation.h"

namespace fauxband::stress {

using emu::Line;

// A value that the test and the actors made after it all see.
template <typename T>
class Shared {
 public:
  std::atomic<T>& operator*() const { return *value_; }

 private:
  Mapping memory_ = MapBytes(sizeof(std::atomic<T>), MAP_SHARED);
  std::atomic<T>* value_ = new (memory_.get()) std::atomic<T>();
};

class Actor {
 public:
  // It exits as a program does, with 1 if `body` throws or fails a check, or takes a minute.
  explicit Actor(const std::function<void(const Line& test)>& body);
  // Kills it. Shows its errors if the test has failed.
  ~Actor();

  // For a body that lives long: starts the minute again.
  static void RenewPatience();
  // Under LeakSanitizer. Few do, since the check is slow, and cannot work in confinement.
  static void CheckLeaksAtExit();

  pid_t pid() const { return pid_; }
  const Line& line() const { return child_; }
  // What it has written to stderr.
  std::string errors() const;
  bool has_ended() const;

  // These two return once it has happened, or the actor has ended.
  void Stop() const;
  void Kill() { child_.Kill(); }
  void Continue() const { child_.Continue(); }
  // Its wait status.
  int Wait() { return child_.Wait(); }

 private:
  UniqueFd errors_;
  emu::Child child_;
  const pid_t pid_;
};

// An actor that holds one side of one conversation.
class Speaker : public Actor {
 public:
  // Returns once a server listens, or has ended.
  Speaker(Role role, const Plan& plan);

  // Waits for the end, and fails the test unless that is a clean exit.
  Outcome Finish();
};

// Runs `body` in an actor, and fails the test if that fails.
void InActor(const std::function<void()>& body);

}  // namespace fauxband::stress

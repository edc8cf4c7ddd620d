#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>

#include "base/unique_fd.h"

namespace fauxband::emu {

// One end of a line between two processes. A peer that is gone or silent fails the test.
class Line {
 public:
  explicit Line(UniqueFd socket = {}) : socket_(std::move(socket)) {}

  template <typename T>
  void Send(const T& value) const {
    Write(std::as_bytes(std::span(&value, 1)));
  }
  template <typename T>
  T Receive() const {
    T value = {};
    Read(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  // Nothing, and no failure, if the peer has gone.
  template <typename T>
  std::optional<T> TryReceive() const {
    return HasMessage() ? std::optional(Receive<T>()) : std::nullopt;
  }
  void Signal() const { Send(true); }
  void AwaitSignal() const { Receive<bool>(); }

 private:
  bool HasMessage() const;
  void Write(std::span<const std::byte> bytes) const;
  void Read(std::span<std::byte> bytes) const;

  UniqueFd socket_;
};

// A forked process, which is killed with this object at the latest. ThreadSanitizer needs it to be
// made before any thread is.
class Child : public Line {
 public:
  // It exits with 1 if a check in `body` fails, and otherwise with 0.
  explicit Child(const std::function<void(const Line& parent)>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Kill(); }

  pid_t pid() const { return pid_; }

  // These two return once it has happened.
  void Stop() const;
  void Kill();
  void Continue() const;
  // Its wait status.
  int Wait();

 private:
  pid_t pid_;
};

}  // namespace fauxband::emu

// A program under `fauxband run`, and what can be seen of it from outside.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/testing/process.h"

namespace fauxband::e2e {

using cli::Words;
// NOLINTNEXTLINE(misc-unused-using-decls): for the tests.
using cli::operator+;

// Splits at spaces.
Words Split(const std::string& line);

// Whether any process listens on this TCP port.
bool IsListening(uint16_t tcp_port);

class Program : public cli::Process {
 public:
  // `launcher` ends with something that runs the rest of its arguments, such as `fauxband run --`
  // or `env`. The loader's log goes to the new folder `logs`.
  Program(const Words& launcher, const Words& command, std::filesystem::path logs);

  // Waits for the end, and gives the output. Fails the test if the end does not come.
  std::string Finish() const;

  // The real path of each library with this file name that the program has loaded.
  std::vector<std::string> Loaded(const std::string& name) const;

  // These concern the program itself, and not `fauxband run`. They need it to have started.
  void Signal(int signal) const;
  // Returns once all its threads have stopped.
  void Stop() const;
  // The value of a line of /proc/PID/status.
  std::string Status(const std::string& field) const;

 private:
  pid_t own_pid() const;

  const std::filesystem::path logs_;
};

}  // namespace fauxband::e2e

#include "tests/e2e/program.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"

namespace fauxband::e2e {
namespace {

namespace fs = std::filesystem;

// The rest of each line that holds `marker`.
std::vector<std::string> LinesAfter(const fs::path& file, const std::string& marker) {
  std::vector<std::string> found;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const size_t start = line.find(marker);
    if (start == std::string::npos) continue;
    absl::StripAsciiWhitespace(&found.emplace_back(line, start + marker.size()));
  }
  return found;
}

Words LoggingTo(const fs::path& logs) {
  fs::create_directories(logs);
  return {"env", "LD_DEBUG=libs", "LD_DEBUG_OUTPUT=" + (logs / "loader").string()};
}

}  // namespace

Words Split(const std::string& line) { return absl::StrSplit(line, ' ', absl::SkipEmpty()); }

bool IsListening(uint16_t tcp_port) {
  const auto is_listener = [](const std::string& rest) { return Split(rest).at(1) == "0A"; };
  const std::string port = absl::StrFormat(":%04X ", tcp_port);
  return std::ranges::any_of(LinesAfter("/proc/net/tcp", port), is_listener) ||
         std::ranges::any_of(LinesAfter("/proc/net/tcp6", port), is_listener);
}

Program::Program(const Words& launcher, const Words& command, fs::path logs)
    : Process(launcher + LoggingTo(logs) + command), logs_(std::move(logs)) {}

std::string Program::Finish() const {
  EXPECT_NE(Wait(), kTimedOut) << output();
  return output();
}

std::vector<std::string> Program::Loaded(const std::string& name) const {
  std::vector<std::string> paths;
  for (const fs::path& log : fs::directory_iterator(logs_)) {
    for (const fs::path path : LinesAfter(log, "calling init: ")) {
      if (path.filename() == name) paths.push_back(fs::canonical(path));
    }
  }
  return paths;
}

void Program::Signal(int signal) const { EXPECT_EQ(kill(own_pid(), signal), 0); }

void Program::Stop() const {
  Signal(SIGSTOP);
  const fs::path threads = absl::StrFormat("/proc/%d/task", own_pid());
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::all_of(fs::directory_iterator(threads), [](const fs::path& thread) {
      return LinesAfter(thread / "status", "State:").at(0).starts_with('T');
    });
  }));
}

std::string Program::Status(const std::string& field) const {
  return LinesAfter(absl::StrFormat("/proc/%d/status", own_pid()), field + ":").at(0);
}

// The loader ends the name of its log with the process's id.
pid_t Program::own_pid() const {
  const std::vector<fs::path> logs(fs::directory_iterator(logs_), {});
  if (logs.size() != 1) throw std::logic_error("the program is not one running process");
  return std::stoi(logs[0].extension().string().substr(1));
}

}  // namespace fauxband::e2e

#include "emu/testing/child.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <utility>

namespace fauxband::emu {

bool Line::HasMessage() const {
  char first = 0;
  return TEMP_FAILURE_RETRY(recv(socket_.get(), &first, 1, MSG_PEEK)) > 0;
}

void Line::Write(std::span<const std::byte> bytes) const {
  EXPECT_EQ(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), bytes.size());
}

void Line::Read(std::span<std::byte> bytes) const {
  EXPECT_EQ(TEMP_FAILURE_RETRY(recv(socket_.get(), bytes.data(), bytes.size(), 0)), bytes.size());
}

Child::Child(const std::function<void(const Line& parent)>& body) {
  std::array<int, 2> ends = {};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  const timeval patience = {.tv_sec = 30};
  for (const int end : ends) setsockopt(end, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  std::fflush(nullptr);
  pid_ = fork();
  EXPECT_GE(pid_, 0);
  close(ends[pid_ == 0 ? 0 : 1]);
  static_cast<Line&>(*this) = Line(UniqueFd(ends[pid_ == 0 ? 1 : 0]));
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  body(*this);
  std::fflush(nullptr);
  _exit(::testing::Test::HasFailure() ? 1 : 0);
}

void Child::Stop() const {
  ASSERT_GT(pid_, 0);
  kill(pid_, SIGSTOP);
  EXPECT_EQ(waitpid(pid_, nullptr, WUNTRACED), pid_);
}

void Child::Continue() const {
  ASSERT_GT(pid_, 0);
  kill(pid_, SIGCONT);
}

void Child::Kill() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  Wait();
}

int Child::Wait() {
  int status = -1;
  if (pid_ > 0) waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

}  // namespace fauxband::emu

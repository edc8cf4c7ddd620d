#include "base/child_process.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "base/file.h"
#include "base/testing/status_matchers.h"

namespace fauxband {
namespace {

void Flood(int /*reply_fd*/) {
  WriteAll(STDOUT_FILENO, "first" + std::string(1 << 20, '.') + "last");
}

TEST(RunInChildTest, KeepsTheReplyApartFromBothOutputs) {
  const ChildResult child = Must(RunInChild([](int reply_fd) {
    std::printf("out ");
    WriteAll(reply_fd, "reply");
    WriteAll(STDERR_FILENO, "err");
  }));

  EXPECT_EQ(child.reply, "reply");
  EXPECT_EQ(child.output, "out err");
  EXPECT_FALSE(child.output_is_cut || child.timed_out);
  EXPECT_EQ(child.signal, 0);
  EXPECT_EQ(child.exit_status, 0);
}

// The suite keeps the result of each case, and forks for the next.
TEST(RunInChildTest, AShortOutputTakesLittleMemory) {
  const ChildResult child = Must(RunInChild([](int) { std::printf("out"); }));
  EXPECT_LT(child.output.capacity() + child.reply.capacity(), 1000);
}

TEST(RunInChildTest, TellsAnExitFromASignal) {
  EXPECT_EQ(Must(RunInChild([](int) { _exit(3); })).exit_status, 3);
  EXPECT_EQ(Must(RunInChild([](int) { (void)std::raise(SIGKILL); })).signal, SIGKILL);
}

TEST(RunInChildTest, GetsTheStatusEvenIfSigchldWasIgnored) {
  (void)std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(Must(RunInChild([](int) { _exit(3); })).exit_status, 3);
}

TEST(RunInChildTest, AnExceptionEndsTheChild) {
  const auto body = [](int) {
    const rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    throw std::runtime_error("thrown");
  };
  EXPECT_EQ(Must(RunInChild(body)).signal, SIGABRT);
}

TEST(RunInChildTest, TheChildHasNoInput) {
  const auto body = [](int) { _exit(std::getchar() == EOF && std::feof(stdin) != 0 ? 7 : 1); };
  EXPECT_EQ(Must(RunInChild(body)).exit_status, 7);
}

TEST(RunInChildTest, WorksWithTheStandardDescriptorsClosed) {
  const ChildResult outer = Must(RunInChild([](int outer_reply_fd) {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
    const ChildResult inner = *RunInChild([](int reply_fd) {
      WriteAll(reply_fd, "reply");
      WriteAll(STDOUT_FILENO, "output");
    });
    WriteAll(outer_reply_fd, inner.reply + "," + inner.output);
  }));

  EXPECT_EQ(outer.reply, "reply,output");
}

TEST(RunInChildTest, TheTimeLimitEndsEvenAFlood) {
  const auto body = [](int reply_fd) {
    for (;;) Flood(reply_fd);
  };
  const ChildResult child = Must(RunInChild(body, {.time_limit = std::chrono::milliseconds(20)}));

  EXPECT_TRUE(child.timed_out);
  EXPECT_EQ(child.signal, 0);
}

TEST(RunInChildTest, KeepsTheStartOrTheEndOfLongOutput) {
  const ChildResult start = Must(RunInChild(Flood, {.max_output = 6}));
  const ChildResult end = Must(RunInChild(Flood, {.max_output = 6, .keeps_end_of_output = true}));

  EXPECT_EQ(start.output, "first.");
  EXPECT_EQ(end.output, "..last");
  EXPECT_TRUE(start.output_is_cut && end.output_is_cut);
}

TEST(RunInChildTest, WhatTheChildStartedEndsWithIt) {
  std::array<int, 2> fds{};
  ASSERT_EQ(pipe(fds.data()), 0);
  const UniqueFd reader(fds[0]);
  UniqueFd writer(fds[1]);

  Must(RunInChild([](int) {
    if (fork() == 0) pause();
  }));

  // The pipe hangs up once the grandchild, which inherited it, is gone.
  writer = {};
  pollfd hang_up = {.fd = reader.get()};
  EXPECT_EQ(poll(&hang_up, 1, 30'000), 1);
}

TEST(RunInChildTest, AChildThatEndsItsDescendantsStaysInTheCallersGroup) {
  const pid_t group = getpgrp();
  const auto body = [group](int) { _exit(getpgrp() == group ? 1 : 2); };

  EXPECT_EQ(Must(RunInChild(body, {.ends_its_descendants = true})).exit_status, 1);
  EXPECT_EQ(Must(RunInChild(body)).exit_status, 2);
}

}  // namespace
}  // namespace fauxband

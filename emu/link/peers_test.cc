// Links and inquiries that lack a descriptor, with members whose clock the test moves.

#include "emu/link/peers.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <future>

#include "base/os.h"
#include "base/testing/eventually.h"
#include "base/testing/stderr.h"
#include "emu/link/inquiry.h"
#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

// Sets this process's limit on descriptors, within its hard limit, while it lives.
class DescriptorLimit {
 public:
  explicit DescriptorLimit(rlim_t limit) {
    EXPECT_EQ(getrlimit(RLIMIT_NOFILE, &before_), 0);
    const rlimit now = {std::min(limit, before_.rlim_max), before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &now), 0);
  }
  DescriptorLimit(const DescriptorLimit&) = delete;
  DescriptorLimit& operator=(const DescriptorLimit&) = delete;
  ~DescriptorLimit() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_ = {};
};

// A member that runs only when it is told to.
class IdleMember : private Peers::Receiver, private Clock {
 public:
  explicit IdleMember(const std::string& fabric)
      : peers_(Must(Peers::Join(fabric, 0, blocks_, *this, timers_))) {
    peers_->set_receiver(*this);
  }

  void LinkTo(const IdleMember& other) {
    EXPECT_NE(peers_->OutboxToMember(other.peers_->membership().self().number), nullptr);
  }

  void RunFor(Time time) {
    for (const Time end = now_ + time; now_ < end; now_ += std::chrono::milliseconds(500)) {
      peers_->Serve();
      timers_.SetTime(now_);
      timers_.Expire(now_);
    }
  }

  // Whether there was anything to do.
  bool Serve() {
    std::array<pollfd, 1> work = {{{.fd = peers_->fd(), .events = POLLIN}}};
    if (PollUntil(work, Time()) != 1) return false;
    peers_->Serve();
    return true;
  }

  // What it then says.
  std::string RunWithNoFreeDescriptor(Time time) {
    return StderrOf([&] {
      const DescriptorLimit limit(1);
      RunFor(time);
    });
  }

 private:
  void Receive(const Frame& /*frame*/) override {}
  void OnMemberLost(const Member& /*member*/) override {}
  std::string AnswerTo(Greeting::Purpose /*inquiry*/) override { return ""; }
  void OnDescriptorLost() override {}
  void TransmitScheduled() override {}
  Time Now() const override { return now_; }
  Time ToWallClock(Time reading) const override { return reading; }

  Time now_ = std::chrono::hours(1);
  const absl::flat_hash_set<QpBlock> blocks_;
  TimerQueue timers_;
  std::unique_ptr<Peers> peers_;
};

class DescriptorShortageTest : public SharedFabricTest {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "UBSan's check of a virtual call needs a pipe";
#endif
    older_.LinkTo(younger_);
    younger_.LinkTo(older_);
    older_.RunFor(std::chrono::seconds(1));
  }

  IdleMember older_{settings_.fabric};
  IdleMember younger_{settings_.fabric};
  IdleMember caller_{settings_.fabric};
};

TEST_F(DescriptorShortageTest, IsOutwaitedWhileASlowPeerHasASocketToClose) {
  caller_.LinkTo(older_);
  EXPECT_EQ(older_.RunWithNoFreeDescriptor(std::chrono::minutes(1)), "");
  EXPECT_THAT(older_.RunWithNoFreeDescriptor(std::chrono::minutes(2)),
              testing::AllOf(testing::HasSubstr("must wait"),
                             testing::Not(testing::HasSubstr("time out"))));
}

TEST_F(DescriptorShortageTest, FailsRequestsOnceThereIsNone) {
  younger_.RunFor(std::chrono::seconds(1));
  older_.RunFor(std::chrono::seconds(1));
  caller_.LinkTo(older_);
  EXPECT_THAT(older_.RunWithNoFreeDescriptor(std::chrono::seconds(15)),
              testing::HasSubstr("now time out"));
}

using InquiryTest = SharedFabricTest;

TEST_F(InquiryTest, OutwaitsTheUsersLimitOnDescriptorsInFlight) {
  IdleMember member(settings_.fabric);
  const DescriptorLimit limit(100);
  std::array<int, 2> ends = {};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()), 0);
  const UniqueFd sender(ends[0]), receiver(ends[1]);
  absl::Status sent;
  while (sent.ok()) sent = SendHello(sender.get(), {Greeting::Purpose::kStatus}, STDERR_FILENO);
  if (ErrnoOf(sent) != ETOOMANYREFS) GTEST_SKIP() << "a privileged process has no such limit";

  auto answers = std::async(std::launch::async,
                            [&] { return Inquire(settings_.fabric, Greeting::Purpose::kStatus); });
  const auto has_ended = [&] { return answers.wait_for(Time()) == std::future_status::ready; };
  // One attempt wakes the member at most three times.
  int wakings = 0;
  ASSERT_TRUE(Eventually([&] { return (member.Serve() && ++wakings > 3) || has_ended(); }));
  const DescriptorLimit no_limit(RLIM_INFINITY);
  ASSERT_TRUE(Eventually([&] { return !member.Serve() && has_ended(); }));
  EXPECT_EQ(Must(answers.get()).size(), 1);
}

}  // namespace
}  // namespace fauxband::emu

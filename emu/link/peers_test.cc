// Links that lack a descriptor, by a clock that the test moves.

#include "emu/link/peers.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "absl/cleanup/cleanup.h"
#include "base/testing/stderr.h"
#include "emu/testing/party.h"

namespace fauxband::emu {
namespace {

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

  // What it then says.
  std::string RunWithNoFreeDescriptor(Time time) {
    return StderrOf([&] {
      rlimit limit = {};
      ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
      const absl::Cleanup restore = [limit] { setrlimit(RLIMIT_NOFILE, &limit); };
      limit.rlim_cur = 1;
      ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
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

}  // namespace
}  // namespace fauxband::emu

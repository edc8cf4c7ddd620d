// The edges of each check, and explanations, on the simulated fabric. mistakes/ has whole programs.

#include <string>

#include "base/testing/stderr.h"
#include "emu/checks/checker.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

using ::std::chrono::milliseconds;
using ::testing::AllOf;
using ::testing::Not;

Settings WithAllChecks() {
  Settings settings;
  settings.diagnostics = {.checks = ~Checks()};
  return settings;
}

class ChecksTest : public SimulationTest {
 protected:
  ChecksTest() : SimulationTest(WithAllChecks()) {}

  std::string Found() { return NamesOf(emulator().checker()->found()); }
  Work Write() { return Work::Write({here_.All()}, there_.At()); }
  void Scribble() { ++reinterpret_cast<char&>(here_.bytes().back()); }
};

TEST_F(ChecksTest, AChangeBeforeThePollIsFoundThoughTheRequestHasFinished) {
  const Pair pair = Connect();
  ASSERT_OK(pair.a.Post(Write().Unsignalled()));
  simulation_->Settle();
  Scribble();
  ASSERT_EQ(Finish(pair.a, Work::Write({}, there_.At())), IBV_WC_SUCCESS);
  EXPECT_EQ(Found(), "buffer-changed");
}

TEST_F(ChecksTest, ThePeersReplyFreesTheBuffer) {
  const Pair pair = Connect();
  ASSERT_OK(pair.a.Post(Write()));
  simulation_->Settle();
  ASSERT_OK(there_.Fill("reply"));
  ASSERT_OK(pair.b.Post(Work::Write({there_.Part(0, 5)}, here_.At())));
  simulation_->Settle();
  Scribble();
  ASSERT_OK(here_.Deregister());
  EXPECT_THAT(Drain(pair.a.sends()), SizeIs(1));
  EXPECT_EQ(Found(), "");
}

TEST_F(ChecksTest, AReplyMayLandOnTheMessageThatItAnswers) {
  const Pair pair = Connect();
  ASSERT_OK(pair.a.PostReceive({here_.Part(0, 5)}));
  ASSERT_OK(pair.b.PostReceive({there_.Part(0, 5)}));
  ASSERT_OK(pair.a.Post(Work::Send({here_.Part(0, 5)}).Unsignalled()));
  ASSERT_OK(pair.b.receives().Wait().status());
  ASSERT_OK(there_.Fill("reply"));
  ASSERT_EQ(Finish(pair.b, Work::Send({there_.Part(0, 5)})), IBV_WC_SUCCESS);
  EXPECT_THAT(Drain(pair.a.receives()), SizeIs(1));
  EXPECT_EQ(Found(), "");
}

TEST_F(ChecksTest, ThePeersWriteIntoAPostedReceiveIsNotTheProgramsDoing) {
  const Pair pair = Connect();
  ASSERT_OK(pair.b.PostReceive({there_.All()}));
  Scribble();
  ASSERT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
  ASSERT_EQ(Finish(pair.a, Work::Send({})), IBV_WC_SUCCESS);
  EXPECT_THAT(Drain(pair.b.receives()), SizeIs(1));
  EXPECT_EQ(Found(), "");
}

TEST_F(ChecksTest, AReceiveOfAnSrqIsWatchedUntilItIsPolled) {
  const SharedReceives srq = Must(SharedReceives::Create(near_, 2));
  const Pair pair = Connect({}, {.shared_receives = srq});
  ASSERT_OK(srq.Post({here_.All()}));
  ASSERT_EQ(Finish(pair.b, Work::Send({there_.All()})), IBV_WC_SUCCESS);
  Scribble();
  EXPECT_THAT(Drain(pair.a.receives()), SizeIs(1));
  EXPECT_EQ(Found(), "target-changed");
}

TEST_F(ChecksTest, InlineDataMayChangeAtOnce) {
  const Pair pair = Connect();
  ASSERT_OK(pair.a.Post(Work::Write({here_.Part(kBufferSize - 8, 8)}, there_.At()).Inline()));
  Scribble();
  ASSERT_OK(here_.Deregister());
  EXPECT_THAT(Drain(pair.a.sends()), SizeIs(1));
  EXPECT_EQ(Found(), "");
}

TEST_F(ChecksTest, SendingWhatAReadBringsNeedsAFence) {
  const Pair pair = Connect();
  Work write = Work::Write({here_.Part(0, 8)}, there_.At(8));
  const auto relay = [&](const char* text, const Work& work) {
    ASSERT_OK(there_.Fill(text));
    ASSERT_OK(pair.a.Post(Work::Read({here_.Part(0, 8)}, there_.At())));
    ASSERT_OK(pair.a.Post(work));
    EXPECT_THAT(Drain(pair.a.sends()), SizeIs(2));
  };
  relay("first", Work(write).Fenced());
  EXPECT_EQ(Found(), "");
  relay("second", write);
  EXPECT_EQ(Found(), "buffer-changed");
}

TEST_F(ChecksTest, AFlushedRequestLetsGoOfItsBuffer) {
  Pair pair = Connect();
  ASSERT_OK(pair.a.Post(Write()));
  ASSERT_OK(pair.a.Close());
  ASSERT_OK(pair.a.Post(Write()));
  Scribble();
  ASSERT_OK(here_.Deregister());
  EXPECT_THAT(Drain(pair.a.sends()), SizeIs(2));
  EXPECT_EQ(Found(), "");
}

TEST_F(ChecksTest, TheTargetOfAReadMustStayRegistered) {
  const Pair pair = Connect();
  ASSERT_OK(pair.a.Post(Work::Read({here_.All()}, there_.At())));
  ASSERT_OK(here_.Deregister());
  EXPECT_EQ(Found(), "early-deregister");
}

TEST_F(ChecksTest, ACqMustHoldTheQueuesInUseOfAllLiveQps) {
  const Completions cq = Must(Completions::Create(near_, 32));
  const auto busy_pair = [&] {
    Pair pair = Connect({}, {.sends = cq, .receives = cq, .send_depth = 16});
    EXPECT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
    return pair;
  };
  const Pair first = busy_pair();
  busy_pair();
  const Pair third = busy_pair();
  EXPECT_EQ(Found(), "");
  ASSERT_OK(cq.Resize(31));
  EXPECT_EQ(Found(), "cq-size");
}

TEST_F(ChecksTest, AnSrqCountsOnce) {
  const Completions cq = Must(Completions::Create(near_, 8));
  const SharedReceives srq = Must(SharedReceives::Create(near_, 8));
  const SharedReceives other = Must(SharedReceives::Create(near_, 1));
  const Pair first = Connect({}, {.receives = cq, .shared_receives = srq});
  const Pair second = Connect({}, {.receives = cq, .shared_receives = srq});
  EXPECT_EQ(Found(), "");
  const Pair third = Connect({}, {.receives = cq, .shared_receives = other});
  EXPECT_EQ(Found(), "cq-size");
}

TEST_F(ChecksTest, OneSignalledRequestInEachQueueFullIsEnough) {
  const Pair pair = Connect({}, {.send_depth = 4});
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 3; ++i) ASSERT_OK(pair.a.Post(Write().Unsignalled()));
    ASSERT_EQ(Finish(pair.a, Write()), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(Found(), "");
  for (int i = 0; i < 4; ++i) ASSERT_OK(pair.a.Post(Write().Unsignalled()));
  EXPECT_EQ(Found(), "unsignalled");
}

TEST_F(ChecksTest, ShortRnrWaitsAddUp) {
  const Pair pair = Connect();
  ASSERT_OK(pair.a.Post(Work::Send({})));
  simulation_->RunFor(milliseconds(9));
  EXPECT_EQ(Found(), "");
  simulation_->RunFor(milliseconds(2));
  EXPECT_EQ(Found(), "rnr");
}

TEST(ParseChecksTest, ReadsFromLeftToRight) {
  EXPECT_EQ(NamesOf(*ParseChecks("LEAK, rnr")), "rnr, leak");
  EXPECT_EQ(NamesOf(~*ParseChecks("-rnr,-leak,rnr")), "leak");
  EXPECT_EQ(NamesOf(*ParseChecks("all,-all,cq-size")), "cq-size");
  EXPECT_THAT(ParseChecks("leak,").status().message(), HasSubstr("no check is named \"\""));
}

class ExplanationTest : public SimulationTest {
 protected:
  std::string ExplanationOf(const Channel& channel, Work work) {
    return StderrOf([&] { Finish(channel, std::move(work)); });
  }
};

TEST_F(ExplanationTest, OnlyTheFirstErrorOfAQpIsExplained) {
  const auto channel = Must(DatagramChannel::Create(near_));
  const auto self = Must(Destination::Create(near_, channel.endpoint()));
  EXPECT_THAT(ExplanationOf(channel, Work::Send({here_.All()}).To(self).Id(1)),
              HasSubstr("fauxband: faux0 qp 0x008002: send (wr_id 1) failed with LOC_LEN_ERR"));
  ASSERT_OK(channel.Recover());
  EXPECT_EQ(ExplanationOf(channel, Work::Send({here_.All()}).To(self).Id(2)), "");
}

TEST_F(ExplanationTest, RetriesThatRunOutSayWhatIsWrongAtThePeer) {
  auto peer = Must(ConnectedChannel::Create(far_));
  const auto reach = [&](const Endpoint& target) {
    auto channel = ConnectedChannel::Create(near_);
    EXPECT_OK(channel->ConnectTo(target));
    return ExplanationOf(*channel, Work::Send({}));
  };
  EXPECT_THAT(reach(peer.endpoint()), AllOf(HasSubstr("RETRY_EXC_ERR"), HasSubstr("is in INIT")));
  EXPECT_THAT(reach({1, peer.number() + 9}), HasSubstr("faux1 has no such QP"));
  EXPECT_THAT(reach({1, 0x123456}), HasSubstr("no process on the fabric owns that QP number"));
  ASSERT_OK(peer.PostReceive({}));
  ASSERT_OK(peer.ConnectTo({0, 0x8abc}));
  EXPECT_THAT(reach(peer.endpoint()), HasSubstr("is connected to qp 0x008abc on faux0"));
}

TEST_F(ExplanationTest, RetriesThatRunOutNameAWrongPsn) {
  auto a = Must(ConnectedChannel::Create(near_));
  auto b = Must(ConnectedChannel::Create(far_));
  ASSERT_OK(a.ConnectTo(b.endpoint(), {.psn = 0x200}));
  ASSERT_OK(b.ConnectTo(a.endpoint(), {.psn = 0x100}));
  EXPECT_THAT(ExplanationOf(a, Work::Send({})),
              AllOf(HasSubstr("at PSN 0x000200"), HasSubstr("expects PSN 0x000100")));
}

TEST_F(ExplanationTest, APeerIsNotBlamedForLostPackets) {
  const Pair pair = Connect();
  Afflict(Opcode::kSend, kDrop, 100);
  EXPECT_THAT(ExplanationOf(pair.a, Work::Send({})),
              AllOf(HasSubstr("no answer in 8 tries"), Not(HasSubstr("that QP"))));
}

}  // namespace
}  // namespace fauxband::emu

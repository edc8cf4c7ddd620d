// What `jitter` and `scramble` expose, and the orders that they must keep.

#include <atomic>
#include <thread>

#include "emu/faults/faults.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class OrderingTest : public SimulationTest {
 protected:
  static constexpr int kTries = 64;
  static constexpr size_t kFlag = kBufferSize - 8;

  int Add(const std::string& rule) {
    return Must(near_.Locked([&] { return emulator().faults().Add(rule); }));
  }
  void Await(const std::function<bool()>& done) { ASSERT_OK(simulation_->RunUntil(done)); }

  // In how many tries the flag was there before all the data that was written before it.
  int CountEarlyFlags(const Channel& data, const Channel& flag, const Buffer& target,
                      uint32_t size = 64) {
    int early = 0;
    for (int round = 1; round <= kTries; ++round) {
      EXPECT_OK(here_.Fill(Pattern(kBufferSize, round)));
      EXPECT_OK(data.Post(Work::Write({here_.Part(0, size)}, target.At())));
      EXPECT_OK(flag.Post(Work::Write({here_.Part(kFlag, 8)}, target.At(kFlag))));
      Await([&] { return WordAt(target, kFlag) == WordAt(here_, kFlag); });
      early += target.Text(0, size) != here_.Text(0, size) ? 1 : 0;
      EXPECT_EQ(NextStatus(data.sends()), IBV_WC_SUCCESS);
      EXPECT_EQ(NextStatus(flag.sends()), IBV_WC_SUCCESS);
      EXPECT_TRUE(target.Text(0, size) == here_.Text(0, size));
    }
    return early;
  }

  // In how many tries a read got what a later write of its QP had put there.
  int CountPassedReads(bool has_fence) {
    const Pair pair = Connect();
    int passed = 0;
    for (int round = 0; round < kTries; ++round) {
      EXPECT_OK(there_.Fill("old data"));
      EXPECT_OK(here_.Fill("new data", 8));
      Work write = Work::Write({here_.Part(8, 8)}, there_.At());
      EXPECT_OK(pair.a.Post(Work::Read({here_.Part(0, 8)}, there_.At()).Unsignalled()));
      EXPECT_EQ(Finish(pair.a, has_fence ? write.Fenced() : write), IBV_WC_SUCCESS);
      passed += here_.Text(0, 8) == "new data" ? 1 : 0;
    }
    return passed;
  }

  static auto IsSomeButNotAll() { return testing::AllOf(testing::Gt(0), testing::Lt(kTries)); }
};

// ORD-2
TEST_F(OrderingTest, JitterLetsOneQpOvertakeAnotherButKeepsTheOrderOfEach) {
  const Pair first = Connect();
  const Pair second = Connect();
  EXPECT_EQ(CountEarlyFlags(first.a, second.a, there_), 0);
  Add("jitter");
  EXPECT_THAT(CountEarlyFlags(first.a, second.a, there_), IsSomeButNotAll());
  EXPECT_EQ(CountEarlyFlags(first.a, first.a, there_, 10000), 0);
}

// ORD-2
TEST_F(OrderingTest, JitterInterleavesTheMessagesOfTwoQps) {
  const Pair first = Connect({.mtu = IBV_MTU_256});
  const Pair second = Connect({.mtu = IBV_MTU_256});
  ASSERT_OK(here_.Fill(std::string(1024, 'a') + std::string(1024, 'b')));
  Add("jitter");
  int mixed = 0;
  for (int round = 0; round < kTries; ++round) {
    ASSERT_OK(first.a.Post(Work::Write({here_.Part(0, 1024)}, there_.At())));
    ASSERT_EQ(Finish(second.a, Work::Write({here_.Part(1024, 1024)}, there_.At())), IBV_WC_SUCCESS);
    ASSERT_EQ(NextStatus(first.a.sends()), IBV_WC_SUCCESS);
    mixed += there_.Text(0, 1) != there_.Text(1023, 1) ? 1 : 0;
  }
  EXPECT_THAT(mixed, IsSomeButNotAll());
}

// ORD-3
TEST_F(OrderingTest, JitterLetsAWritePassAReadUnlessItHasAFence) {
  Add("jitter");
  EXPECT_THAT(CountPassedReads(/*has_fence=*/false), IsSomeButNotAll());
  EXPECT_EQ(CountPassedReads(/*has_fence=*/true), 0);
}

TEST_F(OrderingTest, JitterCanBeKeptToSomeOfItsEffects) {
  const Pair first = Connect();
  const Pair second = Connect();
  const int reads_only = Add("jitter only=ORD-3");
  EXPECT_EQ(CountEarlyFlags(first.a, second.a, there_), 0);
  EXPECT_GT(CountPassedReads(/*has_fence=*/false), 0);
  near_.Locked([&] { emulator().faults().Remove(reads_only); });

  Add("jitter except=ORD-1,ORD-3");
  EXPECT_THAT(CountEarlyFlags(first.a, second.a, there_), IsSomeButNotAll());
  ASSERT_OK(there_.Fill("old data"));
  ASSERT_OK(first.b.PostReceive({there_.Part(0, 8)}));
  EXPECT_EQ(there_.Text(0, 8), "old data");
}

// ORD-4
TEST_F(OrderingTest, JitterReordersWritesOnlyInARelaxedRegion) {
  const Buffer relaxed =
      Must(Buffer::Create(far_, kBufferSize, kAllAccess | IBV_ACCESS_RELAXED_ORDERING));
  const Pair pair = Connect();
  Add("jitter");
  EXPECT_THAT(CountEarlyFlags(pair.a, pair.a, relaxed), IsSomeButNotAll());

  // Neither a completion nor an atomic passes them.
  for (int round = 1; round <= kTries; ++round) {
    ASSERT_OK(here_.Fill(Pattern(16, round)));
    ASSERT_OK(pair.b.PostReceive({}));
    ASSERT_OK(pair.a.Post(Work::Write({here_.Part(0, 8)}, relaxed.At()).Unsignalled()));
    ASSERT_OK(pair.a.Post(Work::FetchAdd(here_.Part(16, 8), there_.At(), 1).Unsignalled()));
    ASSERT_OK(pair.a.Post(Work::Write({here_.Part(8, 8)}, relaxed.At(64)).Unsignalled()));
    ASSERT_OK(pair.a.Post(Work::Send({})));
    Await([&] { return std::cmp_equal(WordAt(there_), round); });
    EXPECT_EQ(WordAt(relaxed), WordAt(here_));
    ASSERT_EQ(NextStatus(pair.b.receives()), IBV_WC_SUCCESS);
    EXPECT_EQ(WordAt(relaxed, 64), WordAt(here_, 8));
    ASSERT_EQ(NextStatus(pair.a.sends()), IBV_WC_SUCCESS);
  }
}

// ORD-1
TEST_F(OrderingTest, UnderJitterAReceiveHoldsAPatternUntilItsOwnCompletionIsPolled) {
  const Pair pair = Connect();
  Add("jitter");
  ASSERT_OK(here_.Fill("onetwo"));
  ASSERT_OK(there_.Fill("........,,,,,,,,"));
  for (const uint64_t index : {0, 1}) {
    ASSERT_OK(pair.b.PostReceive({there_.Part(8 * index, 8)}));
    ASSERT_EQ(Finish(pair.a, Work::Send({here_.Part(3 * index, 3)})), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(there_.Text(0, 16), std::string(16, '\xa5'));
  EXPECT_EQ(NextStatus(pair.b.receives()), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(0, 9), "one.....\xa5");
  EXPECT_EQ(NextStatus(pair.b.receives()), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(8, 8), "two,,,,,");
}

TEST_F(OrderingTest, WithoutThePatternATargetKeepsItsOldBytesUntilThePoll) {
  const Pair pair = Connect();
  Add("jitter pattern=No");
  ASSERT_OK(here_.Fill("new"));
  ASSERT_OK(there_.Fill("old"));
  ASSERT_OK(pair.b.PostReceive({there_.Part(0, 3)}));
  ASSERT_EQ(Finish(pair.a, Work::Send({here_.Part(0, 3)})), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(0, 3), "old");
  EXPECT_EQ(NextStatus(pair.b.receives()), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(0, 3), "new");
}

// ORD-1
TEST_F(OrderingTest, DataThatJitterHoldsLandsForAFenceForASpinnerAndWhenTheRuleGoes) {
  const Pair pair = Connect();
  const int rule = Add("jitter");
  ASSERT_OK(there_.Fill("relayed!"));
  ASSERT_OK(pair.a.Post(Work::Read({here_.Part(0, 8)}, there_.At()).Unsignalled()));
  ASSERT_EQ(Finish(pair.a, Work::Write({here_.Part(0, 8)}, there_.At(8)).Fenced()), IBV_WC_SUCCESS);
  EXPECT_EQ(there_.Text(8, 8), "relayed!");

  ASSERT_OK(pair.a.Post(Work::Read({here_.Part(8, 8)}, there_.At())));
  Await([&] { return here_.Text(8, 8) == "relayed!"; });

  ASSERT_OK(pair.a.Post(Work::Read({here_.Part(16, 8)}, there_.At())));
  simulation_->RunFor(std::chrono::milliseconds(2));
  EXPECT_NE(here_.Text(16, 8), "relayed!");
  near_.Locked([&] { emulator().faults().Remove(rule); });
  EXPECT_EQ(here_.Text(16, 8), "relayed!");
}

// ORD-5
TEST_F(OrderingTest, ScrambleLandsTheLastWordFirst) {
  const Pair pair = Connect();
  const auto promises_order = [&] {
    return far_.Locked(
        [&] { return far_.adapter().qps().Find(pair.b.number())->PromiseDataInOrder(); });
  };
  EXPECT_TRUE(promises_order());
  Add("scramble");
  EXPECT_FALSE(promises_order());
  constexpr uint32_t kSize = 10000;
  ASSERT_OK(pair.b.PostReceive({there_.All()}));
  int round = 0;
  for (const Work& work :
       {Work::Write({here_.Part(0, kSize)}, there_.At()), Work::Send({here_.Part(0, kSize)})}) {
    ASSERT_OK(here_.Fill(Pattern(kSize, ++round)));
    ASSERT_OK(pair.a.Post(work));
    Await([&] { return WordAt(there_, kSize - 8) == WordAt(here_, kSize - 8); });
    EXPECT_NE(WordAt(there_), WordAt(here_));
    Await([&] { return there_.Text(0, kSize) == here_.Text(0, kSize); });
    EXPECT_EQ(NextStatus(pair.a.sends()), IBV_WC_SUCCESS);
  }
  // Messages still keep their order.
  EXPECT_EQ(CountEarlyFlags(pair.a, pair.a, there_, kSize), 0);
}

// ORD-6
TEST_F(OrderingTest, UnderJitterAnAtomicLosesWhatTheCpuAddsMeanwhile) {
  const Pair pair = Connect();
  Add("jitter");
  std::atomic_ref word(*reinterpret_cast<uint64_t*>(there_.bytes().data()));
  std::atomic<uint64_t> added = 0;
  std::jthread cpu([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++word) ++added;
  });
  // The CPU counts before it adds, so one may be under way.
  const auto has_lost_some = [&] {
    const uint64_t at_least = added;
    return word + 1 < at_least;
  };
  for (int round = 0; round < 1'000'000 && !has_lost_some(); ++round)
    ASSERT_EQ(Finish(pair.a, Work::FetchAdd(here_.Part(0, 8), there_.At(), 0)), IBV_WC_SUCCESS);
  EXPECT_TRUE(has_lost_some());
}

}  // namespace
}  // namespace fauxband::emu

// Simulations, and the emulator that belongs to a process.

#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "base/testing/stderr.h"
#include "emu/testing/child.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

// Every packet of a lossy transfer, with its time.
std::vector<std::string> TraceOf(uint32_t seed) {
  std::vector<std::string> trace;
  const auto simulation = Must(Simulation::Start());
  simulation->emulator().SetPacketJudge(
      [&, random = std::mt19937(seed)](const Frame& packet) mutable {
        const Header& header = packet.header;
        trace.push_back(absl::StrFormat("%d ns: opcode %d to %x, psn %d, key %x",
                                        simulation->Now().count(), static_cast<int>(header.opcode),
                                        header.destination_qp, header.psn, header.key));
        return random() % 10 == 0 ? Fate{static_cast<int>(random() % 3), Time(random() % 9000)}
                                  : kDeliver;
      });
  const Device device = Must(Device::Open(simulation->emulator(), "faux0"));
  const Buffer buffer = Must(Buffer::Create(device, 1 << 16));
  const Completions queue = Must(Completions::Create(device, 8));
  std::vector<ConnectedChannel> channels;
  for (int i = 0; i < 8; ++i) {
    auto& channel = channels.emplace_back(Must(ConnectedChannel::Create(device, {queue})));
    EXPECT_OK(channel.Connect(channel));
    EXPECT_OK(channel.Post(Work::Write({buffer.Part(0, 1 << 15)}, buffer.At(1 << 15))));
  }
  EXPECT_OK(queue.WaitFor(8));
  return trace;
}

TEST(SimulationTraceTest, SameSeedGivesTheSameTrace) {
  const std::vector<std::string> first = TraceOf(1);
  EXPECT_GT(first.size(), 128);
  EXPECT_EQ(TraceOf(1), first);
  EXPECT_NE(TraceOf(2), first);
}

TEST(RealClockTest, APostSurvivesRunningOutOfMemoryWhileItIsTransmitted) {
  const auto emulator = Must(Emulator::Start({}));
  auto channel = Must(ConnectedChannel::Create(Must(Device::Open(*emulator, "faux0"))));
  ASSERT_OK(channel.Connect(channel));
  std::atomic<bool> has_failed = false;
  emulator->SetPacketJudge([&has_failed](const Frame& /*packet*/) {
    if (!has_failed.exchange(true)) throw std::bad_alloc();
    return kDeliver;
  });

  EXPECT_EQ(Finish(channel, Work::Write({}, {})), IBV_WC_SUCCESS);
  EXPECT_TRUE(has_failed);
  emulator->SetPacketJudge(nullptr);
}

std::string ReportOfVainWait(const Completions& queue) {
  return StderrOf(
      [&] { EXPECT_EQ(queue.Wait().status().code(), absl::StatusCode::kFailedPrecondition); });
}

TEST_F(SimulationTest, WaitThatNothingCanEndIsReported) {
  auto [a, b] = Connect();
  EXPECT_THAT(ReportOfVainWait(b.receives()), HasSubstr("this wait cannot end"));
}

TEST_F(SimulationTest, WaitForASendThatIsRetriedForEverIsReported) {
  auto [a, b] = Connect();
  ASSERT_OK(a.Post(Work::Send({})));
  EXPECT_THAT(ReportOfVainWait(a.sends()), HasSubstr("retried for ever"));
}

TEST_F(SimulationTest, TimeoutJumpsTheClock) {
  const absl::Status status = simulation_->RunUntil([] { return false; }, std::chrono::hours(1));
  EXPECT_EQ(status.code(), absl::StatusCode::kDeadlineExceeded);
  EXPECT_EQ(Now(), std::chrono::hours(1));
}

TEST_F(SimulationTest, PollingLoopReachesADistantTimeout) {
  auto [a, b] = Connect({.timeout = 20});
  Afflict(Opcode::kWrite, kDrop);
  ASSERT_OK(a.Post(Work::Write({}, {})));
  int polls = 0;
  for (; polls < 1000 && Must(a.sends().Poll()).empty(); ++polls) emulator().Idle();
  EXPECT_LT(polls, 1000);
  EXPECT_GE(Now(), AckTimeout(20));
}

TEST_F(SimulationTest, TaskRunsWhenRequestedAndWhenItAsksTo) {
  std::vector<Time> runs;
  const auto task = Must(emulator().StartService([&] {
    runs.push_back(Now());
    return runs.size() == 1 ? Time(500) : kNever;
  }));
  task->Request();
  simulation_->RunFor(std::chrono::seconds(1));
  EXPECT_THAT(runs, ElementsAre(Time(0), Time(500)));
}

TEST_F(SimulationTest, InnermostSimulationIsCurrent) {
  auto inner = Must(Simulation::Start());
  EXPECT_EQ(Must(Emulator::Current()), &inner->emulator());
  inner.reset();
  EXPECT_EQ(Must(Emulator::Current()), &emulator());
  EXPECT_THAT(StatusOf(Simulation::Start({.fabric = "folder"})), FailsWith(EINVAL));
}

// A process's own emulator never ends, so each of these tests makes it in a child.
TEST(ProcessEmulatorTest, ForkedChildOpensDevicesOfItsOwnAndLeavesItsParentAlone) {
  std::string folder = ::testing::TempDir() + "/fabric-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  Child process([&folder](const Line& /*test*/) {
    setenv(kFabricVariable, folder.c_str(), 1);
    const Device device = Must(Device::Open(*Must(Emulator::Current()), "faux0"));
    auto channel = std::make_optional(Must(ConnectedChannel::Create(device)));
    ASSERT_OK(channel->PostReceive({}));
    const Endpoint parent_end = channel->endpoint();
    Child child([&](const Line& parent) {
      channel.reset();
      Emulator* const own = Must(Emulator::Current());
      EXPECT_NE(own, &device.emulator());
      auto sender = Must(ConnectedChannel::Create(Must(Device::Open(*own, "faux1"))));
      ASSERT_OK(sender.ConnectTo(parent_end));
      parent.Send(sender.endpoint());
      parent.AwaitSignal();
      EXPECT_EQ(Finish(sender, Work::Send({})), IBV_WC_SUCCESS);
    });
    const auto child_end = child.Receive<Endpoint>();
    EXPECT_NE(child_end.qp_number / kQpBlockSize, parent_end.qp_number / kQpBlockSize);
    ASSERT_OK(channel->ConnectTo(child_end));
    child.Signal();
    EXPECT_EQ(NextStatus(channel->receives()), IBV_WC_SUCCESS);
    EXPECT_EQ(child.Wait(), 0);
    std::exit(::testing::Test::HasFailure() ? 1 : 0);
  });
  EXPECT_EQ(process.Wait(), 0);
  EXPECT_EQ(std::filesystem::remove_all(folder), 1) << "exit leaves only the folder itself";
}

TEST(ProcessEmulatorTest, BadVariableIsNamedAndCanBePutRight) {
  Child process([](const Line& /*test*/) {
    setenv(kDevicesVariable, "many", 1);
    EXPECT_THAT(Emulator::Current(), FailsSaying(kDevicesVariable));
    setenv(kDevicesVariable, "3", 1);
    EXPECT_EQ(Must(Emulator::Current())->adapters().size(), 3);
  });
  EXPECT_EQ(process.Wait(), 0);
}

// The style "threadsafe" runs it in a new process, where the guard is not installed yet.
TEST(MemoryGuardTest, ProgramsOwnFaultReachesItsOwnHandler) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  const auto fault = [] {
    std::signal(SIGSEGV, [](int /*signal*/) { _exit(7); });
    const auto simulation = Must(Simulation::Start());
    const Pages pages(4096);
    pages.Revoke();
    *static_cast<volatile char*>(pages.Region().memory) = 1;
  };
  EXPECT_EXIT(fault(), ::testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace fauxband::emu

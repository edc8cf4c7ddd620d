// The parts of the verbs transport that need no device. guest_test.cc has the rest.

#include <sys/resource.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "provider/verbs/device.h"
#include "provider/verbs/errors.h"
#include "provider/verbs/instance_data.h"

namespace fauxband::verbs {
namespace {

using ::testing::AllOf;
using ::testing::FieldsAre;
using ::testing::Not;

absl::StatusOr<Candidates> Find(const char* text, const std::vector<std::string>& devices) {
  return FindCandidates(Must(InstanceData::Parse(text)), devices);
}

TEST(InstanceDataTest, IsANameAndAnOptionalPort) {
  EXPECT_THAT(Must(InstanceData::Parse("ib0 0")), FieldsAre("ib0", 0));
  EXPECT_THAT(Must(InstanceData::Parse(" mlx5_0 \t 2 ")), FieldsAre("mlx5_0", 2));
  EXPECT_THAT(Must(InstanceData::Parse("fe80::1%ib0")), FieldsAre("fe80::1%ib0", 0));
}

TEST(InstanceDataTest, AnythingElseIsRefusedWithExamples) {
  for (const char* text : {"", "  ", "ib0 one", "ib0 -1", "ib0 256", "ib0 1x", "ib0 0 0"}) {
    EXPECT_THAT(InstanceData::Parse(text), AllOf(FailsWith(EINVAL), FailsSaying("\"mlx5_0 1\"")))
        << text;
  }
}

TEST(InstanceDataTest, NetdevAddressAndHostNameGiveAddressesOnAnyDevice) {
  for (const char* text : {"lo 0", "lo 1", "127.0.0.1 0", "localhost 0"}) {
    const Candidates found = Must(Find(text, {"hca0"}));
    EXPECT_EQ(found.addresses.front().ToString(), "127.0.0.1") << text;
    EXPECT_EQ(found.device, "") << text;
  }
  EXPECT_EQ(Must(Find("::1 0", {"hca0"})).addresses.front().ToString(), "::1");
}

TEST(InstanceDataTest, DeviceGivesEveryAddressAndAPortThatDefaultsToOne) {
  const Candidates found = Must(Find("hca0 2", {"hca0"}));
  EXPECT_EQ(found.device, "hca0");
  EXPECT_EQ(found.port, 2);
  EXPECT_EQ(found.addresses.front().family(), AF_INET);
  EXPECT_EQ(Must(Find("hca0", {"hca0"})).port, 1);
}

TEST(InstanceDataTest, ThePortDecidesBetweenANetdevAndADeviceOfOneName) {
  EXPECT_EQ(Must(Find("lo 0", {"lo"})).device, "");
  EXPECT_EQ(Must(Find("lo 1", {"lo"})).device, "lo");
}

TEST(InstanceDataTest, UnknownDeviceIsRefusedWithThoseThatExist) {
  EXPECT_THAT(Find("hca7 1", {"hca0", "hca1"}),
              AllOf(FailsWith(ENODEV), FailsSaying("\"hca7\""), FailsSaying("hca0, hca1")));
}

TEST(ErrorsTest, EachWayOfReturningAnErrnoIsUnderstood) {
  EXPECT_EQ(ErrnoFrom([] { return 0; }), 0);
  EXPECT_EQ(ErrnoFrom([] { return ENOMEM; }), ENOMEM);
  EXPECT_EQ(ErrnoFrom([] { return -ENOMEM; }), ENOMEM);
  EXPECT_EQ(ErrnoFrom([] { return close(-1); }), EBADF);
}

TEST(ErrorsTest, InterruptedCallsAreRepeated) {
  int calls = 0;
  EXPECT_EQ(ErrnoFrom([&] { return ++calls < 3 ? EINTR : 0; }), 0);
  EXPECT_EQ(calls, 3);

  const auto made = Create<std::unique_ptr<int>>("count", [&] {
    errno = EINTR;
    return ++calls < 6 ? nullptr : std::make_unique<int>(calls);
  });
  ASSERT_OK(made);
  EXPECT_EQ(**made, 6);
}

TEST(ErrorsTest, OnlyAShortageNamesTheLockedMemoryLimit) {
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
  const rlimit none = {.rlim_cur = 0, .rlim_max = before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &none), 0);
  for (const int error : {ENOMEM, EPERM}) {
    EXPECT_THAT(PinningError(error, "pin"),
                AllOf(FailsWith(ENOMEM), FailsSaying("limit of 0 KiB"), FailsSaying("ulimit -l")));
  }
  EXPECT_THAT(PinningError(EINVAL, "pin"), AllOf(FailsWith(EINVAL), Not(FailsSaying("ulimit"))));
  setrlimit(RLIMIT_MEMLOCK, &before);
}

TEST(ErrorsTest, MissingDeviceFileNamesItsModule) {
  EXPECT_THAT(CheckDeviceFile(testing::TempDir() + "/rdma_cm", "rdma_ucm"),
              AllOf(FailsWith(ENODEV), FailsSaying("modprobe rdma_ucm")));
}

TEST(OpenDeviceTest, MachineWithoutADeviceIsToldOfTheEmulator) {
  if (std::filesystem::exists("/sys/class/infiniband")) GTEST_SKIP() << "this kernel has RDMA";
  EXPECT_THAT(OpenDevice("lo 0"), AllOf(FailsWith(ENODEV), FailsSaying("fauxband run")));
}

}  // namespace
}  // namespace fauxband::verbs

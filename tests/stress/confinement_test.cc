// What containers and other users do to a fabric.

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/os.h"
#include "tests/stress/fixture.h"

namespace fauxband::stress {
namespace {

// For all threads, as a container's seccomp profile does.
void RefuseCopiesBetweenProcesses(int error) {
  std::array<sock_filter, 5> program = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
  }};
  const sock_fprog filter = {program.size(), program.data()};
  Require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
  Require(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0,
          "seccomp");
  ASSERT_EQ(syscall(SYS_process_vm_readv, getpid(), nullptr, 0, nullptr, 0, 0), -1);
  ASSERT_EQ(errno, error);
}

// Two such processes fail the kernel's ptrace check on each other, as siblings do under Yama.
void BecomeUntraceable() {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none = {};
  Require(syscall(SYS_capset, &header, none.data()) == 0, "capset");
  Require(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl");
}

// Returns in the first process of a new PID namespace. The caller stays outside and shares its
// fate.
void EnterPidNamespace() {
  Require(Unshare(CLONE_NEWPID), "unshare");
  const pid_t inside = fork();
  Require(inside >= 0, "fork");
  if (inside == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Actor::RenewPatience();
    ASSERT_EQ(getpid(), 1);
    return;
  }
  int status = 0;
  _exit(waitpid(inside, &status, 0) == inside && status == 0 ? 0 : 1);
}

// Until it is destroyed.
UniqueFd FillSharedMemory() {
  UniqueFd file(open("/dev/shm", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRWXU));
  const std::string page(4096, 'x');
  while (write(file.get(), page.data(), page.size()) > 0) {
  }
  Require(errno == ENOSPC, "filling /dev/shm");
  return file;
}

class Confinement : public StressTest {
 protected:
  // With `confine` on either side, and on both.
  void ExpectConversationsWith(const std::function<void(Plan&)>& confine) {
    for (const int sides : {1, 2, 3}) {
      SCOPED_TRACE(sides);
      Plan server = RandomPlan(Sizes::kLarge, 6);
      Plan client = server;
      if ((sides & 1) != 0) confine(server);
      if ((sides & 2) != 0) confine(client);
      ExpectConversation(server, client);
    }
  }
};

TEST_F(Confinement, TransfersWorkWhenSeccompRefusesCopiesBetweenProcesses) {
  if (!IsPossible([] { RefuseCopiesBetweenProcesses(EPERM); })) GTEST_SKIP() << "no seccomp";
  for (const int error : {EPERM, ENOSYS}) {
    ExpectConversationsWith([error](Plan& plan) {
      plan.on_stage = At(Stage::kOpening, [error] { RefuseCopiesBetweenProcesses(error); });
    });
  }
}

TEST_F(Confinement, TransfersGoOnWhenTheRefusalStartsInFlight) {
  if (!IsPossible([] { RefuseCopiesBetweenProcesses(EPERM); })) GTEST_SKIP() << "no seccomp";
  ExpectConversationsWith([](Plan& plan) {
    plan.after_posting =
        InRound(2, [](Conversation& /*self*/) { RefuseCopiesBetweenProcesses(EPERM); });
  });
}

TEST_F(Confinement, TransfersWorkBetweenProcessesThatMayNotTraceEachOther) {
  ExpectConversationsWith(
      [](Plan& plan) { plan.on_stage = At(Stage::kOpening, BecomeUntraceable); });
}

// With both sides confined, each is process 1, and has its buffers at the other's addresses.
TEST_F(Confinement, TransfersWorkBetweenPidNamespaces) {
  if (!IsPossible(EnterPidNamespace)) GTEST_SKIP() << "cannot make a PID namespace";
  ExpectConversationsWith(
      [](Plan& plan) { plan.on_stage = At(Stage::kOpening, EnterPidNamespace); });
}

TEST_F(Confinement, ADeathIsSeenFromAnotherPidNamespace) {
  if (!IsPossible(EnterPidNamespace)) GTEST_SKIP() << "cannot make a PID namespace";
  Plan plan = RandomPlan(Sizes::kLarge, 6);
  plan.on_stage = At(Stage::kOpening, EnterPidNamespace);
  Speaker server(Role::kServer, plan);
  plan.after_posting = InRound(2, [](Conversation& /*self*/) { _exit(0); });
  EXPECT_EQ(Speaker(Role::kClient, plan).Wait(), 0);
  EXPECT_THAT(server.Finish(), BrokeWith(IBV_WC_RETRY_EXC_ERR));
}

TEST_F(Confinement, AFullDevShmIsNoObstacleEvenToAFabricInIt) {
  if (!OwnsSharedMemory()) GTEST_SKIP() << "cannot mount a tmpfs in a namespace of our own";
  const UniqueFd filling = FillSharedMemory();
  const Plan plan = RandomPlan(Sizes::kLarge, 4);
  ExpectConversation(plan, plan);
  InActor([] { BecomeRun("", {"true"}); });
  Export("FAUXBAND_FABRIC", "/dev/shm/fabric");
  ExpectConversation(plan, plan);
  EXPECT_EQ(std::filesystem::remove_all("/dev/shm/fabric"), 1);
}

// The fabric is in /dev/shm, so that only its own protection stands in the stranger's way.
class AnotherUser : public StressTest {
 protected:
  void SetUp() override {
    if (!OwnsSharedMemory() || !IsPossible(BecomeStranger)) GTEST_SKIP() << "this needs root";
    Export("FAUXBAND_FABRIC", folder_);
    Export("FAUXBAND_PROFILE", "default");
    member_.emplace(Role::kServer, Plan());
  }

  // The member is none the worse.
  void TearDown() override {
    if (!member_.has_value()) return;
    chmod(folder_.c_str(), S_IRWXU);
    EXPECT_THAT(Speaker(Role::kClient, {}).Finish(), IsComplete());
    EXPECT_THAT(member_->Finish(), IsComplete());
    EXPECT_EQ(std::filesystem::remove_all(folder_), 1);
  }

  static void ExpectStrangerCannotJoin() {
    Actor stranger([](const Line& /*test*/) {
      BecomeStranger();
      EXPECT_EQ(ibv_get_device_list(nullptr), nullptr);
      EXPECT_EQ(errno, EACCES);
    });
    EXPECT_EQ(stranger.Wait(), 0);
    EXPECT_THAT(stranger.errors(), HasSubstr("must be a folder of your own"));
  }

  const std::filesystem::path folder_ = "/dev/shm/fabric";
  std::optional<Speaker> member_;
};

TEST_F(AnotherUser, CanNeitherJoinNorOpenAnyFile) {
  ExpectStrangerCannotJoin();
  const std::vector<std::string> names = NamesIn(folder_);
  ASSERT_THAT(names, testing::Not(IsEmpty()));
  InActor([&] {
    BecomeStranger();
    for (const std::string& name : names) {
      EXPECT_FALSE(UniqueFd(open((folder_ / name).c_str(), O_PATH | O_CLOEXEC)).valid()) << name;
      EXPECT_EQ(errno, EACCES);
    }
  });
}

TEST_F(AnotherUser, IsTurnedAwayEvenIfTheOwnerOpensTheFolder) {
  namespace fs = std::filesystem;
  sockaddr_un address = {.sun_family = AF_UNIX};
  fs::permissions(folder_, fs::perms::all);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    fs::permissions(entry, fs::perms::all);
    if (entry.is_socket()) entry.path().string().copy(address.sun_path, sizeof address.sun_path);
  }
  ExpectStrangerCannotJoin();
  InActor([&] {
    BecomeStranger();
    const UniqueFd line(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ASSERT_EQ(connect(line.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    char byte = 0;
    EXPECT_EQ(read(line.get(), &byte, 1), 0);
  });
  EXPECT_TRUE(Eventually(
      [&] { return testing::Value(member_->errors(), HasSubstr("belongs to another user")); }));
}

TEST_F(AnotherUser, IsSentNothingThroughASocketThatItHasLeftInTheFolder) {
  // Only the sockets of members are ever connected to, so it takes the place of one.
  const std::filesystem::path planted = folder_ / "member-1";
  std::filesystem::rename(planted, folder_ / "aside");
  std::filesystem::permissions(folder_, std::filesystem::perms::all);
  Actor stranger([&](const Line& test) {
    BecomeStranger();
    sockaddr_un address = {.sun_family = AF_UNIX};
    planted.string().copy(address.sun_path, sizeof address.sun_path);
    const UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ASSERT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    ASSERT_EQ(listen(listener.get(), 1), 0);
    test.Signal();
    const UniqueFd line(accept(listener.get(), nullptr, nullptr));
    char byte = 0;
    EXPECT_EQ(read(line.get(), &byte, 1), 0);
  });
  stranger.line().AwaitSignal();
  std::filesystem::permissions(folder_, std::filesystem::perms::owner_all);
  Actor status([&](const Line& /*test*/) {
    BecomeRun(scratch_, {std::getenv("STRESS_FAUXBAND"), "status"});
  });
  EXPECT_NE(status.Wait(), 0);
  EXPECT_THAT(status.errors(), HasSubstr("belongs to another user"));
  EXPECT_EQ(stranger.Wait(), 0);
  std::filesystem::rename(folder_ / "aside", planted);
}

}  // namespace
}  // namespace fauxband::stress

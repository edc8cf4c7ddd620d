#include "tests/stress/fixture.h"

#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cmath>
#include <cstdlib>
#include <fstream>

#include "base/os.h"

namespace fauxband::stress {
namespace {

bool owns_shared_memory = false;

uint64_t NumberIn(const char* variable, uint64_t fallback) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : fallback;
}

bool WriteTo(const char* path, const std::string& text) {
  return static_cast<bool>(std::ofstream(path) << text << std::flush);
}

std::string MakeScratch() {
  std::string path = testing::TempDir() + "stress-XXXXXX";
  Require(mkdtemp(path.data()) != nullptr, "mkdtemp");
  return path;
}

}  // namespace

int Rounds() { return static_cast<int>(NumberIn("STRESS_ROUNDS", 60)); }

bool Unshare(int namespaces) {
  if (unshare(namespaces) == 0) return true;
  const auto as_itself = [](unsigned id) {
    return std::to_string(id) + " " + std::to_string(id) + " 1";
  };
  const std::string users = as_itself(geteuid());
  const std::string groups = as_itself(getegid());
  return unshare(CLONE_NEWUSER | namespaces) == 0 && WriteTo("/proc/self/uid_map", users) &&
         WriteTo("/proc/self/setgroups", "deny") && WriteTo("/proc/self/gid_map", groups);
}

void TryToOwnSharedMemory() {
  // A system that allows a user namespace, but nothing in it, would leave us stranded there.
  const auto mount_own = [] {
    return Unshare(CLONE_NEWNS) &&
           mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
           mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m") == 0;
  };
  emu::Child trial([&](const Line& /*test*/) { _exit(mount_own() ? 0 : 1); });
  owns_shared_memory = trial.Wait() == 0 && mount_own();
}

bool OwnsSharedMemory() { return owns_shared_memory; }

void TakeOrdinaryLimits() {
  const rlimit descriptors = {1024, 1024};
  Require(setrlimit(RLIMIT_NOFILE, &descriptors) == 0, "setrlimit");
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held = {};
  Require(syscall(SYS_capget, &header, held.data()) == 0, "capget");
  // Either lifts the limit on descriptors that are being passed.
  for (const int capability : {CAP_SYS_RESOURCE, CAP_SYS_ADMIN}) {
    prctl(PR_CAPBSET_DROP, capability);
    held[0].effective &= ~CAP_TO_MASK(capability);
    held[0].permitted &= ~CAP_TO_MASK(capability);
  }
  Require(syscall(SYS_capset, &header, held.data()) == 0, "capset");
}

std::vector<std::string> NamesIn(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

void BecomeRun(const std::filesystem::path& temporary, std::vector<std::string> command) {
  command.insert(command.begin(), {std::getenv("STRESS_FAUXBAND"), "run", "--"});
  setenv("TMPDIR", temporary.c_str(), 1);
  Require(setpgid(0, 0) == 0 && execv(command[0].c_str(), ArgumentVector(command).data()) == 0,
          "execv");
}

DAT_IA_HANDLE OpenIa() {
  std::string name = "faux0";
  DAT_EVD_HANDLE events = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  EXPECT_EQ(dat_ia_open(name.data(), 8, &events, &ia), DAT_RETURN{DAT_SUCCESS});
  return ia;
}

bool IsPossible(const std::function<void()>& step) {
  return emu::Child([&](const Line& /*test*/) {
           try {
             step();
           } catch (const std::system_error&) {
             _exit(1);
           }
         }).Wait() == 0;
}

void LimitDescriptors(pid_t process, int spare) {
  rlimit limit = {};
  Require(getrlimit(RLIMIT_NOFILE, &limit) == 0, "getrlimit");
  const std::string open = "/proc/" + std::to_string(process) + "/fd/";
  limit.rlim_cur = 0;
  while (std::filesystem::is_symlink(open + std::to_string(limit.rlim_cur)) || spare-- > 0) {
    ++limit.rlim_cur;
  }
  Require(prlimit(process, RLIMIT_NOFILE, &limit, nullptr) == 0, "prlimit");
}

void LiftDescriptorLimit(pid_t process) {
  rlimit own = {};
  Require(getrlimit(RLIMIT_NOFILE, &own) == 0, "getrlimit");
  own.rlim_cur = own.rlim_max;
  prlimit(process, RLIMIT_NOFILE, &own, nullptr);
}

void BecomeStranger() {
  constexpr uid_t kStranger = 65534;
  // The first call loads the libraries, from a folder that the stranger may not be able to read.
  ibv_wc_status_str(IBV_WC_SUCCESS);
  Require(geteuid() == 0 && setgroups(0, nullptr) == 0 && setgid(kStranger) == 0 &&
              setuid(kStranger) == 0,
          "setuid");
}

std::function<void(Stage)> At(Stage stage, std::function<void()> action) {
  return [stage, action = std::move(action)](Stage reached) {
    if (reached == stage) action();
  };
}

Plan::RoundHook InRound(int round, std::function<void(Conversation&)> action) {
  return [round, action = std::move(action)](Conversation& conversation, int reached) {
    if (reached == round) action(conversation);
  };
}

StressTest::StressTest() : scratch_(MakeScratch()), random_(NumberIn("STRESS_SEED", 1)) {
  Require(mkdir(fabric_.c_str(), S_IRWXU) == 0, "mkdir");
  // A server is listening before its client starts, or never will be.
  std::ofstream(scratch_ / "profile.toml") << "format = 1\n[quirks]\nlisten_grace_ms = 0\n";
  Export("FAUXBAND_PROFILE", scratch_ / "profile.toml");
  Export("FAUXBAND_FABRIC", fabric_);
  Export("FAUXBAND_TIME_SCALE", "1");
}

StressTest::~StressTest() {
  if (!HasFailure()) {
    EXPECT_THAT(NamesIn(fabric_), IsEmpty());
    if (OwnsSharedMemory()) {
      EXPECT_THAT(NamesIn("/dev/shm"), IsEmpty());
    }
  }
  std::filesystem::remove_all(scratch_);
}

void StressTest::Export(const char* variable, const std::string& value) {
  Require(setenv(variable, value.c_str(), 1) == 0, "setenv");
}

std::chrono::nanoseconds StressTest::RandomDelay(std::chrono::nanoseconds longest) {
  const double share = static_cast<double>(Below(1001)) / 1000;
  const double microseconds = std::pow(static_cast<double>(longest.count()) / 1000, share);
  return std::chrono::nanoseconds(std::llround(microseconds * 1000));
}

Plan StressTest::RandomPlan(Sizes sizes, int rounds) {
  // Few never sleep, since on a busy machine each of their turns takes a time slice.
  const int spins = Below(8) == 0 ? INT_MAX : static_cast<int>(Below(2)) * 64;
  return {.seed = random_(), .sizes = sizes, .rounds = rounds, .spins = spins};
}

void StressTest::ExpectConversation(const Plan& server, const Plan& client) {
  Speaker listening(Role::kServer, server);
  EXPECT_THAT(Speaker(Role::kClient, client).Finish(), IsComplete());
  if (HasFailure() && !listening.has_ended()) return;
  EXPECT_THAT(listening.Finish(), IsComplete());
}

}  // namespace fauxband::stress

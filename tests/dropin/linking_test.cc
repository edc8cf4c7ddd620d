// The ways in which a program can come to libibverbs, and what else `fauxband run` shows it.

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

#include "base/testing/reference_dat.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kDelivered = "delivered on faux0\n";

class LinkingTest : public FabricTest {
 protected:
  std::string Run(const Words& command, const Words& options = {}, int status = 0) const {
    return OutputOf(Fauxband({"run"}) + options + Words{"--"} + command, status);
  }

  static std::string Probe(const std::string& name) { return "tests/dropin/" + name; }

  static std::string SystemLibrary(const std::string& name) {
    return static_cast<link_map*>(dlopen(name.c_str(), RTLD_LAZY))->l_name;
  }

  // As "name@@VERSION", without the private version.
  static std::set<std::string> DefaultSymbols(const std::string& library) {
    std::istringstream lines(OutputOf({"nm", "-D", "--defined-only", "-j", library}));
    std::set<std::string> symbols;
    for (std::string line; std::getline(lines, line);) {
      const bool is_version = line.starts_with("IBVERBS_") || line.starts_with("RDMACM_");
      if (is_version || line.find('@') != line.find("@@")) continue;
      symbols.insert(line.substr(0, line.find("@@IBVERBS_PRIVATE")));
    }
    return symbols;
  }
};

TEST_F(LinkingTest, EverySymbolOfTheSystemsLibrariesIsThereWithItsVersion) {
  for (const std::string name : {"libibverbs.so.1", "librdmacm.so.1"}) {
    const std::set<std::string> theirs = DefaultSymbols(SystemLibrary(name));
    const std::set<std::string> ours = DefaultSymbols(InstalledLibrary("verbs/" + name));
    ASSERT_GT(theirs.size(), 50);
    for (const std::string& symbol : theirs) EXPECT_TRUE(ours.contains(symbol)) << symbol;
  }
}

TEST_F(LinkingTest, EveryForwarderHasItsCall) {
  std::set<std::string> calls;
  for (const std::string& symbol : DefaultSymbols(InstalledLibrary("libfauxband-verbs.so.0"))) {
    calls.insert(symbol.substr(0, symbol.find('@')));
  }
  for (const std::string name : {"libibverbs.so.1", "librdmacm.so.1"}) {
    for (const std::string& symbol : DefaultSymbols(InstalledLibrary("verbs/" + name))) {
      const size_t at = symbol.find('@');
      EXPECT_TRUE(at == std::string::npos || calls.contains(symbol.substr(0, at))) << symbol;
    }
  }
}

TEST_F(LinkingTest, AProgramThatLinksTheLibrariesNeedsNoPreload) {
  EXPECT_EQ(Run({Probe("plain_probe")}), kDelivered);
  EXPECT_EQ(Run({Probe("plain_probe")}, {"--preload", "none"}), kDelivered);
}

TEST_F(LinkingTest, TheLibraryPathAloneGivesAFabricWithinTheProcess) {
  EXPECT_EQ(OutputOf({"env", "LD_LIBRARY_PATH=" + InstalledLibrary("verbs"), Probe("plain_probe")}),
            kDelivered);
}

TEST_F(LinkingTest, DlopenAndDlvsym) {
  for (const std::string preload : {"all", "none"}) {
    for (const std::string name : {"libibverbs.so.1", "libibverbs.so"}) {
      EXPECT_EQ(Run({Probe("dlopen_probe"), name}, {"--preload", preload}), "opened faux0\n");
    }
  }
}

TEST_F(LinkingTest, VendorLibrariesLoadAndDisownTheDevice) {
  EXPECT_EQ(Run({Probe("vendor_probe")}), kDelivered);
}

TEST_F(LinkingTest, PreloadingOutranksAnRpath) {
  // The probe's RPATH is the folder that it runs in.
  for (const std::string name : {"libibverbs.so.1", "librdmacm.so.1"}) {
    fs::copy_file(SystemLibrary(name), scratch_ / name);
  }
  const Words there = {"env", "-C", scratch_};
  const std::string probe = fs::absolute(Probe("rpath_probe"));
  EXPECT_THAT(Run(there + Words{"ldd", probe}, {"--preload", "none"}),
              HasSubstr("./libibverbs.so.1"));
  EXPECT_EQ(Run(there + Words{probe}), kDelivered);
}

TEST_F(LinkingTest, SanitizedProgramsRunWithoutAReport) {
  EXPECT_EQ(Run({Probe("asan_probe")}), kDelivered);
  EXPECT_EQ(Run({"env", "ASAN_OPTIONS=detect_leaks=1", Probe("asan_probe")}), kDelivered);
  EXPECT_EQ(Run({Probe("tsan_probe")}), kDelivered);
}

TEST_F(LinkingTest, AnInstallationInAPathWithSpacesIsPreloaded) {
  const fs::path moved = fs::canonical(scratch_) / "my tools";
  OutputOf({"cp", "-rL", "--no-preserve=mode", prefix_, moved});
  fs::permissions(moved / "bin/fauxband", fs::perms::owner_all);
  prefix_ = moved;
  EXPECT_EQ(Run({Probe("asan_probe")}), kDelivered);
  EXPECT_THAT(Run({"cat", "/proc/self/maps"}), HasSubstr("my tools/lib/fauxband/verbs/"));
}

TEST_F(LinkingTest, AProgramWithoutRdmaGetsNeitherTheEmulatorNorLibstdcxx) {
  const std::string maps = Run({"cat", "/proc/self/maps"});
  EXPECT_THAT(maps, HasSubstr("libfauxband-ibverbs.so"));
  EXPECT_THAT(maps, Not(HasSubstr("libfauxband.so")));
  EXPECT_THAT(maps, Not(HasSubstr("libstdc++")));
}

TEST_F(LinkingTest, TheVerbsProviderGetsTheSystemsLibraryOutsideARun) {
  EXPECT_THAT(OutputOf({"ldd", InstalledLibrary("libdaplverbs.so.2")}),
              HasSubstr(SystemLibrary("libibverbs.so.1")));
}

TEST_F(LinkingTest, SysfsShowsTheDevicesOfTheRun) {
  const Words options = {"--profile", "roce", "--devices", "3", "--device-name", "mlx5_"};
  EXPECT_EQ(Run({"ls", "/sys/class/infiniband"}, options), "mlx5_0\nmlx5_1\nmlx5_2\n");
  EXPECT_EQ(Run({"cat", "/sys/class/infiniband/mlx5_2/ports/1/gids/1"}, options),
            "0000:0000:0000:0000:0000:ffff:7f00:0003\n");
  Run({"sh", "-c", "test -c /dev/infiniband/uverbs2 -a -w /dev/infiniband/uverbs2"}, options);
}

TEST_F(LinkingTest, SysfsCanBeSwitchedOff) {
  Run({"test", "-e", "/sys/class/infiniband/faux0"});
  Run({"test", "-e", "/sys/class/infiniband/faux0"}, {"--preload", "verbs"}, 1);
  Run(Fauxband({"run", "--preload=verbs", "test", "-e", "/sys/class/infiniband/faux0"}), {}, 1);
  EXPECT_THAT(Run({"true"}, {"--preload", "some"}, 2), HasSubstr("all, verbs or none"));
}

TEST_F(LinkingTest, NoCallWipesAPendingDlerrorAndClearenvChangesNothing) {
  EXPECT_EQ(Run({Probe("dlerror_probe")}, {"--devices", "3"}), "3 devices, in /sys\n");
  EXPECT_EQ(Run({Probe("dlerror_probe")}, {"--devices", "3", "--preload", "none"}),
            "3 devices, not in /sys\n");
}

TEST_F(LinkingTest, AProviderThatIsMissingIsReportedWithItsReason) {
  SKIP_WITHOUT_REFERENCE_DAT();
  const fs::path conf = scratch_ / "dat.conf";
  std::ofstream(conf) << "gone u2.0 nonthreadsafe default libgone.so.2 gone.2.0 \"\" \"\"\n";
  EXPECT_THAT(Run({"env", "DAT_OVERRIDE=" + conf.string(), "dapltest", "-T", "L", "-D", "gone",
                   "limit_ia"}),
              HasSubstr("libgone.so.2: cannot open shared object file"));
}

TEST_F(LinkingTest, OtherPathsAreLeftAlone) {
  EXPECT_EQ(Run({"sh", "-c", R"(umask 27; : >"$0"; stat -c %a "$0")", scratch_ / "new"}), "640\n");
}

}  // namespace
}  // namespace fauxband::e2e

#include <csignal>
#include <fstream>

#include "cli/testing/installed_test.h"

namespace fauxband::cli {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

class CommandTest : public InstalledTest {
 protected:
  CommandTest() : InstalledTest("cli/testing/prefix") {}

  Words RunScript(const std::string& script, const Words& options = {}) const {
    return Fauxband(Words{"run"} + options + Words{"--", "sh", "-c", script});
  }
};

TEST_F(CommandTest, PrintsVersionAndHelp) {
  EXPECT_EQ(OutputOf(Fauxband({"--version"})), "fauxband 0.2.0\n");
  EXPECT_THAT(OutputOf(Fauxband({"--help"})), HasSubstr("conform"));
  EXPECT_THAT(OutputOf(Fauxband({"run", "--help"})), HasSubstr("FAUXBAND_DEVICE_NAME"));
  EXPECT_THAT(OutputOf(Fauxband({"help", "profile"})), HasSubstr("--port N"));
}

TEST_F(CommandTest, MistakesAreNamedAndRunNothing) {
  const std::pair<Words, const char*> cases[] = {
      {{}, "Usage"},
      {{"walk"}, "unknown command \"walk\""},
      {{"run"}, "needs a command"},
      {{"run", "--colour", "true"}, "unknown option --colour"},
      {{"run", "-x", "true"}, "unknown option -x"},
      {{"run", "--devices"}, "--devices needs a value"},
      {{"run", "--fabric=", "echo", "ran"}, "--fabric needs a value"},
      {{"run", "--preload", "some", "true"}, "--preload: expected all, verbs or none"},
      {{"explore", "--calls", "--timeout", "5", "true"}, "--timeout: expected a duration"},
      {{"explore", "--calls", "--seeds", "2", "true"}, "expected explore --seeds N"},
      {{"fault", "add"}, "expected fault add KIND"},
      {{"status", "net"}, "unexpected \"net\""},
      {{"profile", "list", "--port=1"}, "--port is for: profile import FILE"},
      {{"conform", "--colour"}, "unknown option --colour"},
      {{"run", "--devices=17", "true"}, "--devices: expected 1 to 16"},
      {{"run", "--device-name", "a b", "true"}, "--device-name: expected a letter"},
      {{"run", "--profile", "huge", "true"}, "--profile: huge: no such file"},
      {{"run", "--fabric", "/dev/null", "true"}, "mode 0700"},
      {{"conform", "--profile"}, "--profile needs a value"},
      {{"conform", "--profile=huge"}, "--profile: huge: no such file"},
      {{"profile", "import"}, "profile import FILE"},
      {{"profile", "import", "/dev/null"}, "no hca_id line"},
  };
  for (const auto& [args, message] : cases) {
    EXPECT_THAT(OutputOf(Fauxband(args), 2), HasSubstr(message));
  }
  EXPECT_THAT(OutputOf(Words{"env", "FAUXBAND_DEVICES=x"} + RunScript("true"), 2),
              HasSubstr("FAUXBAND_DEVICES: expected"));
}

TEST_F(CommandTest, AnOptionOverridesItsVariableAndAnEmptyOneIsUnset) {
  EXPECT_EQ(
      OutputOf(Words{"env", "FAUXBAND_DEVICES=x", "FAUXBAND_SEED=", "FAUXBAND_PRELOAD="} +
               RunScript(R"(echo "$FAUXBAND_DEVICES $FAUXBAND_QUIET ${FAUXBAND_TIMEOUT-unset}")",
                         {"--devices=x", "--devices=3", "--quiet", "--timeout=1h"})),
      "3 1 unset\n");
}

TEST_F(CommandTest, EachTrialGetsEachRuleOfAFileOrAPipeOnce) {
  const std::string file = scratch_ / "rules";
  std::ofstream(file) << "drop rate=1%\n";
  for (const std::string& rules : {file, std::string("/dev/stdin")}) {
    const Words explore = Fauxband({"explore", "--seeds=2", "--faults", rules, "sh", "-c",
                                    R"(test "$FAUXBAND_FAULT" = "drop rate=1%")"});
    EXPECT_THAT(OutputOf(Words{"sh", "-c", R"(cat "$0" | "$@")", file} + explore),
                HasSubstr("2 seeds tried, 2 passed"));
  }
}

TEST_F(CommandTest, RunPassesArgumentsUntouched) {
  EXPECT_EQ(OutputOf(Fauxband({"run", "printf", "<%s>", "--help", "--", "", "[a,b]", "$x *"})),
            "<--help><--><><[a,b]><$x *>");
}

TEST_F(CommandTest, RunExitsAsAShellWould) {
  OutputOf(RunScript("exit 42"), 42);
  OutputOf(RunScript("kill -KILL $$"), 128 + SIGKILL);
  OutputOf(Words{"env", "--ignore-signal=CHLD"} + RunScript("exit 3"), 3);
  EXPECT_THAT(OutputOf(Fauxband({"run", "no-such-program"}), 127), HasSubstr("no-such-program"));
  OutputOf(Fauxband({"run", "/dev/null"}), 126);
}

TEST_F(CommandTest, RunPassesSignalsOn) {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGUSR1}) {
    const Process run(RunScript("echo ready; exec cat"));
    ASSERT_TRUE(run.WaitForOutput("ready"));
    kill(run.pid(), signal);
    EXPECT_EQ(run.Wait(), 128 + signal);
    // If the signal had ended `run` itself, its folder would remain.
    EXPECT_TRUE(fs::is_empty(temporary_));
  }
}

TEST_F(CommandTest, NextRunSweepsUpAfterAKilledOneAndSparesALiveOne) {
  const Process live(RunScript("echo ready; read line; cat \"$DAT_OVERRIDE\""));
  const Process killed(RunScript("echo ready; exec cat"));
  ASSERT_TRUE(live.WaitForOutput("ready") && killed.WaitForOutput("ready"));
  kill(killed.pid(), SIGKILL);
  killed.Wait();
  OutputOf(RunScript("true"));
  live.Type("\n");
  EXPECT_EQ(live.Wait(), 0) << live.output();
}

TEST_F(CommandTest, RunNamesTheDevicesInAPrivateFolder) {
  const std::string output = OutputOf(
      Words{"env", "FAUXBAND_DEVICES=1", "FAUXBAND_DEVICE_NAME=ib"} +
      RunScript(R"(cat "$DAT_OVERRIDE"; stat -c mode=%a "$FAUXBAND_FABRIC")", {"--devices", "3"}));
  EXPECT_THAT(output, HasSubstr("ib2 u2.0 threadsafe default"));
  EXPECT_THAT(output, HasSubstr("ib2 u2.0 nonthreadsafe default"));
  EXPECT_THAT(output, Not(HasSubstr("ib3")));
  EXPECT_THAT(output, HasSubstr("mode=700"));
}

TEST_F(CommandTest, RunWithoutTmpdirPrefersMemoryAndCleansUp) {
  const fs::path fabric =
      OutputOf(Words{"env", "-u", "TMPDIR"} + RunScript(R"(printf %s "$FAUXBAND_FABRIC")"));
  std::error_code missing;
  const bool has_room =
      access("/dev/shm", W_OK) == 0 && fs::space("/dev/shm", missing).available >= 16 << 20;
  EXPECT_EQ(fabric.parent_path().parent_path(), has_room ? "/dev/shm" : "/tmp");
  EXPECT_FALSE(fs::exists(fabric.parent_path()));
}

TEST_F(CommandTest, RunKeepsTheUsersDatConfAndLibraryPath) {
  EXPECT_EQ(OutputOf(Words{"env", "DAT_OVERRIDE=mine", "LD_LIBRARY_PATH=/theirs"} +
                     RunScript(R"(echo "$DAT_OVERRIDE $LD_LIBRARY_PATH")")),
            "mine " + (prefix_ / "lib/fauxband:/theirs\n").string());
}

TEST_F(CommandTest, RunInsideAnotherGetsItsOwnDevices) {
  EXPECT_THAT(OutputOf(Fauxband({"run"}) + RunScript("cat \"$DAT_OVERRIDE\"", {"--devices=5"})),
              HasSubstr("faux4"));
}

TEST_F(CommandTest, RelativePathsBecomeAbsolute) {
  std::ofstream(scratch_ / "card.toml") << "format = 1\n";
  const fs::path here = fs::canonical(scratch_);
  EXPECT_EQ(OutputOf(Words{"env", "-C", scratch_} +
                     RunScript(R"(printf %s "$FAUXBAND_PROFILE $FAUXBAND_FABRIC")",
                               {"--profile", "card.toml", "--fabric", "net"})),
            (here / "card.toml ").string() + (here / "net").string());
  EXPECT_EQ(fs::status(here / "net").permissions(), fs::perms::owner_all);
}

TEST_F(CommandTest, InstallationMovesToAPathWithSpaces) {
  const fs::path moved = fs::canonical(scratch_) / "my tools";
  fs::create_directories(moved / "lib/fauxband");
  fs::create_directories(moved / "bin");
  fs::copy_file(prefix_ / "bin/fauxband", moved / "bin/fauxband");
  fs::create_symlink(moved / "bin/fauxband", scratch_ / "link");
  EXPECT_THAT(OutputOf({scratch_ / "link", "run", "sh", "-c", "cat \"$DAT_OVERRIDE\""}),
              HasSubstr('"' + (moved / "lib/fauxband/libdaplfaux.so.2\"").string()));
}

TEST_F(CommandTest, ConformGivesTheSuiteAnEmulatorInItsOwnProcess) {
  const std::string output =
      OutputOf(Words{"env", "FAUXBAND_FABRIC=/elsewhere", "DAT_OVERRIDE=/dev/null"} +
                   Fauxband({"conform", "--filter", "a b", "--profile", "tiny", "--help"}),
               1);
  EXPECT_THAT(output, HasSubstr("[--ia][faux0][--unreachable][203.0.113.1][--filter][a b][--help] "
                                "profile=tiny fabric=unset"));
  EXPECT_THAT(output, HasSubstr("libdaplfaux.so.2"));
}

TEST_F(CommandTest, ConformLeavesAnotherIaToTheUsersDatConf) {
  std::ofstream(scratch_ / "dat.conf") << "theirs";
  EXPECT_EQ(OutputOf(Words{"env", "DAT_OVERRIDE=" + (scratch_ / "dat.conf").string()} +
                         Fauxband({"conform", "--ia=rxe0"}),
                     1),
            "[--ia][rxe0] profile=unset fabric=unset\ntheirs");
}

TEST_F(CommandTest, ProfileListsAndShows) {
  EXPECT_THAT(OutputOf(Fauxband({"profile", "list"})), HasSubstr("\ntiny           Limits so low"));
  EXPECT_THAT(OutputOf(Fauxband({"profile", "show", "tiny"})), HasSubstr("\nmax_qp = 16\n"));
}

}  // namespace
}  // namespace fauxband::cli

// The commands other than `run` and `conform`, with their options and exit statuses.

#include "tests/released/fixture.h"

namespace fauxband::released {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::StartsWith;

using CommandTest = ReleasedTest;

TEST_F(CommandTest, VersionAndHelp) {
  EXPECT_THAT(Command({"--version"}), testing::MatchesRegex("fauxband [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  for (const char* help : {"--help", "-h", "help"})
    EXPECT_THAT(Command({help}), HasSubstr("explore"));
  for (const std::string name :
       {"run", "status", "fault", "explore", "conform", "doctor", "profile"}) {
    const std::string help = Command({name, "--help"});
    EXPECT_THAT(help, HasSubstr("fauxband " + name));
    EXPECT_EQ(Command({name, "-h"}), help);
    EXPECT_EQ(Command({"help", name}), help);
  }
}

TEST_F(CommandTest, BadUsageGivesStatus2) {
  Command({}, 2);
  for (const Words& bad :
       {Words{"nonesuch"}, Words{"run"}, Words{"run", "--nonesuch", "true"}, Words{"status"},
        Words{"fault", "list"}, Words{"explore", "--calls"}, Words{"conform", "--nonesuch"},
        Words{"doctor", "nonesuch"}, Words{"profile", "show", "nonesuch"}}) {
    EXPECT_EQ(LinesOf(Command(bad, 2)).size(), 1) << testing::PrintToString(bad);
  }
}

TEST_F(CommandTest, StatusShowsTheProcessesAndQpsOfAFabric) {
  const e2e::Program& holder = Start({kProbe, "hold"});
  ASSERT_TRUE(holder.WaitForOutput("\n"));
  const std::string qp = e2e::Split(LinesOf(holder.output())[0]).at(1);
  const auto shows_holder = AllOf(HasSubstr("probe"), ContainsRegex(qp + " +RC +RESET"));
  EXPECT_THAT(Command({"status", "--fabric", fabric_}), shows_holder);
  EXPECT_THAT(Command({"status"}, 0, {"FAUXBAND_FABRIC=" + fabric_.string()}), shows_holder);
  holder.Type("q");
}

TEST_F(CommandTest, FaultChangesARunningFabric) {
  const e2e::Program& holder = Start({kProbe, "hold"});
  ASSERT_TRUE(holder.WaitForOutput("holding"));

  Command({"fault", "add", "--fabric", fabric_, "fail-call", "call=ibv_alloc_pd"});
  holder.Type("A");
  EXPECT_TRUE(holder.WaitForOutput("Ax\n"));
  EXPECT_EQ(Command({"fault", "--fabric", fabric_, "list"}),
            "fail-call call=ibv_alloc_pd  # fired 1\n");

  Command({"fault", "clear"}, 0, {"FAUXBAND_FABRIC=" + fabric_.string()});
  holder.Type("B");
  EXPECT_TRUE(holder.WaitForOutput("B.\n"));
  EXPECT_EQ(Command({"fault", "list", "--fabric", fabric_}), "");
  holder.Type("q");
}

TEST_F(CommandTest, FaultTakesTheNamesOfTheDevices) {
  const Words add = {"fault", "add", "--fabric", fabric_, "drop device=hca2"};
  Command(add, 2);
  Command(add + Words{"--devices", "3", "--device-name", "hca"});
  Command(add, 0, {"FAUXBAND_DEVICES=3", "FAUXBAND_DEVICE_NAME=hca"});
  EXPECT_THAT(Command({"fault", "list", "--fabric", fabric_}), StartsWith("drop device=hca2 "));
  Command({"fault", "clear", "--fabric", fabric_});
  std::filesystem::remove_all(fabric_);
}

TEST_F(CommandTest, ExploreTriesSeeds) {
  const Words fails_on_6 = {"--", "sh", "-c", R"("$0" pds && test "$FAUXBAND_SEED" != 6)", kProbe};
  EXPECT_THAT(Command(Words{"explore", "--seeds", "5"} + fails_on_6),
              HasSubstr("5 seeds tried, 5 passed, 0 findings\n"));
  EXPECT_THAT(
      Command(Words{"explore", "--seeds", "3", "--seed", "5"} + fails_on_6, 1),
      AllOf(ContainsRegex(" run .*--seed 6"), HasSubstr("3 seeds tried, 2 passed, 1 finding\n")));
}

TEST_F(CommandTest, ExploreFailsCalls) {
  EXPECT_THAT(Command({"explore", "--calls", "--", kProbe, "pds"}), HasSubstr(" 0 findings\n"));
  EXPECT_THAT(Command({"explore", "--calls", "--", kProbe, "careless"}, 1),
              AllOf(HasSubstr("ibv_alloc_pd"), HasSubstr("SIGABRT"), HasSubstr(" 1 finding\n")));
}

TEST_F(CommandTest, ExploreCallsATimeoutAHang) {
  EXPECT_THAT(Command({"explore", "--seeds", "1", "--timeout", "200ms", "--fault", "drop rate=100%",
                       kProbe, "write"},
                      1),
              HasSubstr("hang"));
}

TEST_F(CommandTest, ExplorePassesOnTheOptionsOfRun) {
  const std::string seen = scratch_ / "seen";
  const std::string rules = WriteFile("rules", "drop op=cm rate=1%");
  Command(Words{"explore", "--seeds=1", "--profile=tiny", "--devices=3", "--device-name=hca",
                "--preload=none", "--time-scale=0.5", "--check", "--checks=leak", "--quiet",
                "--faults", rules, "--pcap", scratch_ / "pcap", "--trace", scratch_ / "trace"} +
          Words{"sh", "-c", R"("$0" write && env >"$1")", kProbe, seen});
  EXPECT_THAT(LinesOf(ContentOf(seen)),
              AllOf(IsSupersetOf({"FAUXBAND_PROFILE=tiny", "FAUXBAND_DEVICES=3",
                                  "FAUXBAND_DEVICE_NAME=hca", "FAUXBAND_TIME_SCALE=0.5",
                                  "FAUXBAND_CHECK=1", "FAUXBAND_CHECKS=leak", "FAUXBAND_QUIET=1"}),
                    Contains(HasSubstr("drop op=cm rate=1%")),
                    Not(Contains(StartsWith("FAUXBAND_SYSFS=")))));
  EXPECT_THAT(ContentOf(scratch_ / "pcap"), testing::SizeIs(testing::Gt(24)));
  EXPECT_THAT(ContentOf(scratch_ / "trace"), HasSubstr("\"completion\""));
}

TEST_F(CommandTest, DoctorOpensTheDevicesAndTheEntriesOfDatConf) {
  EXPECT_THAT(Command({"doctor"}, 0, {"DAT_OVERRIDE=" + Sample("windows.conf")}),
              AllOf(ContainsRegex("faux1[^\n]*127.0.0.2"), ContainsRegex("crlf[^\n]*127.0.0.1")));
  EXPECT_THAT(Command({"doctor"}, 1, {"DAT_OVERRIDE=" + WriteFile("bad.conf", "too few fields")}),
              HasSubstr("bad.conf:1"));
}

TEST_F(CommandTest, DoctorLinesMakeADatConfThatWorksWithoutRun) {
  const Words devices = {"FAUXBAND_DEVICES=3", "FAUXBAND_DEVICE_NAME=hca"};
  const std::string conf = WriteFile("dat.conf", Command({"doctor", "lines"}, 0, devices));
  EXPECT_THAT(
      LinesOf(OutputOf(Words{"env", "DAT_OVERRIDE=" + conf} + devices + Words{kDatProbe})),
      IsSupersetOf({"hca0, u2.0, nonthreadsafe: 127.0.0.1", "hca2, u2.0, threadsafe: 127.0.0.3"}));
}

TEST_F(CommandTest, ProfileListsTheBuiltInOnes) {
  EXPECT_THAT(LinesOf(Command({"profile", "list"})),
              IsSupersetOf({StartsWith("default "), StartsWith("roce "), StartsWith("tiny "),
                            StartsWith("minimal ")}));
}

TEST_F(CommandTest, ProfileImportsADeviceAndAPort) {
  const std::string listing = Sample("devinfo.txt");
  const std::string imported = Command({"profile", "import", listing, "--device", "card1"});
  EXPECT_THAT(LinesOf(Command({"profile", "show", WriteFile("card.toml", imported)})),
              IsSupersetOf({"max_qp_wr = 4000", "link_layer = \"ethernet\"", "mtu = 1024"}));
  EXPECT_THAT(
      LinesOf(OutputOf(Words{"sh", "-c", R"("$@" <"$0")", listing} +
                       Fauxband({"profile", "import", "--device", "card0", "--port", "1", "-"}))),
      IsSupersetOf({"max_qp_wr = 8000", "link_layer = \"infiniband\"", "mtu = 4096"}));
}

}  // namespace
}  // namespace fauxband::released

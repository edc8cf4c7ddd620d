// fauxband doctor without RDMA devices. ci/test-guest runs it with one.

#include <fstream>

#include "cli/testing/installed_test.h"

namespace fauxband::cli {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class DoctorTest : public InstalledTest {
 protected:
  // Never this machine's own dat.conf, whose providers might look hosts up.
  DoctorTest() : InstalledTest("prefix") { setenv("DAT_OVERRIDE", dat_conf_.c_str(), 1); }

  std::string Examine(const std::string& dat_conf, int expected_status) const {
    std::ofstream(dat_conf_) << dat_conf;
    return OutputOf(Fauxband({"doctor"}), expected_status);
  }

  static std::string Entry(const std::string& library, const std::string& instance_data) {
    return "ia u2.0 nonthreadsafe default \"" + library + "\" test.1.0 \"" + instance_data +
           "\" \"\"\n";
  }

  const std::filesystem::path dat_conf_ = scratch_ / "dat.conf";
};

TEST_F(DoctorTest, OpensEachEmulatedDevice) {
  EXPECT_THAT(Examine("", 0), AllOf(HasSubstr("  faux0: opens, with address 127.0.0.1\n"),
                                    HasSubstr("  faux1: opens, with address 127.0.0.2\n")));
}

TEST_F(DoctorTest, InsideARunTakesNoEmulatedDeviceForARealOne) {
  unsetenv("DAT_OVERRIDE");
  EXPECT_THAT(OutputOf(Fauxband({"run", "--", "fauxband", "doctor"})),
              AllOf(HasSubstr("RDMA devices\n  hidden by"),
                    HasSubstr("  faux1: opens, with address 127.0.0.2\n"),
                    Not(HasSubstr("does not open")), Not(HasSubstr("libdaplverbs"))));
}

TEST_F(DoctorTest, ItsLinesMakeADatConfThatOpens) {
  if (std::filesystem::exists("/sys/class/infiniband")) GTEST_SKIP() << "this kernel has RDMA";
  const std::string lines = OutputOf(Fauxband({"doctor", "lines"}));
  EXPECT_THAT(Examine(lines, 0),
              AllOf(HasSubstr("line 4, faux1 (u2.0 threadsafe): opens"), HasSubstr(lines)));
}

TEST_F(DoctorTest, JudgesEachEntryOfOneNameByItself) {
  EXPECT_THAT(
      Examine(Entry("libabsent.so", "") + Entry("libdaplfaux.so.2", "faux1") +
                  Entry("libdaplverbs.so.2", "lo one"),
              1),
      AllOf(ContainsRegex("line 1, [^\n]*does not open: [^\n]*libabsent.so: cannot open"),
            HasSubstr("line 2, ia (u2.0 nonthreadsafe): opens, with address 127.0.0.2"),
            ContainsRegex("line 3, [^\n]*does not open: DAT_[^\n]*instance data \"lo one\"")));
}

TEST_F(DoctorTest, ReportsBadLinesAndAMissingFile) {
  EXPECT_THAT(OutputOf(Fauxband({"doctor"}), 1), HasSubstr("No such file"));
  EXPECT_THAT(Examine("\nonly three fields\n", 1), HasSubstr("dat.conf:2: "));
}

TEST_F(DoctorTest, OutlivesAProviderThatEndsItsProcess) {
  const std::string library = std::filesystem::canonical("cli/libdoctor_test_provider.so");
  EXPECT_THAT(Examine(Entry(library, "crash") + Entry(library, "exit"), 1),
              AllOf(HasSubstr("the provider crashed (Killed): last ?[2Jwords\n"),
                    HasSubstr("the provider ended the process"), Not(HasSubstr("\033"))));
}

TEST_F(DoctorTest, RefusesOtherArguments) {
  EXPECT_THAT(OutputOf(Fauxband({"doctor", "faux0"}), 2), HasSubstr("expected doctor or"));
}

}  // namespace
}  // namespace fauxband::cli

// Debian's DAT test programs, unmodified, with client and server as separate processes.
//
// They exit with 0 after most failures, so what counts is what they print.

#include "absl/strings/str_split.h"
#include "base/testing/reference_dat.h"
#include "tests/e2e/fabric_fixture.h"

namespace fauxband::e2e {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

enum class Registry { kOurs, kDebians };

class DatProgramsTest : public FabricTest, public testing::WithParamInterface<Registry> {
 protected:
  DatProgramsTest() {
    if (GetParam() == Registry::kDebians) environment_ = {"-u", "LD_LIBRARY_PATH"};
  }

  void SetUp() override { SKIP_WITHOUT_REFERENCE_DAT(); }

  // Gives the program's output, having checked that it ran on the intended libraries.
  std::string Finish(const Program& program) const {
    std::string output = program.Finish();
    EXPECT_THAT(
        program.Loaded("libdaplfaux.so.2"),
        AllOf(Not(testing::IsEmpty()), testing::Each(InstalledLibrary("libdaplfaux.so.2"))));
    const std::vector<std::string> registries = program.Loaded("libdat2.so.2");
    if (GetParam() == Registry::kOurs) {
      EXPECT_THAT(registries, ElementsAre(InstalledLibrary("libdat2.so.2")));
    } else {
      EXPECT_THAT(registries, ElementsAre(testing::StartsWith("/usr/lib")));
    }
    return output;
  }

  void RunPair(const std::string& line, const std::string& success,
               const std::string& for_client = "") {
    AwaitTurnAtDtestPort();
    const Program& server = StartStock(Split(line + " -P faux0 -s"));
    ASSERT_TRUE(server.WaitFor([&] { return IsListening(kDtestPort); }));
    Conclude(server, line + " " + for_client, success);
  }

  void Conclude(const Program& server, const std::string& line, const std::string& success) {
    ASSERT_THAT(Finish(StartStock(Split(line + " -P faux0 -h 127.0.0.1"))), ContainsRegex(success));
    EXPECT_THAT(Finish(server), ContainsRegex(success));
  }

  void RunSrqPair(const std::string& line) {
    AwaitTurnAtDtestPort();
    const Program& server = StartStock(Split(line + " -P faux0 -s"));
    ASSERT_TRUE(server.WaitForOutput("server ready"));
    Conclude(server, line, "DAPL RC SRQ Test Complete\\.");
  }

  const Program& StartDapltest(const std::string& kind, const std::string& options) {
    return StartStock(Split("dapltest -T " + kind + " -s 127.0.0.1 -D faux0 " + options));
  }

  void RunDapltest(const std::string& kind, const std::string& options,
                   const std::string& success) {
    const Program& server = StartStock(Split("dapltest -T S -D faux0"));
    // The server listens anew for each client.
    const auto is_ready_for = [&](size_t client) {
      return server.WaitFor([&] {
        return std::vector<std::string>(absl::StrSplit(server.output(), "Service Point Ready"))
                   .size() > client;
      });
    };
    ASSERT_TRUE(is_ready_for(1));
    ASSERT_THAT(Finish(StartDapltest(kind, options)), AllOf(HasSubstr(success), Not(kTrouble)));
    ASSERT_TRUE(is_ready_for(2));
    Finish(StartDapltest("Q", ""));
    EXPECT_THAT(Finish(server), AllOf(HasSubstr("(faux0):  Exiting."), Not(kTrouble)));
  }

  static inline const auto kTrouble =
      ContainsRegex("Validation Error|cannot calculate stats|error occurs");
};

constexpr const char* kDtestPassed = "DAPL Test Complete\\. PASSED";
constexpr const char* kDtestxPassed = "IB extension test - [^\n]* test PASSED";

TEST_P(DatProgramsTest, Dtest) { RunPair("dtest -b 4096 -B 10", kDtestPassed); }
TEST_P(DatProgramsTest, DtestWithCno) { RunPair("dtest -b 4096 -B 10 -c", kDtestPassed); }
TEST_P(DatProgramsTest, DtestPolling) { RunPair("dtest -b 4096 -B 10 -p", kDtestPassed); }
TEST_P(DatProgramsTest, DtestWithLargeBuffers) { RunPair("dtest", kDtestPassed); }

TEST_P(DatProgramsTest, Dtestcm) {
  RunPair("dtestcm -c 10 -b 5", "DAPL Connection Test Complete\\.");
}

TEST_P(DatProgramsTest, Dtestx) { RunPair("dtestx", kDtestxPassed); }
// With datagrams, naming a host does not make it the client.
TEST_P(DatProgramsTest, DtestxWithDatagrams) { RunPair("dtestx -u", kDtestxPassed, "-c"); }

TEST_P(DatProgramsTest, Dtestsrq) { RunSrqPair("dtestsrq"); }
TEST_P(DatProgramsTest, DtestsrqWithFourConnections) { RunSrqPair("dtestsrq -c 4"); }

// A run must outlast a tick of its coarse clock, or it reports nothing.
TEST_P(DatProgramsTest, DapltestSends) {
  RunDapltest("T", "-i 3000 -V client SR 4096 2 server SR 4096 2", "Total WQE");
}

TEST_P(DatProgramsTest, DapltestMixedOnTwoThreads) {
  RunDapltest(
      "T",
      "-i 600 -t 2 -w 2 -V client RW 4096 1 server RR 2048 1 client SR 1024 2 server SR 1024 2",
      "Total WQE");
}

TEST_P(DatProgramsTest, DapltestWritePerformance) { RunDapltest("P", "-i 100 RW 4096 2", "raw:"); }
TEST_P(DatProgramsTest, DapltestReadPerformance) { RunDapltest("P", "-i 100 RR 4096 1", "raw:"); }

TEST_P(DatProgramsTest, DapltestLimits) {
  EXPECT_THAT(Finish(StartStock(Split("dapltest -T L -D faux0 -m 20 limit_ia limit_pz limit_cno "
                                      "limit_evd limit_ep limit_psp limit_lmr limit_rpost"))),
              AllOf(HasSubstr("total posted"), Not(kTrouble)));
}

INSTANTIATE_TEST_SUITE_P(Registries, DatProgramsTest,
                         testing::Values(Registry::kOurs, Registry::kDebians),
                         [](const auto& info) {
                           return info.param == Registry::kOurs ? "Ours" : "Debians";
                         });

}  // namespace
}  // namespace fauxband::e2e

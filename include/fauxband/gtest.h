// A GoogleTest fixture that runs DAT, verbs and rdma_cm code on a simulated fabric, in virtual
// time. Needs C++14, and libfauxband.so.0.

#ifndef FAUXBAND_GTEST_H_
#define FAUXBAND_GTEST_H_

#include <fauxband/fauxband.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace fauxband {

struct Hosts {
  int count;
};

struct TopologyFile {
  std::string path;
};

// As for --checks: "all", or "leak,rnr".
struct WithChecks {
  std::string list;
};

// The simulation spans the life of the fixture, so a subclass's members may hold its objects.
class SimulatedFabricTest : public ::testing::Test {
 protected:
  explicit SimulatedFabricTest(const char* profile = "default", int devices = 2,
                               uint64_t seed = 0) {
    EXPECT_EQ(fauxband_simulation_start(profile, devices, seed), 0) << fauxband_last_error();
  }

  explicit SimulatedFabricTest(Hosts hosts, const char* profile = "default", int devices = 2,
                               uint64_t seed = 0) {
    EXPECT_EQ(fauxband_simulation_start_hosts(hosts.count, profile, devices, seed), 0)
        << fauxband_last_error();
  }

  explicit SimulatedFabricTest(const TopologyFile& file, uint64_t seed = 0) {
    EXPECT_EQ(fauxband_simulation_start_topology(file.path.c_str(), seed), 0)
        << fauxband_last_error();
  }

  explicit SimulatedFabricTest(const WithChecks& checks, const char* profile = "default",
                               int devices = 2, uint64_t seed = 0)
      : SimulatedFabricTest(profile, devices, seed) {
    EXPECT_EQ(fauxband_checks_enable(checks.list.c_str()), 0) << fauxband_last_error();
  }

  // Fails the test if it has left objects behind, or if its findings are not those that it expects.
  ~SimulatedFabricTest() override {
    EXPECT_EQ(fauxband_simulation_stop(), 0) << fauxband_last_error();
    std::set<std::string> found;
    for (const Finding& finding : Findings()) {
      found.insert(finding.check);
      if (expected_.count(finding.check) == 0) ADD_FAILURE() << finding.text;
    }
    for (const std::string& check : expected_) {
      if (found.count(check) == 0) ADD_FAILURE() << "there was no finding of the check " << check;
    }
    fauxband_finding_clear();
  }

  struct Finding {
    std::string check;
    std::string text;
  };

  // The different ones that this test has had so far.
  static std::vector<Finding> Findings() {
    std::vector<Finding> findings;
    for (int index = 0; index < fauxband_finding_count(); ++index)
      findings.push_back({fauxband_finding_check(index), fauxband_finding_text(index)});
    return findings;
  }
  // The test fails unless this check, named in lower case, finds something from now on.
  void ExpectFinding(const std::string& check) {
    EXPECT_EQ(fauxband_finding_expect(check.c_str()), 0) << fauxband_last_error();
    expected_.insert(check);
  }

  // Devices, IAs and rdma_cm ids that are opened from now on are those of this host.
  static void UseHost(const std::string& host) {
    EXPECT_EQ(fauxband_simulation_use_host(host.c_str()), 0) << fauxband_last_error();
  }

  // Returns the rule's id. A bad rule fails the test.
  static int AddFault(const std::string& rule) {
    const int id = fauxband_fault_add(rule.c_str());
    EXPECT_GE(id, 0) << fauxband_last_error();
    return id;
  }
  static void RemoveFault(int id) {
    EXPECT_EQ(fauxband_fault_remove(id), 0) << fauxband_last_error();
  }
  static int64_t TimesFired(int id) { return fauxband_fault_count(id); }

  static std::chrono::nanoseconds Now() {
    return std::chrono::nanoseconds(fauxband_simulation_now());
  }
  static void RunFor(std::chrono::nanoseconds duration) {
    EXPECT_EQ(fauxband_simulation_run_for(duration.count()), 0) << fauxband_last_error();
  }
  // For a wait on memory or on a descriptor: ASSERT_TRUE(RunUntil([&] { return flag == 1; })).
  static ::testing::AssertionResult RunUntil(
      std::function<bool()> done, std::chrono::nanoseconds timeout = std::chrono::nanoseconds(-1)) {
    const auto ask = [](void* function) {
      return (*static_cast<std::function<bool()>*>(function))() ? 1 : 0;
    };
    if (fauxband_simulation_run_until(ask, &done, timeout.count()) == 0) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << fauxband_last_error();
  }

 private:
  // Those of other tests are not this one's to answer for.
  struct FreshStart {
    FreshStart() { fauxband_finding_clear(); }
  } fresh_start_;
  std::set<std::string> expected_;
};

}  // namespace fauxband

#endif

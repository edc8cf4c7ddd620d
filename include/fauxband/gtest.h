// A GoogleTest fixture that runs DAT, verbs and rdma_cm code on a simulated fabric, in virtual
// time. Needs C++14, and libfauxband.so.0.

#ifndef FAUXBAND_GTEST_H_
#define FAUXBAND_GTEST_H_

#include <fauxband/fauxband.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace fauxband {

struct Hosts {
  int count;
};

struct TopologyFile {
  std::string path;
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

  // Fails the test if it has left objects behind.
  ~SimulatedFabricTest() override {
    EXPECT_EQ(fauxband_simulation_stop(), 0) << fauxband_last_error();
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
};

}  // namespace fauxband

#endif

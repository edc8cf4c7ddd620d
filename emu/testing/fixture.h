// What the emulator's tests share.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "emu/channel/channel.h"
#include "emu/simulation.h"

namespace fauxband::emu {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// A completion as most tests compare it.
struct Done {
  bool operator==(const Done&) const = default;

  uint64_t id;
  ibv_wc_status status = IBV_WC_SUCCESS;
};
std::ostream& operator<<(std::ostream& out, const Done& done);
using Outcomes = std::vector<Done>;
using Events = std::vector<ibv_event_type>;

// The status of the next completion, or GENERAL_ERR and a failed test if none comes.
ibv_wc_status NextStatus(const Completions& queue);
// Posts `work`, and waits for its completion.
ibv_wc_status Finish(const Channel& channel, Work work);

// Bytes that differ from place to place, and from seed to seed.
std::string Pattern(size_t size, uint32_t seed = 1);
uint64_t WordAt(const Buffer& buffer, size_t offset = 0);
Settings WithProfile(const std::string& name);

// Anonymous pages.
class Pages {
 public:
  explicit Pages(size_t size);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  RegionSpec Region(unsigned access = kAllAccess) const;
  void Protect(int rights) const;
  // As munmap does, but leaves the addresses reserved, so that nothing else is mapped there.
  void Revoke() const;

 private:
  void* start_;
  size_t size_;
};

struct Pair {
  ConnectedChannel a;
  ConnectedChannel b;
};

// A simulation with two devices, and a buffer on each.
class SimulationTest : public ::testing::Test {
 protected:
  static constexpr size_t kBufferSize = 128 * 1024;

  explicit SimulationTest(const Settings& settings = {});
  ~SimulationTest() override;

  Emulator& emulator() { return simulation_->emulator(); }
  Time Now() { return simulation_->Now(); }

  // `a` is on near_ and `b` on far_.
  Pair Connect(const LinkSpec& link = {}, const ChannelSpec& a = {}, const ChannelSpec& b = {},
               ibv_qp_type type = IBV_QPT_RC);
  // Lets the packets that are on their way arrive, and takes all completions.
  Outcomes Drain(const Completions& queue);

  // From now on, notes each packet in packets_ and lets `judge` decide its fate.
  void Watch(PacketJudge judge = nullptr);
  // Of the packets with this opcode, those numbered [skip, skip + count) meet `fate`.
  void Afflict(Opcode opcode, Fate fate, int count = 1, int skip = 0);
  int CountPackets(Opcode opcode) const;

  const std::unique_ptr<Simulation> simulation_;
  const Device near_;
  const Device far_;
  Buffer here_;
  Buffer there_;
  std::vector<Header> packets_;
};

}  // namespace fauxband::emu

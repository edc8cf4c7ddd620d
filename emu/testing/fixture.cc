#include "emu/testing/fixture.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/verbs_names.h"
#include "emu/profile/load.h"

namespace fauxband::emu {

std::ostream& operator<<(std::ostream& out, const Done& done) {
  return out << done.id << ' ' << StatusName(done.status);
}

ibv_wc_status NextStatus(const Completions& queue) {
  const absl::StatusOr<ibv_wc> completion = queue.Wait();
  EXPECT_OK(completion);
  return completion.ok() ? completion->status : IBV_WC_GENERAL_ERR;
}

ibv_wc_status Finish(const Channel& channel, Work work) {
  EXPECT_OK(channel.Post(std::move(work)));
  return NextStatus(channel.sends());
}

std::string Pattern(size_t size, uint32_t seed) {
  std::string bytes(size, 0);
  for (char& byte : bytes) {
    seed = seed * 1664525 + 1013904223;
    byte = static_cast<char>(seed >> 24);
  }
  return bytes;
}

uint64_t WordAt(const Buffer& buffer, size_t offset) {
  return Load<uint64_t>(buffer.bytes().subspan(offset));
}

Settings WithProfile(const std::string& name) { return {.profile = Must(LoadProfile(name))}; }

Pages::Pages(size_t size)
    : start_(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
      size_(size) {
  EXPECT_NE(start_, MAP_FAILED);
}

Pages::~Pages() { munmap(start_, size_); }

RegionSpec Pages::Region(unsigned access) const {
  return {start_, size_, reinterpret_cast<uintptr_t>(start_), access};
}

void Pages::Protect(int rights) const { EXPECT_EQ(mprotect(start_, size_, rights), 0); }

void Pages::Revoke() const {
  EXPECT_EQ(mmap(start_, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), start_);
}

SimulationTest::SimulationTest(const Settings& settings)
    : simulation_(Must(Simulation::Start(settings))),
      near_(Must(Device::Open(emulator(), "faux0"))),
      far_(Must(Device::Open(emulator(), "faux1"))),
      here_(Must(Buffer::Create(near_, kBufferSize))),
      there_(Must(Buffer::Create(far_, kBufferSize))) {}

SimulationTest::~SimulationTest() = default;

Pair SimulationTest::Connect(const LinkSpec& link, const ChannelSpec& a, const ChannelSpec& b,
                             ibv_qp_type type) {
  Pair pair = {Must(ConnectedChannel::Create(near_, a, type)),
               Must(ConnectedChannel::Create(far_, b, type))};
  EXPECT_OK(pair.a.Connect(pair.b, link));
  return pair;
}

Outcomes SimulationTest::Drain(const Completions& queue) {
  simulation_->Settle();
  Outcomes outcomes;
  for (const ibv_wc& wc : Must(queue.Poll())) outcomes.push_back({wc.wr_id, wc.status});
  return outcomes;
}

void SimulationTest::Watch(PacketJudge judge) {
  packets_.clear();
  emulator().SetPacketJudge([this, judge = std::move(judge)](const Frame& packet) {
    packets_.push_back(packet.header);
    return judge ? judge(packet) : kDeliver;
  });
}

void SimulationTest::Afflict(Opcode opcode, Fate fate, int count, int skip) {
  Watch([=, seen = 0](const Frame& packet) mutable {
    if (packet.header.opcode != opcode) return kDeliver;
    const int index = seen++ - skip;
    return index >= 0 && index < count ? fate : kDeliver;
  });
}

int SimulationTest::CountPackets(Opcode opcode) const {
  return std::ranges::count(packets_, opcode, &Header::opcode);
}

}  // namespace fauxband::emu

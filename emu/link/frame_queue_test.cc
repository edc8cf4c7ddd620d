#include "emu/link/frame_queue.h"

#include "emu/link/queue_mapping.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class FrameQueueTest : public ::testing::Test {
 protected:
  static constexpr Header kAck = {.opcode = Opcode::kAck, .mtu = IBV_MTU_256};

  FrameReader::Outcome Drain() {
    return reader_.Drain([](const Frame& /*frame*/) { return true; });
  }

  QueueMapping memory_ = Must(MapPrivateQueue());
  FrameWriter writer_{*memory_};
  FrameReader reader_{*memory_};
};

TEST_F(FrameQueueTest, ReaderNoticesAFrameWhoseStampWasErased) {
  writer_.SendNow(kAck, {});
  memory_->At(0).stamp = 0;
  EXPECT_TRUE(reader_.empty());
  EXPECT_EQ(Drain(), FrameReader::Outcome::kGarbage);
}

TEST_F(FrameQueueTest, WriterNoticesAReaderThatIsAheadOfIt) {
  memory_->read = 2 * FrameQueueMemory::kCapacity;
  while (!writer_.has_backlog()) writer_.SendNow(kAck, {});
  EXPECT_TRUE(writer_.TakeBreakage());
}

TEST_F(FrameQueueTest, FramesOfTheLastLapAreNotTakenAgain) {
  for (size_t line = 0; line < 2 * FrameQueueMemory::kCapacity / FrameQueueMemory::kLine; ++line) {
    writer_.SendNow(kAck, {});
    ASSERT_EQ(Drain(), FrameReader::Outcome::kDrained);
    ASSERT_TRUE(reader_.empty());
  }
}

}  // namespace
}  // namespace fauxband::emu

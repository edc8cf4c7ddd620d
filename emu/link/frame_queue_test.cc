#include "emu/link/frame_queue.h"

#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <random>

#include "emu/link/queue_mapping.h"
#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class FrameQueueTest : public ::testing::Test {
 protected:
  // False if there is no room.
  bool Write(uint32_t size = 0, uint32_t number = 0) {
    if (!writer_.HasRoomForData(size, /*is_polling=*/false)) return false;
    std::fill_n(writer_.PayloadRoom(size), size, static_cast<std::byte>(number));
    writer_.Commit({.value = number, .payload_size = size, .mtu = IBV_MTU_256});
    return true;
  }

  FrameReader::Outcome Drain() {
    return reader_.Drain([](const Frame& /*frame*/) { return true; });
  }

  size_t ResidentBytes() const {
    std::vector<unsigned char> pages(sizeof memory_ / getpagesize());
    EXPECT_EQ(mincore(&memory_, sizeof memory_, pages.data()), 0);
    return std::ranges::count(pages, 1) * getpagesize();
  }

  const QueueFile file_ = Must(CreateQueueFile());
  FrameQueueMemory& memory_ = file_.memory->front();
  FrameWriter writer_{memory_};
  FrameReader reader_{memory_};
};

TEST_F(FrameQueueTest, ReaderNoticesAFrameWhoseStampWasErased) {
  ASSERT_TRUE(Write());
  memory_.At(0).stamp = 0;
  EXPECT_TRUE(reader_.empty());
  EXPECT_EQ(Drain(), FrameReader::Outcome::kGarbage);
}

TEST_F(FrameQueueTest, ReaderNoticesAFrameThatRunsPastTheEnd) {
  writer_.SetWide(true);
  for (int frames = 0; frames < 6; ++frames) ASSERT_TRUE(Write(kMaxPayload));
  for (int frames = 0; frames < 500; ++frames) {
    ASSERT_TRUE(writer_.HasRoomForControl(0, /*is_polling=*/true));
    writer_.Commit({.mtu = IBV_MTU_256});
  }
  ASSERT_EQ(Drain(), FrameReader::Outcome::kDrained);
  const uint64_t position = writer_.written() + 20 * FrameQueueMemory::kLine;
  for (int frames = 0; frames <= 20; ++frames) writer_.Commit({.mtu = IBV_MTU_256});
  memory_.At(position).header.payload_size = kMaxPayload;
  EXPECT_EQ(Drain(), FrameReader::Outcome::kGarbage);
}

TEST_F(FrameQueueTest, WriterNoticesAReaderThatIsAheadOfIt) {
  memory_.read = 2 * FrameQueueMemory::kLap;
  while (Write()) {
  }
  EXPECT_TRUE(writer_.is_broken());
}

TEST_F(FrameQueueTest, FramesOfTheLastLapAreNotTakenAgain) {
  for (size_t line = 0; line < 2 * FrameQueueMemory::kLap / FrameQueueMemory::kLine; ++line) {
    ASSERT_TRUE(Write());
    ASSERT_EQ(Drain(), FrameReader::Outcome::kDrained);
    ASSERT_TRUE(reader_.empty());
  }
}

TEST_F(FrameQueueTest, QueueThatIsNarrowedGivesItsPagesBack) {
  if (getpagesize() != 4096) GTEST_SKIP() << "the count is for pages of 4 KiB";
  writer_.SetWide(true);
  while (Write(kMaxPayload)) {
  }
  EXPECT_GT(ResidentBytes(), FrameQueueMemory::kLap / 2);
  writer_.SetWide(false);
  EXPECT_FALSE(writer_.Trim());
  Drain();
  EXPECT_TRUE(writer_.Trim());
  for (int frames = 0; frames < 100; ++frames) {
    ASSERT_TRUE(Write(FrameWriter::kNarrowPayload));
    Drain();
  }
  EXPECT_EQ(ResidentBytes(), 3 * 4096);
}

// A writer that finds no room always gets its doorbell by the time that the reader has caught up.
TEST_F(FrameQueueTest, FramesArriveWholeAndInOrderWhateverTheWidthDoes) {
  std::mt19937 random(1);
  std::deque<uint32_t> sizes;
  uint32_t written = 0;
  uint32_t read = 0;
  bool awaits_doorbell = false;
  const auto check = [&](const Frame& frame) {
    const auto byte = static_cast<std::byte>(read);
    EXPECT_EQ(frame.header.value, read++);
    EXPECT_EQ(frame.payload.size(), sizes.front());
    EXPECT_TRUE(frame.payload.empty() ||
                (frame.payload.front() == byte && frame.payload.back() == byte));
    sizes.pop_front();
    return true;
  };
  for (int step = 0; step < 100'000 && !HasFailure(); ++step) {
    if (random() % 300 == 0) writer_.SetWide(!writer_.is_wide());
    if (random() % 20 == 0) writer_.Trim();
    if (random() % 3 != 0) {
      const uint32_t longest = writer_.is_wide() ? kMaxPayload : FrameWriter::kNarrowPayload;
      const uint32_t size = longest >> (random() % 2 * (random() % 16));
      if (!Write(size, written)) {
        ASSERT_FALSE(reader_.empty());
        awaits_doorbell = true;
        continue;
      }
      sizes.push_back(size);
      ++written;
      continue;
    }
    ASSERT_NE(random() % 8 == 0 ? reader_.Drain(check) : reader_.PollBatch(check),
              FrameReader::Outcome::kGarbage);
    if (reader_.TakeDoorbell()) awaits_doorbell = false;
    ASSERT_FALSE(awaits_doorbell && reader_.empty());
  }
  EXPECT_GT(read, 10'000);
}

}  // namespace
}  // namespace fauxband::emu

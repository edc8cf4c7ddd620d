#include "emu/dma/bulk_copier.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace fauxband::emu {
namespace {

// The share of a round's copies that bypass the cache, if each kind takes so long.
double ShareOfBypasses(StoreChooser& chooser, Time cached, Time bypassing) {
  double bypasses = 0;
  for (unsigned copy = 0; copy < StoreChooser::kRound; ++copy) {
    bypasses += chooser.bypasses_cache() ? 1 : 0;
    const Time interruption(copy % 3 == 0 ? 1'000'000 : 0);
    chooser.Note(32768, (chooser.bypasses_cache() ? bypassing : cached) + interruption);
  }
  return bypasses / StoreChooser::kRound;
}

TEST(StoreChooser, FollowsTheReaderToAFarCoreAndBack) {
  StoreChooser chooser;
  for (const bool is_far : {false, true, false}) {
    const Time cached(is_far ? 7000 : 2000);
    ShareOfBypasses(chooser, cached, Time(1800));
    EXPECT_NEAR(ShareOfBypasses(chooser, cached, Time(1800)), is_far ? 1 : 0, 0.02);
  }
}

TEST(CopyBypassingCache, CopiesExactlyItsBytesAtAnyAlignment) {
  std::vector<std::byte> from(400);
  std::ranges::generate(from, [next = 0]() mutable { return std::byte(next++ % 251 + 1); });
  for (size_t offset = 0; offset < 64; ++offset) {
    for (const size_t size : {0, 1, 63, 64, 65, 127, 128, 300}) {
      std::vector<std::byte> to(from.size());
      std::vector<std::byte> expected = to;
      std::copy_n(&from[3], size, &expected[offset]);
      CopyBypassingCache(&from[3], std::span(to).subspan(offset, size));
      ASSERT_EQ(to, expected) << size << " bytes at " << offset;
    }
  }
}

}  // namespace
}  // namespace fauxband::emu

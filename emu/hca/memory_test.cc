#include <sys/mman.h>

#include <set>

#include "emu/testing/fixture.h"

namespace fauxband::emu {
namespace {

class MemoryTest : public SimulationTest {
 protected:
  // On a connection of its own, since a failure ends one.
  ibv_wc_status WriteTo(Remote target, uint32_t length = 8) {
    return Finish(Connect().a, Work::Write({here_.Part(0, length)}, target));
  }
  Work Bind(const Window& window, uint32_t length = 64, unsigned access = IBV_ACCESS_REMOTE_WRITE) {
    return Work::Bind(window, there_.Part(64, length), access);
  }
  Remote Through(const Window& window) { return {there_.At(64).address, window.rkey()}; }
  ibv_wc_status WriteOnPair(Remote target) {
    return Finish(pair_.a, Work::Write({here_.Part(0, 8)}, target));
  }

  Pair pair_ = Connect();
};

// MR-1
TEST_F(MemoryTest, KeysDifferAndAFreedKeyStaysDead) {
  const RegionSpec spec = {there_.bytes().data(), 8, 0, kAllAccess};
  const Remote dead = Must(Buffer::Register(far_, spec)).At();
  std::set<uint32_t> keys = {dead.rkey};
  std::vector<Buffer> later;
  for (int i = 0; i < 500; ++i) {
    later.push_back(Must(Buffer::Register(far_, spec)));
    keys.insert({later.back().All().lkey, later.back().At().rkey});
  }
  EXPECT_EQ(keys.size(), 1001);
  EXPECT_EQ(WriteTo(dead), IBV_WC_REM_ACCESS_ERR);
}

// MR-1
TEST_F(MemoryTest, RemoteChangesNeedLocalWrite) {
  EXPECT_THAT(Buffer::Create(far_, 8, IBV_ACCESS_REMOTE_WRITE), FailsWith(EINVAL));
  EXPECT_THAT(Buffer::Create(far_, 8, IBV_ACCESS_REMOTE_ATOMIC), FailsWith(EINVAL));
  EXPECT_OK(Buffer::Create(far_, 8, IBV_ACCESS_REMOTE_READ));
}

// MR-1. Small and large ranges are checked in different ways.
TEST_F(MemoryTest, MemoryWithoutTheRightsAskedForIsEfault) {
  for (const size_t size : {4096, 1 << 20}) {
    const Pages pages(size);
    pages.Protect(PROT_READ);
    EXPECT_THAT(Buffer::Register(far_, pages.Region()), FailsWith(EFAULT));
    EXPECT_OK(Buffer::Register(far_, pages.Region(IBV_ACCESS_REMOTE_READ)));
    pages.Revoke();
    EXPECT_THAT(Buffer::Register(far_, pages.Region(0)), FailsWith(EFAULT));
    EXPECT_THAT(Buffer::Register(far_, {nullptr, size}), FailsWith(EFAULT));
  }
  EXPECT_EQ(far_.usage().regions, 1);
}

// MR-1
TEST_F(MemoryTest, RegionMayHaveItsOwnAddressZeroIncluded) {
  for (const uint64_t address : {0UL, 0x1234'5678'0000UL}) {
    const std::string text = Pattern(8, address >> 16);
    const Buffer view =
        Must(Buffer::Register(far_, {there_.bytes().data(), 64, address, kAllAccess}));
    ASSERT_OK(here_.Fill(text));
    EXPECT_EQ(WriteTo({address + 56, view.At().rkey}), IBV_WC_SUCCESS);
    EXPECT_EQ(there_.Text(56, 8), text);
    EXPECT_EQ(WriteTo({there_.At().address, view.At().rkey}), IBV_WC_REM_ACCESS_ERR);
  }
}

// MR-2
TEST_F(MemoryTest, DeregisteredTargetIsNeverWrittenAgain) {
  ASSERT_OK(here_.Fill(Pattern(8192)));
  Afflict(Opcode::kWrite, kDrop, /*count=*/1, /*skip=*/1);
  ASSERT_OK(pair_.a.Post(Work::Write({here_.Part(0, 8192)}, there_.At())));
  simulation_->Settle();
  ASSERT_OK(there_.Deregister());
  EXPECT_EQ(NextStatus(pair_.a.sends()), IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(there_.Text(0, 8192) == Pattern(4096) + std::string(4096, 0));
}

// MR-2
TEST_F(MemoryTest, LocalBufferDeregisteredWithWorkOutstandingFailsThatWork) {
  ASSERT_OK(there_.Fill("secret"));
  auto [a, b] = Connect();
  Afflict(Opcode::kWrite, kDrop);
  ASSERT_OK(pair_.a.Post(Work::Write({here_.Part(0, 6)}, there_.At())));
  ASSERT_OK(a.Post(Work::Read({here_.Part(0, 6)}, there_.At())));
  ASSERT_OK(simulation_->RunUntil([this] { return !packets_.empty(); }));
  ASSERT_OK(here_.Deregister());
  EXPECT_EQ(NextStatus(pair_.a.sends()), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(NextStatus(a.sends()), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(WordAt(here_), 0);
}

// MR-2
TEST_F(MemoryTest, SourceDeregisteredInTheMiddleOfAReadFailsIt) {
  const Buffer into = Must(Buffer::Create(near_, 1 << 20));
  Buffer from = Must(Buffer::Create(far_, 1 << 20));
  Watch();
  ASSERT_OK(pair_.a.Post(Work::Read({into.All()}, from.At())));
  ASSERT_OK(simulation_->RunUntil([this] { return CountPackets(Opcode::kReadResponse) > 0; }));
  ASSERT_OK(from.Deregister());
  EXPECT_EQ(NextStatus(pair_.a.sends()), IBV_WC_REM_ACCESS_ERR);
}

// MW-1
TEST_F(MemoryTest, WindowOfType1GrantsItsRangeAndRightsUntilRebound) {
  const Window window = Must(Window::Create(far_, IBV_MW_TYPE_1));
  EXPECT_EQ(WriteTo(Through(window)), IBV_WC_REM_ACCESS_ERR);
  ASSERT_EQ(Finish(pair_.b, Bind(window)), IBV_WC_SUCCESS);
  const Remote first = Through(window);
  EXPECT_EQ(WriteTo(first, 64), IBV_WC_SUCCESS);
  EXPECT_EQ(WriteTo(first, 65), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(Finish(Connect().a, Work::Read({here_.Part(0, 8)}, first)), IBV_WC_REM_ACCESS_ERR);

  ASSERT_EQ(Finish(pair_.b, Bind(window, 128)), IBV_WC_SUCCESS);
  EXPECT_EQ(WriteTo(first), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(WriteTo(Through(window), 128), IBV_WC_SUCCESS);
  EXPECT_THAT(there_.Deregister(), FailsWith(EBUSY));

  ASSERT_EQ(Finish(pair_.b, Bind(window, 0)), IBV_WC_SUCCESS);
  EXPECT_EQ(WriteTo(Through(window)), IBV_WC_REM_ACCESS_ERR);
  EXPECT_OK(there_.Deregister());
}

// MW-1
TEST_F(MemoryTest, WindowOfType2ServesOneQpAndMustBeInvalidatedBeforeARebind) {
  const Window window = Must(Window::Create(far_, IBV_MW_TYPE_2));
  ASSERT_EQ(Finish(pair_.b, Bind(window)), IBV_WC_SUCCESS);
  EXPECT_EQ(WriteOnPair(Through(window)), IBV_WC_SUCCESS);
  EXPECT_EQ(WriteTo(Through(window)), IBV_WC_REM_ACCESS_ERR);

  ASSERT_EQ(Finish(pair_.b, Work::Invalidate(window.rkey())), IBV_WC_SUCCESS);
  ASSERT_EQ(Finish(pair_.b, Bind(window, 8, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED)),
            IBV_WC_SUCCESS);
  EXPECT_EQ(WriteOnPair({0, window.rkey()}), IBV_WC_SUCCESS);
  EXPECT_EQ(Finish(pair_.b, Bind(window)), IBV_WC_MW_BIND_ERR);
}

// MW-1, RC-1
TEST_F(MemoryTest, SendWithInvalidateClosesAWindowAndSaysSo) {
  const Window window = Must(Window::Create(far_, IBV_MW_TYPE_2));
  ASSERT_EQ(Finish(pair_.b, Bind(window)), IBV_WC_SUCCESS);
  ASSERT_OK(pair_.b.PostReceive({}));
  ASSERT_EQ(Finish(pair_.a, Work::Send({}).Invalidating(window.rkey())), IBV_WC_SUCCESS);
  const ibv_wc wc = Must(pair_.b.receives().Wait());
  EXPECT_EQ(wc.wc_flags, IBV_WC_WITH_INV);
  EXPECT_EQ(wc.invalidated_rkey, window.rkey());
  EXPECT_EQ(WriteOnPair(Through(window)), IBV_WC_REM_ACCESS_ERR);
}

// MW-1
TEST_F(MemoryTest, BadBindOrInvalidationFails) {
  const Window window = Must(Window::Create(far_, IBV_MW_TYPE_1));
  const Buffer unbindable = Must(Buffer::Create(far_, 8, IBV_ACCESS_LOCAL_WRITE));
  const Buffer read_only = Must(Buffer::Create(far_, 8, IBV_ACCESS_MW_BIND));
  for (const Work& bad :
       {Work::Bind(window, unbindable.All(), IBV_ACCESS_REMOTE_READ),
        Work::Bind(window, read_only.All(), IBV_ACCESS_REMOTE_WRITE), Bind(window, kBufferSize),
        Work::Invalidate(window.rkey()), Work::Invalidate(there_.At().rkey)}) {
    EXPECT_EQ(Finish(Connect().b, bad), IBV_WC_MW_BIND_ERR);
  }
  ASSERT_OK(pair_.b.PostReceive({}));
  EXPECT_EQ(Finish(pair_.a, Work::Send({}).Invalidating(there_.At().rkey)), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(MemoryTest, DestroyingARegionUnbindsItsWindows) {
  const Window window = Must(Window::Create(far_, IBV_MW_TYPE_1));
  ASSERT_EQ(Finish(pair_.b, Bind(window)), IBV_WC_SUCCESS);
  const Remote target = Through(window);
  there_ = Must(Buffer::Create(far_, 8));
  EXPECT_EQ(WriteTo(target), IBV_WC_REM_ACCESS_ERR);
}

}  // namespace
}  // namespace fauxband::emu

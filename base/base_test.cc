#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>
#include <thread>

#include "base/file.h"
#include "base/guarded_fd.h"
#include "base/interfaces.h"
#include "base/keyed_queue.h"
#include "base/os.h"
#include "base/ring.h"
#include "base/socket_address.h"
#include "base/system_names.h"
#include "base/testing/status_matchers.h"
#include "base/text.h"
#include "base/use.h"

namespace fauxband {
namespace {

TEST(StatusTest, KeepsErrnosThatShareAStatusCode) {
  EXPECT_EQ(ErrnoOf(ErrnoError(EFAULT, "a")), EFAULT);
  EXPECT_EQ(ErrnoOf(ErrnoError(EINVAL, "b")), EINVAL);
  EXPECT_EQ(ErrnoOf(absl::OkStatus()), 0);
  EXPECT_FALSE(ErrnoError(0, "no errno was set").ok());
}

TEST(StatusTest, CodeFollowsTheErrno) {
  EXPECT_EQ(ErrnoError(ENOMEM, "a").code(), absl::StatusCode::kResourceExhausted);
  EXPECT_EQ(ErrnoError(EIO, "b").code(), absl::StatusCode::kUnknown);
  // Release 0.1.0 had the codes of this Abseil.
#if ABSL_LTS_RELEASE_VERSION == 20220623
  for (int error = 1; error <= EHWPOISON; ++error)
    EXPECT_EQ(ErrnoError(error, "c").code(), absl::ErrnoToStatusCode(error)) << error;
#endif
}

TEST(SystemNamesTest, AreThoseOfGlibc) {
  for (int error = 1; error < 200; ++error) EXPECT_STREQ(ErrnoName(error), strerrorname_np(error));
  for (int signal = 1; signal <= SIGSYS; ++signal)
    EXPECT_EQ(SignalName(signal), std::string("SIG") + sigabbrev_np(signal));
  EXPECT_EQ(SignalName(40), "signal 40");
}

TEST(TextTest, NumberIsDecimalOrHexadecimalToItsEnd) {
  EXPECT_EQ(ParseDecimalOrHex("010"), 10);
  EXPECT_EQ(ParseDecimalOrHex("0xFfffffffffffffff"), UINT64_MAX);
  for (const char* text : {"", "0x", "0x-1", "-1", "0x1g", "1f", "0x0x1", "0x10000000000000000"})
    EXPECT_EQ(ParseDecimalOrHex(text), std::nullopt) << text;
}

TEST(InterfacesTest, LoopbackHasItsAddressAndPrefix) {
  const auto all = ListInterfaceAddresses();
  ASSERT_TRUE(all.ok()) << all.status();
  const auto own = std::ranges::find_if(
      *all, [](const InterfaceAddress& each) { return each.address.ipv4() == INADDR_LOOPBACK; });
  ASSERT_NE(own, all->end());
  EXPECT_EQ(own->interface, "lo");
  EXPECT_TRUE(own->is_up && own->is_on_loopback && own->address.is_loopback());
  EXPECT_EQ(own->prefix, 8);
}

TEST(StatusTest, LongLineLosesItsMiddleAndNoHalfOfACharacter) {
  std::string line = "x";
  while (line.size() < 5000) line += "é";
  EXPECT_THAT(Abridged("first\n" + line + ": cause\nlast"),
              testing::ContainsRegex("^first\nx(é)+\\[[0-9]+ bytes left out\\](é)+: cause\nlast$"));
  EXPECT_LT(ErrnoError(EINVAL, "%s", line).message().size(), 1000);
}

TEST(FileTest, PipeIsReadToItsEndButNotAwaitedForEver) {
  const std::string path = testing::TempDir() + "/pipe";
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  EXPECT_THAT(ReadSmallFile(path, 100), FailsSaying("nothing writes to this pipe"));
  {
    const std::jthread writer([&path] { std::ofstream(path) << "text"; });
    EXPECT_EQ(Must(ReadSmallFile(path, 100)), "text");
  }
  const UniqueFd silent(open(path.c_str(), O_RDWR | O_CLOEXEC));
  ASSERT_TRUE(WriteAll(silent.get(), "no end"));
  EXPECT_THAT(ReadSmallFile(path, 100, std::chrono::milliseconds(1)), FailsWith(ETIMEDOUT));
  unlink(path.c_str());
}

TEST(GuardedFdTest, NeitherUsesNorClosesWhatHasTakenItsNumber) {
  const std::vector<std::function<int()>> kinds = {
      [] { return eventfd(0, EFD_CLOEXEC); },
      [] { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); },
      [] { return open("/dev/null", O_RDWR | O_CLOEXEC); }};
  for (const auto& make : kinds) {
    GuardedFd guarded = GuardedFd::Hide(UniqueFd(make()));
    EXPECT_GT(guarded.get(), 100);
    const UniqueFd replacement(dup2(UniqueFd(make()).get(), guarded.number()));
    EXPECT_EQ(guarded.get(), -1);
    guarded = {};
    EXPECT_NE(fcntl(replacement.get(), F_GETFD), -1);
  }
}

TEST(KeyedQueueTest, KeepsItsOrderAroundWhatIsExtracted) {
  const std::array<char, 3> keys = {};
  KeyedQueue<int> queue;
  for (int round = 0; round < 2; ++round) {
    for (int value = 0; value < 7; ++value) queue.Push(&keys[value % 3], value);
    EXPECT_EQ(queue.Pop(), 0);
    EXPECT_THAT(queue.Extract(keys.data()), testing::ElementsAre(3, 6));
    EXPECT_THAT(queue.Extract(keys.data()), testing::IsEmpty());
    for (const int value : {1, 2, 4, 5}) EXPECT_EQ(queue.Pop(), value);
    EXPECT_TRUE(queue.empty());
  }
}

TEST(TextTest, LinesEndAsOnAnySystem) {
  EXPECT_THAT(SplitLines("a\r\n\r\nb\r\xef\xbb\xbf"
                         "c\nd"),
              testing::ElementsAre("a", "", "b", "c", "d"));
}

TEST(FileTest, AMemoryFileIsWrittenAtItsEnd) {
  const UniqueFd file = Must(MemoryFile("one"));
  lseek(file.get(), 0, SEEK_SET);
  ASSERT_TRUE(WriteAll(file.get(), " two"));
  EXPECT_EQ(ReadPart(file.get(), 2, 100), "e two");
  EXPECT_EQ(ReadPart(file.get(), 7, 1), "");
}

TEST(RingTest, KeepsOrderAcrossWrapResizeAndErase) {
  Ring<std::unique_ptr<int>> ring(3);
  for (int value : {1, 2, 3}) ring.Push(std::make_unique<int>(value));
  EXPECT_EQ(*ring.Pop(), 1);
  ring.Push(std::make_unique<int>(4));
  EXPECT_TRUE(ring.full());

  ring.Resize(4);
  ring.Push(std::make_unique<int>(5));
  ring.EraseIf([](const auto& value) { return *value == 3; });

  for (int value : {2, 4, 5}) EXPECT_EQ(*ring.Pop(), value);
  EXPECT_TRUE(ring.empty());
}

TEST(UseTest, CountsCopiesButNotMoves) {
  Usable target;
  {
    Use<Usable> first(&target);
    const Use<Usable> second = first;
    const Use<Usable> third = std::move(first);
    EXPECT_EQ(second.get(), third.get());
    EXPECT_EQ(target.users(), 2);
  }
  EXPECT_FALSE(target.in_use());
}

TEST(SocketAddressTest, OnlyAHostInNumbersParses) {
  const auto parsed = [](const std::string& text) {
    const std::optional<SocketAddress> address = SocketAddress::Parse(text);
    return address.has_value() ? address->WithPort(1).ToString() : "nothing";
  };
  EXPECT_EQ(parsed("10.0.0.1"), "10.0.0.1:1");
  EXPECT_EQ(parsed("FE80::1"), "[fe80::1]:1");
  for (const std::string text : {"", "localhost", "10.1", "10.0.0.1:80", "[::1]", " ::1"})
    EXPECT_EQ(parsed(text), "nothing") << text;
  EXPECT_EQ(parsed(std::string("::1") + '\0'), "nothing");
}

TEST(SocketAddressTest, MappedAndPlainIpv4AreOneHost) {
  sockaddr_in6 raw = {.sin6_family = AF_INET6, .sin6_port = htons(80)};
  ASSERT_EQ(inet_pton(AF_INET6, "::ffff:127.0.0.2", &raw.sin6_addr), 1);
  const SocketAddress mapped =
      SocketAddress::From(reinterpret_cast<sockaddr*>(&raw)).value_or(SocketAddress());
  const SocketAddress plain = SocketAddress::Ipv4(0x7f000002, 81);

  EXPECT_TRUE(mapped.SameHost(plain));
  EXPECT_EQ(mapped.ToString(), "[::ffff:127.0.0.2]:80");
  EXPECT_EQ(plain.ToString(), "127.0.0.2:81");
  EXPECT_FALSE(SocketAddress::From(nullptr).has_value());
}

TEST(ReadSmallFileTest, RefusesAnEndlessFile) {
  EXPECT_THAT(ReadSmallFile("/dev/zero", 1000), FailsSaying("limit of 1000 bytes"));
}

TEST(WriteFile, ReplacesAFileAndGivesUpOnAPipeWithoutAReader) {
  const std::string path = testing::TempDir() + "/written";
  ASSERT_TRUE(WriteFile(path, "a longer text").ok());
  ASSERT_TRUE(WriteFile(path, "short").ok());
  EXPECT_EQ(ReadSmallFile(path, 100).value_or(""), "short");
  ASSERT_EQ(unlink(path.c_str()), 0);
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  EXPECT_EQ(WriteFile(path, "text", Time()).message(),
            "cannot write " + path + ": nothing reads this pipe");
}

}  // namespace
}  // namespace fauxband

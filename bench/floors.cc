// The least that this machine takes to move bytes between two processes, by each means that an
// emulator could use. Prints lines of "NAME VALUE": microseconds one way, or GB/s.
//
// `floors crossing` takes a quick look at the first of them, which tells where the cores sit.

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <string_view>
#include <thread>

#include "bench/pingpong.h"
#include "bench/team.h"

namespace fauxband::bench {
namespace {

constexpr double kSeconds = 0.15;
constexpr double kQuickSeconds = 0.005;
constexpr size_t kMessageSize = 1 << 20;

// A word on a cache line of its own, and its neighbour, which processors fetch along.
struct alignas(128) Word {
  std::atomic<uint32_t> value;
};

// Takes the changes of a word, one at a time.
class Watcher {
 public:
  explicit Watcher(Word& word) : word_(word) {}

  uint32_t Spin() {
    while (!Changed()) {
    }
    return seen_;
  }

  uint32_t Sleep() {
    while (!Changed()) syscall(SYS_futex, &word_.value, FUTEX_WAIT, seen_, nullptr);
    return seen_;
  }

 private:
  bool Changed() {
    const uint32_t before = seen_;
    seen_ = word_.value;
    return seen_ != before;
  }

  Word& word_;
  uint32_t seen_ = 0;
};

void StoreAndWake(Word& word, uint32_t value) {
  word.value = value;
  syscall(SYS_futex, &word.value, FUTEX_WAKE, 1);
}

bool WriteInto(pid_t process, void* to, void* from, size_t size) {
  const iovec local = {from, size};
  const iovec remote = {to, size};
  return process_vm_writev(process, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

// What each of two processes has.
struct Side {
  int rank;
  pid_t peer;
  Word& inbox;
  Word& outbox;
};

void RunTwo(const std::function<void(const Side&)>& body) {
  const Team team(2);
  const auto processes = Shared<pid_t>(2);
  const auto words = Shared<Word>(2);
  team.Run([&](int rank) {
    // Where Yama is on, this lets the sibling write. Elsewhere it fails, and is not needed.
    prctl(PR_SET_PTRACER, getppid());
    processes[rank] = getpid();
    team.Meet();
    body({rank, processes[1 - rank], words[rank], words[1 - rank]});
    team.Meet();
  });
}

template <typename Sender, typename Receiver>
void PingPong(const char* name, const Side& side, Sender send, Receiver receive,
              double seconds = kSeconds) {
  struct Ends final : Player {
    Ends(Sender& send, Receiver& receive) : send(send), receive(receive) {}
    void Send(uint64_t message) override { send(static_cast<uint32_t>(message)); }
    uint64_t Receive() override { return receive(); }
    Sender& send;
    Receiver& receive;
  } player(send, receive);
  if (side.rank == 0) {
    PrintFigure(name, Serve(player, seconds).one_way_seconds * 1e6);
  } else {
    Return(player);
  }
}

template <const double& seconds>
void CacheLine(const Side& side) {
  TakeCore(side.rank);
  Watcher inbox(side.inbox);
  PingPong(
      "cache_line", side,
      [&](uint32_t message) { side.outbox.value.store(message, std::memory_order_release); },
      [&] { return inbox.Spin(); }, seconds);
}

void Futex(const Side& side) {
  Watcher inbox(side.inbox);
  PingPong(
      "futex", side, [&](uint32_t message) { StoreAndWake(side.outbox, message); },
      [&] { return inbox.Sleep(); });
}

// Not shared, but at the same address in both processes.
Word own_word;

// The program only spins on its own memory, so a second thread must wake to put the message there.
void WakeUp(const Side& side) {
  const std::jthread agent([&] {
    Watcher inbox(side.inbox);
    while ((own_word.value = inbox.Sleep()) != 0) {
    }
  });
  Watcher own(own_word);
  PingPong(
      "wake_up", side, [&](uint32_t message) { StoreAndWake(side.outbox, message); },
      [&] { return own.Spin(); });
}

void CrossMemoryWord(const Side& side) {
  static Word scratch;
  uint32_t zero = 0;
  if (!WriteInto(side.peer, &scratch, &zero, sizeof zero)) return;
  // The kernel may copy a byte at a time, so the word is taken only once a count behind it changes.
  static struct {
    std::atomic<uint32_t> message;
    std::atomic<uint8_t> count;
  } letter;
  uint8_t sent = 0;
  uint8_t received = 0;
  PingPong(
      "cross_memory_word", side,
      [&](uint32_t message) {
        ++sent;
        const iovec local[] = {{&message, sizeof message}, {&sent, 1}};
        const iovec remote = {&letter, sizeof message + 1};
        Need(process_vm_writev(side.peer, local, 2, &remote, 1, 0) > 0, "process_vm_writev");
      },
      [&] {
        for (++received; letter.count != received;) {
        }
        return letter.message.load();
      });
}

template <typename Copy>
void PrintBandwidth(const char* name, Copy copy) {
  copy();
  double bytes = 0;
  const double start = Seconds();
  for (; Seconds() < start + kSeconds; bytes += kMessageSize) copy();
  PrintFigure(name, bytes / (Seconds() - start) / 1e9);
}

void Copies() {
  constexpr size_t kChunk = 32 << 10;
  constexpr uint32_t kChunks = kMessageSize / kChunk;
  constexpr uint32_t kStop = UINT32_MAX;
  const auto ring = Shared<std::array<char, kChunk>>(16);
  // Some processors copy slowly between addresses that are nearly, but not quite, pages apart.
  alignas(4096) static std::array<char, kMessageSize> from;
  alignas(4096) static std::array<char, kMessageSize> to;
  from.fill(1);
  RunTwo([&](const Side& side) {
    // Each counts the chunks that it has copied in its outbox.
    uint32_t count = 0;
    if (side.rank == 1) {
      for (uint32_t written; (written = side.inbox.value) != kStop;) {
        if (written == count) continue;
        std::memcpy(&to[count % kChunks * kChunk], ring[count % ring.size()].data(), kChunk);
        side.outbox.value = ++count;
      }
      return;
    }
    PrintBandwidth("shared_ring", [&] {
      for (size_t offset = 0; offset < kMessageSize; offset += kChunk) {
        while (count - side.inbox.value == ring.size()) {
        }
        std::memcpy(ring[count % ring.size()].data(), &from[offset], kChunk);
        side.outbox.value = ++count;
      }
    });
    side.outbox.value = kStop;
    PrintBandwidth("memcpy", [&] { std::memcpy(to.data(), from.data(), kMessageSize); });
    const auto write = [&] { return WriteInto(side.peer, to.data(), from.data(), kMessageSize); };
    if (write()) PrintBandwidth("cross_memory", write);
  });
}

}  // namespace
}  // namespace fauxband::bench

int main(int argc, char** argv) {
  namespace bench = fauxband::bench;
  if (argc == 2 && argv[1] == std::string_view("crossing")) {
    bench::RunTwo(bench::CacheLine<bench::kQuickSeconds>);
    return 0;
  }
  for (const auto floor :
       {bench::CacheLine<bench::kSeconds>, bench::Futex, bench::WakeUp, bench::CrossMemoryWord}) {
    bench::RunTwo(floor);
  }
  bench::Copies();
}

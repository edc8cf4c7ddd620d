// sleepers THREADS TURNS: two threads take that many turns through pipes, while others sleep on a
// futex, in a read or for a long time. It is for timing from outside a deterministic run.

#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <thread>

namespace {

struct Pipe {
  Pipe() {
    if (pipe(ends.data()) != 0) std::abort();
  }

  void Put() const {
    if (write(ends[1], "", 1) != 1) std::abort();
  }
  void Take() const {
    if (char byte = 0; read(ends[0], &byte, 1) != 1) std::abort();
  }

  std::array<int, 2> ends = {};
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int64_t threads = std::strtol(argv[1], nullptr, 10);
  const int64_t turns = std::strtol(argv[2], nullptr, 10);
  static const Pipe kSilent;
  static sem_t never;
  sem_init(&never, 0, 0);
  for (int64_t index = 0; index < threads; ++index) {
    std::thread([index] {
      if (index % 3 == 0) sem_wait(&never);
      if (index % 3 == 1) kSilent.Take();
      sleep(1'000'000);
    }).detach();
  }
  sleep(1);
  const Pipe there;
  const Pipe back;
  std::thread other([&] {
    for (int64_t turn = 0; turn < turns; ++turn) {
      there.Take();
      back.Put();
    }
  });
  for (int64_t turn = 0; turn < turns; ++turn) {
    there.Put();
    back.Take();
  }
  other.join();
  _exit(0);
}

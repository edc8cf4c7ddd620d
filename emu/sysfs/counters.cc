#include "emu/sysfs/counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/os.h"

namespace fauxband::emu {
namespace {

// No two processes share a cache line.
struct alignas(128) Record {
  uint64_t port;
  DevicePort::Counters counters;
  // Not left as padding, which Valgrind would report when we write it.
  std::array<std::byte, 128 - sizeof port - sizeof counters> unused;
};
static_assert(sizeof(Record) == 128, "as in dropin/sysfs/counters.c");

struct CounterFile {
  const char* name;
  size_t offset = 0;
  int divisor = 1;
};

// Data counts in words of four bytes. The emulator has none of the errors at the end.
constexpr auto kCounterFiles = std::to_array<CounterFile>({
    {"port_xmit_data", offsetof(Record, counters.sent_bytes), 4},
    {"port_rcv_data", offsetof(Record, counters.received_bytes), 4},
    {"port_xmit_packets", offsetof(Record, counters.sent_packets)},
    {"port_rcv_packets", offsetof(Record, counters.received_packets)},
    {"port_rcv_errors", offsetof(Record, counters.bad_checksum)},
    {"port_rcv_constraint_errors", offsetof(Record, counters.bad_pkey)},
    {"port_xmit_discards", offsetof(Record, counters.stopped_peer)},
    {"port_xmit_constraint_errors"},
    {"port_rcv_remote_physical_errors"},
    {"port_rcv_switch_relay_errors"},
    {"symbol_error"},
    {"link_error_recovery"},
    {"local_link_integrity_errors"},
    {"excessive_buffer_overrun_errors"},
    {"VL15_dropped"},
});

}  // namespace

absl::Status PublishCounters(const std::filesystem::path& root, Node& node) {
  std::vector<DevicePort*> ports;
  std::vector<Record> records;
  for (Adapter& adapter : node.adapters()) {
    for (DevicePort& port : adapter.ports()) records.push_back({ports.emplace_back(&port)->id()});
  }
  const std::string path = root / kCountersFile;
  const UniqueFd file(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
  if (!file.valid()) return LastSystemError(path);
  const NoWriteSignals no_signals;
  const ssize_t size = records.size() * sizeof(Record);
  if (write(file.get(), records.data(), size) != size) return LastSystemError(path);
  const off_t start = lseek(file.get(), 0, SEEK_CUR) - size;
  if (start < 0 || start % sizeof(Record) != 0)
    return ErrnoError(EIO, "%s has a record that is cut short", path);

  const off_t lead = start % getpagesize();
  void* const memory =
      mmap(nullptr, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), start - lead);
  if (memory == MAP_FAILED) return LastSystemError(path);
  const std::shared_ptr<void> mapping(memory,
                                      [lead, size](void* mapped) { munmap(mapped, lead + size); });
  auto* record = reinterpret_cast<Record*>(static_cast<char*>(memory) + lead);
  for (DevicePort* port : ports) port->CountIn({mapping, &record++->counters});
  return absl::OkStatus();
}

std::string CounterRecipe(PortId port) {
  std::string recipe = absl::StrCat(port, "\n");
  for (const auto& [name, offset, divisor] : kCounterFiles)
    absl::StrAppend(&recipe, name, " ", offset / sizeof(uint64_t), " ", divisor, "\n");
  return recipe;
}

}  // namespace fauxband::emu

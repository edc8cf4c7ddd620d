#include "base/mappings.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <memory>

#include "base/unique_fd.h"

namespace fauxband {

namespace {

// Not /proc/self, which is empty once the main thread has ended.
constexpr const char* kMapsPath = "/proc/thread-self/maps";

// The argument of Linux's PROCMAP_QUERY, which older headers lack.
struct MappingQuery {
  static constexpr uint64_t kReadable = 1;
  static constexpr uint64_t kWritable = 2;
  static constexpr uint64_t kShared = 8;

  uint64_t size = sizeof(MappingQuery);
  uint64_t query_flags = 0;
  uint64_t address = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t flags = 0;
  uint64_t page_size = 0;
  uint64_t offset = 0;
  uint64_t inode = 0;
  uint32_t device_major = 0;
  uint32_t device_minor = 0;
  // For the mapping's name and build id, which are not asked for.
  std::array<uint64_t, 3> unused = {};
};

}  // namespace

std::optional<std::vector<Mapping>> LookUpMappings(uint64_t start, uint64_t end) {
  const UniqueFd maps(open(kMapsPath, O_RDONLY | O_CLOEXEC));
  std::vector<Mapping> found;
  while (start < end) {
    MappingQuery query = {.address = start};
    if (ioctl(maps.get(), _IOWR('f', 17, MappingQuery), &query) != 0) {
      if (errno == ENOENT) break;
      return std::nullopt;
    }
    const auto is = [&query](uint64_t flag) { return (query.flags & flag) != 0; };
    found.push_back({start,
                     std::min(query.end, end),
                     is(MappingQuery::kReadable),
                     is(MappingQuery::kWritable),
                     is(MappingQuery::kShared),
                     {query.device_major, query.device_minor, query.inode}});
    start = query.end;
  }
  return found;
}

std::optional<std::vector<Mapping>> MappingsBetween(uint64_t start, uint64_t end) {
  if (auto found = LookUpMappings(start, end)) return found;
  const std::unique_ptr<FILE, int (*)(FILE*)> list(std::fopen(kMapsPath, "re"), std::fclose);
  if (list == nullptr) return std::nullopt;
  std::vector<Mapping> found;
  uint64_t from = 0;
  uint64_t to = 0;
  char rights[5] = {};
  MappedObject object = {};
  while (start < end &&
         std::fscanf(list.get(), "%" SCNx64 "-%" SCNx64 " %4s %*x %x:%x %" SCNu64 "%*[^\n]", &from,
                     &to, rights, &object.device_major, &object.device_minor, &object.inode) == 6 &&
         from <= start) {
    if (to <= start) continue;
    found.push_back(
        {start, std::min(to, end), rights[0] == 'r', rights[1] == 'w', rights[3] == 's', object});
    start = to;
  }
  return found;
}

}  // namespace fauxband

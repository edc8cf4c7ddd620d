#include "base/mappings.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <memory>

namespace fauxband {

std::optional<std::vector<Mapping>> MappingsBetween(uint64_t start, uint64_t end) {
  const std::unique_ptr<FILE, int (*)(FILE*)> list(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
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

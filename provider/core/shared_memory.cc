#include "provider/core/shared_memory.h"

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace fauxband::provider {

std::optional<SharedObject> FindSharedObject(uint64_t address, uint64_t length) {
  const uint64_t end = address + length;
  std::optional<SharedObject> first;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; address < end && std::getline(maps, line);) {
    uint64_t from = 0;
    uint64_t to = 0;
    char sharing = 0;
    SharedObject object = {};
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*3c%c %*x %x:%x %" SCNu64, &from, &to,
                    &sharing, &object.device_major, &object.device_minor, &object.inode) != 6 ||
        to <= address) {
      continue;
    }
    if (from > address || sharing != 's') break;
    if (!first) first = object;
    address = to;
  }
  return address < end ? std::nullopt : first;
}

}  // namespace fauxband::provider

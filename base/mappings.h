// The process's own memory mappings, as /proc lists them.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace fauxband {

// Identifies the file or shared memory behind a mapping, whatever address it is mapped at.
struct MappedObject {
  uint32_t device_major;
  uint32_t device_minor;
  uint64_t inode;

  bool operator==(const MappedObject&) const = default;
};

struct Mapping {
  uint64_t start;
  uint64_t end;
  bool readable;
  bool writable;
  bool shared;
  MappedObject object;
};

// The mappings from `start` to `end`, or to the first hole before it, each cut to that range.
// Nothing if the list cannot be read. Before Linux 6.11 this parses all mappings below `end`.
std::optional<std::vector<Mapping>> MappingsBetween(uint64_t start, uint64_t end);

// The same, but nothing unless the kernel can look them up, at a cost that other mappings do not
// raise.
std::optional<std::vector<Mapping>> LookUpMappings(uint64_t start, uint64_t end);

}  // namespace fauxband

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "emu/hca/number_map.h"
#include "emu/wire/link.h"

namespace fauxband::emu {

class QueuePair;

// The QPs that one process has on one device, and the choice of their numbers (QP-10).
//
// Numbers are handed out in rotation, upwards from the process's first block. Blocks are leased as
// the rotation reaches them, and those of other processes are passed over.
class QpTable {
 public:
  QpTable(Link& link, HostIndex host)
      : link_(link), host_(host), first_(link.ManagementQp(host) + 1), next_(first_) {}

  // The first of `count` free numbers in a row, a multiple of `count`.
  std::optional<uint32_t> FindFree(uint32_t count);

  void Add(uint32_t number, QueuePair& qp) { qps_.Add(number, qp); }
  void Remove(uint32_t number) { qps_.Remove(number); }
  QueuePair* Find(uint32_t number) const { return qps_.Find(number); }

  // By number, so that a simulation does the same every time.
  std::vector<QueuePair*> InOrder() const;

 private:
  bool Lease(uint32_t base, uint32_t count);
  bool AreFree(uint32_t base, uint32_t count) const;

  Link& link_;
  const HostIndex host_;
  const uint32_t first_;
  uint32_t next_;
  // How many of its own numbers the rotation has passed since it was last at first_.
  uint64_t passed_ = 0;
  NumberMap<QueuePair> qps_;
};

}  // namespace fauxband::emu

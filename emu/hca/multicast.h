#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/status.h"

namespace fauxband::emu {

class Adapter;
class QueuePair;

// Which QPs of one adapter are attached to which multicast groups.
class MulticastGroups {
 public:
  explicit MulticastGroups(Adapter& adapter) : adapter_(adapter) {}

  // Attaching twice is the same as once.
  absl::Status Attach(QueuePair& qp, const ibv_gid& group, uint16_t lid);
  absl::Status Detach(QueuePair& qp, const ibv_gid& group);
  void DetachAll(QueuePair& qp);

  bool empty() const { return groups_.empty(); }
  bool IsAttached(const QueuePair& qp) const;
  std::span<QueuePair* const> Members(const ibv_gid& group) const;

 private:
  using Key = std::array<uint8_t, sizeof(ibv_gid)>;

  void DropEmptyGroups();

  Adapter& adapter_;
  std::map<Key, std::vector<QueuePair*>> groups_;
  uint32_t attachments_ = 0;
};

}  // namespace fauxband::emu

#include "provider/core/handle_pool.h"

#include <cassert>
#include <utility>

namespace fauxband::provider {
namespace {

// At least this many other handles are issued before a revoked one is issued again.
constexpr size_t kQuarantine = 1024;

}  // namespace

DAT_HANDLE HandlePool::Issue(Object& object) {
  if (free_cells_ <= kQuarantine) Grow();
  Cell* cell = std::exchange(first_free_, first_free_->next_free);
  --free_cells_;
  cell->object = &object;
  return cell;
}

void HandlePool::Revoke(DAT_HANDLE handle) {
  assert(Find(handle) != nullptr);
  Enqueue(*static_cast<Cell*>(handle));
}

Object* HandlePool::Find(DAT_HANDLE handle) const {
  for (const std::vector<Cell>& block : blocks_) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(block.data());
    if (offset / sizeof(Cell) < block.size() && offset % sizeof(Cell) == 0) {
      return block[offset / sizeof(Cell)].object;
    }
  }
  return nullptr;
}

void HandlePool::Grow() {
  const size_t size = 2 * kQuarantine << blocks_.size();
  for (Cell& cell : blocks_.emplace_back(size, Cell{.table = &table_})) Enqueue(cell);
}

void HandlePool::Enqueue(Cell& cell) {
  cell.object = nullptr;
  cell.next_free = nullptr;
  (last_free_ != nullptr ? last_free_->next_free : first_free_) = &cell;
  last_free_ = &cell;
  ++free_cells_;
}

}  // namespace fauxband::provider

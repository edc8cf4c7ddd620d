// The memory that handles point to. Not thread-safe.
//
// A registry reads the first word of any handle, freed or not. So a handle is not its
// object's address but that of a cell, which is never freed and is not reused soon (GEN-2).

#pragma once

#include <cstddef>
#include <vector>

#include "provider/core/dat.h"

namespace fauxband::provider {

class Object;

class HandlePool {
 public:
  explicit HandlePool(const DAT_PROVIDER& table) : table_(table) {}

  DAT_HANDLE Issue(Object& object);
  void Revoke(DAT_HANDLE handle);
  // Null for anything but a live handle of this pool. Never reads what is not the pool's.
  Object* Find(DAT_HANDLE handle) const;

 private:
  struct alignas(32) Cell {
    const DAT_PROVIDER* table;
    Object* object;
    Cell* next_free;
  };

  void Grow();
  void Enqueue(Cell& cell);

  const DAT_PROVIDER& table_;
  // Each is twice the size of the one before.
  std::vector<std::vector<Cell>> blocks_;
  Cell* first_free_ = nullptr;
  Cell* last_free_ = nullptr;
  size_t free_cells_ = 0;
};

}  // namespace fauxband::provider

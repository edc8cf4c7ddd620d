#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <memory>
#include <utility>

namespace fauxband {

// A first-in, first-out queue of fixed capacity. It allocates only when made or resized, and
// touches only as many slots as it has ever held at once. Not thread-safe.
template <typename T>
class Ring {
 public:
  Ring() = default;
  explicit Ring(size_t capacity)
      : slots_(capacity > 0 ? std::allocator<T>().allocate(capacity) : nullptr),
        capacity_(capacity) {}
  Ring(Ring&& other) noexcept { Swap(other); }
  Ring& operator=(Ring other) noexcept {
    Swap(other);
    return *this;
  }
  ~Ring() {
    Clear();
    if (slots_ != nullptr) std::allocator<T>().deallocate(slots_, capacity_);
  }

  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == capacity_; }

  // Where the element at `position` is stored, below capacity(). It does not move while queued, so
  // this can index a side table.
  size_t SlotOf(size_t position) const {
    const size_t slot = head_ + position;
    return slot < capacity_ ? slot : slot - capacity_;
  }

  size_t SlotHolding(const T& element) const { return &element - slots_; }

  T& operator[](size_t position) {
    assert(position < size_);
    return slots_[SlotOf(position)];
  }
  const T& operator[](size_t position) const {
    assert(position < size_);
    return slots_[SlotOf(position)];
  }
  T& front() {
    assert(!empty());
    return slots_[head_];
  }
  const T& front() const {
    assert(!empty());
    return slots_[head_];
  }

  // The ring must not be full.
  template <typename... Args>
  T& Emplace(Args&&... args) {
    T* const element = std::construct_at(Next(), std::forward<Args>(args)...);
    Grow();
    return *element;
  }
  T& Push(T value) { return Emplace(std::move(value)); }

  // Push in two steps, which saves copying a large element: construct it at Next(), then Grow().
  T* Next() {
    assert(!full());
    return slots_ + SlotOf(size_);
  }
  void Grow() {
    assert(!full());
    ++size_;
  }

  // The ring must not be empty.
  T Pop() {
    T value = std::move(front());
    DropFront();
    return value;
  }
  void DropFront() {
    assert(!empty());
    std::destroy_at(slots_ + head_);
    head_ = --size_ == 0 ? 0 : SlotOf(1);
  }

  void Clear() {
    while (!empty()) Pop();
  }

  // Keeps every element, so `capacity` is raised to size() if it is lower.
  void Resize(size_t capacity) {
    Ring resized(std::max(capacity, size_));
    while (!empty()) resized.Push(Pop());
    Swap(resized);
  }

  template <typename Predicate>
  void EraseIf(Predicate unwanted) {
    for (size_t left = size_; left > 0; --left) {
      T value = Pop();
      if (!unwanted(value)) Push(std::move(value));
    }
  }

 private:
  void Swap(Ring& other) noexcept {
    std::swap(slots_, other.slots_);
    std::swap(capacity_, other.capacity_);
    std::swap(head_, other.head_);
    std::swap(size_, other.size_);
  }

  T* slots_ = nullptr;
  size_t capacity_ = 0;
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace fauxband

// Counting who depends on an object, so that freeing it can be refused. Not thread-safe.

#pragma once

#include <cassert>
#include <utility>

namespace fauxband {

class Usable {
 public:
  Usable() = default;
  Usable(const Usable&) = delete;
  Usable& operator=(const Usable&) = delete;

  int users() const { return users_; }
  bool in_use() const { return users_ > 0; }

 private:
  template <typename T>
  friend class Use;

  int users_ = 0;
};

// A pointer, possibly null, that keeps its target in_use(). It does not own the target.
template <typename T>
class Use {
 public:
  Use() = default;
  explicit Use(T* target) : target_(target), counter_(target) {
    if (counter_ != nullptr) ++counter_->users_;
  }
  Use(const Use& other) : Use(other.target_) {}
  Use(Use&& other) noexcept { Swap(other); }
  Use& operator=(Use other) noexcept {
    Swap(other);
    return *this;
  }
  ~Use() {
    if (counter_ == nullptr) return;
    assert(counter_->in_use());
    --counter_->users_;
  }

  T* get() const { return target_; }
  T* operator->() const {
    assert(target_ != nullptr);
    return target_;
  }
  T& operator*() const { return *operator->(); }
  explicit operator bool() const { return target_ != nullptr; }

 private:
  void Swap(Use& other) noexcept {
    std::swap(target_, other.target_);
    std::swap(counter_, other.counter_);
  }

  T* target_ = nullptr;
  // `target_` as its base class, so that a Use can be destroyed where T is an incomplete type.
  Usable* counter_ = nullptr;
};

}  // namespace fauxband

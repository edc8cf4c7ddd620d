// A list of objects that it does not own. No operation allocates or searches, and an object leaves
// its list when it is destroyed. Not thread-safe.

#pragma once

#include <cassert>

namespace fauxband {

template <typename T>
class IntrusiveList;

// T inherits from this, to be on one IntrusiveList<T> at a time.
template <typename T>
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;
  ~ListNode() { Unlink(); }

  bool is_linked() const { return next_ != this; }
  void Unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  friend class IntrusiveList<T>;

  ListNode* previous_ = this;
  ListNode* next_ = this;
};

template <typename T>
class IntrusiveList {
 public:
  ~IntrusiveList() {
    while (!empty()) head_.next_->Unlink();
  }

  bool empty() const { return !head_.is_linked(); }
  T& front() const {
    assert(!empty());
    return static_cast<T&>(*head_.next_);
  }

  // `node` must be on no list.
  void PushBack(ListNode<T>& node) {
    assert(!node.is_linked());
    node.previous_ = head_.previous_;
    node.next_ = &head_;
    head_.previous_->next_ = &node;
    head_.previous_ = &node;
  }
  T& PopFront() {
    T& first = front();
    head_.next_->Unlink();
    return first;
  }

 private:
  ListNode<T> head_;
};

}  // namespace fauxband

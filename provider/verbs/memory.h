#pragma once

#include <cstdint>

#include "provider/transport/resources.h"
#include "provider/verbs/handles.h"

namespace fauxband::verbs {

class MemoryRegion final : public transport::MemoryRegion {
 public:
  explicit MemoryRegion(UniqueMr mr) : mr_(std::move(mr)) {}

  ibv_mr* get() const { return mr_.get(); }
  uint32_t lkey() const override { return mr_->lkey; }
  uint32_t rkey() const override { return mr_->rkey; }

 private:
  UniqueMr mr_;
};

class MemoryWindow final : public transport::MemoryWindow {
 public:
  MemoryWindow(UniqueMw mw, ibv_mr& placeholder) : mw_(std::move(mw)), placeholder_(placeholder) {}

  ibv_mw* get() const { return mw_.get(); }
  // The region that an unbind names. It should need none, but drivers follow the pointer.
  ibv_mr* placeholder() const { return &placeholder_; }

 private:
  UniqueMw mw_;
  ibv_mr& placeholder_;
};

}  // namespace fauxband::verbs

#pragma once

#include "emu/wire/dma.h"

namespace fauxband::emu {

// Stands before another Dma to change how memory is accessed, and passes all else on to it.
class DmaLayer : public Dma {
 public:
  explicit DmaLayer(Dma& direct) : direct_(direct) {}

  absl::Status CheckMapped(const void* address, uint64_t length, bool writable) final {
    return direct_.CheckMapped(address, length, writable);
  }
  uint64_t PinningLimit() final { return direct_.PinningLimit(); }
  void PromiseOrder() final { direct_.PromiseOrder(); }
  bool has_promised_order() const final { return direct_.has_promised_order(); }

 protected:
  Dma& direct() const { return direct_; }

 private:
  Dma& direct_;
};

}  // namespace fauxband::emu

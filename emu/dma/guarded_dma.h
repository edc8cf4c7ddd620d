#pragma once

#include "emu/dma/bulk_copier.h"
#include "emu/wire/dma.h"

namespace fauxband::emu {

// Copies at once, and turns a fault in the copy into a failure. Not thread-safe.
class GuardedDma final : public Dma {
 public:
  // A huge range is not touched.
  absl::Status CheckMapped(const void* address, uint64_t length, bool writable) override;
  uint64_t PinningLimit() override;
  void PromiseOrder() override { has_promised_order_ = true; }
  bool has_promised_order() const override { return has_promised_order_; }

  bool Read(const DmaTag& tag, const std::byte* from, std::span<std::byte> to) override;
  bool Write(const DmaTag& tag, std::span<const std::byte> from, std::byte* to) override;
  bool FetchAdd(const DmaTag& tag, std::byte* word, uint64_t addend, uint64_t& old_value) override;
  bool CompareSwap(const DmaTag& tag, std::byte* word, uint64_t compare, uint64_t swap,
                   uint64_t& old_value) override;

 private:
  bool ReadBulk(const std::byte* from, std::span<std::byte> to);

  BulkCopier bulk_;
  bool has_promised_order_ = false;
};

}  // namespace fauxband::emu

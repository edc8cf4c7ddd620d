#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/status.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// The work request for which the adapter touches memory.
struct DmaTag {
  enum class Cause : uint8_t {
    kSendQueue,     // The source of a send or a write, or the target of a read or an atomic.
    kInlineData,    // The same, copied during the post.
    kReceiveQueue,  // The target of a receive.
    kPeerRequest,   // The peer's write, read or atomic, which has no wr_id here.
  };

  Cause cause;
  PortId device;
  uint32_t qp_number;
  uint64_t wr_id = 0;
};

// Every read and write of the program's memory. Each is false if that memory has been unmapped or
// protected: hardware pins registered pages, and we cannot.
class Dma {
 public:
  virtual ~Dma() = default;

  // EFAULT unless the whole range is mapped with the rights asked for.
  virtual absl::Status CheckMapped(const void* address, uint64_t length, bool writable) = 0;
  // How many bytes Linux would let the process pin.
  virtual uint64_t PinningLimit() { return UINT64_MAX; }

  // ORD-5: from now on all the bytes of a Write land in order.
  virtual void PromiseOrder() = 0;
  virtual bool has_promised_order() const = 0;

  [[nodiscard]] virtual bool Read(const DmaTag& tag, const std::byte* from,
                                  std::span<std::byte> to) = 0;
  // The last byte lands last, since programs spin on it. If it ends an aligned word, the word lands
  // whole.
  [[nodiscard]] virtual bool Write(const DmaTag& tag, std::span<const std::byte> from,
                                   std::byte* to) = 0;

  // Atomic against the CPU too, and so against every process that maps the word.
  [[nodiscard]] virtual bool FetchAdd(const DmaTag& tag, std::byte* word, uint64_t addend,
                                      uint64_t& old_value) = 0;
  [[nodiscard]] virtual bool CompareSwap(const DmaTag& tag, std::byte* word, uint64_t compare,
                                         uint64_t swap, uint64_t& old_value) = 0;
};

}  // namespace fauxband::emu

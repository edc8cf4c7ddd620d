// Between processes, a large RC payload may stay in the sender's memory for the receiver to copy.
//
// That is only ever a short cut. If anything is wrong with such a frame, the receiver asks for it
// again, at no cost in retries, and the copy that then comes meets every check in the usual way.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fauxband::emu {

struct Header;

// A message this long would not fit in the queue between two processes, so it gains no new way to
// be overtaken by its sender's exit.
inline constexpr uint32_t kMinReferredMessage = 256 * 1024;
inline constexpr uint32_t kMaxReferredPayload = 1024 * 1024;

// Addresses in the sender's process.
struct Reference {
  uint64_t address;
  // The reference holds while the word at this address is `generation`.
  uint64_t generation_address;
  uint64_t generation;
};

// The receiver's view of the process that sent a reference.
class SenderMemory {
 public:
  virtual ~SenderMemory() = default;

  // Fills `body`, and then `tail`. False if that failed, or the reference did not hold throughout.
  virtual bool Read(const Reference& reference, std::span<std::byte> body,
                    std::span<std::byte> tail) = 0;
};

// Whose memory a reference shows. Neither number is ever 0.
struct Lender {
  uint32_t qp_number;
  uint32_t key;
};

// The sender's side.
class ReferenceHost {
 public:
  virtual ~ReferenceHost() = default;

  virtual bool MayRefer(uint32_t destination_qp) = 0;
  // Follows a MayRefer that was true. False if there is no room, as with Host::Reserve.
  virtual bool SendReference(const Header& header, const std::byte* memory, uint32_t key) = 0;
  // Voids the unread references of that QP, or under that key. It never waits.
  virtual void Withdraw(const Lender& either) = 0;
  // While this is true, the QP is held up as it is by a lack of room.
  virtual bool AwaitsReader(uint32_t qp_number) = 0;
};

}  // namespace fauxband::emu

// The two ends of a link's references. See emu/wire/references.h.

#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "emu/wire/references.h"

namespace fauxband::emu {

// A peer's memory, read with process_vm_readv.
class PeerMemory final : public SenderMemory {
 public:
  // Of the process at the other end of `socket`, which keeps `shared_generation` up to date.
  PeerMemory(int socket, const std::atomic<uint64_t>& shared_generation);

  // False under Yama or seccomp, or if the peer's PID namespace is hidden from ours.
  bool IsReadable() const;
  bool Read(const Reference& reference, std::span<std::byte> body,
            std::span<std::byte> tail) override;

 private:
  pid_t process_ = 0;
  const std::atomic<uint64_t>& shared_generation_;
};

// The references that one link has carried and its reader may not have passed yet.
//
// Their generation is a random word of private memory, which the reader fetches with the data. So
// it also tells if the process id has passed to another process, or to another program.
class OpenReferences {
 public:
  OpenReferences(uint64_t first_generation, std::atomic<uint64_t>& shared_generation,
                 size_t capacity);
  OpenReferences(const OpenReferences&) = delete;
  OpenReferences& operator=(const OpenReferences&) = delete;
  ~OpenReferences();

  // `end` is where its frame ends in the queue.
  Reference Open(const std::byte* memory, const Lender& lender, uint64_t end);
  void CloseUpTo(uint64_t read);

  bool empty() const { return open_.empty(); }
  bool Involve(const Lender& either) const;
  void VoidAll() { shared_generation_ = ++generation_; }

 private:
  struct Entry {
    Lender lender;
    uint64_t end;
  };

  const pid_t process_;
  std::atomic<uint64_t> generation_;
  std::atomic<uint64_t>& shared_generation_;
  std::vector<Entry> open_;
};

}  // namespace fauxband::emu

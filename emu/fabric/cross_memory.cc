#include "emu/fabric/cross_memory.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "emu/fabric/hello.h"

namespace fauxband::emu {
namespace {

iovec RangeAt(uint64_t address, size_t size) { return {reinterpret_cast<void*>(address), size}; }

// The kernel copies the ranges in order.
bool ReadRanges(pid_t process, std::span<const iovec> from, std::span<const iovec> to) {
  size_t size = 0;
  for (const iovec& range : to) size += range.iov_len;
  return std::cmp_equal(
      process_vm_readv(process, to.data(), to.size(), from.data(), from.size(), 0), size);
}

}  // namespace

PeerMemory::PeerMemory(int socket, const std::atomic<uint64_t>& shared_generation)
    : shared_generation_(shared_generation) {
  if (const std::optional<ucred> peer = PeerOf(socket)) process_ = peer->pid;
}

// The kernel checks the right before it finds that nothing is at address 0.
bool PeerMemory::IsReadable() const {
  std::byte nothing;
  return !ReadRanges(process_, std::array{RangeAt(0, 1)}, std::array{iovec{&nothing, 1}}) &&
         errno == EFAULT;
}

bool PeerMemory::Read(const Reference& reference, std::span<std::byte> body,
                      std::span<std::byte> tail) {
  uint64_t generation = 0;
  const std::array from = {RangeAt(reference.address, body.size() + tail.size()),
                           RangeAt(reference.generation_address, sizeof generation)};
  const std::array to = {iovec{body.data(), body.size()}, iovec{tail.data(), tail.size()},
                         iovec{&generation, sizeof generation}};
  // First too, so that a reference which was withdrawn long ago changes no byte.
  return shared_generation_ == reference.generation && ReadRanges(process_, from, to) &&
         generation == reference.generation;
}

OpenReferences::OpenReferences(uint64_t first_generation, std::atomic<uint64_t>& shared_generation,
                               size_t capacity)
    : process_(getpid()), generation_(first_generation), shared_generation_(shared_generation) {
  shared_generation_ = first_generation;
  open_.reserve(capacity);
}

// A forked child shares the queue, but the references are its parent's.
OpenReferences::~OpenReferences() {
  if (getpid() == process_) VoidAll();
}

Reference OpenReferences::Open(const std::byte* memory, const Lender& lender, uint64_t end) {
  open_.push_back({lender, end});
  return {.address = reinterpret_cast<uintptr_t>(memory),
          .generation_address = reinterpret_cast<uintptr_t>(&generation_),
          .generation = generation_.load(std::memory_order_relaxed)};
}

void OpenReferences::CloseUpTo(uint64_t read) {
  std::erase_if(open_, [read](const Entry& entry) { return entry.end <= read; });
}

bool OpenReferences::Involve(const Lender& either) const {
  return std::ranges::any_of(open_, [&either](const Entry& entry) {
    return entry.lender.qp_number == either.qp_number || entry.lender.key == either.key;
  });
}

}  // namespace fauxband::emu

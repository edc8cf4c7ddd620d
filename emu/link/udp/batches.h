// Packets through a UDP socket, many to a system call. No call blocks or allocates, or is a
// cancellation point. Not thread-safe.

#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "base/socket_address.h"
#include "emu/link/udp/board.h"
#include "emu/wire/roce.h"
#include "emu/wire/udp.h"

namespace fauxband::emu {

// Packets of one size for one QP go as a single datagram, which the kernel or the network card cuts
// up (GSO). It numbers the parts from 0, and their ICRCs must cover those ids.
class SendBatch {
 public:
  explicit SendBatch(WireBoard& board) : board_(board) {}

  bool empty() const { return run_count_ == 0; }
  // Up to half, there is room for any frame and then for many acknowledgements.
  bool is_half_full() const { return size_ >= bytes_.size() / 2 || run_count_ >= runs_.size() / 2; }
  bool is_full() const {
    return size_ + kMaxPacketSize > bytes_.size() || run_count_ == runs_.size();
  }

  // Unless it is full: encode a packet here, and then add it.
  PacketRoom room() { return PacketRoom(&bytes_[size_], kMaxPacketSize); }
  // Sets the id in `headers`, and the packet's ICRC.
  void Add(UdpHeaders& headers, std::span<std::byte> packet, uint32_t destination_qp);

  // False if the socket is full. The rest then stays for the next call.
  bool Send(int socket);

 private:
  struct Run {
    bool Takes(const UdpHeaders& next, size_t packet_size, uint32_t qp) const;

    UdpHeaders headers;
    uint32_t destination_qp;
    size_t start;
    size_t size;
    uint16_t segment_size;
    uint16_t packets;
  };

  int SendRuns(int socket);
  void SendOneByOne(int socket, Run& run);

  WireBoard& board_;
  enum class Gso : uint8_t { kUntried, kWorks, kLacking } gso_ = Gso::kUntried;
  std::array<std::byte, 128 * 1024> bytes_;
  size_t size_ = 0;
  std::array<Run, 512> runs_;
  size_t run_count_ = 0;
  size_t runs_sent_ = 0;
};

class ReceiveBatch {
 public:
  using Visitor =
      absl::FunctionRef<void(const SocketAddress& from, std::span<const std::byte> packet)>;

  static constexpr size_t kSlots = 32;

  ReceiveBatch();
  ReceiveBatch(const ReceiveBatch&) = delete;
  ReceiveBatch& operator=(const ReceiveBatch&) = delete;

  // Takes up to `most` datagrams, and returns how many packets it has visited.
  size_t Receive(int socket, size_t most, Visitor visit);
  // Whether the last call, if it was for kSlots, has left the socket empty.
  bool has_caught_up() const { return filled_ < kSlots; }

 private:
  // For any datagram, since the kernel may join packets (GRO). The odd size spreads the slots over
  // the cache.
  static constexpr size_t kSlotSize = 65536 + 4096 + 64;

  struct Slot {
    SocketAddress from;
    iovec data;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control;
  };

  void Prepare(size_t index);

  // Its pages cost nothing until they are used.
  const std::unique_ptr<std::byte[]> bytes_;
  std::array<Slot, kSlots> slots_ = {};
  std::array<mmsghdr, kSlots> messages_ = {};
  size_t filled_ = 0;
};

}  // namespace fauxband::emu

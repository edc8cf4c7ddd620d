#include "emu/link/udp/batches.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "emu/link/udp/offloads.h"

namespace fauxband::emu {
namespace {

// The kernel's limits for one datagram with GSO.
constexpr size_t kSegmentsPerRun = 64;
constexpr size_t kMaxRunSize = 65000;
constexpr size_t kRunsPerCall = 32;

// Not through libc, whose calls sanitizers and our own checks would take for the program's.
int SendMessages(int socket, std::span<mmsghdr> messages) {
  return static_cast<int>(
      syscall(SYS_sendmmsg, socket, messages.data(), messages.size(), MSG_DONTWAIT));
}

int ReceiveMessages(int socket, std::span<mmsghdr> messages) {
  const absl::Cleanup keep_errno = [error = errno] { errno = error; };
  return static_cast<int>(
      syscall(SYS_recvmmsg, socket, messages.data(), messages.size(), MSG_DONTWAIT, nullptr));
}

msghdr MessageTo(SocketAddress& to, iovec& data) {
  return {.msg_name = to.get(), .msg_namelen = to.size(), .msg_iov = &data, .msg_iovlen = 1};
}

// A kernel that lacks it would ignore the request, and send one long datagram.
bool KnowsGso(int socket) {
  int segment_size = 0;
  socklen_t size = sizeof segment_size;
  return getsockopt(socket, SOL_UDP, UDP_SEGMENT, &segment_size, &size) == 0;
}

// The size of the packets that the kernel has joined into this datagram, or else its own.
size_t SegmentSizeOf(const mmsghdr& message) {
  const cmsghdr* header = CMSG_FIRSTHDR(&message.msg_hdr);
  int size = 0;
  if (header != nullptr && header->cmsg_level == SOL_UDP && header->cmsg_type == UDP_GRO)
    std::memcpy(&size, CMSG_DATA(header), sizeof size);
  return size > 0 ? size : message.msg_len;
}

}  // namespace

// Only the last may be shorter. MADs go by themselves, since each may be for another process.
bool SendBatch::Run::Takes(const UdpHeaders& next, size_t packet_size, uint32_t qp) const {
  return qp == destination_qp && qp != kGsiQp && packet_size <= segment_size &&
         size == size_t{packets} * segment_size && packets < kSegmentsPerRun &&
         size + packet_size <= kMaxRunSize && next.destination.SameHost(headers.destination);
}

void SendBatch::Add(UdpHeaders& headers, std::span<std::byte> packet, uint32_t destination_qp) {
  if (empty() || gso_ == Gso::kLacking ||
      !runs_[run_count_ - 1].Takes(headers, packet.size(), destination_qp)) {
    runs_[run_count_++] = {headers, destination_qp, size_, 0, static_cast<uint16_t>(packet.size()),
                           0};
  }
  Run& run = runs_[run_count_ - 1];
  headers.id = run.packets++;
  WriteIcrc(headers, packet);
  run.size += packet.size();
  size_ += packet.size();
}

bool SendBatch::Send(int socket) {
  const absl::Cleanup keep_errno = [error = errno] { errno = error; };
  if (gso_ == Gso::kUntried) gso_ = KnowsGso(socket) ? Gso::kWorks : Gso::kLacking;
  while (runs_sent_ < run_count_) {
    Run& next = runs_[runs_sent_];
    if (gso_ == Gso::kLacking && next.packets > 1) {
      SendOneByOne(socket, next);
      ++runs_sent_;
    } else if (const int sent = SendRuns(socket); sent > 0) {
      for (const size_t end = runs_sent_ + sent; runs_sent_ < end; ++runs_sent_)
        board_.sent.fetch_add(runs_[runs_sent_].packets, std::memory_order_relaxed);
    } else if (errno == EAGAIN) {
      return false;
    } else if (errno == EIO && next.packets > 1) {
      // The interface cannot make the checksums.
      gso_ = Gso::kLacking;
    } else {
      board_.Count(WireBoard::Drop::kUnsent, next.packets);
      ++runs_sent_;
    }
  }
  size_ = run_count_ = runs_sent_ = 0;
  return true;
}

int SendBatch::SendRuns(int socket) {
  struct Parts {
    iovec data;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(uint16_t))> control;
  };
  std::array<Parts, kRunsPerCall> parts;
  std::array<mmsghdr, kRunsPerCall> messages;
  const size_t count = gso_ == Gso::kWorks ? std::min(run_count_ - runs_sent_, kRunsPerCall) : 1;
  for (size_t index = 0; index < count; ++index) {
    Run& run = runs_[runs_sent_ + index];
    auto& [data, control] = parts[index] = {{&bytes_[run.start], run.size}};
    msghdr& message = (messages[index] = {MessageTo(run.headers.destination, data)}).msg_hdr;
    if (run.packets == 1) continue;
    const cmsghdr header = {.cmsg_len = CMSG_LEN(sizeof run.segment_size),
                            .cmsg_level = SOL_UDP,
                            .cmsg_type = UDP_SEGMENT};
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(control.data() + CMSG_LEN(0), &run.segment_size, sizeof run.segment_size);
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  return SendMessages(socket, std::span(messages).first(count));
}

// Each then has the id 0.
void SendBatch::SendOneByOne(int socket, Run& run) {
  for (size_t offset = 0; offset < run.size; offset += run.segment_size) {
    const std::span packet(&bytes_[run.start + offset],
                           std::min<size_t>(run.segment_size, run.size - offset));
    run.headers.id = 0;
    WriteIcrc(run.headers, packet);
    iovec data = {packet.data(), packet.size()};
    mmsghdr message = {MessageTo(run.headers.destination, data)};
    if (SendMessages(socket, {&message, 1}) == 1) {
      ++board_.sent;
    } else {
      board_.Count(WireBoard::Drop::kUnsent);
    }
  }
}

ReceiveBatch::ReceiveBatch()
    : bytes_(std::make_unique_for_overwrite<std::byte[]>(kSlots * kSlotSize)) {
  for (size_t index = 0; index < kSlots; ++index) Prepare(index);
}

void ReceiveBatch::Prepare(size_t index) {
  Slot& slot = slots_[index];
  slot.data = {&bytes_[index * kSlotSize], kSlotSize};
  messages_[index].msg_hdr = {.msg_name = slot.from.get(),
                              .msg_namelen = sizeof slot.from,
                              .msg_iov = &slot.data,
                              .msg_iovlen = 1,
                              .msg_control = slot.control.data(),
                              .msg_controllen = slot.control.size()};
}

size_t ReceiveBatch::Receive(int socket, size_t most, Visitor visit) {
  for (size_t index = 0; index < filled_; ++index) Prepare(index);
  filled_ = std::max(ReceiveMessages(socket, std::span(messages_).first(most)), 0);
  size_t packets = 0;
  for (size_t index = 0; index < filled_; ++index) {
    const size_t segment_size = SegmentSizeOf(messages_[index]);
    std::span<const std::byte> rest(&bytes_[index * kSlotSize], messages_[index].msg_len);
    do {
      const size_t size = std::min(segment_size, rest.size());
      visit(slots_[index].from, rest.first(size));
      rest = rest.subspan(size);
      ++packets;
    } while (!rest.empty());
  }
  return packets;
}

}  // namespace fauxband::emu

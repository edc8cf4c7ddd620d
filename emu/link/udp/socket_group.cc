#include "emu/link/udp/socket_group.h"

#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>

#include "emu/link/member.h"
#include "emu/link/udp/offloads.h"
#include "emu/wire/mad.h"
#include "emu/wire/udp.h"

namespace fauxband::emu {
namespace {

// The kernel lowers these to net.core.rmem_max and wmem_max.
constexpr int kBufferSize = 4 << 20;

bool SetOption(int socket, int level, int name, int value) {
  return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

constexpr sock_filter LoadField(uint16_t width, size_t offset) {
  return BPF_STMT(static_cast<uint16_t>(BPF_LD | BPF_ABS | width), static_cast<uint32_t>(offset));
}
constexpr sock_filter ShiftRight(uint32_t bits) {
  return BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, bits);
}
constexpr sock_filter Choose(SocketGroup::Index socket) {
  return BPF_STMT(BPF_RET | BPF_K, socket);
}
constexpr sock_filter Skip(uint32_t count) { return BPF_STMT(BPF_JMP | BPF_JA, count); }
template <typename T>
constexpr sock_filter SkipUnlessIs(T value, uint8_t count) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(value), 0, count);
}

// Leaves the block that a packet is for in the accumulator, or gives the packet to the gateway. A
// load beyond the packet's end does that too.
std::vector<sock_filter> FindBlock() {
  constexpr size_t kMad = kBthSize + 8;
  constexpr uint32_t kBlockBits = std::countr_zero(kQpBlockSize);
  using enum MadAttribute;
  return {
      LoadField(BPF_W, 4),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, kMulticastQp),
      SkipUnlessIs(kGsiQp, 15),
      // Only the gateway knows who listens, and it must answer a probe for a stopped process.
      LoadField(BPF_H, kMad + kMadAttributeOffset),
      SkipUnlessIs(kReq, 1),
      Choose(SocketGroup::kGateway),
      SkipUnlessIs(kSidrReq, 1),
      Choose(SocketGroup::kGateway),
      SkipUnlessIs(kProbe, 1),
      Choose(SocketGroup::kGateway),
      SkipUnlessIs(kProbeEcho, 2),
      LoadField(BPF_W, kMad + kProbedQpOffset),
      Skip(5),
      // The other messages have our connection's id.
      SkipUnlessIs(kSidrRep, 2),
      LoadField(BPF_W, kMad + kSidrRequestIdOffset),
      Skip(1),
      LoadField(BPF_W, kMad + kRemoteCommIdOffset),
      ShiftRight(kCommIdBits - kBlockBits),
      // Now it holds a QP number.
      ShiftRight(kBlockBits),
  };
}

absl::Status CannotBind(const SocketAddress& address) {
  const std::string host = address.WithPort(0).ToString();
  if (errno == EADDRINUSE) {
    return ErrnoError(
        EADDRINUSE,
        "UDP port %d of %s is held, by another run or by soft-RoCE. Put all that share "
        "the address in one run, or give each run an address of its own. Soft-RoCE "
        "holds the port of every address: unload rdma_rxe, or use another network namespace",
        kRocePort, host);
  }
  if (errno == EADDRNOTAVAIL) {
    return ErrnoError(EADDRNOTAVAIL,
                      "%s cannot be used yet; wait until `ip address` no longer calls it tentative",
                      host);
  }
  return LastSystemError(absl::StrFormat("cannot open UDP port %d of %s", kRocePort, host));
}

}  // namespace

absl::StatusOr<SocketGroup> SocketGroup::Open(const WireSpec& spec) {
  SocketGroup group(spec.SocketAddressOf(spec.subnet.address()));
  FAUX_RETURN_IF_ERROR(group.Add());
  // It takes a second socket to make a group.
  FAUX_RETURN_IF_ERROR(group.Add());
  if (!group.Update())
    return LastSystemError(
        "this kernel cannot steer packets to sockets (SO_ATTACH_REUSEPORT_CBPF)");
  return group;
}

absl::Status SocketGroup::Add() {
  UniqueFd added(::socket(address_.family(), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int fd = added.get();
  // With DF, and not connected, a socket's datagrams have the id 0. Adapters send no UDP checksum.
  const bool is_set = address_.family() == AF_INET
                          ? SetOption(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
                          : SetOption(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO) &&
                                SetOption(fd, SOL_UDP, UDP_NO_CHECK6_RX, 1);
  // The first is bound before it may share the port, so that it cannot join another run's group.
  const bool is_first = sockets_.empty();
  if (!is_set || !SetOption(fd, SOL_SOCKET, SO_RCVBUF, kBufferSize) ||
      !SetOption(fd, SOL_SOCKET, SO_SNDBUF, kBufferSize) ||
      !SetOption(fd, SOL_SOCKET, SO_REUSEPORT, is_first ? 0 : 1) ||
      bind(fd, address_.get(), address_.size()) != 0 ||
      !SetOption(fd, SOL_SOCKET, SO_REUSEPORT, 1)) {
    return CannotBind(address_);
  }
  if (!is_first) spare_.push_back(sockets_.size());
  sockets_.push_back(std::move(added));
  return absl::OkStatus();
}

absl::StatusOr<SocketGroup::Index> SocketGroup::Take() {
  if (spare_.empty()) FAUX_RETURN_IF_ERROR(Add());
  const Index index = spare_.back();
  spare_.pop_back();
  while (recv(socket(index), nullptr, 0, 0) >= 0) {
  }
  return index;
}

void SocketGroup::GiveBack(Index index) {
  std::erase_if(by_block_, [index](const auto& entry) { return entry.second == index; });
  spare_.push_back(index);
  Update();
}

void SocketGroup::Steer(uint32_t block, Index index) {
  by_block_[block] = index;
  Update();
}

std::optional<SocketGroup::Index> SocketGroup::Find(uint32_t block) const {
  const auto after = by_block_.upper_bound(block);
  if (after == by_block_.begin() || block - std::prev(after)->first >= kBlocksPerStride)
    return std::nullopt;
  return std::prev(after)->second;
}

bool SocketGroup::Update() const {
  // The kernel joins packets before it steers them, and would give all to the first one's process.
  const bool may_join_packets = sockets_.size() - spare_.size() <= 2;
  for (const UniqueFd& each : sockets_)
    SetOption(each.get(), SOL_UDP, UDP_GRO, may_join_packets ? 1 : 0);

  std::vector<sock_filter> program = FindBlock();
  const size_t table_start = program.size();
  Index current = kGateway;
  const auto change_at = [&](uint32_t block, Index next) {
    if (next == current) return;
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, block, 1, 0));
    program.push_back(Choose(std::exchange(current, next)));
  };
  for (auto entry = by_block_.begin(); entry != by_block_.end(); ++entry) {
    const uint32_t end = entry->first + kBlocksPerStride;
    change_at(entry->first, entry->second);
    if (std::next(entry) == by_block_.end() || std::next(entry)->first > end)
      change_at(end, kGateway);
  }
  for (size_t changes =
           std::min<size_t>(program.size() - table_start, BPF_MAXINSNS - table_start - 1) / 2;
       ; changes /= 2) {
    program.resize(table_start + 2 * changes);
    program.push_back(Choose(kGateway));
    const sock_fprog filter = {static_cast<uint16_t>(program.size()), program.data()};
    if (setsockopt(socket(kGateway), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &filter,
                   sizeof filter) == 0)
      return true;
    if (changes == 0) return false;
  }
}

uint32_t OverrunsOf(int socket) {
  std::array<uint32_t, SK_MEMINFO_VARS> figures = {};
  socklen_t size = sizeof figures;
  getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
  return figures[SK_MEMINFO_DROPS];
}

}  // namespace fauxband::emu

// Keeps the run's sockets free of chance: ports that the kernel would pick at random, TCP's real
// timers, and peers outside the run.

#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/split_mix.h"
#include "lockstep/family.h"
#include "lockstep/outside.h"
#include "lockstep/thread.h"

namespace fauxband::lockstep {

class Sockets {
 public:
  Sockets(Family& family, Outside& outside, uint64_t seed);

  // Whether the command has a network of its own. The supervisor stays in the machine's.
  void set_has_own_network(bool has_own) { has_own_network_ = has_own; }
  // If so, a packet may still be held by a real timer.
  bool may_have_packet_under_way() const { return !has_own_network_ && has_used_tcp_; }

  // For the calls that never wait. Nothing if it is none of them.
  std::optional<Effect> Handle(Thread& thread, const Call& call);
  // At the entry to one that may wait, and after it has returned `result`.
  void Before(Thread& thread, const Call& call);
  void After(Thread& thread, const Call& call, int64_t result);
  // SO_RCVTIMEO or SO_SNDTIMEO, or kNever.
  Time TimeoutOf(const FileId& socket, int option) const;

  // Of the level SOL_SOCKET. Nothing if `fd` is no socket.
  static std::optional<int> OptionOf(Thread& thread, int fd, int option);

 private:
  static sockaddr_storage NameOf(Thread& thread, int fd);
  int64_t BindToNextPort(Thread& thread, int fd, sockaddr_storage address);
  void BindIfUnbound(Thread& thread, int fd);
  bool IsOutside(const sockaddr_storage& address, int type) const;
  static void MoveOutside(Thread& thread, int fd, int family, int type);
  void NoteConnectionOutside(Thread& thread, int fd, const std::string& peer);
  void CheckUnixPeer(Thread& thread, const Call& call);
  void NoteTimeout(Thread& thread, const Call& call);

  Family& family_;
  Outside& outside_;
  bool has_own_network_ = false;
  bool has_used_tcp_ = false;
  uint64_t next_port_;
  std::set<uint16_t> bound_ports_;
  // Those that are in the machine's network though the command is not.
  std::set<FileId> moved_;
  std::map<std::pair<FileId, int>, Time> timeouts_;
};

}  // namespace fauxband::lockstep

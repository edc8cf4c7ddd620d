#include "lockstep/sockets.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "lockstep/call_numbers.h"
#include "lockstep/clocks.h"

namespace fauxband::lockstep {
namespace {

// Linux's usual range.
constexpr uint16_t kFirstEphemeralPort = 32768;
constexpr uint16_t kEphemeralPorts = 28232;

bool IsInternet(const sockaddr_storage& address) {
  return address.ss_family == AF_INET || address.ss_family == AF_INET6;
}

socklen_t SizeOf(const sockaddr_storage& address) {
  return address.ss_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

// Both families have it at the same place.
in_port_t& PortIn(sockaddr_storage& address) {
  return reinterpret_cast<sockaddr_in&>(address).sin_port;
}

uint16_t PortOf(sockaddr_storage address) { return ntohs(PortIn(address)); }

sockaddr_storage AddressAt(const Thread& thread, uint64_t place, uint64_t size) {
  sockaddr_storage address = {};
  const std::string bytes =
      thread.memory().Read(place, std::min<size_t>(static_cast<socklen_t>(size), sizeof address));
  std::memcpy(&address, bytes.data(), bytes.size());
  return address;
}

std::string Describe(const sockaddr_storage& address) {
  std::array<char, NI_MAXHOST> host = {};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), SizeOf(address), host.data(),
              host.size(), nullptr, 0, NI_NUMERICHOST);
  return absl::StrCat(host.data(), " port ", PortOf(address));
}

bool IsOfThisMachine(sockaddr_storage address) {
  PortIn(address) = 0;
  const UniqueFd probe(socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return bind(probe.get(), reinterpret_cast<sockaddr*>(&address), SizeOf(address)) == 0;
}

// /proc/net/tcp would take the kernel through all its connections, which is slow even with none.
bool MachineHasServerAt(uint16_t port, int type) {
  const UniqueFd diagnosis(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  for (const uint8_t family : {AF_INET, AF_INET6}) {
    struct {
      nlmsghdr header;
      inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = family,
         .sdiag_protocol = static_cast<uint8_t>(type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP),
         .idiag_states = 1U << (type == SOCK_STREAM ? TCP_LISTEN : TCP_CLOSE),
         .id = {.idiag_sport = htons(port)}}};
    // With no such socket, the first reply says that the list is over.
    nlmsghdr reply = {};
    if (send(diagnosis.get(), &request, sizeof request, 0) < 0 ||
        TEMP_FAILURE_RETRY(recv(diagnosis.get(), &reply, sizeof reply, 0)) < 0)
      return false;
    if (reply.nlmsg_type == SOCK_DIAG_BY_FAMILY) return true;
  }
  return false;
}

// A message that carries one descriptor, laid out to be at `address`.
struct Parcel {
  explicit Parcel(uint64_t address) {
    const auto place = [&](size_t offset) { return reinterpret_cast<void*>(address + offset); };
    header = {.msg_control = place(offsetof(Parcel, control)), .msg_controllen = sizeof control};
  }

  msghdr header;
  struct {
    // As cmsghdr, which ends in an array of no size.
    size_t size = CMSG_LEN(sizeof(int));
    int level = SOL_SOCKET;
    int type = SCM_RIGHTS;
    int fd = -1;
  } control;
};

}  // namespace

Sockets::Sockets(Family& family, Outside& outside, uint64_t seed)
    : family_(family), outside_(outside), next_port_(Mix(seed) % kEphemeralPorts) {}

std::optional<int> Sockets::OptionOf(Thread& thread, int fd, int option) {
  const uint64_t size = thread.tracee.scratch();
  const uint64_t value = size + sizeof(uint64_t);
  thread.memory().Put(size, socklen_t{sizeof(int)});
  if (thread.Inject(Call::Of(SYS_getsockopt, fd, SOL_SOCKET, option, value, size)) != 0)
    return std::nullopt;
  return thread.memory().Get<int>(value);
}

sockaddr_storage Sockets::NameOf(Thread& thread, int fd) {
  const uint64_t size = thread.tracee.scratch();
  const uint64_t name = size + sizeof(uint64_t);
  thread.memory().Put(size, socklen_t{sizeof(sockaddr_in6)});
  if (thread.Inject(Call::Of(SYS_getsockname, fd, name, size)) != 0) return {};
  return AddressAt(thread, name, sizeof(sockaddr_in6));
}

// Ports

int64_t Sockets::BindToNextPort(Thread& thread, int fd, sockaddr_storage address) {
  int64_t result = -EADDRINUSE;
  for (int tries = 0; tries < kEphemeralPorts && result == -EADDRINUSE; ++tries) {
    PortIn(address) = htons(kFirstEphemeralPort + next_port_++ % kEphemeralPorts);
    thread.memory().Put(thread.tracee.scratch(), address);
    result = thread.Inject(Call::Of(SYS_bind, fd, thread.tracee.scratch(), SizeOf(address)));
  }
  return result;
}

// In the machine's network the kernel must choose, since other programs have ports there.
void Sockets::BindIfUnbound(Thread& thread, int fd) {
  if (!has_own_network_) return;
  const sockaddr_storage name = NameOf(thread, fd);
  if (IsInternet(name) && PortOf(name) == 0) BindToNextPort(thread, fd, name);
}

std::optional<Effect> Sockets::Handle(Thread& thread, const Call& call) {
  const int fd = call.Int(0);
  switch (call.number) {
    case SYS_socket: {
      thread.tracee.Finish();
      const bool is_tcp = (call.Int(0) == AF_INET || call.Int(0) == AF_INET6) &&
                          (call.Int(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
      has_used_tcp_ |= is_tcp;
      if (!is_tcp || has_own_network_ || thread.tracee.result() < 0) return Effect::kNone;
      // Nagle's algorithm would hold data back until an ACK that a real timer sends.
      const uint64_t yes = thread.tracee.scratch();
      thread.memory().Put(yes, 1);
      thread.Inject(Call::Of(SYS_setsockopt, thread.tracee.result(), IPPROTO_TCP, TCP_NODELAY, yes,
                             sizeof(int)));
      return Effect::kNone;
    }
    case SYS_setsockopt:
      thread.tracee.Finish();
      if (thread.tracee.result() == 0) NoteTimeout(thread, call);
      return Effect::kNone;
    case SYS_bind: {
      const sockaddr_storage address = AddressAt(thread, call[1], call[2]);
      const bool needs_port = has_own_network_ && IsInternet(address) && PortOf(address) == 0 &&
                              static_cast<socklen_t>(call[2]) >= SizeOf(address);
      needs_port ? thread.tracee.Answer(BindToNextPort(thread, fd, address))
                 : thread.tracee.Finish();
      if (!IsInternet(address)) return Effect::kProgress;
      break;
    }
    case SYS_listen:
      BindIfUnbound(thread, fd);
      thread.tracee.Finish();
      break;
    default:
      return std::nullopt;
  }
  if (const sockaddr_storage name = NameOf(thread, fd); IsInternet(name))
    bound_ports_.insert(PortOf(name));
  return Effect::kProgress;
}

// Peers outside the run

bool Sockets::IsOutside(const sockaddr_storage& address, int type) const {
  if (!IsOfThisMachine(address)) return true;
  return !bound_ports_.contains(PortOf(address)) && MachineHasServerAt(PortOf(address), type);
}

// Puts a socket of the machine's network in the place of `fd`.
void Sockets::MoveOutside(Thread& thread, int fd, int family, int type) {
  const UniqueFd inside = thread.process->Borrow(fd);
  const UniqueFd outside(socket(family, type | SOCK_CLOEXEC, 0));
  const uint64_t scratch = thread.tracee.scratch();
  if (!inside.valid() || !outside.valid() ||
      thread.Inject(Call::Of(SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0, scratch)) != 0)
    return;
  fcntl(outside.get(), F_SETFL, fcntl(inside.get(), F_GETFL));
  const auto ends = thread.memory().Get<std::array<int, 2>>(scratch).value_or(std::array{-1, -1});
  Parcel sent(0);
  sent.header.msg_control = &sent.control;
  sent.control.fd = outside.get();
  thread.memory().Put(scratch, Parcel(scratch));
  if (sendmsg(thread.process->Borrow(ends[0]).get(), &sent.header, 0) == 0 &&
      thread.Inject(Call::Of(SYS_recvmsg, ends[1], scratch, MSG_DONTWAIT)) == 0) {
    const int received =
        thread.memory().Get<int>(scratch + offsetof(Parcel, control.fd)).value_or(-1);
    const bool closes_on_exec = thread.Inject(Call::Of(SYS_fcntl, fd, F_GETFD)) == FD_CLOEXEC;
    thread.Inject(Call::Of(SYS_dup3, received, fd, closes_on_exec ? O_CLOEXEC : 0));
    thread.Inject(Call::Of(SYS_close, received));
  }
  for (const int end : ends) thread.Inject(Call::Of(SYS_close, end));
}

void Sockets::NoteConnectionOutside(Thread& thread, int fd, const std::string& peer) {
  outside_.AddSocket(thread.process->Borrow(fd));
  outside_.NoteChance(thread, absl::StrCat("connected to ", peer, ", which is outside the run"));
}

void Sockets::Before(Thread& thread, const Call& call) {
  const int fd = call.Int(0);
  if (call.number == SYS_sendto && call[4] != 0) BindIfUnbound(thread, fd);
  if (call.number != SYS_connect) return;
  const sockaddr_storage address = AddressAt(thread, call[1], call[2]);
  if (!IsInternet(address)) return;
  const int type = OptionOf(thread, fd, SO_TYPE).value_or(0);
  if (!IsOutside(address, type)) return BindIfUnbound(thread, fd);
  // A program may call connect again to learn how the first call has ended.
  if (has_own_network_ && moved_.insert(outside_.Identify(thread, fd).id).second) {
    MoveOutside(thread, fd, address.ss_family, type);
    moved_.insert(outside_.Identify(thread, fd).id);
  }
  NoteConnectionOutside(thread, fd, Describe(address));
}

void Sockets::CheckUnixPeer(Thread& thread, const Call& call) {
  const sockaddr_storage address = AddressAt(thread, call[1], call[2]);
  if (address.ss_family != AF_UNIX) return;
  // The pid comes first, and is 0 for a datagram socket as well as for one in an outer namespace.
  const pid_t peer = OptionOf(thread, call.Int(0), SO_PEERCRED).value_or(0);
  if (family_.BirthOf(peer).has_value() || OptionOf(thread, call.Int(0), SO_TYPE) == SOCK_DGRAM)
    return;
  const char* const path = reinterpret_cast<const sockaddr_un&>(address).sun_path;
  NoteConnectionOutside(thread, call.Int(0), path[0] != '\0' ? path : absl::StrCat("@", path + 1));
}

void Sockets::After(Thread& thread, const Call& call, int64_t result) {
  if (call.number == SYS_connect && result == 0) CheckUnixPeer(thread, call);
  if ((call.number != SYS_accept && call.number != SYS_accept4) || result < 0 || timeouts_.empty())
    return;
  const FileId listener = outside_.Identify(thread, call.Int(0)).id;
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    if (const Time timeout = TimeoutOf(listener, option); timeout != kNever)
      timeouts_[{outside_.Identify(thread, static_cast<int>(result)).id, option}] = timeout;
  }
}

// Timeouts

void Sockets::NoteTimeout(Thread& thread, const Call& call) {
  const int option = call.Int(2);
  if (call.Int(1) != SOL_SOCKET || (option != SO_RCVTIMEO && option != SO_SNDTIMEO)) return;
  const Time timeout =
      TimeOf(thread.memory().Get<timeval>(call[3]).value_or(timeval{})).value_or(Time());
  timeouts_[{outside_.Identify(thread, call.Int(0)).id, option}] =
      timeout > Time() ? timeout : kNever;
}

Time Sockets::TimeoutOf(const FileId& socket, int option) const {
  const auto found = timeouts_.find({socket, option});
  return found != timeouts_.end() ? found->second : kNever;
}

}  // namespace fauxband::lockstep

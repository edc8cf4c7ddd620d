// The gateway's life, and its processes.

#include "emu/link/udp/gateway.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/os.h"
#include "emu/link/hello.h"
#include "emu/link/udp/control.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Gateway>> Gateway::Open(const WireSpec& spec,
                                                       const std::string& fabric,
                                                       const FabricFolder& folder) {
  FAUX_ASSIGN_OR_RETURN(SocketGroup sockets, SocketGroup::Open(spec));
  if (ConnectTo(folder.SocketOf(kGatewayNumber)).ok()) {
    return ErrnoError(
        EADDRINUSE,
        "another run has put the fabric in %s on the wire; give each address a fabric of its own",
        fabric);
  }
  folder.RemoveSocket(kGatewayNumber);
  FAUX_ASSIGN_OR_RETURN(UniqueFd listener, ListenAt(folder.SocketOf(kGatewayNumber)));
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<WireBoard> board, WireBoard::Create(fabric, spec.subnet));
  std::unique_ptr<Gateway> self(new Gateway(spec, fabric, folder, std::move(sockets),
                                            std::move(board), std::move(listener),
                                            UniqueFd(epoll_create1(EPOLL_CLOEXEC))));
  // Edge-triggered, so that a process which cannot be accepted yet does not keep it busy.
  if (self->Watch(self->listener_.get(), EPOLLIN | EPOLLET) &&
      self->Watch(self->sockets_.socket(SocketGroup::kGateway), EPOLLIN)) {
    return self;
  }
  return LastSystemError("cannot watch the wire");
}

Gateway::Gateway(const WireSpec& spec, std::string fabric, const FabricFolder& folder,
                 SocketGroup sockets, std::shared_ptr<WireBoard> board, UniqueFd listener,
                 UniqueFd epoll)
    : fabric_(std::move(fabric)),
      folder_(folder),
      sockets_(std::move(sockets)),
      endpoint_(spec, std::move(board)),
      listener_(std::move(listener)),
      epoll_(std::move(epoll)) {}

bool Gateway::Watch(int fd, uint32_t events) const {
  epoll_event event = {.events = events, .data = {.fd = fd}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
}

void Gateway::Serve(int stop, Hooks hooks) {
  hooks_ = std::move(hooks);
  if (hooks_.tap) {
    endpoint_.set_tap([this](const UdpHeaders& headers, std::span<const std::byte> packet) {
      if (headers.source.SameHost(endpoint_.board().subnet.address()))
        return hooks_.tap(headers, packet);
      untapped_ = headers;
    });
  }
  for (bool goes_on = Watch(stop, EPOLLIN | EPOLLONESHOT); goes_on;) goes_on = WaitAndServe(stop);
  folder_.RemoveSocket(kGatewayNumber);
  WireBoard::Remove(fabric_);
  // Those that outlive the run lose the wire.
  while (!processes_.empty()) Lose(processes_.begin()->first);
  while (teardowns_.is_urgent()) WaitAndServe(stop);
}

// False if `stop` is readable.
bool Gateway::WaitAndServe(int stop) {
  const int socket = sockets_.socket(SocketGroup::kGateway);
  std::array<pollfd, 2> watched = {
      {{.fd = epoll_.get(), .events = POLLIN},
       {.fd = endpoint_.outgoing().empty() ? -1 : socket, .events = POLLOUT}}};
  PollUntil(watched, teardowns_.next_due());
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  bool goes_on = true;
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int fd = event.data.fd;
    goes_on &= fd != stop;
    if (fd == listener_.get()) AcceptProcesses();
    if (const auto process = processes_.find(fd); process != processes_.end())
      Listen(process->second);
    if (fd != socket) continue;
    incoming_.Receive(socket, ReceiveBatch::kSlots, std::bind_front(&Gateway::OnPacket, this));
    const uint32_t overruns = OverrunsOf(socket);
    endpoint_.board().Count(WireBoard::Drop::kOverrun,
                            overruns - std::exchange(overruns_, overruns));
  }
  teardowns_.SendDue(MonotonicNow(), [this](const Teardown& teardown) {
    Send({MadHeader(kWirePort, kGsiQp, kAnyRemotePort, kGsiQp), BytesOf(teardown.message)},
         teardown.to);
  });
  endpoint_.outgoing().Send(socket);
  return goes_on;
}

void Gateway::AcceptProcesses() {
  for (;;) {
    UniqueFd control(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!control.valid()) return;
    const int fd = control.get();
    if (Watch(fd, EPOLLIN))
      processes_[fd] = {.control = std::move(control), .since = MonotonicNow()};
  }
}

void Gateway::Listen(Process& process) {
  const int control = process.control.get();
  if (!process.socket.has_value()) {
    const absl::Status greeted = Greet(process);
    if (greeted.ok() || ErrnoOf(greeted) == EAGAIN) return;
    if (ErrnoOf(greeted) != ECONNRESET && ErrnoOf(greeted) != ECONNREFUSED)
      Report(absl::StrFormat("cannot put another process on the wire: %s", greeted.message()));
  } else {
    uint32_t block = 0;
    const ssize_t size = recv(control, &block, sizeof block, 0);
    if (size < 0 && errno == EAGAIN) return;
    if (size == sizeof block && block >= kFirstQpBlock && block <= kLastQpBlock)
      return sockets_.Steer(block, *process.socket);
  }
  Lose(control);
  // There may have been no descriptor for it.
  AcceptProcesses();
}

absl::Status Gateway::Greet(Process& process) {
  FAUX_ASSIGN_OR_RETURN(Hello hello, PeekAtHello(process.control.get(), geteuid()));
  const uint32_t block = hello.greeting.sender.management_qp / kQpBlockSize;
  if (hello.greeting.purpose != Greeting::Purpose::kLink || block < kFirstQpBlock ||
      block > kLastQpBlock)
    return ErrnoError(EPROTO, "its hello is malformed");
  DropHello(process.control.get());
  FAUX_ASSIGN_OR_RETURN(const SocketGroup::Index socket, sockets_.Take());
  process.socket = socket;
  process.teardowns = std::move(hello.file);
  by_socket_[socket] = &process;
  sockets_.Steer(block, socket);
  return SendHello(process.control.get(), {Greeting::Purpose::kLink}, sockets_.socket(socket));
}

void Gateway::Lose(int control) {
  const auto lost = processes_.extract(control);
  const Process& process = lost.mapped();
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, control, nullptr);
  if (!process.socket.has_value()) return;
  by_socket_.erase(*process.socket);
  sockets_.GiveBack(*process.socket);
  // A host that has lost its power tells nobody.
  if (!hooks_.has_crashed || !hooks_.has_crashed(process.since))
    teardowns_.AddAll(process.teardowns.get(), MonotonicNow());
}

}  // namespace fauxband::emu

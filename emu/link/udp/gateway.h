#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>

#include "base/status.h"
#include "base/time.h"
#include "base/unique_fd.h"
#include "emu/link/folder.h"
#include "emu/link/udp/endpoint.h"
#include "emu/link/udp/socket_group.h"
#include "emu/link/udp/teardowns.h"

namespace fauxband::emu {

// Does for the processes on one address of the wire what a kernel would. It holds port 4791, gives
// each process a socket there, finds the listener for a connection request, and speaks for those
// that are stopped or dead. Data does not pass through it. Not thread-safe.
class Gateway {
 public:
  // How it learns of fault rules, and shows its packets to a capture. Each may be null.
  struct Hooks {
    // Whether an outage cuts the port from the wire now.
    std::function<bool()> is_cut;
    std::function<bool(Time since)> has_crashed;
    WireEndpoint::Tap tap;
  };

  // `folder` is that of `fabric`, and must outlive it.
  static absl::StatusOr<std::unique_ptr<Gateway>> Open(const WireSpec& spec,
                                                       const std::string& fabric,
                                                       const FabricFolder& folder);

  // Returns soon after `stop` has become readable, and removes its files. May be called in a child.
  void Serve(int stop, Hooks hooks);

 private:
  struct Process {
    UniqueFd control;
    // Nothing until its hello has come.
    std::optional<SocketGroup::Index> socket;
    UniqueFd teardowns;
    Time since;
  };
  // The requester's address and its connection's id.
  using RequestKey = std::tuple<uint64_t, uint64_t, uint32_t>;

  static constexpr size_t kRequestsRemembered = 16384;

  Gateway(const WireSpec& spec, std::string fabric, const FabricFolder& folder, SocketGroup sockets,
          std::shared_ptr<WireBoard> board, UniqueFd listener, UniqueFd epoll);

  bool Watch(int fd, uint32_t events) const;
  bool WaitAndServe(int stop);
  void AcceptProcesses();
  void Listen(Process& process);
  absl::Status Greet(Process& process);
  void Lose(int control);

  void OnPacket(const SocketAddress& from, std::span<const std::byte> packet);
  const Process* FindProcess(const SocketAddress& from, const Frame& frame);
  std::optional<uint32_t> FindListenerBlock(const Message& request) const;
  void Forward(const Process& process, const SocketAddress& from,
               std::span<const std::byte> packet);
  void AnswerMessage(const SocketAddress& from, const Message& message);
  void Send(const Frame& frame, const SocketAddress& to);
  bool IsCut();

  const std::string fabric_;
  const FabricFolder& folder_;
  SocketGroup sockets_;
  WireEndpoint endpoint_;
  ReceiveBatch incoming_;
  const UniqueFd listener_;
  const UniqueFd epoll_;
  Hooks hooks_;

  // By their control sockets.
  std::map<int, Process> processes_;
  std::map<SocketGroup::Index, const Process*> by_socket_;
  // The block that each of the last requests went to. A repeat must follow it, even if its listener
  // has been closed since.
  std::map<RequestKey, uint32_t> requests_;
  std::deque<RequestKey> request_order_;
  TeardownQueue teardowns_;

  // The packet in hand, for the tap. A process shows those that it is given itself.
  std::optional<UdpHeaders> untapped_;
  uint32_t overruns_ = 0;
  bool is_cut_ = false;
  Time next_look_at_outages_ = {};
};

}  // namespace fauxband::emu

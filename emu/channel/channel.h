// Channels: queue pairs that are ready for use when made. Include this for the whole API, which
// docs/channels.md describes.
//
// Const functions are thread-safe. A channel that was freed or moved from may only be destroyed or
// assigned to.

#pragma once

#include "emu/channel/destination.h"
#include "emu/channel/device.h"
#include "emu/channel/memory.h"
#include "emu/channel/queues.h"
#include "emu/channel/work.h"

namespace fauxband::emu {

// The defaults fit every built-in profile.
struct ChannelSpec {
  // Where one is left out, the channel gets a queue of its own.
  std::optional<Completions> sends;
  std::optional<Completions> receives;
  std::optional<SharedReceives> shared_receives;
  uint32_t send_depth = 16;
  uint32_t receive_depth = 16;
  uint32_t max_segments = 2;
  uint32_t max_inline_data = 16;
  bool signal_all = false;
  uint8_t port = 1;
  uint16_t pkey_index = 0;
  // RC and UC only: what the peer may do.
  unsigned access = kAllRemoteAccess;
  // UD only.
  uint32_t qkey = 0x11111111;
};

// What Modify changes. It keeps what is left out.
struct Depths {
  std::optional<uint32_t> send;
  std::optional<uint32_t> receive;
};

class Channel {
 public:
  Channel(Channel&&) = default;
  Channel& operator=(Channel&&) = default;

  const Device& device() const { return device_; }
  const Completions& sends() const { return *spec_.sends; }
  const Completions& receives() const { return *spec_.receives; }
  const std::optional<SharedReceives>& shared_receives() const { return spec_.shared_receives; }
  uint32_t number() const { return qp_->number(); }
  Endpoint endpoint() const { return {port().id(), number(), Query().qkey}; }
  ibv_qp_attr Query() const;
  ibv_qp_state state() const { return Query().qp_state; }
  // In words, why the channel went to ERR or SQE by itself. Empty if it has not.
  std::string failure() const;
  std::vector<ibv_event_type> TakeEvents() const { return events_.Take(device_); }

  void* context() const { return context_; }
  void set_context(void* context) { context_ = context; }

  absl::Status Post(Work work) const;
  absl::Status PostReceive(Segments segments, uint64_t id = 0) const;

  // Goes to ERR, which flushes all work. This and Free are EISCONN from Connect until Close.
  absl::Status Flush() const;
  // The destructor does this too, in any state.
  absl::Status Free();

  // As ibv_modify_qp, for the states and attributes that nothing else here reaches.
  absl::Status ModifyQp(const ibv_qp_attr& attributes, int mask) const;

 protected:
  const DevicePort& port() const;
  explicit Channel(Device device) : device_(std::move(device)) {}
  ~Channel() = default;

  // Makes the QP, in RESET.
  absl::Status Allocate(ibv_qp_type type, const ChannelSpec& spec,
                        std::optional<uint32_t> number = std::nullopt);
  ChannelSpec SpecOfClone(bool use_shared_receives) const;
  // Does both or neither.
  absl::Status Change(const Depths& depths, const QpChange& change) const;
  absl::Status CheckClosed() const;

  // The emulator's lock must be held to use it, except for its number and type.
  QueuePair& qp() const { return *qp_; }
  void set_open(bool open) { open_ = open; }

 private:
  Device device_;
  // As it was made, with both CQs.
  ChannelSpec spec_;
  EventLog events_;
  std::shared_ptr<QueuePair> qp_;
  bool open_ = false;
  void* context_ = nullptr;
};

// The terms of a connection. UC uses only the first two.
struct LinkSpec {
  // By default the port's.
  std::optional<ibv_mtu> mtu;
  // The first PSN, in both directions.
  uint32_t psn = 0;
  uint8_t timeout = 14;
  uint8_t retry_count = 7;
  uint8_t rnr_retry = 7;
  uint8_t min_rnr_timer = 12;
  // How many reads and atomics may be in flight, and be served. By default the device's limits.
  std::optional<uint8_t> reads_out;
  std::optional<uint8_t> reads_in;
};

// An RC or UC channel. It starts in INIT, where it takes receives.
class ConnectedChannel : public Channel {
 public:
  struct Changes {
    Depths depths;
    std::optional<unsigned> access;
    std::optional<uint8_t> min_rnr_timer;
    // A channel in RTS first finishes the sends that it has started.
    std::optional<ibv_ah_attr> path;
    std::optional<uint8_t> timeout;
    std::optional<uint8_t> retry_count;
    std::optional<uint8_t> rnr_retry;
    std::optional<uint8_t> reads_out;
    std::optional<uint8_t> reads_in;
  };

  static absl::StatusOr<ConnectedChannel> Create(const Device& device, const ChannelSpec& spec = {},
                                                 ibv_qp_type type = IBV_QPT_RC);
  // Has this one's queues, sizes, partition and rights, and not its connection.
  absl::StatusOr<ConnectedChannel> Clone(bool use_shared_receives = true) const;

  // Takes this end to RTS, and contacts nobody. A failure changes nothing.
  absl::Status ConnectTo(const Endpoint& peer, const LinkSpec& link = {});
  // Both ends. A failure changes nothing.
  absl::Status Connect(ConnectedChannel& peer, const LinkSpec& link = {});
  // Ends this side of the connection, and flushes.
  absl::Status Close();

  // Keeps the state. A failure changes nothing.
  absl::Status Modify(const Changes& changes);

 private:
  using Channel::Channel;

  absl::StatusOr<std::array<QpChange, 2>> StepsTo(const Endpoint& peer, const LinkSpec& link) const;
};

// A UD channel. It starts in RTS.
class DatagramChannel : public Channel {
 public:
  struct Changes {
    Depths depths;
    std::optional<uint32_t> qkey;
  };

  static absl::StatusOr<DatagramChannel> Create(const Device& device, const ChannelSpec& spec = {});
  // All or none. There must be a power of two of them: their numbers run on from a multiple of it.
  static absl::StatusOr<std::vector<DatagramChannel>> CreateRange(
      const Device& device, const std::vector<ChannelSpec>& specs);
  // Has this one's queues, sizes, partition and Q_Key.
  absl::StatusOr<DatagramChannel> Clone(bool use_shared_receives = true) const;

  // Keeps the state. A failure changes nothing.
  absl::Status Modify(const Changes& changes);
  absl::Status AdoptQkey(const Destination& from) { return Modify({.qkey = from.Query().qkey}); }
  // Returns to RTS after a failed send.
  absl::Status Recover() const;

  // Leads to the sender of a datagram. `received` is where its receive begins. A `qkey` of 0 means
  // this channel's own.
  absl::StatusOr<Destination> ReplyDestination(const ibv_wc& completion,
                                               std::span<const std::byte> received,
                                               uint32_t qkey = 0) const;

  absl::Status Join(const MulticastGroup& group) const;
  absl::Status Leave(const MulticastGroup& group) const;

 private:
  using Channel::Channel;

  static absl::StatusOr<DatagramChannel> Create(const Device& device, const ChannelSpec& spec,
                                                std::optional<uint32_t> number);
};

}  // namespace fauxband::emu

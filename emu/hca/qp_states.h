// QP-1: which changes of state are legal, and with which attributes.

#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>

#include "base/status.h"

namespace fauxband::emu {

class Adapter;

// What a QP does in a state (QP-2, QP-3, QP-5).
struct QpStateTraits {
  bool takes_packets = false;
  // Whether sends may be posted.
  bool takes_sends = false;
  // Whether the requester works on what it has started.
  bool transmits = false;
  // Whether sends complete at once with WR_FLUSH_ERR.
  bool flushes_sends = false;
};

// By ibv_qp_state.
inline constexpr auto kQpStateTraits = std::to_array<QpStateTraits>({
    /*RESET*/ {},
    /*INIT*/ {},
    /*RTR*/ {.takes_packets = true},
    /*RTS*/ {.takes_packets = true, .takes_sends = true, .transmits = true},
    /*SQD*/ {.takes_packets = true, .takes_sends = true, .transmits = true},
    /*SQE*/ {.takes_packets = true, .takes_sends = true, .flushes_sends = true},
    /*ERR*/ {.takes_sends = true, .flushes_sends = true},
});

// `state` is that of a QP, and not a number from a program.
constexpr const QpStateTraits& TraitsOf(ibv_qp_state state) { return kQpStateTraits[state]; }

struct QpChange {
  ibv_qp_attr attributes;
  int mask;
};

inline constexpr unsigned kAllRemoteAccess =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

// Takes an RC or UC QP to INIT, in the default partition.
QpChange ReliableInit(unsigned access, uint8_t port_number = 1);
// Take a UD QP from RESET to RTS, with PSN 0.
std::array<QpChange, 3> DatagramStart(uint32_t qkey, uint8_t port_number = 1,
                                      uint16_t pkey_index = 0);

// Checks the transition, and that `mask` has all that it requires and nothing that it forbids.
absl::Status CheckTransition(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to, int mask);

// Checks the values of the attributes in `mask` against the device.
absl::Status CheckAttributes(Adapter& adapter, const ibv_qp_attr& attributes, int mask);

// Copies the attributes in `mask`, except the state.
void CopyAttributes(const ibv_qp_attr& from, int mask, ibv_qp_attr& to);

}  // namespace fauxband::emu

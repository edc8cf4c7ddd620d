// The kinds of fault, and what each has in common with others.

#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include "base/time.h"

namespace fauxband::emu {

enum class FaultKind : uint8_t {
  kDrop,
  kDuplicate,
  kReorder,
  kCorrupt,
  kDelay,
  kPartition,
  kPortDown,
  kDeviceFatal,
  kFailCall,
  kFailWr,
  kRnr,
  kQpError,
  kCqOverrun,
  kSrqError,
  kReject,
  kJitter,
  kCrash,
  kPause,
  kDeviceRemove,
  kGidChange,
  kCmEvent,
  kScramble,
};

// What a kind acts on.
enum class FaultTarget : uint8_t {
  kPacket,
  // It lasts for a time, which all processes that have the rule agree on.
  kOutage,
  kQp,
  // It acts where the adapter asks its Interceptor.
  kHook,
};

struct FaultTraits {
  const char* name;
  FaultTarget target;
  // The keys that it takes besides `host` and `after`.
  const char* keys;
  // What `op=` may be, where that is one of them.
  const char* ops = nullptr;
  Time default_by = {};
  // Whether it can keep a packet from arriving in time.
  bool can_exhaust_retries = false;
  // It acts on the processes of the host that it names.
  bool acts_on_processes = false;
};

inline constexpr const char* kAnyOp = "send write read atomic ack cm";

// By FaultKind.
inline constexpr auto kFaultTraits = [] {
  using enum FaultTarget;
  using std::chrono::microseconds;
  constexpr const char* kPacketKeys =
      "device process port from to qp op recoverable nth every rate for times";
  constexpr const char* kDelayKeys =
      "device process port from to qp op recoverable nth every rate for times by";
  constexpr const char* kQpKeys = "device process qp op nth every rate for times";
  constexpr const char* kQpOps = "send write read atomic ack";
  constexpr const char* kHostKeys = "qp op nth every rate for times period";
  return std::to_array<FaultTraits>({
      {"drop", kPacket, kPacketKeys, kAnyOp, {}, true},
      {"duplicate", kPacket, kPacketKeys, kAnyOp},
      {"reorder", kPacket, kDelayKeys, kAnyOp, microseconds(20), true},
      {"corrupt", kPacket, kPacketKeys, kAnyOp, {}, true},
      {"delay", kPacket, kDelayKeys, kAnyOp, microseconds(1000), true},
      {"partition",
       kOutage,
       "device process port from to qp op nth every rate for times period",
       kAnyOp,
       {},
       true},
      {"port-down",
       kOutage,
       "device process port qp op nth every rate for times period",
       kAnyOp,
       {},
       true},
      {"device-fatal", kOutage, "device process qp op nth every rate", kAnyOp, {}, true},
      {"fail-call", kHook, "device process qp nth every rate for times call errno"},
      {"fail-wr", kHook, "device process qp op nth every rate for times status",
       "send write read atomic"},
      {"rnr", kHook, "device process qp nth every rate for times"},
      {"qp-error", kQp, kQpKeys, kQpOps},
      {"cq-overrun", kQp, kQpKeys, kQpOps},
      {"srq-error", kQp, kQpKeys, kQpOps},
      {"reject", kHook, "device process nth every rate for times status"},
      {"jitter", kHook, "device process qp for by pattern only except", nullptr, microseconds(100)},
      {"crash", kOutage, kHostKeys, kAnyOp, {}, true, true},
      {"pause", kOutage, kHostKeys, kAnyOp, {}, false, true},
      {"device-remove",
       kOutage,
       "device process qp op nth every rate for times period",
       kAnyOp,
       {},
       true},
      {"gid-change", kOutage, "device process port qp op nth every rate for times period", kAnyOp},
      {"cm-event", kHook, "device process port qp nth every rate for times event status"},
      {"scramble", kHook, "device process qp for by", nullptr, microseconds(100)},
  });
}();
static_assert(kFaultTraits.size() == static_cast<size_t>(FaultKind::kScramble) + 1);

constexpr const FaultTraits& TraitsOf(FaultKind kind) {
  return kFaultTraits[static_cast<size_t>(kind)];
}

}  // namespace fauxband::emu

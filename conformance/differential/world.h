// The objects that one sequence acts on, and what can be observed of them.

#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace fauxband::differential {

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
template <typename T, auto kDestroy>
using Owned = std::unique_ptr<T, Destroyer<kDestroy>>;

// That of verbs.h is static, and so cannot be part of a type.
inline int DeallocWindow(ibv_mw* window) { return ibv_dealloc_mw(window); }

// What all sequences share. Throws if there is no such device.
struct Device {
  Device(const std::string& name, const std::string& ipv4, bool machine_is_idle);

  // On an idle machine, returns once the kernel has done all that it can without a timer.
  void AwaitKernel() const;
  bool is_iwarp() const { return context->device->transport_type == IBV_TRANSPORT_IWARP; }

  ibv_context* context = nullptr;
  ibv_device_attr limits = {};
  ibv_port_attr port = {};
  sockaddr_in address = {};
  ibv_ah_attr path_to_self = {};
  bool is_idle_machine;
};

// An end's memory is these areas, and then a page for each receive.
inline constexpr uint32_t kPage = 4096;
inline constexpr uint32_t kSource = 0;
inline constexpr uint32_t kTarget = kPage;
inline constexpr uint32_t kSink = 2 * kPage;
inline constexpr uint32_t kReceives = 3 * kPage;
inline constexpr uint32_t kMostReceives = 4;
inline constexpr uint32_t kMemorySize = kReceives + kMostReceives * kPage;

inline constexpr uint32_t kQueueDepth = 16;
inline constexpr uint32_t kQkey = 0x1234;
// 16 ms.
inline constexpr uint8_t kAckTimeout = 12;

struct Keys {
  uint32_t local;
  uint32_t remote;
};
inline constexpr Keys kNoKeys = {0x07ff77, 0x07ff77};

// Members are in the order of their making.
struct End {
  struct alignas(kPage) Memory : std::array<uint8_t, kMemorySize> {};
  // What the program knows of its id.
  enum class Stage : uint8_t {
    kIdle,
    kBound,
    kListening,
    kResolving,
    kResolved,
    kRouting,
    kRouted,
    kConnecting,
    kResponded,
    kRequested,
    kAccepted,
    kEstablished,
    kOver
  };

  ibv_qp* qp() const { return id != nullptr ? id->qp : own_qp.get(); }
  uint64_t AddressOf(uint32_t offset) const {
    return reinterpret_cast<uintptr_t>(memory->data()) + offset;
  }
  // Linux 6.12 crashes if rxe invalidates a window of type 2 that is not bound.
  uint32_t TakeKeyToInvalidate();
  void DestroyQp();
  void DestroyId();
  // After its QP has been reset or destroyed.
  void ForgetWork();

  std::string name;
  End* peer = nullptr;
  std::unique_ptr<Memory> memory;
  std::vector<uint8_t> known_target;
  Owned<ibv_cq, ibv_destroy_cq> send_cq;
  Owned<ibv_cq, ibv_destroy_cq> receive_cq;
  // All of the memory, with every right.
  Owned<ibv_mr, ibv_dereg_mr> region;
  // The source and the target, with any rights. Its keys outlive it.
  Owned<ibv_mr, ibv_dereg_mr> spare;
  Keys spare_keys = kNoKeys;
  Owned<ibv_mw, DeallocWindow> window;
  uint32_t window_key = kNoKeys.remote;
  bool window_is_bound = false;
  Owned<ibv_srq, ibv_destroy_srq> srq;
  Owned<ibv_qp, ibv_destroy_qp> own_qp;
  Owned<rdma_cm_id, rdma_destroy_ep> id;
  Stage stage = Stage::kIdle;
  bool has_accepted = false;
  bool has_heard = false;

  ibv_qp_state known_state = IBV_QPS_UNKNOWN;
  // Signalled requests that have yet to complete, with how many bytes each puts in the sink.
  std::map<uint64_t, uint32_t> requests;
  // By page. 0 is free.
  std::array<uint64_t, kMostReceives> receives = {};
  bool is_stuck = false;
};

class World {
 public:
  explicit World(const Device& device);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  const Device& device() const { return device_; }
  ibv_pd* pd() const { return pd_.get(); }
  ibv_pd* other_pd() const { return other_pd_.get(); }
  rdma_event_channel* cm_channel() const { return cm_channel_.get(); }
  std::span<End> ends() { return ends_; }
  // Gives it its memory, region and CQs, unless it has them.
  End& Equip(End& end);
  ibv_ah* AddressHandle();

  // Waits until the last step has had its effects, and describes them.
  std::vector<std::string> Observe(bool takes_cm_events);

 private:
  void Note(const End& end, const std::string& what);
  void TakeCompletions(End& end);
  std::string DescribeReceive(const End& end, const ibv_wc& wc, uint32_t page) const;
  void AwaitRequests(End& end);
  void TakeAsyncEvents();
  void TakeCqEvents();
  bool TakeCmEvent();
  End* Adopt(rdma_cm_id* id);
  void NoteChanges(End& end);

  const Device& device_;
  Owned<ibv_pd, ibv_dealloc_pd> pd_;
  Owned<ibv_pd, ibv_dealloc_pd> other_pd_;
  Owned<ibv_ah, ibv_destroy_ah> ah_;
  Owned<ibv_comp_channel, ibv_destroy_comp_channel> cq_channel_;
  Owned<rdma_event_channel, rdma_destroy_event_channel> cm_channel_;
  std::array<End, 4> ends_;
  std::vector<std::string> observed_;
};

// "ok", or the name of the errno, which a call may also give negated, or leave in errno with -1.
std::string Outcome(int error);
inline std::string CmOutcome(int result) { return Outcome(result == 0 ? 0 : errno); }
inline std::string Outcome(const void* made) { return Outcome(made != nullptr ? 0 : errno); }

// The state as the device has it, which ibv_qp's own field need not be.
ibv_qp_state StateOf(ibv_qp* qp);
// Keeps unanswered requests short.
void ShortenTimeout(rdma_cm_id* id);

}  // namespace fauxband::differential

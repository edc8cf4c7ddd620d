#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "emu/checks/buffer_checks.h"
#include "emu/checks/findings.h"
#include "emu/checks/peer_board.h"
#include "emu/checks/region_checks.h"
#include "emu/hca/observer.h"

namespace fauxband::emu {

// Follows each work request from its post until the program can know that it is over, and has its
// buffers checked meanwhile. Its own checks are early-destroy, read-depth and empty-segment.
//
// The emulator often finishes a request before its post returns, and hardware does not. So only
// knowledge ends a request: its own completion, a later one of its queue, or news that may have
// come of it. That is news which arrives after the request was sent, and for a SEND on RC only once
// the peer has polled its receive.
class RequestChecks final : public Observer {
 public:
  RequestChecks(Findings& findings, const std::string& run_folder, const std::string& fabric)
      : findings_(findings), board_(run_folder, fabric) {}

  // Thread-safe.
  bool has_requests_in_flight() const { return has_busy_queues_.load(std::memory_order_relaxed); }
  // The program has heard from another process by some way that is not RDMA.
  void OnNewsFromOutside();
  void TakeMemoryEvents();

  void OnStateChange(QueuePair& qp, ibv_qp_state previous) override;
  void OnDestroy(QueuePair& qp) override;
  void OnSendPosted(QueuePair& qp, size_t position) override;
  void OnSendStarted(QueuePair& qp) override;
  void BeforeResponseData(QueuePair& qp) override;
  void OnSendEnd(QueuePair& qp, ibv_wc_status status) override;
  void OnReceivePosted(QueuePair& qp, const ibv_recv_wr& request) override;
  void OnSharedReceivePosted(SharedReceiveQueue& srq, const ibv_recv_wr& request) override;
  void OnSrqDestroy(SharedReceiveQueue& srq) override;
  void OnReceiveTaken(QueuePair& qp) override;
  void OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) override;
  void BeforeRemoteAccess(QueuePair& qp, uint32_t rkey, std::span<std::byte> memory,
                          unsigned right) override;
  void BeforeLateWrite(std::span<std::byte> memory) override;
  void OnPolled(CompletionQueue& cq, std::span<const ibv_wc> completions) override;
  void OnRegistered(const KeyEntry& region) override;
  void BeforeDeregistration(const KeyEntry& region) override;
  void OnConnectionMessage() override { OnNewsFromOutside(); }

 private:
  struct Send : InFlight {
    // Whether the peer can see its data in memory, with no receive to poll.
    bool is_write = false;
    // For a SEND: how many receives the peer must have polled to have seen it. Otherwise 0.
    uint64_t receive_number = 0;
    // On the clock of `serial_`. 0 until then.
    uint64_t started = 0;
  };
  using Receives = std::deque<std::unique_ptr<InFlight>>;

  // Requests are numbered from the QP's last reset.
  struct Queues {
    Send* Find(uint64_t number) {
      return number - first < sends.size() ? &sends[number - first] : nullptr;
    }

    QueuePair* qp;
    // From number `first` on. Those before it are known to be over.
    std::deque<Send> sends;
    uint64_t first = 0;
    uint64_t started = 0;
    uint64_t finished = 0;
    uint64_t receives_needed = 0;
    // Reads and atomics among `sends`, and those of them that can be on their way together.
    uint32_t reads = 0;
    uint32_t reads_since_fence = 0;
    bool is_busy = false;

    Receives receives;
    std::unique_ptr<InFlight> taken;
    uint32_t receives_polled = 0;
  };

  // One for each completion that a CQ holds.
  struct Unpolled {
    Queues* queues;
    // The requests before this number are over. 0 for a receive.
    uint64_t sends_end = 0;
    std::unique_ptr<InFlight> receive;
    // It may tell of the requests that were started before this.
    uint64_t news = 0;
  };

  Queues& QueuesOf(QueuePair& qp);
  void Resolve(InFlight& request, const Accessor& accessor, std::span<const ibv_sge> list);
  void AddReceive(Receives& queue, QueuePair* qp, const Accessor& accessor,
                  const ibv_recv_wr& request);
  void CheckReadDepth(const Queues& queues, const Send& read);
  void TakeNextReceive(Queues& queues);
  void Publish(const Queues& queues);

  void EndSendsBefore(Queues& queues, uint64_t end, bool have_succeeded);
  void LearnOf(Queues& queues, uint64_t news);
  template <typename Filter>
  void Learn(uint64_t news, Filter is_concerned);
  void ForgetAll(Queues& queues);

  Findings& findings_;
  BufferChecks buffers_{findings_};
  RegionChecks regions_{findings_};
  PeerBoard board_;
  uint64_t serial_ = 0;
  absl::flat_hash_map<const QueuePair*, std::unique_ptr<Queues>> queues_;
  absl::flat_hash_map<const SharedReceiveQueue*, Receives> shared_receives_;
  absl::flat_hash_map<const CompletionQueue*, std::deque<Unpolled>> unpolled_;
  // Those that have sends, and some that had.
  std::vector<Queues*> busy_;
  std::atomic<bool> has_busy_queues_ = false;
};

}  // namespace fauxband::emu

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "emu/checks/findings.h"
#include "emu/hca/observer.h"

namespace fauxband::emu {

// buffer-changed and early-deregister.
//
// The emulator often finishes a request before its post returns, which hides both mistakes. So
// here a request is in flight until it has finished and the program could know that: until the
// program polls a completion, or something arrives at the adapter, such as the peer's reply.
class BufferChecks final : public Observer {
 public:
  explicit BufferChecks(Findings& findings) : findings_(findings) {}

  void OnStateChange(QueuePair& qp, ibv_qp_state previous) override;
  void OnDestroy(QueuePair& qp) override { Forget(qp); }
  void OnSendPosted(QueuePair& qp, size_t position) override;
  void OnSendEnd(QueuePair& qp, ibv_wc_status status) override;
  void BeforeDelivery(QueuePair& qp) override;
  void OnPolled(CompletionQueue& cq) override;
  void BeforeDeregistration(Adapter& adapter, uint32_t lkey) override;

 private:
  struct Request {
    QueuePair* qp;
    uint64_t wr_id;
    const char* name;
    bool is_read;
    // Empty for inline data.
    std::vector<ibv_sge> list;
    // Of what the buffers held at the post, if they must keep it.
    std::optional<uint64_t> digest;
  };
  // Ordered, so that findings come in the same order every time.
  using QpKey = std::pair<PortId, uint32_t>;

  static QpKey KeyOf(const QueuePair& qp);
  static std::string Describe(const Request& request);
  // Nothing if the buffers cannot be read.
  static std::optional<uint64_t> Digest(const Request& request);

  void Release(PortId device);
  void Forget(QueuePair& qp);

  Findings& findings_;
  // Mirrors each send queue.
  std::map<QpKey, std::deque<Request>> unfinished_;
  // Finished, but the program cannot know that yet. By device.
  std::map<PortId, std::vector<Request>> finished_;
};

}  // namespace fauxband::emu

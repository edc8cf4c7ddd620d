#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "emu/hca/node.h"
#include "emu/hca/observer.h"
#include "emu/hca/queue_pair.h"
#include "emu/trace/shared_file.h"

namespace fauxband::emu {

// Writes what this process's adapters do to TraceFiles::trace. Each process of the fabric, and each
// host of a simulation, is a process there, and each of its devices and QPs a thread.
class Trace final : public Observer {
 public:
  // A trace that must be `repeatable` leaves out all that may hold an address.
  Trace(SharedFile& file, Node& node, ProcessNumber process, bool repeatable);

  void OnStateChange(QueuePair& qp, ibv_qp_state previous) override;
  void OnDestroy(QueuePair& qp) override;
  void OnSendPosted(QueuePair& qp, size_t position) override;
  void OnSendEnd(QueuePair& qp, ibv_wc_status status) override;
  void OnRnrWait(QueuePair& qp, Time delay) override;
  void OnReceivePosted(QueuePair& qp, const ibv_recv_wr& request) override;
  void OnSharedReceivePosted(SharedReceiveQueue& srq, const ibv_recv_wr& request) override;
  void OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) override;
  void OnFrameSent(const Frame& frame) override;
  void OnFault(absl::string_view rule, PortId device, uint32_t qp_number) override;

 private:
  // A device, or with a number one of its QPs.
  struct Track {
    // Unique within its host.
    uint32_t id() const {
      return (device == kNoPort ? 0 : DeviceIndexOf(device) + 1U) << 24 | qp_number;
    }
    std::pair<HostIndex, uint32_t> key() const { return {HostOf(device), id()}; }

    PortId device;
    uint32_t qp_number = 0;
  };
  // A QP's send requests are numbered from 0.
  struct Progress {
    uint64_t posted = 0;
    uint64_t ended = 0;
  };

  static Track TrackOf(const QueuePair& qp) { return {qp.adapter().id(), qp.number()}; }

  std::string NameOf(Track track) const;
  // Names the track in the file, the first time.
  Progress& Introduce(Track track);
  // `arguments` are the members of a JSON object.
  void Mark(Track track, const char* category, absl::string_view name,
            absl::string_view arguments = {});
  // The beginning ('b') or end ('e') of a send request's life.
  void Span(char phase, Track track, uint64_t request, const char* name);
  void EndSpansOfDiscardedRequests(QueuePair& qp);
  void Write(char phase, Track track, absl::string_view members);
  std::string WorkId(uint64_t wr_id) const;
  std::string ReceiveArguments(const ibv_recv_wr& request) const;

  SharedFile& file_;
  Node& node_;
  const ProcessNumber process_;
  const bool repeatable_;
  absl::flat_hash_map<std::pair<HostIndex, uint32_t>, Progress> tracks_;
};

}  // namespace fauxband::emu

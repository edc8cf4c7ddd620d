#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/record.h"
#include "emu/hca/observer.h"
#include "emu/trace/activity.h"

namespace fauxband::emu {

// Counts into a run's Activity, and records each QP that fails with its last packets.
class ActivityRecorder final : public Observer {
 public:
  // A simulation has hosts and QP numbers of its own, so only its requests count.
  ActivityRecorder(std::shared_ptr<Activity> activity, std::string run_folder, bool is_simulated)
      : activity_(std::move(activity)),
        run_folder_(std::move(run_folder)),
        is_simulated_(is_simulated) {}

  void OnStateChange(QueuePair& qp, ibv_qp_state previous) override;
  void OnSendEnd(QueuePair& qp, ibv_wc_status status) override;
  void OnReceiveEnd(QueuePair& qp, const ibv_wc& completion) override;
  void BeforeRemoteAccess(QueuePair& qp, uint32_t rkey, std::span<std::byte> memory,
                          unsigned right) override;
  void OnFrameSent(const Frame& frame) override;
  void OnFrameFromWire(const Frame& frame) override { Remember(frame.header, /*is_loss=*/false); }
  void OnPacketLost(const Frame& packet) override { Remember(packet.header, /*is_loss=*/true); }

 private:
  Activity::History& HistoryOf(const Header& header) const;
  void Remember(const Header& header, bool is_loss);
  std::vector<Record::Packet> LastPacketsOf(const QueuePair& qp) const;

  const std::shared_ptr<Activity> activity_;
  const std::string run_folder_;
  const bool is_simulated_;
  int failures_ = 0;
};

}  // namespace fauxband::emu

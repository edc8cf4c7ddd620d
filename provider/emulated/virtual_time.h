// Waiting in a simulation: a wait runs the simulator, and the service is one of its tasks.

#pragma once

#include <memory>

#include "emu/fabric/simulator.h"
#include "provider/transport/waiting.h"

namespace fauxband::emulated {

class VirtualNotifier final : public transport::Notifier {
 public:
  explicit VirtualNotifier(emu::Simulator& simulator) : simulator_(simulator) {}

  uint32_t epoch() const override { return epoch_; }
  void NotifyAll() override { ++epoch_; }

  transport::Wakeup Wait(uint32_t epoch, Time deadline) override {
    switch (simulator_.RunUntil([&] { return epoch_ != epoch; }, deadline)) {
      case emu::Simulator::Outcome::kDone:
        return transport::Wakeup::kNotified;
      case emu::Simulator::Outcome::kTimedOut:
        return transport::Wakeup::kTimedOut;
      default:
        return transport::Wakeup::kStuck;
    }
  }

 private:
  emu::Simulator& simulator_;
  uint32_t epoch_ = 0;
};

class VirtualService final : public transport::Service {
 public:
  VirtualService(emu::Simulator& simulator, transport::ServiceFunction function)
      : task_(simulator, std::move(function)) {}

  void Request() override { task_.Request(); }

 private:
  emu::Simulator::Task task_;
};

}  // namespace fauxband::emulated

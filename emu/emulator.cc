#include "emu/emulator.h"

#include "absl/strings/str_join.h"
#include "emu/checks/diagnostics.h"
#include "emu/fabric/fabric.h"
#include "emu/fabric/progress_thread.h"
#include "emu/hca/guarded_memory.h"
#include "emu/process_emulator.h"

namespace fauxband::emu {

absl::StatusOr<Emulator*> Emulator::Current() { return ProcessEmulator::Get(); }

absl::StatusOr<std::unique_ptr<Emulator>> Emulator::Start(const Settings& settings) {
  std::unique_ptr<Emulator> emulator(new Emulator);
  FAUX_ASSIGN_OR_RETURN(emulator->fabric_, Fabric::Create(settings, /*virtual_clock=*/nullptr));
  FAUX_RETURN_IF_ERROR(emulator->StartDiagnostics(settings, /*simulated=*/false));
  if (settings.memory_guard) InstallMemoryGuard();
  FAUX_ASSIGN_OR_RETURN(emulator->driver_,
                        ProgressThread::Start(*emulator->fabric_, emulator->mutex_));
  return emulator;
}

Emulator::Emulator() = default;

absl::Status Emulator::StartDiagnostics(const Settings& settings, bool simulated) {
  std::optional<DiagnosticOptions> options = settings.diagnostics;
  if (!options.has_value()) {
    FAUX_ASSIGN_OR_RETURN(options, DiagnosticOptionsFromEnvironment());
  }
  FAUX_ASSIGN_OR_RETURN(diagnostics_,
                        Diagnostics::Attach(fabric_->node(), connections(), *options, simulated));
  checker_ = diagnostics_->checker();
  return absl::OkStatus();
}

Emulator::~Emulator() {
  driver_.reset();
  if (diagnostics_ != nullptr) diagnostics_->Finish();
}

std::deque<Adapter>& Emulator::adapters() { return fabric_->node().adapters(); }

absl::StatusOr<Adapter*> Emulator::FindAdapter(absl::string_view name) {
  for (Adapter& adapter : adapters()) {
    if (adapter.name() == name) return &adapter;
  }
  const auto append_name = [](std::string* out, const Adapter& adapter) { *out += adapter.name(); };
  return ErrnoError(ENODEV, "no emulated device is named \"%s\"; there are: %s", name,
                    absl::StrJoin(adapters(), ", ", append_name));
}

ConnectionManager& Emulator::connections() { return fabric_->connections(); }

Faults& Emulator::faults() { return fabric_->faults(); }

Time Emulator::Now() const { return fabric_->Now(); }

absl::StatusOr<int> Emulator::Poll(CompletionQueue& cq, std::span<ibv_wc> completions) {
  const Call call(*this);
  if (driver_ != nullptr && std::cmp_less(cq.size(), completions.size())) driver_->BeforePoll();
  if (cq.size() == 0 && !cq.has_overrun()) return 0;
  idle_streak_.store(0, std::memory_order_relaxed);
  return cq.Poll(completions);
}

void Emulator::Arm(CompletionQueue& cq, bool solicited_only) {
  const Call call(*this);
  if (driver_ != nullptr) fabric_->BeforeArm();
  cq.Arm(solicited_only);
  if (driver_ != nullptr) driver_->AfterArm();
}

void Emulator::SetPacketJudge(PacketJudge judge) {
  const Call call(*this);
  fabric_->filter().set_judge(std::move(judge));
}

bool Emulator::Idle() {
  const unsigned streak = idle_streak_.load(std::memory_order_relaxed);
  idle_streak_.store(streak + 1, std::memory_order_relaxed);
  return driver_ != nullptr && driver_->Idle(streak);
}

}  // namespace fauxband::emu

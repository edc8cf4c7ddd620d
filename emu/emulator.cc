#include "emu/emulator.h"

#include "absl/strings/str_join.h"
#include "emu/checks/sanitized_dma.h"
#include "emu/diagnostics.h"
#include "emu/dma/memory_guard.h"
#include "emu/drive/progress_thread.h"
#include "emu/fabric.h"
#include "emu/process_emulator.h"

namespace fauxband::emu {

absl::StatusOr<Emulator*> Emulator::Current() { return ProcessEmulator::Get(); }

absl::StatusOr<std::unique_ptr<Emulator>> Emulator::Start(const Settings& settings) {
  std::unique_ptr<Emulator> emulator(new Emulator);
  emulator->supervised_clock_ = cooperation::SupervisedClock::Open();
  const cooperation::CallScope call(emulator->is_supervised());
  FAUX_RETURN_IF_ERROR(emulator->Assemble(settings, /*simulated=*/false));
  FAUX_ASSIGN_OR_RETURN(emulator->driver_,
                        ProgressThread::Start(emulator->fabric_->engine(), emulator->mutex_,
                                              emulator->is_supervised()));
  return emulator;
}

Emulator::Emulator() = default;

absl::Status Emulator::Assemble(const Settings& settings, bool simulated) {
  if (simulated) clock_ = &virtual_clock_;
  if (is_supervised()) clock_ = supervised_clock_.get();
  const Fabric::Mode mode = simulated ? Fabric::Mode::kSimulation : Fabric::Mode::kProcess;
  if (SanitizedDma::IsNeeded()) sanitized_dma_ = std::make_unique<SanitizedDma>(dma_);
  Dma& dma = sanitized_dma_ != nullptr ? static_cast<Dma&>(*sanitized_dma_) : dma_;
  FAUX_ASSIGN_OR_RETURN(fabric_, Fabric::Create(settings, mode, *clock_, dma));
  if (sanitized_dma_ != nullptr) node().observers().Add(*sanitized_dma_);
  std::optional<DiagnosticOptions> options = settings.diagnostics;
  if (!options.has_value()) {
    FAUX_ASSIGN_OR_RETURN(options, DiagnosticOptionsFromEnvironment());
  }
  FAUX_ASSIGN_OR_RETURN(diagnostics_,
                        Diagnostics::Attach({node(), connections(), fabric_->link().process(),
                                             settings.fabric, simulated},
                                            *options));
  checker_ = diagnostics_->checker();
  if (settings.memory_guard) InstallMemoryGuard();
  return absl::OkStatus();
}

Emulator::~Emulator() {
  driver_.reset();
  End();
}

// The diagnostics stay, since what the program has yet to close may still refer to their checker.
void Emulator::End() {
  if (has_ended_.exchange(true) || diagnostics_ == nullptr) return;
  diagnostics_->Finish();
  checker_ = nullptr;
}

void Emulator::EnableChecks(Checks checks) {
  diagnostics_->EnableChecks(checks);
  checker_ = diagnostics_->checker();
}

Node& Emulator::node() { return fabric_->node(); }

const Topology& Emulator::topology() const { return fabric_->node().topology(); }

HostIndex Emulator::host() const { return fabric_->node().current_host(); }

AdapterRange Emulator::adapters() { return node().AdaptersOf(host()); }

absl::StatusOr<Adapter*> Emulator::FindAdapter(absl::string_view name) {
  for (Adapter& adapter : adapters()) {
    if (adapter.name() == name) return &adapter;
  }
  const auto append_name = [](std::string* out, const Adapter& adapter) { *out += adapter.name(); };
  const std::string place =
      topology().has_many_hosts() ? " of " + topology().hosts()[host()].name : "";
  return ErrnoError(ENODEV, "no emulated device%s is named \"%s\"; there are: %s", place, name,
                    absl::StrJoin(adapters(), ", ", append_name));
}

ConnectionManager& Emulator::connections() { return fabric_->connections(); }

Faults& Emulator::faults() { return fabric_->faults(); }

absl::StatusOr<int> Emulator::Poll(CompletionQueue& cq, std::span<ibv_wc> completions) {
  const Lock lock(*this);
  if (driver_ != nullptr && std::cmp_less(cq.size(), completions.size())) driver_->BeforePoll();
  const bool is_empty = cq.size() == 0 && !cq.has_overrun();
  if (is_supervised()) [[unlikely]]
    is_empty ? cooperation::NoteEmptyPoll() : cooperation::NoteWork();
  if (is_empty) return 0;
  idle_streak_.store(0, std::memory_order_relaxed);
  return cq.Poll(completions);
}

void Emulator::Arm(CompletionQueue& cq, bool solicited_only) {
  Run([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (driver_ != nullptr) fabric_->engine().BeforeArm();
    cq.Arm(solicited_only);
    if (driver_ != nullptr) driver_->AfterArm();
  });
}

void Emulator::UpdateOutages() {
  if (driver_ != nullptr) faults().UpdateOutages();
}

std::vector<Adapter*> Emulator::PresentAdapters() {
  return AsOfNow([this] {
    std::vector<Adapter*> present;
    for (Adapter& adapter : adapters()) {
      if (!adapter.is_removed()) present.push_back(&adapter);
    }
    return present;
  });
}

ibv_port_attr Emulator::QueryPort(const DevicePort& port) {
  return AsOfNow([&] { return port.attributes(); });
}

void Emulator::SetPacketJudge(PacketJudge judge) {
  const Lock lock(*this);
  fabric_->filter().set_judge(std::move(judge));
}

int Emulator::polls_before_sleep() const {
  return driver_ != nullptr ? driver_->polls_before_sleep() : 0;
}

Wakeup Emulator::Wait(absl::FunctionRef<bool()> done, Time deadline,
                      absl::FunctionRef<Wakeup()> sleep) {
  if (is_supervised()) cooperation::NoteWork();
  return driver_ != nullptr ? driver_->Wait(done, deadline, sleep) : sleep();
}

absl::Status Emulator::CheckOtherThreadsRun() const {
  return driver_ != nullptr ? driver_->CheckOtherThreadsRun() : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Service>> Emulator::StartService(ServiceFunction function) {
  if (driver_ == nullptr) return ErrnoError(EINVAL, "the device was opened before a fork");
  return driver_->StartService(std::move(function));
}

bool Emulator::Idle() {
  if (is_supervised()) [[unlikely]]
    return cooperation::Idle();
  const unsigned streak = idle_streak_.load(std::memory_order_relaxed);
  idle_streak_.store(streak + 1, std::memory_order_relaxed);
  return driver_ != nullptr && driver_->Idle(streak);
}

}  // namespace fauxband::emu
